"""Runs under an earlier release: plays its guard on a ledger that a later release wrote, and prints the settings."""

import json
import sys
from pathlib import Path

from tests.scenarios import simulation

given = json.loads(Path(sys.argv[1]).read_text())
played = simulation(*given["tables"], config=given["config"]).run(given["minute"])
for item in given["ledger"]:
    played.region.items.answer("PutItem", {"TableName": "throttle-guard-ledger", "Item": item})
played.guard.redeploy(played.scenario.config)
played.run(4 * 60)
Path(sys.argv[2]).write_text(json.dumps(played.result()["changes"]))
