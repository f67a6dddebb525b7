"""A throttled minute is judged by the limit of its own time, so the guard remembers recent limits."""

import pytest

from tests.core import builders as build
from tests.core.builders import NOW, READS, WRITES
from tests.core.observe.builders import capped, fixed
from throttle_guard.core import tuning
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.history import PastLimit, TrafficHistory
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import INITIAL_WARM_UNITS
from throttle_guard.core.observe.limits import ENFORCEMENT_SECONDS, note_limits

OLD, NEW, NEVER_SEEN = 100, 300, 0
WARM = INITIAL_WARM_UNITS[WRITES.direction]


def limits_after(*visits):
    """Each visit is its time, and the table that it found."""
    state = TableState(table="orders", histories=[TrafficHistory(side=WRITES)])
    for at, table in visits:
        note_limits(table, state, at)
    return state.history(WRITES).limits


def limit(units, until, warm=WARM):
    return PastLimit(limit=units, warm=warm, until=until)


def test_each_side_has_its_own_limit_and_warm_throughput():
    table = build.provisioned({READS: {"capacity": OLD, "warm": 2 * WARM}, WRITES: {"capacity": NEW}})
    state = TableState(table="orders", histories=[TrafficHistory(side=side) for side in table.sides])

    note_limits(table, state, NOW)

    assert [history.limits for history in state.histories] == [[limit(OLD, NOW, 2 * WARM)], [limit(NEW, NOW)]]


def test_a_first_visit_knows_that_capacity_was_lower_before_its_last_increase():
    table = fixed(NEW, increased_at=NOW - MINUTE)

    assert limits_after((NOW, table)) == [limit(NEVER_SEEN, NOW - MINUTE), limit(NEW, NOW)]


@pytest.mark.parametrize("table", [fixed(OLD), capped(OLD)], ids=["provisioned", "on-demand"])
@pytest.mark.parametrize("gap_seconds", [MINUTE, HOUR])
def test_visits_that_find_no_change_do_not_lengthen_the_history(table, gap_seconds):
    assert limits_after((NOW - gap_seconds, table), (NOW, table)) == [limit(OLD, NOW)]


@pytest.mark.parametrize("gap_seconds", [MINUTE, HOUR])
def test_an_old_capacity_may_have_lasted_until_the_visit_that_finds_it_lowered(gap_seconds):
    assert limits_after((NOW - gap_seconds, fixed(NEW)), (NOW, fixed(OLD))) == [limit(NEW, NOW), limit(OLD, NOW)]


@pytest.mark.parametrize(
    ("gap_seconds", "until"),
    [(tuning.WATCHED_SECONDS - 1, NOW + ENFORCEMENT_SECONDS), (tuning.WATCHED_SECONDS, NOW)],
)
def test_a_maximum_that_has_only_just_changed_is_enforced_for_a_while_longer(gap_seconds, until):
    assert limits_after((NOW - gap_seconds, capped(OLD)), (NOW, capped(NEW))) == [limit(OLD, until), limit(NEW, NOW)]


@pytest.mark.parametrize(("gap_seconds", "earlier"), [(MINUTE, [limit(OLD, NOW)]), (HOUR, [])])
def test_growth_of_warm_throughput_is_remembered_only_if_it_is_known_to_be_recent(gap_seconds, earlier):
    limits = limits_after((NOW - gap_seconds, capped(OLD)), (NOW, capped(OLD, warm=2 * WARM)))

    assert limits == [*earlier, limit(OLD, NOW, 2 * WARM)]


def test_capacity_that_rose_between_distant_visits_rose_from_an_unknown_level():
    raised = fixed(NEW, warm=2 * WARM, increased_at=NOW - MINUTE)

    limits = limits_after((NOW - HOUR, fixed(OLD)), (NOW, raised))

    assert limits == [limit(NEVER_SEEN, NOW - MINUTE), limit(NEW, NOW, 2 * WARM)]


def test_an_increase_that_the_last_visit_saw_is_not_noted_twice():
    visited_at = NOW - 2 * tuning.WATCHED_SECONDS
    table = fixed(NEW, increased_at=visited_at)

    assert limits_after((visited_at, table), (NOW, table)) == [limit(NEVER_SEEN, visited_at), limit(NEW, NOW)]


@pytest.mark.parametrize(
    ("age_seconds", "remembered"),
    [(tuning.LIMIT_HISTORY_SECONDS - 1, [OLD, NEW]), (tuning.LIMIT_HISTORY_SECONDS, [NEW])],
)
def test_an_old_limit_is_forgotten_once_its_minutes_have_been_diagnosed(age_seconds, remembered):
    limits = limits_after((NOW - MINUTE, fixed(OLD)), (NOW, fixed(NEW)), (NOW + age_seconds, fixed(NEW)))

    assert [past.limit for past in limits] == remembered
