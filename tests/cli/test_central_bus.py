"""The commands, where a central bus stands in for subscribers."""

import json

import pytest

from tests import scenarios
from tests.central_bus import BUS, CentralBus


@pytest.fixture
def played():
    return scenarios.simulation(scenarios.capped(), config={"notify": {"event_bus": BUS}})


def test_status_names_the_bus_and_does_not_ask_for_subscribers(cli, played):
    CentralBus(played)
    result = cli(played.run(2), "status")

    assert result.exit_code == 0
    assert "Nobody" not in result.stdout
    assert f"Every message also goes to {BUS}" in result.stdout
    assert json.loads(cli(played, "status --json").stdout)["event_bus"] == BUS


def test_status_says_when_the_bus_takes_nothing(cli, played):
    CentralBus(played, "AccessDeniedException")

    assert "SNS or the central bus has not taken 1 message" in cli(played.run(12), "status").stdout


def test_a_persons_instruction_reaches_the_bus_through_the_timer(cli, played):
    bus = CentralBus(played)
    assert cli(played.run(1), "pause --yes").exit_code == 0
    assert bus.events == []  # the caller needs no right to the bus

    played.run(4)
    assert [detail["event"] for detail in bus.details("Message")] == ["instruction"]


def test_the_drill_names_a_bus_that_refuses(cli):
    played = scenarios.simulation(scenarios.on_demand(), config={"notify": {"event_bus": BUS}})
    CentralBus(played, "AccessDeniedException")
    report = cli(played.run(2), "drill --yes --json").stdout

    assert json.loads(report)["broken"] == ["message"]
    assert f"{BUS} does not take the message" in report
    assert "Nobody" not in report
