"""The guard's own work: its calls, its time and its bill, counted in simulated fleets."""

import json
import math
import time
from collections import Counter
from functools import partial
from random import Random
from typing import Any, NamedTuple

from bench.comparison import LAGS, Metrics
from throttle_guard.client.actions import Side
from throttle_guard.client.meter import Meter
from throttle_guard.client.reporter import put_details
from throttle_guard.names import FUNCTION_MEMORY_MB, LEDGER_NAME
from throttle_guard_sim.cloud.account import Json
from throttle_guard_sim.cloud.wire import Answer, Call
from throttle_guard_sim.deployment import running
from throttle_guard_sim.scenario import Scenario
from throttle_guard_sim.simulation import Simulation

MINUTES_IN_A_MONTH = 43_800
CALL_SECONDS = 0.02  # assumed, for Lambda's duration
FIXED_USD = 6.46  # the dashboard, the key, the timer's metrics, the alarms on the guard and the polling of its queue
USD = {  # us-east-1 list prices
    "Lambda": FUNCTION_MEMORY_MB / 1024 * 0.0000133334,  # a second
    "invocation": 0.2e-6,
    "ledger write": 0.625e-6,
    "ledger read": 0.125e-6,
    "CloudWatch": 0.01e-3,  # a request, or a metric read
    "logs": 0.5e-9,  # a byte
    "SNS": 0.5e-6,
    "queued": 3 * 0.4e-6,  # a message is sent, received and deleted
    "event": 1e-6,  # put on the bus
}
ALARMED_METRIC_USD = 0.10  # a month
EVENT_METRICS_USD = 0.30 * 2  # Incidents and Changes, while they have data
CAPPED = {"mode": "on-demand", "write": {"maximum": 100}}
SCALED = {"mode": "provisioned", "write": {"warm": 2000, "auto_scaling": {"min": 100, "max": 4000}}}


def _tables(name: str, count: int, kind: Json = CAPPED, surge: tuple[int, int] | None = None) -> Json:
    start, end = surge or (9999, 9999)
    traffic = [[start, 20], [start, 900], [end, 900], [end, 20]]
    return kind | {"name": name, "count": count, "write": kind["write"] | {"traffic": traffic}}


def _fleet(*tables: Json, profile: str = "reversible", **aws: Any) -> Simulation:
    config = {"default_profile": profile, "daily_budget_usd": 1e6}
    return Simulation(Scenario.model_validate({"minutes": 1, "config": config, "aws": aws, "tables": tables}))


def calls_to_first_change(kind: Json) -> int:
    """Up to and including the change, in a function that has just dealt with another table."""
    fleet = _fleet(_tables("first", 1, kind, (5, 30)), _tables("second", 1, kind, (12, 30)), timer_offset_seconds=30)
    counts = []

    def count(answer: Answer, call: Call) -> Json:
        if call.operation in ("UpdateTable", "RegisterScalableTarget") and (invocation := running.get()):
            counts.append(invocation.calls + 1)
        return answer(call)

    fleet.run(14.9).region.wire.interceptors.append(count)
    fleet.run(15.2)
    return counts[0]


class Work(NamedTuple):
    calls: int
    cpu_seconds: float  # the simulator's included


def work_for(incidents: int, minutes: int = 20) -> Work:
    """Incidents that open together and stay open. With no turns to wait for, nothing hides the growth."""
    fleet, started = _fleet(_tables("tenant", incidents, surge=(2, 9999)), profile="observe"), time.process_time()
    fleet.run(minutes)
    assert len(fleet.result()["incidents"]) == incidents
    return Work(fleet.calls.total(), time.process_time() - started)


def bills() -> dict[str, float]:
    """Dollars a month."""
    noisy = [_tables(f"noisy-{n}", 1, (CAPPED, SCALED)[n % 2], (15 * n, 15 * n + 10)) for n in range(24)]
    quiet_usd = _bill(_fleet(_tables("quiet", 1000)), 30, 90)
    # Each of the day's 96 throttled tables is assumed to keep matching its alarm all month.
    noisy_usd = _bill(_fleet(_tables("quiet", 976), *noisy), 120, 360) + 96 * ALARMED_METRIC_USD + EVENT_METRICS_USD
    # With prompt metrics, a timer that fires half-way through the minute is followed by a second look.
    second_look = LAGS[Metrics.PROMPT] | {"timer_offset_seconds": 30}
    late_usd, prompt_usd, alone_late_usd, alone_prompt_usd = (
        _bill(_fleet(_tables("watched", count), profile="anticipating", **aws), 30, 90)
        for count in (50, 1)
        for aws in ({}, second_look)
    )
    each_look_usd = (prompt_usd - late_usd - (alone_prompt_usd - alone_late_usd)) / 49
    return {
        "1,000 quiet tables": FIXED_USD + quiet_usd,
        "1,000 tables, with 96 incidents a day, all remedied": FIXED_USD + noisy_usd,
        "`anticipate`, for each table or index": (late_usd - quiet_usd) / 50,
        "The second look under prompt metrics, for each of those": each_look_usd,
        "The second look, once for the fleet": alone_prompt_usd - alone_late_usd - each_look_usd,
        "Reports of a steady load from 100 Lambda sandboxes that each live for two hours": sandboxes_usd(),
    }


def sandboxes_usd(count: int = 100, life_minutes: int = 120, calls_per_second: float = 5) -> float:
    """What their reports add in a month, on a table at 70% of its capacity. A sandbox ends without reporting a fall."""
    units, draw, start, end = count * calls_per_second, Random(0), 30, 30 + 3 * life_minutes
    table = {"name": "orders", "mode": "provisioned", "write": {"capacity": int(units / 0.7), "traffic": [[0, units]]}}
    plain, hooked = _fleet(table), _fleet(table)
    events = hooked.region.wire.session().client("events")

    def live(sender: str, born_at: float) -> None:
        now = born_at
        meter = Meter(lambda: now)
        while (now := now + draw.expovariate(calls_per_second)) < born_at + 60 * life_minutes:
            for report in meter.take() if meter.count(Side("orders", None, "write"), 1, 1) else ():
                hooked.clock.spawn(partial(put_details, events, [report.detail(sender)]), now - hooked.now())

    for number in range(count * end // life_minutes):
        live(str(number), hooked.now() + draw.uniform(0, 60 * end))
    return _bill(hooked, start, end) - _bill(plain, start, end)


def _bill(fleet: Simulation, start: int, end: int) -> float:
    guard, used = fleet.run(start).guard, Counter[str]()
    assert guard
    invocations, log_bytes, metrics = len(guard.invocations), guard.output.tell(), fleet.region.metrics.billed_metrics

    def meter(answer: Answer, call: Call) -> Json:
        reply = answer(call)
        if call.request.get("TableName") == LEDGER_NAME:
            kilobytes = len(json.dumps([call.request.get("Item"), reply])) / 1024
            if call.operation in ("GetItem", "Query"):
                used["ledger read"] += math.ceil(kilobytes / 4)
            else:
                used["ledger write"] += math.ceil(kilobytes) + 1  # and the agenda
        elif call.service == "events":  # the application's
            used.update(event=len(call.request["Entries"]), queued=len(call.request["Entries"]))
            return reply
        elif call.service == "sqs":
            used["queued"] += 1
        elif call.service == "cloudwatch" and call.operation != "GetMetricData":  # which is billed by the metric
            used["CloudWatch"] += 1
        elif call.service == "sns":
            used["SNS"] += 1
        used["call"] += 1
        return reply

    fleet.region.wire.interceptors.append(meter)
    fleet.run(end)
    amounts: dict[str, float] = {
        **used,
        "Lambda": used["call"] * CALL_SECONDS + sum(seconds for _, seconds in guard.invocations[invocations:]),
        "invocation": len(guard.invocations) - invocations,
        "CloudWatch": used["CloudWatch"] + fleet.region.metrics.billed_metrics - metrics,
        "logs": guard.output.tell() - log_bytes,
    }
    return sum(amounts.get(item, 0) * usd for item, usd in USD.items()) * MINUTES_IN_A_MONTH / (end - start)
