"""Each file in acceptance/ and promises/ states what must hold in its `# expect:` lines."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from throttle_guard_sim.scenario import load_scenario
from throttle_guard_sim.simulation import Controller, Simulation

FILES = sorted(Path(__file__).parent.glob("*/*.toml"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_the_expectations_hold(path):
    scenario = load_scenario(path)
    none, guard = (SimpleNamespace(**Simulation(scenario, Controller(c)).run().result()) for c in ("none", "guard"))

    def of(key):
        return lambda setting: [change[key] for change in guard.changes if change["setting"] == setting]

    facts = {
        "none": none,
        "guard": guard,
        "causes": {(each["index"], each["direction"], each["cause"]) for each in guard.incidents},
        "changed": {(change["index"], change["setting"]) for change in guard.changes},
        "times": of("second"),
        "values": of("to"),
        "fewer": none.throttled_units / max(1, guard.throttled_units),
        "pages": sum(sent["severity"] == "page" for sent in guard.notifications),
        "text": "\n".join(sent["subject"] + "\n" + sent["body"] for sent in guard.notifications),
    }
    lines = path.read_text().splitlines()
    expectations = [line.removeprefix("# expect: ") for line in lines if line.startswith("# expect: ")]
    assert expectations
    assert [expectation for expectation in expectations if not eval(expectation, facts)] == []
