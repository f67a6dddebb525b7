"""The wording of what needs a person. A page says how much is lost and why, and gives commands that are enough."""

from throttle_guard.aws import calls
from throttle_guard.aws.errors import AwsError, Fault
from throttle_guard.core import budget, paging, text, way_back
from throttle_guard.core.changes import Cause, Change, Motive, Plan
from throttle_guard.core.diagnosis import FRESH_MINUTES
from throttle_guard.core.record import Incident, Severity
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import DAY, HOUR, MINUTE, Knob, Side
from throttle_guard.messages import advice
from throttle_guard.messages.notices import about, expected_loss, extend_command, incident_of, tell

ALLOWANCE_SECONDS = HOUR + 30 * MINUTE  # DynamoDB allows a decrease every hour, so a longer wait has another cause


def tell_outage(s: Situation, incident: Incident, decided: Plan, region: str) -> None:
    group = s.table.group_of(incident.side)
    refusals = [refusal for refusal in decided.refusals if refusal.side in group]
    reasons = [refusal.reason for refusal in refusals]
    if s.tag_note and any(refusal.code.startswith("profile") for refusal in refusals):
        reasons.append(s.tag_note)
    for change in decided.changes:
        if change.setting.direction and change.setting.side in group and change.wait_key in s.record.failing_since:
            reasons.append(f"AWS refuses to change the {text.setting(change.setting)}.")
    is_stuck = not reasons and any(map(s.is_raised, group))
    if is_stuck:
        reasons.append("The guard's raise has not stopped it.")

    changes = advice.enough(s, incident.side, incident.demand_units, incident.cause)
    commands = calls.commands(s.table, changes, region)
    if any(s.record.memory(side).hands_off_since for side in group) or s.record.paused:
        commands += (f"throttle-guard resume {s.table.name}",)
    if s.fleet.paused:
        commands += ("throttle-guard resume",)
    if any(refusal.code.startswith("budget") for refusal in refusals):
        commands += (extend_command(s),)
    if incident.cause in (Cause.HOT_KEY, Cause.UNKNOWN) or not commands:
        commands += (f"throttle-guard diagnose {s.table.name}",)

    headline = f"{incident.side} need a person: {text.percent(incident.throttled_share)} throttled ({incident.cause})"
    detail = " ".join([_loss(s, incident), *dict.fromkeys(reasons), *_about_commands(changes)])
    event = "stuck" if is_stuck else "refused"
    tell(s.record, s.now, event, Severity.PAGE, headline, detail, commands=commands, **about(incident))
    paging.note_page(s, incident.side)


def _loss(s: Situation, incident: Incident) -> str:
    outage = s.record.memory(s.table.group_of(incident.side)[0]).outage
    since = text.when(outage.began_at if outage else incident.opened_at, s.now)
    loss = f"{text.percent(incident.throttled_share).capitalize()} of the {incident.side} fail, since {since}."
    is_explained = any(incident.evidence in notice.detail for notice in s.record.outbox)
    return loss if is_explained else f"{loss} {incident.evidence}"


def _about_commands(changes: list[Change]) -> list[str]:
    notes = [f"To serve this load, set the {text.changes(changes)}."] if changes else []
    if any(change.setting.knob == Knob.WARM for change in changes):
        notes.append(advice.WARM_WARNING)
    return notes


def tell_budget_ending(s: Situation, at: float) -> None:
    headline = f"the budget ends at about {text.when(at, s.now)}"
    detail = (
        f"At the present spend the table reaches {budget.table_budget(s)}. "
        f"Then the owner's settings go back, needed or not. {expected_loss(s)}"
    )
    tell(s.record, s.now, "budget-ending", Severity.PAGE, headline, detail.strip(), commands=(extend_command(s),))


def tell_budget_ended(s: Situation, name: str, severity: Severity, region: str) -> None:
    if s.record.paused or s.fleet.paused:
        outcome = "The guard is paused, so the raise stays."
    elif s.table.is_global:
        outcome = "The table is now a global table, so the raise stays."
    else:
        outcome = f"The owner's settings go back now. {expected_loss(s)}"
    if name == budget.shared_budget(s):
        outcome += " Other tables may follow within the hour, without a page of their own."
    raised = _raised_groups(s)
    if name == budget.hourly_budget(s):  # which `extend` does not lift
        changes = [change for side in raised for change in advice.enough(s, side, _recent_demand(s, side))]
        commands = calls.commands(s.table, changes, region)
    else:
        commands = (extend_command(s),)
    detail = f"Keeping the raise would pass {name}. {outcome}".strip()
    tell(s.record, s.now, "budget-ended", severity, "the budget has ended", detail, commands=commands)
    for side in raised:
        paging.note_page(s, side)


def _raised_groups(s: Situation) -> list[Side]:
    """The first side of each group that has a raise in place."""
    return [group[0] for group in s.table.groups if any(map(s.is_raised, group))]


def _recent_demand(s: Situation, side: Side) -> float:
    return s.load.peak(side, s.load.visible_until - FRESH_MINUTES * MINUTE) if s.load else 0


def tell_paused_raise(s: Situation) -> None:
    held = way_back.restorable(s)
    headline = f"a raise is still in place after {text.duration(s.now - min(hold.since for hold in held))}"
    detail = f"The guard is paused, so it does not put back the {text.outstanding(held)}."
    resume = "throttle-guard resume" if s.fleet.paused else f"throttle-guard resume {s.table.name}"
    severity = Severity.PAGE if s.record.budget_ended_at else Severity.WARNING
    tell(s.record, s.now, "left", severity, headline, detail, commands=(resume,))


def tell_failed_call(
    s: Situation, call: list[Change], error: AwsError, fault: Fault, failing_seconds: float, region: str
) -> None:
    first = call[0]
    if fault in (Fault.PASSING, Fault.UNKNOWN, Fault.LATER) and failing_seconds < paging.FAILING_SECONDS:
        return
    is_overdue = first.is_giving_back and first.motive != Motive.TRIM and failing_seconds > ALLOWANCE_SECONDS
    severity = Severity.WARNING if fault == Fault.LATER and not is_overdue else Severity.PAGE
    if not s.record.is_news(f"{first.wait_key} {fault.name} {severity}", s.now, DAY):
        return
    if fault == Fault.PENDING:
        headline = f"a request for a higher {text.setting(first.setting)} is open"
        tell(s.record, s.now, "quota-requested", Severity.INFO, headline, changes=tuple(call))
        return
    headline = f"could not {'restore' if first.is_giving_back else 'change'} the {text.changes(call)}"
    notes, changes = [f"{error}.", error.fix, "The guard keeps trying."], call
    incident = incident_of(s, first)
    if first.setting.direction and not first.is_giving_back and severity == Severity.PAGE:
        incident = paging.worst_incident(s, s.table.group_of(first.setting.side))
        if incident:
            changes = advice.enough(s, incident.side, incident.demand_units, incident.cause) or call
            notes = [_loss(s, incident), *notes, *_about_commands(changes)]
            paging.note_page(s, incident.side)
    detail, commands = " ".join(filter(None, notes)), calls.commands(s.table, changes, region)
    tell(s.record, s.now, "failed", severity, headline, detail, commands=commands, **about(incident))
