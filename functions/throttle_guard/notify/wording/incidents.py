"""The wording of incidents. A page says how much is lost and why, and gives commands that are enough."""

from dataclasses import replace

from throttle_guard.core import text
from throttle_guard.core.durations import HOUR
from throttle_guard.core.model import events
from throttle_guard.core.model.change import Cause, retry_key
from throttle_guard.core.model.table import QUOTAS, Setting
from throttle_guard.notify import labels
from throttle_guard.notify.wording import advice, offers, phrases
from throttle_guard.notify.wording.blockers import reason, tag_note
from throttle_guard.notify.wording.draft import Draft, Scene


def opened(event: events.IncidentOpened, scene: Scene) -> Draft:
    incident = event.incident
    return Draft(f"{incident.side} are throttled ({incident.cause})", phrases.loss(incident), incident=incident)


def cause_changed(event: events.CauseChanged, scene: Scene) -> Draft:
    incident = event.incident
    headline = f"{incident.side} are throttled for another reason ({incident.cause})"
    return Draft(headline, phrases.loss(incident), incident=incident)


def throttled_after_cut(event: events.ThrottledAfterCut, scene: Scene) -> Draft:
    incident = event.incident
    return Draft(f"{incident.side} are throttled again ({incident.cause})", phrases.loss(incident), incident=incident)


def recovered(event: events.Recovered, scene: Scene) -> Draft:
    incident = event.incident
    length = text.duration(incident.throttled_until - incident.opened_at)
    detail = f"Throttling ended at {text.when(incident.throttled_until, scene.now)}, after {length}."
    detail = text.sentences(detail, advice.demand_in_hindsight(incident, scene))
    return Draft(f"{incident.side} are no longer throttled", detail, incident=incident)


def needs_person(event: events.NeedsPerson, scene: Scene) -> Draft:
    incident = event.incident
    # Each side of a group may have the same obstacle, and one sentence is enough.
    blockers = {
        blocker.code: blocker for blocker in sorted(event.blockers, key=lambda each: each.side == incident.side)
    }
    reasons = [reason(blocker, scene.snapshot, scene.state.hourly_extension) for blocker in blockers.values()]
    reasons += [tag_note(blocker, scene.snapshot) for blocker in blockers.values()]
    reasons += [f"AWS refuses to change the {labels.setting(change.setting)}." for change in event.failing[:1]]
    held_back = text.sentences(_what_was_done(event, scene), *dict.fromkeys(reasons))
    draft = Draft(
        f"{incident.side} need a person: {text.percent(incident.throttled_share)} throttled ({incident.cause})",
        f"{phrases.outage(scene, incident)}\n{held_back}".strip(),
        incident=incident,
    )
    if incident.cause.no_limit_is_known_to_help or incident.cause == Cause.AUTO_SCALING_BLOCKED:
        draft = replace(draft, detail=f"{draft.detail}\nFor good: {advice.lasting_fix(incident, scene)}")
    # Nobody is asked for a permanent change once the load has ended.
    changes = phrases.enough_for(scene, incident) if phrases.is_still_throttled(scene, incident) else []
    if _would_approval_help(event, scene):
        return offers.with_approval(draft, scene, changes)
    if changes:
        return offers.by_hand(draft, scene, changes)
    return replace(draft, offer="For the evidence:", commands=(phrases.diagnose_command(scene),))


def _would_approval_help(event: events.NeedsPerson, scene: Scene) -> bool:
    """Whether `approve` would change this incident's group, and not only the table's other direction, say."""
    changes = scene.approval.changes if scene.approval else []
    group = scene.snapshot.table.group_of(event.incident.side)
    return not event.failing and any(change.setting.bears_on(side) for change in changes for side in group)


def _what_was_done(event: events.NeedsPerson, scene: Scene) -> str:
    side, state = event.incident.side, scene.state
    requests = (retry_key(Setting(kind, direction=side.direction), is_giving_back=False) for kind in QUOTAS)
    if any(state.retry_at.get(key, 0) > scene.now + HOUR for key in requests):  # only a quota request waits this long
        return "AWS has been asked for a higher quota."
    raised = state.override(scene.views.intended.limit_setting(side))
    if not (raised and raised.is_outstanding):
        return "The guard's raise has not stopped it." if event.is_stuck else ""
    raise_made = (
        f"The guard has raised the {labels.setting(raised.setting)} from your {text.value(raised.owners_value)}"
    )
    if state.switch_phase.is_on_demand:
        raise_made = "The guard has switched the table to on-demand"
    return f"{raise_made}{', in vain' if event.is_stuck else ''}."


def metrics_unreadable(event: events.MetricsUnreadable, scene: Scene) -> Draft:
    meanwhile = "Until they can, nothing is raised, and a raise in place counts as fully used."
    return Draft("the table's metrics cannot be read", f"{text.failure(scene.snapshot.usage_failure)} {meanwhile}")


def reports_ignored(event: events.ReportsIgnored, scene: Scene) -> Draft:
    detail = (
        "They have asked for raises, more than once, for a load that the metrics never showed. A hook may be counting "
        "another table's or account's requests, or something else is sending to the bus. "
        "The guard still acts on the metrics."
    )
    return Draft(f"the client hook's reports are ignored until {text.when(event.until, scene.now)}", detail)
