"""The configuration and the commands that the pages show work, and the output that they quote is the product's."""

import json
import re
import shlex
import shutil
import tomllib
from contextlib import chdir

import jsonschema
import pytest
from typer.main import get_command
from typer.testing import CliRunner

from tests.docs import manual
from tests.docs.manual import PAGES, ROOT
from throttle_guard.core.config import Config
from throttle_guard_cli.app import app
from throttle_guard_cli.assumptions import AwsBlock
from throttle_guard_cli.demo import INCIDENTS
from throttle_guard_sim.scenario import Scenario, load_scenario
from throttle_guard_sim.simulation import Simulation

QUOTING = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/guide/*.md"))) if manual.blocks(page, "text")]


def commands_in(page):
    lines = [
        line.strip()
        for language in ("sh", "text")
        for block in manual.blocks(page, language)
        for line in block.splitlines()
    ]
    shown = (line for line in (*lines, *manual.code_spans(page)) if line.startswith("throttle-guard "))
    return [tuple(shlex.split(line, comments=True)[1:]) for line in shown]


COMMANDS = sorted({words for page in PAGES for words in commands_in(page)})
# `demo` and `export` need no account either. They are slow, and have tests of their own.
WITHOUT_AN_ACCOUNT = [words for words in COMMANDS if words[0] == "simulate" or "--offline" in words]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Of each command that needs no account, in a copy of the files that they use. Questions get a yes."""
    folder = tmp_path_factory.mktemp("checkout")
    shutil.copy(ROOT / "throttle-guard.toml", folder)
    (folder / "examples").mkdir()
    for scenario in ROOT.glob("examples/*.toml"):
        shutil.copy(scenario, folder / "examples")
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setattr("throttle_guard_cli.confirmation.has_terminal", lambda: True)
        return {words: CliRunner().invoke(app, words, input="y\n") for words in WITHOUT_AN_ACCOUNT}


@pytest.mark.parametrize(
    "block",
    [pytest.param(block, id=manual.name(page)) for page in PAGES for block in manual.blocks(page, "toml")],
)
def test_toml_is_valid(block):
    data = tomllib.loads(block)
    model = Scenario if "minutes" in data else AwsBlock if "aws" in data else Config
    assert model.model_validate(data)


def test_the_configuration_file_is_valid_with_every_key_turned_on():
    lines = (ROOT / "throttle-guard.toml").read_text(encoding="utf-8")
    turned_on = re.sub(r'^# (?=\[|[\w"*-]+ = )', "", lines, flags=re.MULTILINE)
    assert Config.model_validate(tomllib.loads(turned_on)).tables


def test_the_contracts_reports_keep_to_its_schema():
    schema = json.loads((ROOT / "contract/report.schema.json").read_text(encoding="utf-8"))
    reports = [json.loads(block) for page in ROOT.glob("contract/*.md") for block in manual.blocks(page, "json")]
    assert reports
    for report in reports:
        jsonschema.validate(report, schema)


def parse(words):
    """The values of a command's parameters. Raises if the command line would refuse them."""
    name, *arguments = words
    return get_command(app).commands[name].make_context(name, arguments).params


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_commands_parse(words, tmp_path):
    with chdir(tmp_path):
        parameters = parse(words)
        assert all(parse(shlex.split(line)) for line in parameters.get("commands") or ())


@pytest.mark.xdist_group("manual")
def test_commands_that_need_no_account_run(results):
    assert {words: result.output for words, result in results.items() if result.exit_code} == {}


@pytest.mark.xdist_group("manual")
@pytest.mark.parametrize("page", QUOTING, ids=manual.name)
def test_quoted_output_is_real(page, results, first_incident):
    printed = " ".join(" ".join([first_incident, *(result.output for result in results.values())]).split())
    quoted = [" ".join(line.split()) for block in manual.blocks(page, "text") for line in block.splitlines()]
    assert [line for line in quoted if line not in printed] == []


@pytest.fixture(scope="module")
def first_incident():
    """The messages of the demo's first incident."""
    sent = Simulation(load_scenario(INCIDENTS[0])).run().result()["notifications"]
    return " ".join(f"{each['subject']} {each['body']}" for each in sent)
