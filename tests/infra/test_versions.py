"""The release and the hash of the configuration, which tell what runs where."""

import json
import re
import tomllib

import boto3
import pytest

from tests.infra.assembly import ROOT
from tests.infra.template import ACCOUNT
from tests.scenarios import capped, simulation, with_topic
from throttle_guard import names
from throttle_guard.context import Context
from throttle_guard.core.config import Config

pytestmark = pytest.mark.xdist_group("cdk")

TOML = """
daily_budget_usd = 50
tables = { orders = "mine", carts = "observe" }
profiles.mine = { extends = "reversible", max_extra_usd_per_day = 7 }
peaks = [{ table = "orders", time = "9:00", timezone = "utc", days = ["mon"], minutes = 30, factor = 2 }]
"""


def config_of(toml):
    return Config.model_validate(tomllib.loads(toml))


def test_the_package_the_changelog_and_the_javascript_hook_have_the_releases_version():
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"] == names.VERSION
    assert re.search(r"^## (.+)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1] == names.VERSION
    assert json.loads((ROOT / "clients/javascript/package.json").read_text())["version"] == names.VERSION


def test_the_hash_follows_the_settings_and_not_how_they_are_written():
    reordered = TOML.replace('orders = "mine", carts = "observe"', 'carts = "observe", orders = "Mine"')

    assert config_of(f'{reordered}default_profile = "observe"  # as by default').hash == config_of(TOML).hash
    assert config_of(TOML.replace("day = 7", "day = 8")).hash != config_of(TOML).hash


def test_the_functions_have_the_hash_in_the_stacks_outputs_whatever_protect_adds(configured, tmp_path):
    outputs = configured(TOML).outputs
    (tmp_path / "config.json").write_text(config_of(TOML).model_dump_json())  # as in the bundle
    environment = {
        names.CONFIG_FILE_VARIABLE: str(tmp_path / "config.json"),
        names.ACCOUNT_VARIABLE: ACCOUNT,
        names.TABLES_VARIABLE: '[["Shop-Users-1A2B", "mine"]]',
    }
    context = Context.connect(boto3.Session(), environment)

    assert (outputs["Version"], outputs["ConfigHash"]) == (names.VERSION, context.config_hash)
    assert context.config.tables == {"orders": "mine", "carts": "observe", "Shop-Users-1A2B": "mine"}


def test_a_json_message_has_both():
    played = simulation(capped())
    published = with_topic(played, "json")
    played.run(9)

    [message] = published()
    assert (message["guard_version"], message["config_hash"]) == (names.VERSION, played.scenario.config.hash)
