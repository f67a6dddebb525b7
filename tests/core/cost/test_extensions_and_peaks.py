"""Who pays: an extension, a peak's own budget, or the ordinary ones."""

import datetime as dt

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import NOW, WRITES
from tests.core.plan_builders import maximum
from throttle_guard.core import tuning
from throttle_guard.core.config import Config, Peak
from throttle_guard.core.cost import budgets, metering, shared_budget
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.account import AccountState, AgendaEntry, Claim, Exposure, PeakBudget
from throttle_guard.core.model.history import Surge
from throttle_guard.core.model.plan import Blocker, Budget, Obstacle
from throttle_guard.core.model.usage import Minute, Usage
from throttle_guard.core.observe import peaks
from throttle_guard.core.plan.rehearsal import rehearse

TABLE = build.on_demand({WRITES: {"maximum": 1000}})


def peak(**fields):
    """Monday's, from NOW."""
    usual = {"table": "ord*", "date": dt.date(2027, 1, 4), "time": "12:00", "timezone": "UTC", "minutes": 60}
    return Peak(**usual | ({} if "factor" in fields else {"writes": 5000}) | fields)


def with_peaks(*entries, now=NOW, **fields):
    return given.snapshot(TABLE, config=Config(peaks=entries), now=now, **fields)


def sale(usd=100, **fields):
    return PeakBudget(key="sale", usd=usd, until=NOW + DAY, **fields)


def entry(name, as_of=NOW, **exposure):
    return AgendaEntry(table=name, due_at=NOW, exposure=Exposure(as_of=as_of, **exposure))


def test_an_extension_is_spent_once_and_before_the_peaks_budget():
    state = build.state(TABLE, peak_budget=sale(), extensions_usd={int(NOW): 30}, spend_usd={int(NOW): 10})
    metering.charge(state, 50, NOW)
    assert (state.spend_usd, state.peak_budget.spent_usd) == ({NOW: 30}, 50 - (30 - 10))
    exposure = budgets.Budgets(given.snapshot(TABLE), state).exposure
    assert (exposure.usd(NOW), exposure.peak_usd(NOW)) == (0, 30)


def test_what_an_extension_paid_for_does_not_fall_on_the_shared_budget_when_it_expires():
    spend_usd = {int(NOW - DAY + hour * HOUR): 100 for hour in range(4)}
    state = build.state(TABLE, extensions_usd={int(NOW - DAY): 370}, spend_usd=spend_usd)
    metering.meter(given.snapshot(TABLE), state)
    assert budgets.Budgets(given.snapshot(TABLE), state).exposure.usd(NOW) == 4 * 100 - 370


def test_a_peaks_budget_pays_for_the_way_back_too():
    table, state = given.raised(TABLE, {maximum(WRITES): 9000})
    state.peak_budget = sale()
    snapshot = given.snapshot(table, is_over_shared_budget=True, account=AccountState(peaks={"sale": (101, 0)}))
    assert [event.budget for event in budgets.enforce(snapshot, state, before=state, return_usd=0)] == [Budget.PEAK]
    assert budgets.enforce(snapshot, state, before=state, return_usd=0) == []
    assert budgets.Budgets(snapshot, state).exposure.usd(NOW) == 0

    state.overrides, snapshot = [], given.snapshot(TABLE)
    budgets.enforce(snapshot, state, before=state, return_usd=0)
    assert state.peak_budget.has_ended


def test_the_end_of_the_shared_budget_does_not_end_a_peaks():
    table, state = given.raised(TABLE, {maximum(WRITES): 9000})
    state.peak_budget = sale()
    assert budgets.Budgets(given.snapshot(table, is_over_shared_budget=True), state).ended() is None


def test_a_load_that_outlasts_its_peak_is_warned_of():
    table, state = given.raised(TABLE, {maximum(WRITES): 9000})
    state.peak_budget, state.burn_usd_per_hour = PeakBudget(key="sale", usd=100, until=NOW + 10 * MINUTE), 15
    snapshot = given.snapshot(table, {WRITES: [8000] * 5}, hourly=10)
    assert budgets.Budgets(snapshot, state).ending() is None
    given.remember(state, WRITES, surges=[Surge(NOW - HOUR, build.VISIBLE_UNTIL, 8000, 8000, 0)])
    assert budgets.Budgets(snapshot, state).ending().at == NOW + 10 * MINUTE


def test_the_claim_of_an_invocation_that_died_still_counts_against_the_peak():
    account = AccountState(claims=[Claim(table="dead", at=NOW - MINUTE, usd=30, peak="sale")])
    shared_budget.take_stock(account, [entry("other", peak=sale(spent_usd=50))], NOW)
    assert (account.left_of_peak_usd(sale()), account.left_usd(200)) == (100 - 50 - 30, 200)


def test_a_peaks_tables_are_totalled_together_while_a_deploy_changes_its_budget():
    agenda = [
        entry("new", peak=sale(90, spent_usd=30), usd_per_hour=1),
        entry("old", NOW - MINUTE, peak=sale(500, spent_usd=40)),
        entry("moved", other_peaks=[sale(spent_usd=20)]),
    ]
    account = AccountState()
    shared_budget.take_stock(account, agenda, NOW)
    assert account.peaks["sale"][0] == pytest.approx(30 + 40 + 20 + tuning.BUDGET_LOOKAHEAD_SECONDS / HOUR)
    assert shared_budget.tables_to_restore(agenda, 200, NOW) == {"new"}


def test_a_long_peak_remembers_its_spend_across_a_larger_one_and_a_deploy():
    week, flash = peak(minutes=7 * 1440, budget_usd=100), peak(time="18:00", budget_usd=500)
    state = build.state(TABLE)
    for hours in (0, 6):
        peaks.note_budget(with_peaks(week, flash, now=NOW + hours * HOUR), state)
        metering.charge(state, 70, NOW)
    peaks.note_budget(with_peaks(peak(minutes=8 * 1440, writes=9000, budget_usd=100), now=NOW + 5 * DAY), state)
    assert (state.peak_budget.usd, state.peak_budget.spent_usd, state.other_peak_budgets) == (100, 70, [])


@pytest.mark.parametrize(("usd", "days", "is_ended"), [(100, 0, True), (200, 0, False), (100, 1, False)])
def test_only_a_larger_budget_or_the_next_occurrence_is_fresh_money(usd, days, is_ended):
    state = build.state(TABLE)
    peaks.note_budget(with_peaks(peak(date=None, budget_usd=100)), state)
    state.budget_ended_at = NOW
    peaks.note_budget(with_peaks(peak(date=None, budget_usd=usd), now=NOW + days * DAY), state)
    assert bool(state.budget_ended_at) == is_ended


def test_a_daily_peak_is_no_part_of_the_usual_load():
    starts = [NOW - hours * HOUR for hours in range(168, 0, -1)]
    hours = [Minute(start, 5000 if (start - NOW) % DAY < 6 * HOUR else 500) for start in starts]
    state, week = build.state(TABLE), Usage(dict.fromkeys(TABLE.sides, hours), starts[0], NOW)
    peaks.note_usual_load(with_peaks(peak(date=None, minutes=360, factor=10)), state, week)
    assert state.history(WRITES).usual_units == 500


@pytest.mark.parametrize(("read_at", "is_read"), [(NOW - HOUR, True), (NOW + HOUR, False)])
def test_the_usual_load_stands_still_during_a_long_peak(read_at, is_read):
    state = build.state(TABLE, usual_load_at=read_at)
    given.remember(state, WRITES, usual_units=500)
    assert peaks.needs_usual_load(with_peaks(peak(minutes=10 * 1440, factor=10), now=NOW + 6 * DAY), state) == is_read


@pytest.mark.parametrize(("read_at", "blocker"), [(NOW, Obstacle.NO_USUAL_LOAD), (0, Obstacle.USUAL_LOAD_UNREAD)])
def test_a_factor_with_nothing_to_multiply_is_a_blocker(read_at, blocker):
    snapshot = with_peaks(peak(factor=10))
    found = rehearse(snapshot, build.state(TABLE, usual_load_at=read_at), peaks.upcoming(snapshot)[0]).blockers
    assert found == [Blocker(blocker)]


@pytest.mark.parametrize(("until", "blockers"), [(NOW - HOUR, []), (NOW, [Obstacle.PAUSED]), (None, [Obstacle.PAUSED])])
def test_a_pause_that_ends_before_a_peak_is_not_in_its_way(until, blockers):
    snapshot = with_peaks(peak(writes=2000), now=NOW - 2 * HOUR)
    found = rehearse(snapshot, build.state(TABLE, paused=True, paused_until=until), peaks.upcoming(snapshot)[0])
    assert [each.obstacle for each in found.blockers] == blockers


@pytest.mark.parametrize(
    "fields", [{"date": None}, {"date": None, "days": ["sun", "mon"]}, {"every_minutes": 1440}], ids=str
)
def test_a_peak_that_would_never_end_is_refused(fields):
    with pytest.raises(ValueError, match="lasts 2,880 minutes but comes again after 1,440"):
        peak(minutes=2880, **fields)


def test_a_weekly_peak_can_last_days():
    weekend = peak(date=None, days=["fri"], minutes=4 * 1440)
    assert peaks.next_occurrence(weekend, NOW)[:2] == (NOW - 3 * DAY, NOW + DAY)


def test_times_zones_and_dotted_names_are_taken_as_people_write_them():
    assert peak(time="9:00", timezone="utc") == peak(time="09:00", timezone="UTC")
    with pytest.raises(ValueError, match=r"prod\.orders has a dot, so put it in quotes"):
        Config(tables={"prod": {"orders": "full"}})
