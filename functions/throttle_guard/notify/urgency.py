"""Which events can wait: for a day's summary, or for the end of a mute."""

from throttle_guard.core.model import events
from throttle_guard.core.model.change import RAISING_MOTIVES, Motive
from throttle_guard.core.model.events import Event, EventName
from throttle_guard.core.model.state import Incident, TableState


def can_wait_for_summary(event: Event, state: TableState) -> bool:
    """Whether the event's notice can wait for the daily summary."""
    match event:
        case events.IncidentOpened(incident):
            return _has_been_helped_before(incident, state)
        case events.Recovered(incident):
            was_paged = any(each.last_page and each.last_page.at >= incident.opened_at for each in state.histories)
            return _has_been_helped_before(incident, state) and not was_paged
        case events.ChangeMade((first, *_)):
            override = state.override(first.setting)
            is_ordinary = first.motive == Motive.QUIET or first.motive in RAISING_MOTIVES
            return first.motive == Motive.TRIM or (is_ordinary and override is not None and override.can_wait)
    return False


def _has_been_helped_before(incident: Incident, state: TableState) -> bool:
    """Whether a raise has ended this side's throttling before. If no raise helps this time, a page follows anyway."""
    return state.had_a_raise_before(incident.side, incident.opened_at) and not incident.cause.no_limit_is_known_to_help


def waits_out_a_mute(event: Event) -> bool:
    """Whether the event is a page about the future, which a mute postpones rather than turning it into a warning."""
    return isinstance(event, events.BudgetEnding | events.PeakUnmet)


def pages_through_a_mute(event: Event) -> bool:
    """Whether the event pages even in a mute: a budget has ended, a change was left behind, or the guard has failed."""
    return event.name in (EventName.BUDGET_ENDED, EventName.LEFT, EventName.FAILED)
