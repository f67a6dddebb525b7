import re
import runpy
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree


def test_the_demo_follows_each_incident_from_diagnosis_to_restore(cli):
    result = cli(None, "demo")
    assert result.exit_code == 0
    assert result.stdout.startswith("Simulated")
    causes = []
    incidents, advice = result.stdout.split("What to set for good")
    for incident in incidents.split("With the guard (UTC)")[1:]:
        kinds = set(re.findall(r"^[\d:]{8}  (\w+(?: back)?)", incident, re.MULTILINE))
        assert kinds - {"message", "page"} == {"diagnosis", "change", "way back"}
        assert "The first message" in incident
        assert "still changed" not in incident
        without, with_guard = map(float, re.findall(r"^(?:none|guard) +([\d.]+)%", incident, re.MULTILINE))
        causes.append(re.search(r"throttled \((.+?)\)", incident)[1])
        if causes[-1] == "hot-key":
            assert with_guard == without
        else:
            assert with_guard < without / 2
    assert causes == ["on-demand-maximum", "auto-scaling-lag", "provisioned-capacity", "hot-key", "on-demand-maximum"]
    assert "budget has ended" in incident
    assert Path("throttle-guard-demo.html").read_text().count("<figure>") == 5
    assert re.findall(r"%  ([a-z].+)", advice) == ["go provisioned", "change auto scaling, with the guard", "leave it"]
    [alone, advised] = re.findall(r"^(?:none|advised) +([\d.]+)% +[\d,]+ +\$([\d.]+)", advice, re.MULTILINE)
    assert float(advised[0]) == 0 < float(alone[0])
    assert float(advised[1]) < 0.7 * float(alone[1])


def test_the_readmes_chart_is_labelled_as_simulated(capsys):
    runpy.run_module("throttle_guard_cli.demo")
    labels = [element.text for element in ElementTree.fromstring(capsys.readouterr().out).findall(".//{*}text")]
    assert sum(label.endswith("throttled (simulated)") for label in labels) == 2


def test_the_command_starts_without_its_heavy_libraries():
    code = "import sys, throttle_guard_cli.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"typer", "boto3", "jinja2", "matplotlib", "pydantic"}.intersection(loaded) == {"typer"}
