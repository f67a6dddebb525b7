"""What a release stored has to open, whole, in every later one. Never rewrite a fixture: add one for a new format."""

import json
from pathlib import Path

import pytest

from tests.scenarios import capped, ledger_of, messages, provisioned, simulation
from throttle_guard.aws.ledger import NewerFormatError
from throttle_guard.core.fleet import Deployment, Entry, Fleet
from throttle_guard.core.load import Hint
from throttle_guard.core.names import LEDGER_NAME
from throttle_guard.core.post import Letter, News
from throttle_guard.core.record import Notice, Record

ITEMS = [json.loads(line) for line in Path(__file__).with_name("ledger-format-1.jsonl").read_text().splitlines()]
# The fixture is the ledger of these tables at minute 19.5.
BURSTS = {"auto_scaling": {"min": 100, "max": 200}, "within_seconds": 5, "traffic": [[0, 50], [25, 50], [25, 0]]}
TABLES = capped(), provisioned("ticks", "full", **BURSTS)
AWS = {"burst_credit_seconds": 0}
MODELS = {"deployment": Deployment, "history": Notice, "hint": Hint, "letter": Letter, "news": News}


def holds_all_of(opened, stored):
    if isinstance(stored, dict):
        return all(key in opened and holds_all_of(opened[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(opened) == len(stored) and all(map(holds_all_of, opened, stored))
    return opened == stored


def items_of(played):
    return played.region.items.answer("Scan", {"TableName": LEDGER_NAME})["Items"]


def test_every_kind_of_item_of_the_first_format_opens_whole():
    opened = set()
    for item in ITEMS:
        model = MODELS.get(item["sk"]["S"].partition("#")[0], Fleet if item["pk"]["S"] == "fleet" else Record)
        for kind, stored in [
            (model, item["doc"]["S"]),
            *([(Entry, item["summary"]["S"])] if "summary" in item else []),
        ]:
            assert holds_all_of(kind.model_validate_json(stored).model_dump(mode="json"), json.loads(stored))
            opened.add(kind)

    assert opened == {Record, Entry, Fleet, *MODELS.values()}


def test_a_new_deployment_takes_up_a_first_format_ledger_and_restores_the_owners_values():
    played = simulation(*TABLES, aws=AWS).run(19.5)
    for item in items_of(played):
        played.region.items.answer("DeleteItem", {"TableName": LEDGER_NAME, "Key": {k: item[k] for k in ("pk", "sk")}})
    for item in ITEMS:
        played.region.items.answer("PutItem", {"TableName": LEDGER_NAME, "Item": item})
    played.guard.redeploy(played.scenario.config)

    assert {change.table for change in played.owner.drift()} == {"orders", "ticks"}
    assert played.run(25 * 60).owner.drift() == []
    assert messages(played, table="orders", event="restored")


def test_an_item_of_a_later_format_is_refused_rather_than_guessed_at():
    played = simulation(capped())
    [item] = [item for item in ITEMS if (item["pk"]["S"], item["sk"]["S"]) == ("table#orders", "state")]
    played.region.items.answer("PutItem", {"TableName": LEDGER_NAME, "Item": item | {"format": {"N": "2"}}})

    with pytest.raises(NewerFormatError, match="upgrade throttle-guard"):
        ledger_of(played).record("orders")


def test_an_outstanding_change_never_expires_and_history_does_after_90_days():
    played = simulation(capped()).run(20)
    by_kind = {item["sk"]["S"].partition("#")[0]: item for item in items_of(played) if "orders" in item["pk"]["S"]}

    assert {item["format"]["N"] for item in items_of(played)} == {"1"}
    assert "expires_at" not in by_kind["state"]
    assert int(by_kind["history"]["expires_at"]["N"]) - played.now() == pytest.approx(90 * 86400, abs=1200)
