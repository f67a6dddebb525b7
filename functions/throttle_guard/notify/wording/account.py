"""The wording of events that need no snapshot of a table: instructions, and events about the guard itself."""

from throttle_guard.core import text
from throttle_guard.core.model import events
from throttle_guard.core.model.events import InstructionKind
from throttle_guard.core.plan.approval import USUAL_SECONDS
from throttle_guard.notify import labels
from throttle_guard.notify.wording.draft import Draft
from throttle_guard.notify.wording.phrases import command

MOST_SPENDERS_NAMED = 10
MOST_TABLES_LISTED = 200


def instruction(event: events.Instruction, now: float, region: str) -> Draft:
    until = _until(event.until, now)
    hourly = f", at up to {text.usd(event.usd_per_hour)} an hour{until}" if event.usd_per_hour else ""
    action = {
        InstructionKind.PAUSE: f"paused the guard{until}",
        InstructionKind.PAUSE_ALL: f"paused the guard for all tables{until}",
        InstructionKind.RESUME: "resumed the guard",
        InstructionKind.RESUME_ALL: "resumed the guard for all tables",
        InstructionKind.APPROVE: "approved the guard's remedies"
        + (f", and {text.usd(event.usd)} more{until}" if event.usd else ""),
        InstructionKind.MUTE: f"muted the table{until}",
        InstructionKind.UNMUTE: "unmuted the table",
        InstructionKind.EXTEND: f"extended the budget by {text.usd(event.usd)}{hourly}",
        InstructionKind.KEEP: "kept the guard's values",
        InstructionKind.RESTORE: "asked for your settings back",
    }[event.kind]
    commands = ("throttle-guard resume",) if event.kind == InstructionKind.PAUSE_ALL else ()
    return Draft(f"a person {action}", _who_and_why(event.author), commands)


def pause_ended(event: events.PauseEnded, now: float, region: str) -> Draft:
    return Draft("the pause has run out", "The guard acts again, except where another pause is in force.")


def _until(moment: float, now: float) -> str:
    return f" until {text.when(moment, now)}" if moment else ""


def _who_and_why(author: events.Author) -> str:
    """Who gave an instruction and why, for the detail. A reason stays out of the headline, which chat renders."""
    return " ".join(filter(None, (author.by and f"By {author.by}.", author.reason and f'Reason: "{author.reason}"')))


def table_unreadable(event: events.TableUnreadable, now: float, region: str) -> Draft:
    left = labels.overrides(event.outstanding)
    detail = text.sentences(text.failure(event.failure), f"Still in place: {left}." if left else None)
    return Draft("the guard cannot look after this table", detail)


def alarm_fault(event: events.AlarmFault, now: float, region: str) -> Draft:
    return Draft(
        f"the alarm {event.alarm} may miss throttled tables",
        f"Its state: {event.state.rstrip('.')}. The timer runs the alarm's query itself where it can.",
        (f"aws cloudwatch describe-alarms --region {region} --alarm-names {event.alarm}",),
    )


def shared_budget_ending(event: events.SharedBudgetEnding, now: float, region: str) -> Draft:
    detail = (
        f"Raises cost {text.usd(event.burn_usd_per_hour)} an hour, against {text.usd(event.budget_usd)} a day "
        "(daily_budget_usd). Then your settings go back, needed or not, the biggest spenders' first."
    )
    return Draft(
        f"the budget for all tables ends at about {text.when(event.at, now)}",
        detail,
        tuple(command("approve", entry.table) for entry in event.spenders[:MOST_SPENDERS_NAMED]),
        offer=f"To keep a table's raise for {text.duration(USUAL_SECONDS)}, once you have seen its price:",
    )


def guard_removed(event: events.GuardRemoved, now: float, region: str) -> Draft:
    left = event.left_in_place
    lines = ["No table is watched any more. The ledger is kept, and a new deployment takes it up."]
    lines += [f"{state.table}: {labels.overrides(state.outstanding)}" for state in left[:MOST_TABLES_LISTED]]
    if len(left) > MOST_TABLES_LISTED:
        lines.append("`throttle-guard status` lists the rest.")
    if event.is_list_complete:
        tables = text.count(len(left), "table") if left else "no table"
        headline = f"the guard has been removed, leaving {tables} with a change in place"
    else:
        headline = "the guard has been removed, and may have left changes in place"
        lines.append("The ledger could not be read in full. `throttle-guard status` lists every change in place.")
    return Draft(headline, "\n".join(lines), ("throttle-guard restore --all",) if event.needs_person else ())
