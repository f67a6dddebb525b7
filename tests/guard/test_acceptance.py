"""Each scenario file in the folders beside this one states what must be true in its `# expect:` lines."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.guard.expectations import expectations_in, failure
from tests.scenarios import extra_usd
from throttle_guard_sim.scenario import load_scenario
from throttle_guard_sim.simulation import Controller, Simulation

FILES = sorted(Path(__file__).parent.glob("*/*.toml"))


def controller_of(path):
    named = re.search(r"^# controller: (.+)$", path.read_text(), re.MULTILINE)
    return Controller(named[1]) if named else Controller.GUARD


def facts_of(scenario, controller):
    """The names that an expectation may use."""
    none = SimpleNamespace(**Simulation(scenario, Controller.NONE).run().result())
    guard = SimpleNamespace(**Simulation(scenario, controller).run().result())

    def changes_to(setting):
        return [change for change in guard.changes if change["setting"] == setting]

    return {
        "none": none,
        "guard": guard,
        "causes": {(incident["index"], incident["direction"], incident["cause"]) for incident in guard.incidents},
        "changed": {(change["index"], change["setting"]) for change in guard.changes},
        "times": lambda setting: [change["second"] for change in changes_to(setting)],
        "values": lambda setting: [change["to"] for change in changes_to(setting)],
        "fewer": none.throttled_units / max(1, guard.throttled_units),
        "extra_usd": extra_usd(vars(guard), vars(none)),
        "pages": sum(sent["severity"] == "page" for sent in guard.notifications),
        "text": "\n".join(sent["subject"] + "\n" + sent["body"] for sent in guard.notifications),
    }


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_the_expectations_are_met(path):
    expectations, facts = expectations_in(path), facts_of(load_scenario(path), controller_of(path))
    failures = [found for expectation in expectations if (found := failure(expectation, facts))]

    assert expectations
    if failures:
        pytest.fail("\n\n".join(failures), pytrace=False)


@pytest.mark.parametrize(
    ("expectation", "shown"),
    [
        ("fewer >= 4 * 2", ["fewer = 2.5"]),
        ("1 <= len(sent) <= fewer - 2", ["len(sent) = 1", "sent = [{'at': 7}]", "fewer - 2 = 0.5", "fewer = 2.5"]),
        ("not sent", ["sent = [{'at': 7}]"]),
        (
            "any(n['at'] < 5 for n in sent)",
            ["any((n['at'] < 5 for n in sent)) = False", "[n['at'] for n in sent] = [7]"],
        ),
        ("times and times[0] > 1", ["times = []", "times[0] = (IndexError: list index out of range)"]),
    ],
)
def test_a_failed_expectation_shows_the_values_that_it_compared(expectation, shown):
    line, *values = failure(expectation, {"fewer": 2.5, "sent": [{"at": 7}], "times": []}).splitlines()

    assert line == f"# expect: {expectation}"
    assert [value.strip() for value in values] == shown
