import re
import runpy
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from throttle_guard.core.config import ANTICIPATING
from throttle_guard_cli.demo import INCIDENTS
from throttle_guard_sim.scenario import load_scenario


def test_the_demo_tells_each_incident_briefly_and_ends_with_a_summary_and_advice(cli):
    result = cli(None, "demo")
    assert result.exit_code == 0
    assert result.stdout.startswith("Simulated")
    assert len(result.stdout.splitlines()) < 100
    incidents, summary, advice = re.split("What each incident lost and cost|What to set for good", result.stdout)

    *surges, job, hot_key, runaway = incidents.split("With the guard (UTC)")[1:]
    causes = [re.search(r"throttled \((.+?)\)", incident)[1] for incident in (*surges, hot_key)]
    assert causes == ["on-demand-maximum", "auto-scaling-lag", "provisioned-capacity", "hot-key"]
    for incident in surges:
        assert kinds_in(incident) == {"diagnosis", "change", "way back"}
    assert kinds_in(job) == {"change"}
    assert kinds_in(hot_key) == {"diagnosis", "page"}
    assert "budget has ended" in runaway

    lost = [list(map(float, re.findall(r"([\d.]+)% +\$", line))) for line in summary.splitlines() if "$" in line]
    *of_surges, of_job, of_hot_key, of_runaway = lost
    for alone, with_guard, with_hook in of_surges:
        assert with_hook < with_guard / 2 < alone / 4
    assert of_job[0] > of_job[1] == 0
    assert len(set(of_hot_key)) == 1
    assert 0 < of_runaway[1] < of_runaway[0] / 2

    assert re.findall(r"%  ([a-z].+)", advice) == ["go provisioned", "change auto scaling, with the guard", "leave it"]
    advised, alone = (list(map(float, each)) for each in re.findall(r"\$([\d.]+) and throttles ([\d.]+)%", advice))
    assert advised[0] < 0.7 * alone[0]
    assert advised[1] == 0 < alone[1]

    page = Path("throttle-guard-demo.html").read_text()
    assert page.count("<figure>") >= len(INCIDENTS)
    assert "Undo now: throttle-guard restore orders" in page


def kinds_in(timeline):
    return set(re.findall(r"^[\d:]{8}  (\w+(?: back)?)", timeline, re.MULTILINE))


@pytest.mark.parametrize("file", INCIDENTS, ids=lambda file: file.stem)
def test_every_incident_has_the_recommended_profiles_remedies(file):
    scenario = load_scenario(file)
    profile = scenario.config.listed_profile(scenario.tables[0].name)
    assert (profile.remedies, profile.anticipate) == (ANTICIPATING.remedies, True)


def test_the_readmes_chart_is_labelled_as_simulated(capsys):
    runpy.run_module("throttle_guard_cli.demo")
    labels = [element.text for element in ElementTree.fromstring(capsys.readouterr().out).findall(".//{*}text")]
    assert sum(label.endswith("throttled (simulated)") for label in labels) == 2


def test_the_command_starts_without_its_heavy_libraries():
    code = "import sys, throttle_guard_cli.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"typer", "boto3", "jinja2", "matplotlib", "pydantic"}.intersection(loaded) == {"typer"}
