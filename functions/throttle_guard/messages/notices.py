"""The wording of what has happened. Each `tell` adds a notice to the record's outbox."""

from collections.abc import Iterable
from typing import Any

from throttle_guard.aws.errors import AwsError, Fault
from throttle_guard.core import paging, text
from throttle_guard.core.changes import Change, Motive
from throttle_guard.core.diagnosis import FRESH_MINUTES
from throttle_guard.core.holds import Finding
from throttle_guard.core.incidents import Turn
from throttle_guard.core.record import Incident, Notice, Record, Severity
from throttle_guard.core.review import Review
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import BOUNDS, DAY, MINUTE, MODE, QUOTAS, Direction, Insights, Knob, Mode, is_lower
from throttle_guard.messages.advice import WARM_WARNING

# These page even while the table is muted: money is running out, or the guard has left something behind.
UNMUTABLE = ("budget-ended", "left", "failed")

_WHY_BACK = {
    Motive.QUIET: "The load fits the owner's settings again.",
    Motive.BUDGET: "The budget allows no more, so the table may be throttled again.",
    Motive.HARM: "On demand, the maximums that hold the budget throttle a load that the owner's settings serve.",
    Motive.REQUEST: "A person asked for it.",
    Motive.SWITCH: "The table is about to switch to on-demand, where that could not be restored.",
}


def tell(
    record: Record, at: float, event: str, severity: Severity, headline: str, detail: str = "", **more: Any
) -> None:
    if severity == Severity.PAGE and at < record.muted_until and event not in UNMUTABLE:
        severity = Severity.WARNING
    record.outbox.append(Notice(at=at, event=event, severity=severity, headline=headline, detail=detail, **more))


def about(incident: Incident | None) -> dict[str, Any]:
    return {"cause": incident.cause, "incident": incident.id} if incident else {}


def extend_command(s: Situation) -> str:
    return f"throttle-guard extend {s.table.name} --usd {max(1, s.profile.max_extra_usd_per_day):.0f}"


def expected_loss(s: Situation) -> str:
    """The share of the present load that the owner's settings turn away, once auto scaling has caught up."""
    if s.load is None:
        return ""
    owners, losses = s.owners, []
    for group in s.table.groups:
        demands = {side: s.load.peak(side, s.load.visible_until - FRESH_MINUTES * MINUTE) for side in group}
        share = max((1 - owners.ceiling(side) / units for side, units in demands.items() if units), default=0)
        if share > 0:
            losses.append(f"{text.percent(share)} of the {group[0]}")
    if not losses:
        return "The owner's settings admit the present load, on average."
    return f"At the present load, the owner's settings turn away {' and '.join(losses)}."


def tell_review(s: Situation, review: Review) -> None:
    tell_findings(s, review.findings)
    for turn in review.turns:
        tell_turn(s, turn)


def tell_turn(s: Situation, turn: Turn) -> None:
    incident, side = turn.incident, turn.incident.side
    severity, detail = Severity.WARNING, _how_bad(incident)
    match turn.kind:
        case "opened":
            event, headline = "throttled", f"{side} are throttled ({incident.cause})"
        case "revised" if s.record.is_news(f"{incident.id} {incident.cause}", s.now, DAY):
            event, headline = "rediagnosed", f"{side} are throttled for another reason ({incident.cause})"
        case "relieved" | "closed":
            event, headline, severity = "recovered", f"{side} are no longer throttled", Severity.INFO
            ended = f"Throttling ended at {text.when(incident.throttled_until, s.now)}"
            detail = f"{ended}, after {text.duration(incident.throttled_until - incident.opened_at)}."
        case _:
            return
    tell(s.record, s.now, event, severity, headline, detail, **about(incident))


def _how_bad(incident: Incident) -> str:
    index, direction = incident.side
    share = f"{text.percent(incident.throttled_share).capitalize()} of demand is turned away. "
    pressure = f" Every write to the table also goes to {index}, so the table's writes fail while the index is full."
    is_back_pressure = bool(index) and direction == Direction.WRITE
    return share * bool(incident.throttled_share) + incident.evidence + pressure * is_back_pressure


def tell_change(s: Situation, call: list[Change]) -> None:
    first = call[0]
    what, notes = text.changes(call), [_WHY_BACK.get(first.motive, ""), *dict.fromkeys(c.reason for c in call)]
    if first.setting.knob in QUOTAS:
        event, headline = (
            "quota-requested",
            f"asked for a higher {text.setting(first.setting)}: {text.value(first.new)}",
        )
        notes.append("AWS usually answers in a day or two, and the throttling may go on until then.")
    elif first.setting == MODE:
        event = "switched" if first.new == Mode.ON_DEMAND else "restored"
        headline = f"switched to {first.new}"
        notes.append(f"It set the {text.changes(call[1:])}.")
    elif first.is_giving_back:
        event = "trimmed" if first.motive == Motive.TRIM else "restored"
        headline = f"{event} the {what}"
    else:
        event, headline = "raised", f"{'raised' if is_lower(first.old, first.new) else 'set'} the {what}"
    if first.setting.knob == Knob.WARM:
        notes += [
            f"It costs about {text.usd(sum(c.one_off_usd for c in call))}, once, and takes minutes.",
            WARM_WARNING,
        ]
    detail = " ".join(filter(None, notes))
    tell(s.record, s.now, event, Severity.INFO, headline, detail, changes=tuple(call), **about(incident_of(s, first)))


def incident_of(s: Situation, change: Change) -> Incident | None:
    return s.record.incident(change.setting.side) if change.setting.direction else None


def tell_findings(s: Situation, findings: Iterable[Finding]) -> None:
    findings = list(findings)
    # One call can settle several settings. It is told as it would have been, had its reply been seen.
    if landed := [found.change for found in findings if found.kind == "landed" and found.change]:
        with_the_switch = [change for change in landed if change.setting == MODE]
        for call in [landed] if with_the_switch else [[change] for change in landed]:
            tell_change(s, call)
    for found in findings:
        if found.kind != "landed":
            _tell_finding(s, found)


def _tell_finding(s: Situation, found: Finding) -> None:
    name, live, ours = text.setting(found.setting), text.value(found.live), text.value(found.ours)
    if found.change:
        headline = f"a change to the {name} is not in effect"
        detail = f"AWS never answered a request to make it {text.value(found.change.new)}, and it is not that now."
        tell(s.record, s.now, "unconfirmed", Severity.INFO, headline, detail, changes=(found.change,))
    elif found.kind == "gone":
        detail = f"The table or index was deleted while its {name} was {ours}, in place of {text.value(found.owner)}."
        is_left = found.setting.knob in BOUNDS
        detail += " Its scaling target outlives it, and would apply to a successor of the same name." * is_left
        event, severity = ("left", Severity.PAGE) if is_left else ("gone", Severity.INFO)
        tell(s.record, s.now, event, severity, f"the {name} cannot be restored", detail)
    elif found.live == Insights.FAILED:
        detail = "The Region may have reached its limit of 100 Contributor Insights rules."
        tell(s.record, s.now, "failed", Severity.WARNING, "Contributor Insights could not be turned on", detail)
    elif found.kind == "lowered":
        headline = f"someone lowered the {name} from {ours} to {live}"
        detail = (
            "A deploy may have done it by accident. The guard leaves it alone until the incident ends, or you resume. "
            + expected_loss(s)
        )
        commands = (f"throttle-guard resume {s.table.name}",)
        tell(s.record, s.now, "lowered", Severity.PAGE, headline, detail.strip(), commands=commands)
        for side in [found.setting.side] if found.setting.direction else s.table.sides:
            paging.note_page(s, side)
    else:
        detail = f"It replaces the guard's {ours}, and counts as the owner's value from now on."
        tell(s.record, s.now, "overridden", Severity.INFO, f"someone set the {name} to {live}", detail)


def tell_unreadable(record: Record, error: AwsError, now: float, failing_seconds: float) -> None:
    if (error.fault == Fault.DENIED or failing_seconds >= paging.FAILING_SECONDS) and record.is_news(
        "unreadable", now, DAY
    ):
        left = text.outstanding(record.outstanding)
        detail = " ".join(filter(None, (f"{error}.", error.fix, left and f"Still in place: {left}.")))
        tell(record, now, "failed", Severity.PAGE, "the guard cannot look after this table", detail)
