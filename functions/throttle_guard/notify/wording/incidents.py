"""The wording of incidents. A page says how much is lost and why, and gives commands that are enough."""

from throttle_guard.core import text
from throttle_guard.core.model import events
from throttle_guard.core.model.change import Change
from throttle_guard.core.model.state import Incident
from throttle_guard.core.model.table import Direction
from throttle_guard.notify.wording import advice, phrases
from throttle_guard.notify.wording.blockers import reason, tag_note
from throttle_guard.notify.wording.draft import Draft, Scene


def opened(event: events.IncidentOpened, scene: Scene) -> Draft:
    incident = event.incident
    return Draft(f"{incident.side} are throttled ({incident.cause})", _how_bad(incident), incident=incident)


def cause_changed(event: events.CauseChanged, scene: Scene) -> Draft:
    incident = event.incident
    headline = f"{incident.side} are throttled for another reason ({incident.cause})"
    return Draft(headline, _how_bad(incident), incident=incident)


def throttled_after_cut(event: events.ThrottledAfterCut, scene: Scene) -> Draft:
    incident = event.incident
    return Draft(f"{incident.side} are throttled again ({incident.cause})", _how_bad(incident), incident=incident)


def _how_bad(incident: Incident) -> str:
    index, direction = incident.side
    parts = [incident.evidence]
    if incident.throttled_share:
        parts.insert(0, f"{text.percent(incident.throttled_share).capitalize()} of attempts are turned away.")
    if index and direction == Direction.WRITE:
        parts.append(f"While {index} is full the table's writes fail, even those that do not touch the index.")
    return text.sentences(*parts)


def recovered(event: events.Recovered, scene: Scene) -> Draft:
    incident = event.incident
    length = text.duration(incident.throttled_until - incident.opened_at)
    detail = f"Throttling ended at {text.when(incident.throttled_until, scene.now)}, after {length}."
    detail = text.sentences(detail, advice.corrected(incident, scene))
    return Draft(f"{incident.side} are no longer throttled", detail, incident=incident)


def needs_person(event: events.NeedsPerson, scene: Scene) -> Draft:
    incident = event.incident
    reasons = [reason(blocker, scene.snapshot, scene.state.hourly_extension) for blocker in event.blockers]
    reasons += [tag_note(blocker, scene.snapshot) for blocker in event.blockers]
    reasons += [f"AWS refuses to change the {text.setting(change.setting)}." for change in event.failing]
    if event.is_stuck:
        reasons.append("The guard's raise has not stopped it.")
    changes = phrases.enough_for(scene, incident)
    if any(blocker.is_lifted_by_extend for blocker in event.blockers):
        reasons.append("`extend` lets the guard serve this load for a few hours, and put things back after.")
        by_hand = phrases.what_to_set(changes, incident, "Or, for good and outside any budget,")
    else:
        by_hand = phrases.what_to_set(changes, incident)
    return Draft(
        f"{incident.side} need a person: {text.percent(incident.throttled_share)} throttled ({incident.cause})",
        text.sentences(phrases.loss(scene, incident), *dict.fromkeys(reasons), by_hand),
        _commands(event, scene, changes),
        incident,
    )


def _commands(event: events.NeedsPerson, scene: Scene, changes: list[Change]) -> tuple[str, ...]:
    state, group = scene.state, scene.snapshot.table.group_of(event.incident.side)
    commands = list(phrases.aws_commands(scene, changes))
    if state.paused or any(state.history(side).lowered_by_person_at for side in group):
        commands.append(phrases.resume_command(scene))
    if scene.snapshot.account.paused:
        commands.append("throttle-guard resume")
    if any(blocker.is_lifted_by_extend for blocker in event.blockers):
        commands.insert(0, phrases.extend_command(scene))
    if event.incident.cause.no_limit_is_known_to_help or not commands:
        commands.append(phrases.diagnose_command(scene))
    return tuple(commands)


def metrics_unreadable(event: events.MetricsUnreadable, scene: Scene) -> Draft:
    meanwhile = "Until they can, nothing is raised, and a raise in place counts as fully used."
    return Draft("the table's metrics cannot be read", f"{text.failure(scene.snapshot.usage_failure)} {meanwhile}")
