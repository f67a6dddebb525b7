"""Decides when throttling needs a person: from how much is lost, and whether help is coming.

A write passes the table and every index, so the sides of a group share their outages and their pages.
"""

from throttle_guard.core.changes import Cause, Change, Motive
from throttle_guard.core.config import Remedy
from throttle_guard.core.diagnosis import FRESH_MINUTES
from throttle_guard.core.load import Load
from throttle_guard.core.record import Incident, Outage, Paging
from throttle_guard.core.situation import Situation
from throttle_guard.core.surges import DISTINCT_SECONDS
from throttle_guard.core.table import DAY, HOUR, MINUTE, MODE, QUOTAS, Knob, Setting, Side

SERIOUS_SHARE = 0.05  # of demand; retries absorb less
EFFECT_SECONDS = 2 * MINUTE  # throttling this long after a change is not the change on its way
PATIENCE_SECONDS = 20 * MINUTE  # with help that is coming: a raise, then a pre-warm, and the metrics of both
FAILING_SECONDS = 5 * MINUTE  # an error that lasts this long is not a passing one
BURST_PROOF_SECONDS = 10 * MINUTE  # bursts show in the metrics by then, and bring a switch
FIRST_REPEAT_SECONDS = HOUR
FORGET_SECONDS = DAY + 2 * HOUR  # so that a nightly job is still known


def note_outages(s: Situation, load: Load) -> None:
    """Count the minutes that have become visible, and note whether a person has answered the last page."""
    for group in s.table.groups:
        memory = s.record.memory(group[0])
        if memory.paging and memory.paging.limits != _owners_limits(s, group):
            memory.paging.limits, memory.paging.answered_at = _owners_limits(s, group), s.now
        opened = [incident.opened_at // MINUTE * MINUTE for incident in s.record.incidents if incident.side in group]
        if not opened:
            continue
        since = max(min(opened), memory.outage.until if memory.outage else 0)
        lost = {m.start for side in group for m in load.between(side, since) if m.throttled_share >= SERIOUS_SHARE}
        for start in sorted(lost):
            _note_lost_minute(s, group[0], start)


def _note_lost_minute(s: Situation, side: Side, start: float) -> None:
    memory = s.record.memory(side)
    outage, paging = memory.outage, memory.paging
    if outage and start < outage.until + DISTINCT_SECONDS:
        outage.until = start + MINUTE
    else:
        if paging and outage and outage.until > paging.at - DISTINCT_SECONDS:
            paging.longest_outage_seconds = max(paging.longest_outage_seconds, outage.until - outage.began_at)
        if paging and start > max(paging.at, outage.until if outage else 0) + FORGET_SECONDS:
            memory.paging = None
        memory.outage = Outage(began_at=start, until=start + MINUTE)
    if paging:
        paging.lost_seconds += MINUTE


def _owners_limits(s: Situation, group: list[Side]) -> list[int]:
    owners = s.owners
    return [units for side in group for units in (owners.ceiling(side), owners.sides[side].min or 0)]


def worst_incident(s: Situation, group: list[Side]) -> Incident | None:
    throttled = [i for i in s.record.incidents if i.side in group and i.throttles_per_minute]
    return max(throttled, key=lambda incident: incident.throttled_share, default=None)


def due(s: Situation, planned: list[Change]) -> list[Incident]:
    """The worst incident of each group that needs a person now. A mute only puts its page off."""
    if s.load is None or s.now < s.record.muted_until:
        return []
    incidents = []
    for group in s.table.groups:
        outage, incident = s.record.memory(group[0]).outage, worst_incident(s, group)
        if not (outage and incident) or outage.until <= s.load.visible_until - FRESH_MINUTES * MINUTE:
            continue
        if _is_news(s, incident, outage) and not _is_help_coming(s, incident, outage, planned):
            incidents.append(incident)
    return incidents


def _last_page(s: Situation, side: Side) -> Paging | None:
    return s.record.memory(s.table.group_of(side)[0]).paging


def _is_news(s: Situation, incident: Incident, outage: Outage) -> bool:
    paging = _last_page(s, incident.side)
    if paging is None or paging.answered_at or paging.lost_seconds >= paging.repeat_seconds:
        return True
    if outage.began_at < paging.at + DISTINCT_SECONDS:  # the page was about this outage, or foretold it
        return False
    # A job that comes back is news only if it is much higher or longer than the runs that a person knows of.
    is_higher = incident.demand_units > 2 * paging.demand_units
    is_longer = outage.until - outage.began_at > min(1.5 * paging.longest_outage_seconds, FIRST_REPEAT_SECONDS)
    return is_higher or is_longer


def _is_help_coming(s: Situation, incident: Incident, outage: Outage, planned: list[Change]) -> bool:
    group, paging = s.table.group_of(incident.side), _last_page(s, incident.side)
    answered_at = paging.answered_at or 0 if paging else 0
    if outage.until > max(outage.began_at, answered_at) + PATIENCE_SECONDS:
        return False
    may_switch = incident.cause == Cause.MICRO_BURST and Remedy.SWITCH_MODE in s.profile.remedies
    if may_switch and s.now < outage.began_at + BURST_PROOF_SECONDS:
        return True
    if _is_change_underway(s, group, planned) or _is_covered(s, incident):
        return True
    moments = [answered_at, *(hold.touched_at for hold in s.record.holds if _bears_on(hold.setting, group))]
    moments += [s.table.sides[side].increased_at for side in group if answered_at or s.is_raised(side)]
    return outage.until - MINUTE < max(moments) + EFFECT_SECONDS


def _bears_on(setting: Setting, group: list[Side]) -> bool:
    """Whether a change of `setting` could relieve `group` within minutes."""
    return setting == MODE or (setting.knob not in (Knob.INSIGHTS, *QUOTAS) and setting.side in group)


def _is_change_underway(s: Situation, group: list[Side], planned: list[Change]) -> bool:
    changes = [change for change in planned if not is_failing(s, change)]
    changes += [hold.pending.change for hold in s.record.holds if hold.pending]
    for change in changes:
        if _bears_on(change.setting, group) and (change.motive == Motive.SWITCH or not change.is_giving_back):
            return True
    throughputs = [s.table.sides[side] for side in group]
    is_arriving = any(t.updating if not t.is_scaled else 0 < t.capacity < t.floor for t in throughputs)
    return is_arriving or any(throughput.warming for throughput in throughputs)


def is_failing(s: Situation, change: Change) -> bool:
    """Whether AWS turns `change` down for a reason that is not about to pass."""
    since = s.record.failing_since.get(change.wait_key, s.now)
    return s.record.is_waiting(change, s.now + MINUTE) or s.now >= since + FAILING_SECONDS


def _is_covered(s: Situation, incident: Incident) -> bool:
    """Whether the limits have risen past the demand since the minutes that show throttling."""
    if incident.cause in (Cause.HOT_KEY, Cause.UNKNOWN):
        return False
    side = incident.side
    limit = min(s.table.limit(side), s.table.partition_limit(side))
    return limit >= incident.demand_units and (s.is_raised(side) or not s.record.memory(side).is_steady(s.now - HOUR))


def note_page(s: Situation, side: Side) -> None:
    """A page has told of throttling in `side`'s group, or foretold it."""
    if s.now < s.record.muted_until:
        return
    group, last = s.table.group_of(side), _last_page(s, side)
    is_repeat = last is not None and not last.answered_at and last.lost_seconds >= last.repeat_seconds
    s.record.memory(group[0]).paging = Paging(
        at=s.now,
        limits=_owners_limits(s, group),
        demand_units=max((i.demand_units for i in s.record.incidents if i.side in group), default=0),
        repeat_seconds=min(2 * last.repeat_seconds, DAY) if last and is_repeat else FIRST_REPEAT_SECONDS,
        longest_outage_seconds=last.longest_outage_seconds if last else 0,
    )
    s.record.eventful_at = s.now
    for incident in s.record.incidents:
        if incident.side in group:
            incident.relieved = False  # whoever was paged should hear of the end


def moments(s: Situation) -> list[float]:
    """When a page may fall due, if the throttling goes on."""
    found = []
    for group in s.table.groups:
        if not worst_incident(s, group):
            continue
        found.append(s.record.muted_until)
        if paging := _last_page(s, group[0]):
            found.append(s.now + paging.repeat_seconds - paging.lost_seconds)
    return [moment for moment in found if moment > s.now]
