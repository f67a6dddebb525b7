"""A stack that goes back to 0.2.0 still gives back every raise. tests/guard/test_ledger.py has the other direction."""

import json
import sys
from pathlib import Path

from tests.infra.assembly import run
from tests.releases.earlier import RELEASE_0_2_0, check_out
from tests.scenarios import capped, lane, on_demand, provisioned, simulation, surge
from throttle_guard.names import LEDGER_NAME

MINUTE = 19.5
LOAD, CALM = {"warm": 4000, "traffic": surge(50, 2000)}, {"warm": 4000, "traffic": [[0, 50]]}
SCALED = {"min": 100, "max": 400}
BURSTS = {"auto_scaling": {"min": 100, "max": 200}, "within_seconds": 5, "traffic": [[0, 50]]}
CONFIG = {"profiles": {"eager": {"extends": "full", "switches_per_day": 4}}}  # which returns within hours
TABLES = (
    capped("capped"),
    provisioned("fixed", capacity=100, **LOAD),
    provisioned("scaled", auto_scaling=SCALED, **LOAD),
    provisioned("stuck", auto_scaling=SCALED | {"scale_in": False}, **LOAD),
    provisioned("switched", "eager", **BURSTS),
)


def as_they_stand(played):
    """The same tables with the guard's values, and a load that has fallen."""
    raised = {name: lane(played, table=name) for name in played.account.tables}
    bounds = {name: {"min": raised[name].capacity, "max": raised[name].capacity} for name in ("scaled", "stuck")}
    switched = on_demand("switched", "eager", maximum=raised["switched"].maximum, traffic=[[0, 0]])
    switched |= {"read": {"maximum": lane(played, None, "read", "switched").maximum}}
    return [
        on_demand("capped", maximum=raised["capped"].maximum, **CALM),
        provisioned("fixed", capacity=raised["fixed"].capacity, **CALM),
        provisioned("scaled", auto_scaling=bounds["scaled"], **CALM),
        provisioned("stuck", auto_scaling=bounds["stuck"] | {"scale_in": False}, **CALM),
        switched,
    ]


def test_0_2_0_gives_back_each_kind_of_raise_that_this_release_stored(tmp_path):
    environment = check_out(RELEASE_0_2_0, tmp_path)
    played = simulation(*TABLES, config=CONFIG, aws={"burst_credit_seconds": 0}).run(MINUTE)
    ledger = played.region.items.answer("Scan", {"TableName": LEDGER_NAME})["Items"]
    given = {"tables": as_they_stand(played), "config": CONFIG, "ledger": ledger, "minute": MINUTE}
    (tmp_path / "given.json").write_text(json.dumps(given))
    assert {change.table for change in played.owner.drift()} == {table["name"] for table in TABLES}

    script = Path(__file__).with_name("carry_on.py")
    run(sys.executable, script, "given.json", "changes.json", cwd=tmp_path, env=environment)

    changes = json.loads((tmp_path / "changes.json").read_text())
    last = {(change["table"], change["setting"]): change["to"] for change in changes}
    owners = {
        ("capped", "write.maximum"): 500,
        ("fixed", "write.capacity"): 100,
        ("scaled", "write.min"): 100,
        ("scaled", "write.max"): 400,
        ("stuck", "write.min"): 100,
        ("stuck", "write.max"): 400,
        ("switched", "mode"): "provisioned",
    }
    assert {key: last.get(key) for key in owners} == owners
