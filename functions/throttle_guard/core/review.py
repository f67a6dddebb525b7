"""Brings a table's record up to date with what has just been observed."""

from collections.abc import Collection
from typing import NamedTuple

from throttle_guard.core import budget, holds, incidents, paging, scaled_capacity, surges
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import MINUTE, Side

WISH_SECONDS = 10 * MINUTE  # a switch that has not happened by now is decided afresh


class Review(NamedTuple):
    findings: list[holds.Finding]
    turns: list[incidents.Turn]
    ended_budget: str | None


def follow_table(s: Situation) -> list[holds.Finding]:
    """Work out whose each live value is."""
    scaled_capacity.follow(s)
    return holds.follow(s.record, s.table, s.now)


def review(s: Situation, alarmed: Collection[Side] = (), *, evicted: bool = False) -> Review:
    """`evicted` says that the shared budget needs this table's raises back."""
    findings = follow_table(s)
    wish = s.record.switch_wish
    if wish and (s.table.on_demand or s.now > wish.at + WISH_SECONDS):
        s.record.switch_wish = None
    surges.note_levels(s)
    budget.meter(s)
    if s.load:
        surges.note_surges(s, s.load)
    if s.profile.is_off:
        s.record.incidents = []
    turns = incidents.review(s, alarmed) if not s.profile.is_off else []
    if s.load:
        paging.note_outages(s, s.load)
    s.record.profile = s.profile.name
    return Review(findings, turns, budget.enforce(s, evicted))
