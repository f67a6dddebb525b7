"""Finds a table's routines for `diagnose`, in the ledger and in the two weeks that CloudWatch holds."""

import math
from dataclasses import replace

from throttle_guard.aws import metrics
from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Context
from throttle_guard.core import tuning
from throttle_guard.core.assess import assess
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import TABLE_WRITES
from throttle_guard.core.model.usage import Usage
from throttle_guard_cli import routines
from throttle_guard_cli.routines import Learned

NOT_LEARNED = "the guard has yet to learn it. It reads CloudWatch's past only once, and only with `anticipate`."


def read_past(context: Context, snapshot: Snapshot, notes: list[str]) -> Usage | None:
    """The last two weeks of the most throttled sides. If they cannot be read, adds a note and returns None."""
    try:
        return metrics.throttled_usage(context.aws, snapshot.table, snapshot.now, tuning.LEARNING_SECONDS)
    except AwsError as error:
        notes.append(f"The last two weeks cannot be read, so a routine may be missing: {error.explanation}")
        return None


def as_the_guard_sees_it(snapshot: Snapshot, state: TableState, past: Usage | None) -> Snapshot:
    is_first_reading = snapshot.profile.anticipate and not state.has_read_the_past
    return replace(snapshot, past_usage=past) if is_first_reading else snapshot


def learn(snapshot: Snapshot, state: TableState, past: Usage | None) -> list[Learned]:
    """The routines that the guard knows, and then those that only `past` shows."""
    guards, _ = assess(as_the_guard_sees_it(snapshot, state, past), state)
    fullest, _ = assess(replace(snapshot, past_usage=past), state)
    own, longer = routines.judged(snapshot, guards), routines.judged(snapshot, fullest)
    found = [_with_most_runs(known, longer) for known in own]
    found += [
        replace(each, prepares=False, why_not=each.why_not or NOT_LEARNED)
        for each in longer
        if not any(_is_the_same(each, known) for known in own)
    ]
    is_idle = not (snapshot.usage and snapshot.usage.peak_demand(TABLE_WRITES, snapshot.usage.fresh_since))
    return [_with_past_share(each, past) for each in found] if past and is_idle else found


def _with_most_runs(known: Learned, longer: list[Learned]) -> Learned:
    """`known` with its routine as `longer` has it. A few hours of metrics may begin mid-run and shorten the period."""
    same = next((each for each in longer if _is_the_same(each, known)), known)
    return replace(known, routine=same.routine, next_at=same.next_at)


def _is_the_same(one: Learned, other: Learned) -> bool:
    period = one.routine.period_seconds
    apart_seconds = abs(math.remainder(one.next_at - other.next_at, period))
    return (
        one.side == other.side
        and math.isclose(period, other.routine.period_seconds, rel_tol=tuning.JITTER_SHARE)
        and apart_seconds <= max(one.routine.seconds, other.routine.seconds)
    )


def _with_past_share(learned: Learned, past: Usage) -> Learned:
    """`learned` with its share of the table's writes taken from `past`, since an idle table shows no shares."""
    own, tables = (sum(each.consumed for each in past.minutes.get(side, ())) for side in (learned.side, TABLE_WRITES))
    is_write = learned.side.direction == TABLE_WRITES.direction
    return replace(learned, share=own / tables) if is_write and own and tables else learned
