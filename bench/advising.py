"""Times `advise --hook` in a new process, against the stand-in for AWS, so that botocore's parsing is counted.

The simulator would take hours to play two weeks of 1,000 tables, so their metrics are drawn here. A busy table has
reads and writes, both so rough that the search for a minimum has the most to do.
"""

import re
from collections.abc import Iterator
from functools import cache
from random import Random
from typing import NamedTuple

from bench import places
from bench.loads import BASE, DAY_MINUTES
from throttle_guard_sim.cloud.account import Json
from throttle_guard_sim.cloud.wire import Answer, Call
from throttle_guard_sim.scenario import Scenario
from throttle_guard_sim.simulation import Controller, Simulation

FLEETS = ((1, 0), (1, 1), (10, 10), (1000, 50))  # tables, and those of them that are busy
MINUTES = 15 * DAY_MINUTES
QUIET_UNITS = 0.5
SCALED = {"capacity": 5, "auto_scaling": {"min": 5, "max": 40_000}, "warm": 40_000}
# The peak that `getrusage` gives would include the benchmark's own process, from which this one is forked.
PROGRAM = f"""
import atexit
atexit.register(lambda: open("status", "w").write(open("/proc/self/status").read()))
{places.PROGRAM}"""


class Work(NamedTuple):
    tables: int
    busy_tables: int
    timing: places.Timing
    peak_mb: float


def measure(fleets: tuple[tuple[int, int], ...] = FLEETS) -> Iterator[Work]:
    for tables, busy in fleets:
        with places.serving(_fleet(tables, busy)) as aws:
            arguments = "advise", "--hook", "--profile", next(iter(places.PROFILES)), "--region", places.REGIONS[0]
            aws.run(*arguments)  # the stand-in works its answers out once
            timing = places.timed(aws, *arguments, program=PROGRAM)
            [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", (aws.folder / "status").read_text())
            yield Work(tables, busy, timing, int(kilobytes) / 1024)


def _fleet(tables: int, busy: int) -> Simulation:
    """Half of each kind is auto-scaled, and half on demand."""
    modes: list[Json] = [{"mode": "provisioned", "read": SCALED, "write": SCALED}, {"mode": "on-demand"}]
    specs = [
        {"name": f"{'busy' if number < busy else 'quiet'}-{number}", **modes[number % 2]} for number in range(tables)
    ]
    simulation = Simulation(Scenario.model_validate({"minutes": 1, "tables": specs}), Controller.NONE)
    simulation.region.wire.interceptors.append(_with_drawn_metrics)
    return simulation


def _with_drawn_metrics(answer: Answer, call: Call) -> Json:
    if call.operation != "GetMetricData":
        return answer(call)
    start, end = (int(call.request[key].timestamp()) for key in ("StartTime", "EndTime"))
    results = []
    for query in call.request["MetricDataQueries"]:
        stat, metric = query["MetricStat"], query["MetricStat"]["Metric"]
        moments = (
            range(start, end, stat["Period"]) if re.match("Consumed|Provisioned", metric["MetricName"]) else range(0)
        )
        if metric["MetricName"].startswith("Provisioned"):
            values = [5.0 if "quiet" in metric["Dimensions"][0]["Value"] else 3.0 * BASE] * len(moments)
        elif "quiet" in metric["Dimensions"][0]["Value"]:
            values = [QUIET_UNITS * stat["Period"]] * len(moments)
        else:
            units, step = _rough_load(metric["MetricName"]), stat["Period"] // 60
            values = [sum(units[first : first + step]) for first in range(0, step * len(moments), step)]
        results.append({"Id": query["Id"], "Timestamps": list(moments), "Values": values, "StatusCode": "Complete"})
    return {"MetricDataResults": results}


@cache
def _rough_load(seed: str) -> list[float]:
    """Units in each minute, at a new level every five."""
    random = Random(seed)
    levels = [BASE * random.lognormvariate(0, 0.5) for _ in range(MINUTES // 5)]
    return [round(60 * level * random.gauss(1, 0.05), 1) for level in levels for _ in range(5)]
