"""Run inside a bundle with `python -I -S`, where nothing else can supply a missing package, model or time zone."""

import importlib
import json
import os
import pkgutil
import sys
import zoneinfo

sys.path.insert(0, os.curdir)
zoneinfo.reset_tzpath([])
zoneinfo.ZoneInfo("Europe/Berlin")

for function in json.loads(sys.argv[1]):
    module, _, name = function["Handler"].rpartition(".")
    assert callable(getattr(importlib.import_module(module), name))
for module in pkgutil.walk_packages(["throttle_guard"], "throttle_guard."):
    importlib.import_module(module.name)
for service in sys.argv[2:]:
    importlib.import_module("boto3").client(service)
