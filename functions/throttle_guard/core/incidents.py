"""Opens, revises and closes incidents."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from throttle_guard.core.changes import Cause, Change, Motive, Need
from throttle_guard.core.diagnosis import PATTERN_MINUTES, Diagnosis, diagnose, is_blip, throttled_minutes
from throttle_guard.core.load import Load
from throttle_guard.core.record import Incident
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import HOUR, MINUTE, QUOTAS, Knob, Side

RELIEF_SECONDS = 3 * MINUTE
CLOSE_SECONDS = 15 * MINUTE
RELAPSE_SECONDS = 20 * MINUTE


class Turn(NamedTuple):
    """A turn in an incident that people should hear of."""

    kind: Literal["opened", "revised", "relieved", "closed"]
    incident: Incident


def open_incident(s: Situation, side: Side, cause: Cause, evidence: str, began_at: float) -> Incident:
    stamp = datetime.fromtimestamp(s.now, UTC).strftime("%Y%m%dT%H%M%S")
    incident = Incident(
        id="/".join(filter(None, (s.table.name, side.index, side.direction, stamp))),
        side=side,
        cause=cause,
        evidence=evidence,
        opened_at=began_at,
        throttled_until=began_at,
    )
    s.record.incidents.append(incident)
    s.record.eventful_at = s.now
    return incident


def note_action(s: Situation, call: list[Change], needs: list[Need]) -> list[Turn]:
    """Tie a call that AWS has accepted to the incidents that it serves. A hint opens one only by leading to a call."""
    s.record.eventful_at = s.now
    for change in call:
        if change.motive in (Motive.QUIET, Motive.TRIM) and change.setting.direction:
            s.record.memory(change.setting.side).restored_at = s.now
    if call[0].is_giving_back or call[0].setting.knob in (Knob.INSIGHTS, *QUOTAS):
        return []
    turns = [
        Turn("opened", open_incident(s, need.side, need.cause, need.reason, s.now))
        for need in needs
        if need.motive == call[0].motive == Motive.HINT and need.cause and not s.record.incident(need.side)
    ]
    sides = {side for change in call if change.setting.direction for side in s.table.group_of(change.setting.side)}
    for incident in s.record.incidents:
        if incident.side in sides:
            incident.acted_at = s.now
    return turns


def review(s: Situation, alarmed: Collection[Side]) -> list[Turn]:
    """Bring the record's incidents up to date with the metrics."""
    if s.load is None:
        evidence = f"An alarm reports throttling, but the table's metrics cannot be read: {s.load_fault}."
        unexplained = [side for side in alarmed if side in s.table.sides and not s.record.incident(side)]
        return [Turn("opened", open_incident(s, side, Cause.UNKNOWN, evidence, s.now)) for side in unexplained]
    turns = []
    diagnoses = {side: diagnose(s, s.load, side) for side in s.table.sides}
    for side, found in diagnoses.items():
        if found and not found.is_tentative:
            turns += _while_throttled(s, s.load, side, found)
    for side, found in diagnoses.items():
        if not found and (incident := s.record.incident(side)):
            turns += _while_quiet(s, s.load, incident)
        memory = s.record.memory(side)
        if memory.hands_off_since and s.now > memory.hands_off_since + CLOSE_SECONDS and not s.record.incident(side):
            memory.hands_off_since = None
    return turns


def _while_throttled(s: Situation, load: Load, side: Side, found: Diagnosis) -> list[Turn]:
    minutes, memory = throttled_minutes(s, load, side, PATTERN_MINUTES), s.record.memory(side)
    # A quick raise hides bursts before three minutes can show them. Throttling that follows the way back proves them.
    has_bursts = found.bursty_minutes >= (1 if memory.restored_at > found.worst.start - RELAPSE_SECONDS else 3)
    is_current = found.is_current or (has_bursts and found.cause == Cause.MICRO_BURST)
    turns = []
    if (incident := s.record.incident(side)) is None:
        if is_blip(minutes):
            return []
        incident = open_incident(s, side, found.cause, found.evidence, minutes[0].start)
        turns.append(Turn("opened", incident))
    elif found.cause != incident.cause and (is_current or incident.cause == Cause.UNKNOWN):
        incident.cause, incident.evidence, s.record.eventful_at = found.cause, found.evidence, s.now
        turns.append(Turn("revised", incident))
    elif is_current:
        incident.evidence = found.evidence
    if has_bursts:
        memory.burstiness = found.peak_units / found.worst.demand
    elif is_current and not found.bursty_minutes:
        memory.burstiness = 1
    incident.throttled_until = max(incident.throttled_until, minutes[-1].end)
    incident.throttled_share, incident.throttles_per_minute = found.worst.throttled_share, found.worst.throttles
    incident.demand_units = found.peak_units
    return turns


def _while_quiet(s: Situation, load: Load, incident: Incident) -> list[Turn]:
    if minutes := throttled_minutes(s, load, incident.side, len(load.minutes[incident.side])):
        incident.throttled_until = max(incident.throttled_until, minutes[-1].end)  # some fell between two visits
    incident.throttles_per_minute = 0
    # A table's writes fail for as long as any of its indexes is full.
    group = s.table.group_of(incident.side)
    ends = [m.end for side in group if s.record.incident(side) for m in load.last(side, PATTERN_MINUTES) if m.throttles]
    ends += [other.throttled_until for other in s.record.incidents if other.side in group]
    quiet_seconds = load.settled_until - max(ends)
    # A job that comes back every hour is one incident, not twenty-four a day.
    gap_seconds = s.record.memory(incident.side).surge_gap_seconds
    if quiet_seconds >= max(CLOSE_SECONDS, 1.25 * gap_seconds * (gap_seconds <= 2 * HOUR)):
        s.record.incidents.remove(incident)
        return [] if incident.relieved else [Turn("closed", incident)]
    if incident.acted_at and not incident.relieved and quiet_seconds >= RELIEF_SECONDS:
        incident.relieved = True
        return [Turn("relieved", incident)]
    return []
