"""The wording of what the guard will not do, and whether that needs a person."""

from throttle_guard.aws import calls
from throttle_guard.core import plan, text
from throttle_guard.core.changes import Cause, Plan, Refusal
from throttle_guard.core.config import Remedy
from throttle_guard.core.record import Incident, Severity
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import DAY, MINUTE, MODE, Knob
from throttle_guard.messages.notices import about, extend_command, is_serious, tell

EFFECT_SECONDS = 2 * MINUTE  # throttling this long after a change is not the change on its way


def tell_refusals(s: Situation, decided: Plan, region: str) -> None:
    for refusal in decided.refusals:
        if refusal.code.startswith("left"):
            _tell_left(s, refusal)
            continue
        incident = s.record.incident(refusal.side)
        is_new = s.record.is_news(refusal.code, s.now, DAY)
        is_new = s.record.is_news(f"{refusal.code} {incident.id}", s.now, DAY) if incident else is_new
        # An incident pages once a day, whatever else is refused.
        pages = (
            incident and _needs_a_person(s, decided, incident) and s.record.is_news(f"{incident.id} page", s.now, DAY)
        )
        if is_new or pages:
            _tell_refusal(s, refusal, incident, Severity.PAGE if pages else Severity.WARNING, region)


def _tell_left(s: Situation, refusal: Refusal) -> None:
    if s.record.is_news(refusal.reason, s.now, 7 * DAY):
        [change] = refusal.would
        headline = f"left the {text.setting(change.setting)} at {text.value(change.old)}, not {text.value(change.new)}"
        severity = Severity.WARNING if refusal.code == "left-on-demand" else Severity.PAGE
        tell(s.record, s.now, "left", severity, headline, refusal.reason)


def _needs_a_person(s: Situation, decided: Plan, incident: Incident) -> bool:
    underway = [change.setting for change in decided.changes if s.record.waits.get(change.wait_key, 0) <= s.now]
    underway += [hold.setting for hold in s.record.holds if hold.pending]
    is_help_coming = any(setting.knob not in (Knob.INSIGHTS, Knob.QUOTA, Knob.ACCOUNT_QUOTA) for setting in underway)
    if incident.cause == Cause.MICRO_BURST and Remedy.SWITCH_MODE in s.profile.remedies:  # once the bursts are proven
        is_help_coming |= s.now < incident.opened_at + 10 * MINUTE
    changed_at = max([incident.acted_at or 0, *(h.touched_at for h in s.record.holds if h.setting.direction)])
    has_had_time = incident.throttled_until > changed_at + EFFECT_SECONDS
    was_paged = (s.record.budget_ended_at or 0) > incident.opened_at
    return is_serious(incident) and has_had_time and not (is_help_coming or was_paged)


def _tell_refusal(s: Situation, refusal: Refusal, incident: Incident | None, severity: Severity, region: str) -> None:
    would = f"It would have changed the {text.changes(refusal.would)}." if refusal.would else None
    why = next((change.reason for change in refusal.would if change.reason), None)
    note = s.tag_note if refusal.code.startswith("profile") else None
    detail = " ".join(filter(None, (why, refusal.reason, note, would)))
    commands = _commands(s, refusal, region) if refusal.by_hand else ()
    if refusal.code.startswith("budget"):
        commands = (extend_command(s),)
    headline = f"held back on {refusal.side}" if refusal.side else "held back a change"
    if severity == Severity.PAGE:
        headline = f"{refusal.side} need a person"
    tell(s.record, s.now, "refused", severity, headline, detail, commands=commands, **about(incident))


def _commands(s: Situation, refusal: Refusal, region: str) -> tuple[str, ...]:
    # A switch takes several steps in order, and is nothing to paste at night.
    if any(change.setting == MODE for change in refusal.would):
        return ()
    return tuple(calls.request(s.table, call).command(region) for call in plan.calls(list(refusal.would)))
