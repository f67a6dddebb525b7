"""The wording of what the guard will not do."""

from collections.abc import Collection

from throttle_guard.aws import calls
from throttle_guard.core import text
from throttle_guard.core.changes import Plan, Refusal
from throttle_guard.core.record import Incident, Severity
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import DAY, MODE, Side
from throttle_guard.messages.notices import about, extend_command, tell


def tell_refusals(s: Situation, decided: Plan, region: str, paged: Collection[Side] = ()) -> None:
    """The refusals for the `paged` sides are part of their page."""
    for refusal in decided.refusals:
        if refusal.code.startswith("left"):
            _tell_left(s, refusal, region)
            continue
        incident = s.record.incident(refusal.side)
        is_new = s.record.is_news(refusal.code, s.now, DAY)
        is_new = s.record.is_news(f"{refusal.code} {incident.id}", s.now, DAY) if incident else is_new
        if is_new and refusal.side not in paged:
            _tell_refusal(s, refusal, incident, region)


def _tell_left(s: Situation, refusal: Refusal, region: str) -> None:
    is_harmless = refusal.code == "left-on-demand"  # scaling bounds cost nothing there
    change = refusal.would[0]
    key = f"{refusal.reason} {text.changes(refusal.would)}"
    if s.record.is_news(key, s.now, 7 * DAY if is_harmless else DAY):
        headline = f"left the {text.setting(change.setting)} at {text.value(change.old)}, not {text.value(change.new)}"
        detail, commands = refusal.reason, tuple[str, ...]()
        if refusal.by_hand:
            detail += f" To go back, set the {text.changes(refusal.would)}."
            commands = calls.commands(s.table, list(refusal.would), region)
        severity = Severity.WARNING if is_harmless else Severity.PAGE
        tell(s.record, s.now, "left", severity, headline, detail, commands=commands)


def _tell_refusal(s: Situation, refusal: Refusal, incident: Incident | None, region: str) -> None:
    would = f"It would have changed the {text.changes(refusal.would)}." if refusal.would else None
    why = next((change.reason for change in refusal.would if change.reason), None)
    note = s.tag_note if refusal.code.startswith("profile") else None
    detail = " ".join(filter(None, (why, refusal.reason, note, would)))
    commands: tuple[str, ...] = ()
    # A switch takes several steps in order, and is nothing to paste at night.
    if refusal.by_hand and not any(change.setting == MODE for change in refusal.would):
        commands = calls.commands(s.table, list(refusal.would), region)
    if refusal.code.startswith("budget"):
        commands = (extend_command(s),)
    headline = f"held back on {refusal.side}" if refusal.side else "held back a change"
    tell(s.record, s.now, "refused", Severity.WARNING, headline, detail, commands=commands, **about(incident))
