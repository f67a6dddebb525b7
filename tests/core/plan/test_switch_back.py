"""The return to provisioned mode: why, when, and with what capacity."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_WRITES, NOW, READS, WRITES, throttled
from tests.core.observe.builders import config_with, fixed, peak_at
from tests.core.plan_builders import QUOTA, capacity, maximum, scaled
from throttle_guard.core.assess import follow_table
from throttle_guard.core.config import RemedyName
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.change import Motive, retry_key
from throttle_guard.core.model.plan import Blocker, Obstacle
from throttle_guard.core.model.state import ModeScores
from throttle_guard.core.model.table import MODE, Mode, ScheduledAction
from throttle_guard.core.model.usage import ThrottleReason
from throttle_guard.core.observe import ownership

CAPACITY, MAXIMUM = 500, 1000
FIXED = fixed(CAPACITY)
ONLY_SWITCHING = given.allowing(RemedyName.SWITCH_MODE)


def switched(owners=FIXED, at=NOW - HOUR, writes=MAXIMUM, **fields):
    table, state = given.switched(owners, {READS: 30, WRITES: writes}, at)
    return table, state.model_copy(update={"switched_for": WRITES} | fields)


def reason(table, state, rates=(), **fields):
    """The motive of the return, or None if the table stays."""
    return given.motives(given.plan(table, state, {WRITES: rates}, **fields)).get(MODE)


def back(motive=Motive.QUIET):
    return build.change(MODE, Mode.ON_DEMAND, Mode.PROVISIONED, motive)


class TestOnceItIsNotNeeded:
    @pytest.mark.parametrize(
        ("hours", "profile", "motive"),
        [
            pytest.param(23, {}, None, id="the day's switch is used"),
            pytest.param(24, {}, Motive.QUIET, id="it could switch again"),
            pytest.param(2, {"switches_per_day": 2}, Motive.QUIET, id="it has another"),
            pytest.param(2, given.allowing(), Motive.QUIET, id="it has opted out"),
        ],
    )
    def test_a_table_that_was_switched_for_bursts_stays_until_the_guard_could_switch_again(
        self, hours, profile, motive
    ):
        assert reason(*switched(at=NOW - hours * HOUR), profile=profile) == motive

    def test_it_also_stays_while_a_recent_surge_holds_it_or_the_metrics_cannot_be_read(self):
        table, state = switched(at=NOW - DAY)
        assert reason(table, state, usage=None) is None

        given.remember(state, WRITES, surges=build.surges())
        assert reason(table, state, [900]) is None

    @pytest.mark.parametrize(
        ("scores", "surges", "motive"),
        [
            pytest.param(ModeScores(1, 1.1), [], None, id="about the same price"),
            pytest.param(ModeScores(1, 1.2), [], Motive.QUIET, id="clearly dearer"),
            pytest.param(None, [], Motive.QUIET, id="surges have stopped"),
            pytest.param(None, build.surges(), None, id="not in the middle of one"),
        ],
    )
    def test_a_table_that_was_switched_for_its_price_returns_when_that_is_no_longer_better(
        self, scores, surges, motive
    ):
        table, state = switched(mode_scores=scores)
        state.override(MODE).motive = Motive.PRICE
        given.remember(state, WRITES, surges=surges)

        assert reason(table, state) == motive


class TestBeforeItDoesHarm:
    @pytest.mark.parametrize(("minutes", "motive"), [(10, Motive.HARM), (11, None)])
    @pytest.mark.parametrize("metrics", [{}, {"usage": None}], ids=["readable", "unreadable"])
    def test_it_returns_ahead_of_a_scheduled_action_which_would_fail(self, minutes, motive, metrics):
        action = ScheduledAction("morning", 500, None, NOW + minutes * MINUTE)
        owners = build.provisioned({READS: scaled(5, 900, scheduled=(action,))})

        assert reason(*switched(owners), **metrics) == motive

    @pytest.mark.parametrize(("minutes", "motive"), [(25, Motive.HARM), (26, None)])
    def test_it_returns_ahead_of_a_known_peaks_raise(self, minutes, motive):
        assert reason(*switched(), config=config_with(peak_at(NOW + minutes * MINUTE))) == motive

    def test_a_trim_that_aws_refuses_does_not_hold_up_that_return(self):
        waits = {retry_key(maximum(WRITES), is_giving_back=True): NOW + 5 * MINUTE}
        table, state = switched(writes=QUOTA, retry_at=waits)

        assert reason(table, state, config=config_with(peak_at(NOW + 20 * MINUTE)), hourly=5) == Motive.HARM

    @pytest.mark.parametrize(("hourly", "motive"), [(2, None), (1.5, Motive.HARM)])
    def test_it_returns_when_its_use_passes_the_hourly_budget(self, hourly, motive):
        assert reason(*switched(burn_usd_per_hour=1.7), [900] * 10, hourly=hourly) == motive

    @pytest.mark.parametrize(
        ("owners_capacity", "profile", "motive"),
        [
            pytest.param(900, ONLY_SWITCHING, Motive.HARM, id="auto scaling would serve more"),
            pytest.param(900, {}, None, id="the maximum can rise"),
            pytest.param(100, ONLY_SWITCHING, None, id="auto scaling is far behind"),
        ],
    )
    def test_it_returns_when_a_maximum_holds_back_a_load_that_the_owner_serves(self, owners_capacity, profile, motive):
        owners = build.provisioned({WRITES: scaled(5, 9000, capacity=owners_capacity)})
        table, state = switched(owners, incidents=[build.incident()])

        assert reason(table, state, [MAXIMUM], profile=profile) == motive

    def test_it_returns_if_aws_refuses_the_higher_maximum(self):
        owners = build.provisioned({WRITES: scaled(5, 9000, capacity=900)})
        waits = {retry_key(maximum(WRITES), is_giving_back=False): NOW + MINUTE}

        assert reason(*switched(owners, incidents=[build.incident()], retry_at=waits), [MAXIMUM]) == Motive.HARM

    def test_it_returns_ahead_of_a_climb_that_would_meet_a_maximum(self):
        owners = build.provisioned({WRITES: scaled(5, 9000, capacity=1000)})
        profile = ONLY_SWITCHING | {"anticipate": True}

        assert reason(*switched(owners), [700] * 4, profile=profile) is None
        assert reason(*switched(owners), [400, 500, 600, 700], profile=profile) == Motive.HARM

    @pytest.mark.parametrize(
        ("demand", "burstiness", "motive"),
        [
            pytest.param(6 * CAPACITY, 1, Motive.HARM, id="within the credit"),
            pytest.param(6 * CAPACITY + 1, 1, None, id="beyond it"),
            pytest.param(6 * CAPACITY, 2, None, id="the bursts that the switch was made for"),
        ],
    )
    def test_it_returns_when_a_maximum_throttles_a_spike_that_burst_credit_would_carry(
        self, demand, burstiness, motive
    ):
        table, state = switched(incidents=[build.incident(demand_units=demand)])
        given.remember(state, WRITES, burstiness=burstiness)
        rates = [0, throttled(MAXIMUM, demand, ThrottleReason.MAXIMUM)]

        assert reason(table, state, rates, profile=ONLY_SWITCHING) == motive


def returned(owners, minutes=None, **fields):
    """The plan of a return that a person has asked for."""
    return given.visit(*switched(owners, restoring=True), minutes, **fields)[1]


class TestTheCapacity:
    @pytest.mark.parametrize("fields", [{}, {"usage": None}])
    def test_on_an_order_fixed_capacity_returns_as_it_was_on_every_side_whatever_the_load(self, fields):
        owners = build.provisioned({READS: {"capacity": 30}, INDEX_WRITES: {"capacity": 70}})

        planned = returned(owners, {WRITES: [900] * 5}, **fields)

        capacities = {capacity(side): each.capacity for side, each in owners.sides.items()}
        assert given.values(planned) == {MODE: Mode.PROVISIONED} | capacities

    @pytest.mark.parametrize(("load", "units"), [(0, 100), (700, 1000), (5000, 3000)])
    def test_an_auto_scaled_side_returns_with_what_its_policy_would_have_by_now(self, load, units):
        planned = returned(build.provisioned({WRITES: scaled(100, 3000, capacity=800)}), {WRITES: [load] * 60})

        assert given.values(planned)[capacity(WRITES)] == pytest.approx(units, abs=1)

    @pytest.mark.parametrize(("load", "units"), [(0, 50), (200, 1.5 * 200)])
    def test_an_index_that_was_added_on_demand_gets_enough_for_its_load_and_at_least_the_tables(self, load, units):
        owners = build.provisioned({WRITES: {"capacity": 50}, INDEX_WRITES: {"capacity": 0}})

        assert given.values(returned(owners, {INDEX_WRITES: [load]}))[capacity(INDEX_WRITES)] == units

    def test_a_return_under_load_brings_the_capacity_for_it_which_is_then_a_raise_like_any_other(self):
        table, state = switched()
        call = given.plan(table, state, {WRITES: [900] * 5}, config=config_with(peak_at(NOW + 20 * MINUTE))).changes
        ownership.intend(state, call, NOW)
        ownership.conclude(state, call, accepted=True)

        follow_table(given.snapshot(FIXED.with_values({each.setting: each.new for each in call})), state)

        [override] = state.outstanding
        assert (override.setting, override.owners_value) == (capacity(WRITES), CAPACITY)
        assert override.value == pytest.approx(1.5 * 900, abs=1)


def test_a_table_that_is_switching_back_is_sent_nothing_more():
    table, state = switched(restoring=True)
    given.sent(state, back())

    assert given.plan(table, state).changes == []


def test_a_vector_index_keeps_the_table_on_demand_even_when_a_person_asks():
    planned = returned(build.provisioned(has_vector_index=True))

    assert (planned.changes, planned.blockers) == (
        [],
        [Blocker(Obstacle.GAINED_VECTOR_INDEX, would=(back(Motive.REQUEST),))],
    )


def test_a_maximum_of_the_owners_keeps_the_table_on_demand_unless_a_person_asks():
    owners = build.provisioned({INDEX_WRITES: {"maximum": 900}})

    assert given.plan(*switched(owners, NOW - DAY)).blockers == [Blocker(Obstacle.OWNER_SET_MAXIMUM, would=(back(),))]
    assert back(Motive.REQUEST) in returned(owners).changes
