"""A table that was switched for price, under a load that then goes on growing or stays high."""

import pytest

from tests.scenarios import changes, messages, provisioned, simulation, surge

GROWS_AT = 650


@pytest.fixture(scope="module")
def grown():
    """A launch in the morning, and hours later a load that stays above the owner's scaling maximum for good."""
    scaled = {"warm": 30_000, "auto_scaling": {"min": 286, "max": 572}}
    launch = [[0, 200], [30, 200], [30, 4000], [50, 4000], [50, 2400], [80, 2400], [80, 500], [500, 500], [500, 200]]
    table = provisioned(profile="anticipating", traffic=[*launch, [GROWS_AT, 200], [GROWS_AT, 800]], **scaled)
    table["indexes"] = [{"name": f"index-{number}", "write": scaled} for number in range(3)]
    return simulation(table).run(GROWS_AT + 120)


def test_a_load_that_stays_high_goes_back_to_provisioned_capacity(grown):
    (_, there), (returned_at, back) = changes(grown, "mode")

    assert (there, back) == ("on-demand", "provisioned")
    assert returned_at < GROWS_AT + 45
    assert messages(grown, severity="page") == []


def test_the_capacity_under_a_raised_maximum_is_not_taken_for_the_owners(grown):
    assert {units for minute, units in changes(grown, "write.max") if minute > GROWS_AT} == {1000}


def test_a_climb_takes_the_idle_directions_spare_room_in_one_step():
    runs = [point for start in (30, 90, 150, 210) for point in surge(125, 3125, start, start + 1)[1:]]
    climb = [[421 + minute, 125 * 1.035**minute] for minute in range(94)]
    table = provisioned(profile="anticipating", warm=30_000, capacity=188, traffic=[[0, 125], *runs, *climb])

    played = simulation(table).run(600)

    (_, roomy), (_, least) = changes(played, "read.maximum")
    assert roomy > 10 * least
