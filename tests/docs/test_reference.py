"""Whatever the code offers, the reference names."""

import inspect
import json
import re
import shlex
from typing import get_args

import pytest
from pydantic import BaseModel
from typer.main import get_command
from typer.testing import CliRunner

from tests.docs import manual
from tests.docs.manual import ROOT
from tests.scenarios import with_topic
from throttle_guard.core.config import BUILT_IN, Config, Prices, Profile, ProfileSection, RemedyName
from throttle_guard.core.model.change import Cause
from throttle_guard.core.model.events import EventName
from throttle_guard_cli.advise.model import Verdict
from throttle_guard_cli.app import app
from throttle_guard_cli.connection import World
from throttle_guard_cli.failures import Exit
from throttle_guard_sim.scenario import Scenario, load_scenario
from throttle_guard_sim.simulation import Controller, Simulation

# In this order, each finds something to report.
JSON_COMMANDS = (
    "advise",
    "check",
    "diagnose orders",
    "scan --region us-east-1,eu-west-1",
    "status",
    "approve orders --yes",
    "extend orders --usd 3 --yes",
    "history orders",
    "report orders",
    "mute orders --for 1h --yes",
    "pause --yes",
    "resume --yes",
    "restore orders --yes",
    "keep orders --yes",
)
KEYED_BY_DATA = ("verdicts", "subscribers", "tags")


def keys_of(annotation, leaving_out=()):
    """The keys of a model and of those within it."""
    if not (inspect.isclass(annotation) and issubclass(annotation, BaseModel)):
        return {key for each in get_args(annotation) for key in keys_of(each, leaving_out)}
    fields = {} if annotation in leaving_out else annotation.model_fields
    own = {field.alias or name for name, field in fields.items()}
    return own.union(*(keys_of(field.annotation, leaving_out) for field in fields.values()))


def keys_in(document):
    if isinstance(document, list):
        return set().union(*map(keys_in, document))
    if isinstance(document, dict):
        return set(document).union(*(keys_in(value) for key, value in document.items() if key not in KEYED_BY_DATA))
    return set()


def rows(page):
    return re.findall(r"^\| (.+?) \| (.+?) \|", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.MULTILINE)


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("reference/configuration.md", {*keys_of(Config), *BUILT_IN}),
        ("reference/commands.md", get_command(app).commands),
        ("reference/messages.md", EventName),
        ("reference/remedies.md", {*Cause, *RemedyName}),
        ("reference/json.md", Verdict),
        ("contributing/simulator.md", Controller),
    ],
    ids=["keys", "commands", "events", "causes", "verdicts", "controllers"],
)
def test_every_name_is_on_its_page(page, names):
    assert set(names) - manual.terms(page) == set()


def test_every_key_of_a_scenario_is_on_its_page():
    page = ROOT / "docs/contributing/simulator.md"
    in_the_example = re.findall(r"\w+", " ".join(manual.blocks(page, "toml")))
    assert keys_of(Scenario, leaving_out=[Config]) - manual.terms(page) - set(in_the_example) == set()


def test_every_exit_code_is_listed():
    assert {str(code.value) for code in Exit} <= {first for first, _ in rows("reference/commands.md")}


def test_numeric_defaults_are_the_codes():
    defaults = {key: getattr(Profile("new"), key, None) for key in ProfileSection.model_fields}
    defaults |= dict(Prices()) | {"daily_budget_usd": Config().daily_budget_usd}
    listed = {}
    for keys, values in rows("reference/configuration.md"):
        listed |= zip(re.findall(r"\w+", keys), map(float, re.findall(r"\d+(?:\.\d+)?", values)), strict=False)
    numeric = {key: value for key, value in defaults.items() if type(value) in (int, float)}
    assert {key: listed.get(key) for key in numeric} == numeric


@pytest.mark.parametrize("module", ["permissions.py", "people.py", "delivery.py"])
def test_every_action_that_is_granted_is_named(module):
    source = (ROOT / "infra/throttle_guard_cdk" / module).read_text(encoding="utf-8")
    actions = set(re.findall(r'"(?!aws:|iam:AWS)[a-z-]+:([A-Z]\w+)"', source))
    assert actions
    assert actions - manual.terms("reference/deployment.md") == set()


def test_every_key_of_the_json_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    night = load_scenario(ROOT / "examples/night.toml")
    simulation = Simulation(night)
    messages = with_topic(simulation, "json")
    simulation.run(35)
    world = World(lambda _, region, __: simulation.cloud.region(region or night.region).wire.session(), simulation)

    answers = [CliRunner().invoke(app, [*shlex.split(line), "--json"], obj=world).stdout for line in JSON_COMMANDS]

    assert messages()
    documents = [*map(json.loads, answers), *messages(), simulation.result()]
    assert keys_in(documents) - manual.terms("reference/json.md") == set()
