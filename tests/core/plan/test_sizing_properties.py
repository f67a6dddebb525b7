"""What holds for every raise, over seeded tables with up to five indexes, in both modes."""

import math
import random
from dataclasses import replace
from itertools import groupby, pairwise

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import NOW, WRITES
from tests.core.plan_builders import PRICES
from throttle_guard.core import remedies, settings, tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost import pricing, quotas
from throttle_guard.core.cost.budgets import ROUNDING_USD, Budgets
from throttle_guard.core.durations import HOUR
from throttle_guard.core.model.account import ProvisionedTotal
from throttle_guard.core.model.change import Motive, new_values
from throttle_guard.core.model.plan import Budget, Cap
from throttle_guard.core.model.table import (
    INITIAL_WARM_UNITS,
    LIMITS,
    PARTITION_UNITS,
    Direction,
    SettingKind,
    Side,
    is_lower,
)
from throttle_guard.core.plan import diff
from throttle_guard.core.plan.desired import desired
from throttle_guard.core.views import TableViews

SEEDS = range(150)
MOTIVES = [Motive.THROTTLE, Motive.THROTTLE, Motive.CLIENT_REPORT, Motive.FORECAST, Motive.PEAK]


def between(draw, least, most):
    """Evenly spread over the orders of magnitude."""
    return math.exp(draw.uniform(math.log(least), math.log(most)))


def draw_side(draw, is_on_demand):
    units = int(between(draw, 1, 8000))
    fields = {"warm": max(units, draw.choice([1000, 4000, 12_000])), "quota": draw.choice([10_000, given.QUOTA])}
    if is_on_demand:
        return fields | {"maximum": draw.choice([None, units, units])}
    if draw.random() < 0.5:
        return fields | {"capacity": units}
    least, most = int(between(draw, 1, units)), int(units * between(draw, 1, 4))
    policy = draw.choice([{}, {}, {"target": 0.4}, {"scale_in_disabled": True}, {"has_policy": False}])
    return fields | {"capacity": units, "min": least, "max": most} | policy


def draw_case(seed):
    """A snapshot with its budgets and caps, and floors on some of its sides."""
    draw = random.Random(seed)
    is_on_demand = draw.random() < 0.5
    indexes = [None, *(f"index-{number}" for number in range(draw.randint(0, 5)))]
    sides = {Side(index, direction): draw_side(draw, is_on_demand) for index in indexes for direction in Direction}
    table = (build.on_demand if is_on_demand else build.provisioned)(sides, id=str(seed))
    motive = draw.choice(MOTIVES)
    floors = [
        given.floor(side, min(table.limit(side), 8000) * between(draw, 0.8, 30), motive, remedies=remedies.RAISES)
        for side in draw.sample(list(sides), draw.randint(1, len(sides)))
    ]
    if motive != Motive.PEAK:
        floors = [replace(floor, proven_units=floor.demand_units * draw.choice([1, 1, 0.5, 0.1])) for floor in floors]
    else:
        floors = [replace(floor, headroom=tuning.PEAK_HEADROOM, end=NOW + HOUR) for floor in floors]
    others = {direction: draw.choice([0, 0, 40_000, 60_000]) for direction in Direction}
    allowed = draw.choice([remedies.RAISES, remedies.RAISES | {RemedyName.PREWARM}])
    snapshot = given.snapshot(
        table,
        hourly=between(draw, 0.1, 100),
        daily=between(draw, 1, 1000),
        shared=between(draw, 2, 2000),
        profile={"remedies": allowed, "max_raise_factor": draw.choice([2, 10, 100])},
        provisioned_total=ProvisionedTotal(others, NOW, excluded_table=table.name),
    )
    return snapshot, floors


def shares_of(table):
    """Each index's share of the writes: none, a sliver, all or double. The table's `id` is the seed."""
    draw = random.Random(table.id)
    return {side: draw.choice([0, 0.02, 0.3, 1, 1, 2]) for side in table.group_of(WRITES)[1:]}


def state_of(table):
    state = build.state(table)
    for side, share in shares_of(table).items():
        given.remember(state, side, share=share)
    return state


def plan(snapshot, floors, made=()):
    """The plan for `floors`, once the changes in `made` have been sent."""
    state = state_of(snapshot.table)
    for change in made:
        given.sent(state, change)
    return given.plan_for(floors, snapshot, state)


def after(table, changes):
    return table.with_values(new_values(changes))


def usd_per_hour(table, changes):
    return pricing.extra_at_full_use(PRICES, after(table, changes), table, shares_of(table))


def served_units(table, side):
    return table.limit(side) if table.on_demand else table.sides[side].coming_capacity


@pytest.fixture(scope="module")
def cases():
    """Each seed, with its snapshot, its floors and their plan."""
    return [(seed, *case, plan(*case)) for seed in SEEDS for case in [draw_case(seed)]]


def test_the_drawn_cases_meet_every_budget_and_cap_and_every_kind_of_limit(cases):
    plans = [planned for *_, planned in cases]

    caps = {blocker.cap for planned in plans for blocker in planned.blockers}
    assert caps == {*Budget, *Cap} - {Cap.ACCOUNT_TOTAL_UNKNOWN, Cap.PEER_MAXIMUM, Cap.PEER_QUOTA, Budget.PEAK}
    assert {change.setting.kind for planned in plans for change in planned.changes} == set(LIMITS)


def test_a_raise_never_lowers_a_setting_nor_puts_a_minimum_above_its_maximum(cases):
    for seed, snapshot, _, planned in cases:
        for change in planned.changes:
            assert change.old == settings.read(snapshot.table, change.setting), seed
            assert is_lower(change.old, change.new), seed
        for throughput in after(snapshot.table, planned.changes).sides.values():
            assert not throughput.is_scaled or throughput.min <= throughput.max, seed


def test_no_raise_passes_a_cap(cases):
    for seed, snapshot, _, planned in cases:
        table, profile = snapshot.table, snapshot.profile
        for change in planned.changes:
            side = change.setting.side
            throughput = table.sides[side]
            assert change.new <= throughput.quota, seed
            if table.on_demand:
                assert change.new <= profile.max_raise_factor * change.old, seed
            elif RemedyName.PREWARM not in profile.remedies or change.motive == Motive.CLIENT_REPORT:
                assert change.new <= max(throughput.warm, throughput.max or 0, INITIAL_WARM_UNITS[side.direction]), seed
        for direction, units in quotas.added_units(table, planned.changes).items():
            assert units <= max(0, quotas.room(snapshot, TableViews(table, state_of(table)), direction)), seed


def test_every_prefix_of_a_plan_fits_every_budget_in_whatever_order_it_is_made(cases):
    for seed, snapshot, _, planned in cases:
        budgets, hourly_usd = Budgets(snapshot, state_of(snapshot.table)), snapshot.profile.max_extra_usd_per_hour
        for changes in (planned.changes, random.Random(seed).sample(planned.changes, len(planned.changes))):
            for count in range(1, len(changes) + 1):
                assert usd_per_hour(snapshot.table, changes[:count]) <= hourly_usd + ROUNDING_USD, seed
                assert budgets.exceeded_by(new_values(changes[:count])) is None, seed


def halfway(snapshot, floors):
    """Half of a plan's sides are raised. Returns those changes, the values of the others, and the plan made then."""
    changes = plan(snapshot, floors).changes
    calls = [list(call) for _, call in groupby(changes, key=lambda change: change.setting.side)]
    made = [change for call in calls[: len(calls) // 2] for change in call]
    return made, new_values(changes[len(made) :]), plan(snapshot, floors, made)


def in_a_roomy_account(table):
    return table.with_values({side.setting(SettingKind.ACCOUNT_QUOTA): 100 * given.QUOTA for side in table.sides})


def test_with_money_and_room_to_spare_planning_again_halfway_gives_the_rest_the_same_values(cases):
    for seed, snapshot, floors, _ in cases:
        caps = {"remedies": snapshot.profile.remedies, "max_raise_factor": snapshot.profile.max_raise_factor}

        _, rest, again = halfway(given.snapshot(in_a_roomy_account(snapshot.table), profile=caps), floors)

        assert rest.items() <= given.values(again).items(), seed


def test_the_sides_that_are_raised_first_do_not_take_the_others_share_of_a_tight_budget(cases):
    for seed, snapshot, floors, _ in cases:
        # A first step ahead of a partition split is meant to be followed by another, so these tables need none.
        table = snapshot.table.with_values({given.warm(side): given.QUOTA for side in snapshot.table.sides})

        _, rest, again = halfway(replace(snapshot, table=in_a_roomy_account(table)), floors)

        assert all(given.values(again).get(setting, 0) >= units for setting, units in rest.items()), seed


def test_a_plan_that_is_made_again_halfway_still_fits_the_hourly_budget(cases):
    for seed, snapshot, floors, _ in cases:
        made, _, again = halfway(snapshot, floors)

        usd = usd_per_hour(snapshot.table, made + again.changes)

        assert usd <= snapshot.profile.max_extra_usd_per_hour + ROUNDING_USD, seed


def test_a_larger_budget_never_buys_less(cases):
    for seed, snapshot, floors, planned in cases:
        profile, factor = snapshot.profile, between(random.Random(seed), 1.01, 5)
        hourly_usd, daily_usd = factor * profile.max_extra_usd_per_hour, factor * profile.max_extra_usd_per_day
        richer = replace(profile, max_extra_usd_per_hour=hourly_usd, max_extra_usd_per_day=daily_usd)

        bought = given.values(plan(replace(snapshot, profile=richer), floors))

        for change in planned.changes:
            assert bought.get(change.setting, change.old) >= change.new, seed


def test_the_price_of_a_raise_never_falls_as_it_grows(cases):
    for seed, snapshot, _, _ in cases:
        table, draw = snapshot.table, random.Random(seed)
        guards, prices = table, [0]
        settable = [side.setting(kind) for side in table.sides for kind in limits_of(table, side)]
        for setting in draw.choices(settable, k=12) if settable else []:
            units = settings.read(guards, setting) + int(between(draw, 1, 3000))
            if setting.kind == SettingKind.SCALING_MIN and units > guards.sides[setting.side].max:
                guards = guards.with_values({given.scaling_max(setting.side): units})
            guards = guards.with_values({setting: units})
            prices.append(pricing.extra_at_full_use(PRICES, guards, table, shares_of(table)))

        assert all(later >= earlier - ROUNDING_USD for earlier, later in pairwise(prices)), seed


def limits_of(table, side):
    throughput = table.sides[side]
    if table.on_demand:
        return [SettingKind.ON_DEMAND_MAX] if throughput.maximum else []
    return [SettingKind.SCALING_MIN, SettingKind.SCALING_MAX] if throughput.is_scaled else [SettingKind.CAPACITY]


def test_a_demand_that_is_left_unmet_comes_with_a_blocker(cases):
    for seed, snapshot, floors, planned in cases:
        table, explained = after(snapshot.table, planned.changes), {blocker.side for blocker in planned.blockers}
        for floor in floors:
            units = served_units(table, floor.side)
            is_a_guess = floor.motive in (Motive.FORECAST, Motive.CLIENT_REPORT)
            needed_units = floor.proven_units if is_a_guess else floor.demand_units
            if not limits_of(table, floor.side) or needed_units <= units:
                continue
            is_first_step = not table.on_demand and units == table.partition_limit(floor.side)
            is_too_small_a_step = floor.demand_units < max(units + 1, tuning.LEAST_RAISE_FACTOR * units)
            waits_for_proof = (
                not table.on_demand and floor.max_irreversible_units < tuning.LEAST_RAISE_FACTOR * units + 1
            )
            assert floor.side in explained or is_first_step or is_too_small_a_step or waits_for_proof, seed


def test_capacity_that_lifts_warm_throughput_for_ever_stays_within_what_is_proven(cases):
    for seed, snapshot, floors, planned in cases:
        raised = after(snapshot.table, planned.changes)
        for floor in floors:
            before = snapshot.table.sides[floor.side]
            lasting_units = max(before.warm, PARTITION_UNITS[floor.side.direction], floor.max_irreversible_units)
            assert raised.sides[floor.side].least_capacity <= math.ceil(lasting_units), seed


def after_raising(snapshot, planned):
    """The table and its state, two hours after the plan was made."""
    table, state = given.raised(snapshot.table, given.values(planned), NOW - 2 * HOUR)
    state.histories = state_of(table).histories
    return table, state


def test_half_the_hourly_budget_brings_the_limits_down_to_fit_it_and_none_below_the_owners(cases):
    for seed, snapshot, floors, planned in cases:
        owners, hourly_usd = snapshot.table, usd_per_hour(snapshot.table, planned.changes) / 2
        table, state = after_raising(snapshot, planned)
        poorer = replace(snapshot, table=table, profile=replace(snapshot.profile, max_extra_usd_per_hour=hourly_usd))
        views = TableViews(table, state)

        lowered = diff.lowerings(poorer, state, views, desired(poorer, state, views, floors, NOW)).changes

        assert usd_per_hour(owners, planned.changes + lowered) <= hourly_usd + ROUNDING_USD, seed
        assert not any(is_lower(change.new, settings.read(owners, change.setting)) for change in lowered), seed
        assert all(not each.is_scaled or each.min <= each.max for each in after(table, lowered).sides.values()), seed


def test_nothing_that_was_raised_for_some_floors_comes_down_while_they_last(cases):
    for seed, snapshot, floors, planned in cases:
        table, state = after_raising(snapshot, planned)
        later, views = replace(snapshot, table=table), TableViews(table, state)

        lowered = diff.lowerings(later, state, views, desired(later, state, views, floors, NOW))

        assert (lowered.changes, lowered.later) == ([], []), seed
