"""What a release stored has to open, whole, in every later one. Never rewrite a fixture: add one for a new format."""

import json
from pathlib import Path

import pytest

from tests.scenarios import capped, context_of, lane, messages, provisioned, simulation, surge
from throttle_guard.aws.topics import SnsMessage
from throttle_guard.controller import operator
from throttle_guard.core.model.account import AccountState, AgendaEntry
from throttle_guard.core.model.state import Notice, TableState
from throttle_guard.core.model.table import SettingKind
from throttle_guard.core.model.usage import ClientReport
from throttle_guard.ledger.documents import Deployment, DigestEntry
from throttle_guard.ledger.store import FORMAT, NewerFormatError
from throttle_guard.names import LEDGER_NAME
from throttle_guard_sim.simulation import Controller

FIXTURES = {
    version: [json.loads(line) for line in Path(__file__).with_name(name).read_text().splitlines()]
    for version, name in [(1, "ledger-format-1.jsonl"), (2, "ledger-format-2.jsonl")]
}
# Each fixture is the ledger of these tables at minute 19.5, in the middle of their incidents.
BURSTS = {"auto_scaling": {"min": 100, "max": 200}, "within_seconds": 5, "traffic": [[0, 50], [25, 50], [25, 0]]}
TABLES = capped(), provisioned("ticks", "full", **BURSTS)
AWS = {"burst_credit_seconds": 0}
# By the prefix of the sort key. Here and in documents, the ledger keeps its own names, such as "holds" for overrides.
MODELS = {"deployment": Deployment, "history": Notice, "hint": ClientReport, "letter": SnsMessage, "news": DigestEntry}
# No release reads these any more, and they are kept for one that does.
RETIRED = {"alarm_faults", "alarm_faults_since", "budget_warned_at", "blind_since", "peers_unreadable_since"}


def contains_all_of(opened, stored):
    if isinstance(stored, dict):
        return all(key in opened and contains_all_of(opened[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(opened) == len(stored) and all(map(contains_all_of, opened, stored))
    return opened == stored


def items_of(played):
    return played.region.items.answer("Scan", {"TableName": LEDGER_NAME})["Items"]


def put(played, item):
    played.region.items.answer("PutItem", {"TableName": LEDGER_NAME, "Item": item})


def take_maximums_from_the_ledger(played):
    """The release that wrote a fixture may have sized its changes differently."""
    for name in played.account.tables:
        for override in context_of(played).ledger.state(name).outstanding:
            if override.setting.kind == SettingKind.ON_DEMAND_MAX:
                changed = lane(played, override.setting.index, override.setting.direction, name)
                changed.maximum = changed.stated_maximum = override.value


def item_of(items, pk, sk="state"):
    return next(item for item in items if (item["pk"]["S"], item["sk"]["S"]) == (pk, sk))


def documents_in(item):
    """Each JSON document of an item, with the model that reads it."""
    prefix = item["sk"]["S"].partition("#")[0]
    if prefix != "state":
        yield MODELS[prefix], item["doc"]["S"]
    elif item["pk"]["S"] == "fleet":
        yield AccountState, item["doc"]["S"]
    else:
        yield TableState, item["doc"]["S"]
    if "summary" in item:
        yield AgendaEntry, item["summary"]["S"]


def with_fields_of_a_later_release(document):
    """`document`, with one more field in each of the stored objects that are sure to be in it."""
    later = {"added_later": [1, 2]}
    overrides = [
        override | later | {"steps": [value | later for value in override["steps"]]} for override in document["holds"]
    ]
    return document | later | {"holds": overrides, "incidents": [each | later for each in document["incidents"]]}


def test_the_present_format_has_a_fixture():
    assert max(FIXTURES) == FORMAT


@pytest.mark.parametrize("version", FIXTURES)
def test_every_kind_of_item_opens_whole(version):
    opened = set()
    for item in FIXTURES[version]:
        for model, stored in documents_in(item):
            document = model.model_validate_json(stored)
            assert contains_all_of(document.model_dump(mode="json"), json.loads(stored))
            assert document.model_extra.keys() <= RETIRED
            opened.add(model)

    assert opened == {TableState, AgendaEntry, AccountState, *MODELS.values()}


@pytest.mark.parametrize("version", FIXTURES)
def test_an_upgrade_in_the_middle_of_an_incident_restores_the_owners_values(version):
    played = simulation(*TABLES, aws=AWS).run(19.5)
    for item in items_of(played):
        key = {"pk": item["pk"], "sk": item["sk"]}
        played.region.items.answer("DeleteItem", {"TableName": LEDGER_NAME, "Key": key})
    for item in FIXTURES[version]:
        put(played, item)
    take_maximums_from_the_ledger(played)
    played.guard.redeploy(played.scenario.config)

    assert {change.table for change in played.owner.drift()} == {"orders", "ticks"}
    assert played.run(25 * 60).owner.drift() == []
    assert messages(played, table="orders", event="restored")
    assert item_of(items_of(played), "table#orders")["format"] == {"N": str(FORMAT)}


def test_a_minimum_that_was_raised_in_format_1_takes_its_capacity_down_with_it():
    """Format 1 has no override of the capacity behind a minimum."""
    scaled = {"min": 100, "max": 20_000, "scale_in": False}
    table = provisioned(auto_scaling=scaled, warm=4000, traffic=surge(50, 2000))
    played, unguarded = simulation(table).run(15), simulation(table, controller=Controller.NONE).run(150)
    item = item_of(items_of(played), "table#orders")
    state = json.loads(item["doc"]["S"])
    state["holds"] = [override for override in state["holds"] if override["setting"][0] != "capacity"]
    put(played, item | {"format": {"N": "1"}, "doc": {"S": json.dumps(state)}})

    assert lane(played).capacity == 1.5 * 2000
    assert lane(played.run(150)).capacity <= lane(unguarded).capacity < 1000


def test_a_command_and_a_visit_keep_the_fields_of_a_later_release():
    played = simulation(capped()).run(10.5)
    item = item_of(items_of(played), "table#orders")
    stored = with_fields_of_a_later_release(json.loads(item["doc"]["S"]))
    summary = json.loads(item["summary"]["S"]) | {"added_later": 3}
    put(played, item | {"doc": {"S": json.dumps(stored)}, "summary": {"S": json.dumps(summary)}})

    operator.mute(context_of(played), "orders", 600)
    muted = item_of(items_of(played), "table#orders")
    visited = item_of(items_of(played.run(12)), "table#orders")

    assert muted["doc"]["S"].count("added_later") == json.dumps(stored).count("added_later")
    assert json.loads(visited["doc"]["S"])["holds"][0]["added_later"] == [1, 2]
    assert json.loads(visited["summary"]["S"])["added_later"] == 3


def test_a_configuration_with_keys_of_a_later_release_is_understood_and_kept():
    profiles = {"mine": {"extends": "reversible", "max_extra_usd_per_day": 7, "added_later": 1}}
    stored = {
        "account": "1",
        "topics": {},
        "config": {"added_later": True, "profiles": profiles, "tables": {"aaa": "mine"}},
    }
    deployment = Deployment.model_validate_json(json.dumps(stored))

    assert deployment.config.profile_for("aaa", None)[0].max_extra_usd_per_day == 7
    assert json.loads(deployment.model_dump_json(exclude_unset=True)) == stored


def test_an_item_of_a_later_format_is_refused_rather_than_guessed_at_or_locked():
    played = simulation(capped())
    later = item_of(FIXTURES[FORMAT], "table#orders") | {"format": {"N": str(FORMAT + 1)}}
    put(played, later)

    with pytest.raises(NewerFormatError, match="upgrade throttle-guard"):
        operator.pause(context_of(played), "orders")
    assert item_of(items_of(played), "table#orders") == later


def test_an_outstanding_change_never_expires_and_history_does_after_90_days():
    played = simulation(capped()).run(20)
    by_kind = {item["sk"]["S"].partition("#")[0]: item for item in items_of(played) if "orders" in item["pk"]["S"]}

    assert {item["format"]["N"] for item in items_of(played)} == {str(FORMAT)}
    assert "expires_at" not in by_kind["state"]
    assert int(by_kind["history"]["expires_at"]["N"]) - played.now() == pytest.approx(90 * 86400, abs=1200)
