"""Brings a table's record up to date with what has just been observed."""

from collections.abc import Collection
from typing import NamedTuple

from throttle_guard.core import budget, holds, incidents, surges
from throttle_guard.core.config import OFF
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import Side


class Review(NamedTuple):
    findings: list[holds.Finding]
    turns: list[incidents.Turn]
    ended_budget: str | None


def review(s: Situation, alarmed: Collection[Side] = (), *, evicted: bool = False) -> Review:
    """`evicted` says that the shared budget needs this table's raises back."""
    findings = holds.follow(s.record, s.table, s.now)
    surges.note_levels(s)
    budget.meter(s)
    if s.load:
        surges.note_surges(s, s.load)
    if s.profile == OFF:
        s.record.incidents = []
    turns = incidents.review(s, alarmed) if s.profile != OFF else []
    s.record.profile = s.profile.name
    return Review(findings, turns, budget.enforce(s, evicted))
