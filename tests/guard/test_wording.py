"""What single events say, worded against a table whose maximum the guard has raised."""

from dataclasses import replace

import pytest

from tests.scenarios import capped, context_of, simulation, text
from throttle_guard.aws import metrics
from throttle_guard.controller import observe
from throttle_guard.core import settings
from throttle_guard.core.durations import DAY
from throttle_guard.core.model import events
from throttle_guard.core.model.change import Change, Motive
from throttle_guard.core.model.state import GivenBack
from throttle_guard.core.model.table import MODE, TABLE_WRITES, Mode, SettingKind
from throttle_guard.notify.wording import advice, changes, phrases
from throttle_guard.notify.wording.draft import Scene

MAXIMUM = TABLE_WRITES.setting(SettingKind.ON_DEMAND_MAX)


@pytest.fixture(scope="module")
def played():
    return simulation(capped()).run(15)


@pytest.fixture
def scene(played):
    context = context_of(played)
    state = context.ledger.state("orders")
    snapshot = observe.read_settings(context, state, context.ledger.account())
    usage = metrics.usage_of(context.aws, snapshot.table, list(snapshot.table.sides), snapshot.now, DAY)
    return Scene(replace(snapshot, usage=usage), state, context.region)


def test_keep_is_offered_with_the_monthly_price_only_once_a_need_has_lasted(played, scene):
    draft = advice.raise_looks_permanent(events.RaiseLooksPermanent(scene.now - DAY, ((MAXIMUM, 4000),)), scene)

    assert draft.commands == ("throttle-guard keep orders",)
    assert " a month." in draft.detail
    assert "throttle-guard keep" not in text(played)


@pytest.mark.parametrize("mode", Mode)
def test_a_switch_to_on_demand_names_both_hazards(scene, mode):
    switch = Change(setting=MODE, old=None, new=mode, motive=Motive.PRICE)
    detail = changes.made(events.ChangeMade((switch,)), scene).detail

    for hazard in ("Reserved capacity is still owed", "a bulk job that reads the capacity mode"):
        assert (hazard in detail) == (mode == Mode.ON_DEMAND)


def test_a_figure_that_comes_back_has_its_price_the_earlier_value_and_the_way_back(scene):
    raised = settings.read(scene.snapshot.table, MAXIMUM)
    figure = GivenBack(setting=MAXIMUM, value=raised, owners_value=500, at=scene.now)
    draft = changes.figure_came_back(events.FigureCameBack(figure), scene)

    usd = (raised - 500) * 3600 * 730 * 0.625 / 1e6
    assert f"costs up to ${usd:,.2f} a month more than your earlier 500." in draft.detail
    assert '"MaxWriteRequestUnits":500' in draft.commands[0]


def test_an_estimate_of_one_unit_is_singular():
    assert phrases.rate_range(1, 1) == "about 1 unit a second"
    assert phrases.rate_range(1, 2) == "between 1 and 2 units a second"
