"""Plays contract/vectors.json, as contract/README.md describes it."""

import json
from collections import deque
from pathlib import Path

from throttle_guard.client.actions import Side
from throttle_guard.client.meter import Meter
from throttle_guard.client.pacer import Pacer
from throttle_guard.client.throttles import Throttle

CONTRACT = Path(__file__).parents[2] / "contract"
SCHEMA = json.loads((CONTRACT / "report.schema.json").read_text())
VECTORS = json.loads((CONTRACT / "vectors.json").read_text())


def play(vector):
    """The reports that the hook makes, each with the second at which it was collected."""
    now = 0
    pacer, meter = Pacer(opening_report=vector.get("lambda", False), now=lambda: now), Meter(lambda: now)
    timed = [
        (call["at"] + number * call.get("every", 0), call)
        for call in vector["calls"]
        for number in range(call.get("times", 1))
    ]
    calls, reports = deque(sorted(timed, key=lambda pair: pair[0])), []
    frozen = range(*vector.get("frozen", [0]))
    for second in range(vector["until"] + 1):
        while calls and calls[0][0] <= second:
            now, call = calls.popleft()
            side, is_first = Side(call["table"], call.get("index"), call["direction"]), not call.get("retry")
            if "throttled" in call:
                pacer.count([Throttle(*side, call["throttled"], int(is_first), 1, call["units"])])
            if is_first and vector["report_load"]:
                meter.count(side, call["units"])
        now, is_ending = second, vector.get("exits", False) and second == vector["until"]
        if second not in frozen:
            taken = pacer.take(everything=is_ending) + meter.take(ending=is_ending)
            reports += [{"at": second, "detail": json.loads(report.detail("sender"))} for report in taken]
    return reports
