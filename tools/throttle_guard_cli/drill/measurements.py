"""What the drill found out about AWS, as JSON and as an `[aws]` block. What it could not measure is left out."""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median_high

from throttle_guard.core import text
from throttle_guard.core.durations import MINUTE
from throttle_guard_cli.drill.arrivals import TOLERANCE_SHARE, Arrival, minute_of
from throttle_guard_cli.drill.links import Chain
from throttle_guard_cli.drill.probe import Probe
from throttle_guard_cli.output import Json

WIDTH = 100
AWS_KEYS = {
    "query_lag_seconds": "from a minute's end until GetMetricData had all of its consumption",
    "partial_minutes": "whether a query saw a part of a minute first",
    "metric_lag_seconds": "from the end of the first throttled minute until the alarm",
    "update_seconds": "from UpdateTable until a small table was ACTIVE with more capacity",
}
SAMPLED_METRICS = {
    "consumed_samples": "ConsumedWriteCapacityUnits",
    "latency_samples": "SuccessfulRequestLatency with Operation=BatchWriteItem",
}


@dataclass
class Measurements:
    figures: Json = field(default_factory=dict)
    unmeasured: dict[str, str] = field(default_factory=dict)  # why not, by the figure's name

    def block(self) -> list[str]:
        lines = ["[aws]"]
        for key, meaning in AWS_KEYS.items():
            if key in self.figures:
                lines.append(f"{f'{key} = {str(self.figures[key]).lower()}':<26}# {meaning}")
        for remark in self._remarks():
            words = " ".join(filter(str.isprintable, remark.split()))  # TOML allows no control character in a comment
            lines += textwrap.wrap(words, WIDTH, initial_indent="# ", subsequent_indent="#   ")
        return lines

    def _remarks(self) -> Iterator[str]:
        if "throttle_lag_seconds" in self.figures:
            yield f"Throttles could be queried {self.figures['throttle_lag_seconds']} s after their minute's end."
        if "resolution_seconds" in self.figures:
            yield f"Queries were up to {self.figures['resolution_seconds']} s apart, so a lag may be off by as much."
        for name, metric in SAMPLED_METRICS.items():
            if found := self.figures.get(name):
                counts = (
                    f"{text.count(found['samples'], 'sample')} for {found['calls']} batches of {found['items']} items"
                )
                if found["per"] == "call":
                    yield f"{metric} had {counts} in all: one a call, as the guard assumes."
                else:
                    yield (
                        f"CONTRADICTS THE GUARD, which assumes one sample a call: {metric} had {counts} in all. "
                        "It may misjudge the demand of a table that takes batches."
                    )
        for name, reason in self.unmeasured.items():
            yield f"Not measured: {name}. {reason}."


def measure(probe: Probe, chains: list[Chain]) -> Measurements:
    found = Measurements()
    _consumption(found, probe)
    _throttles(found, probe)
    _alarms(found, chains)
    if probe.raise_seconds is None:
        found.unmeasured["update_seconds"] = probe.errors.get("raise", "The raise did not finish in time")
    else:
        found.figures["update_seconds"] = round(probe.raise_seconds)
    if arrived := [arrival for each in (probe.consumption, *probe.throttles.values()) for arrival in each.arrived]:
        found.figures["resolution_seconds"] = math.ceil(max(arrival.resolution_seconds for arrival in arrived))
    return found


def _consumption(found: Measurements, probe: Probe) -> None:
    arrived = probe.consumption.arrived
    if not arrived:
        reason = probe.errors.get("batch") or probe.errors.get("poll") or "No whole minute of consumption came in time"
        found.unmeasured |= dict.fromkeys(("query_lag_seconds", "partial_minutes", *SAMPLED_METRICS), reason)
        return
    found.figures["query_lag_seconds"] = _lag_seconds(arrived)
    found.figures["partial_minutes"] = any(arrival.was_partial for arrival in arrived)
    # Series arrive separately, so the oldest minute is the likeliest to be whole in all of them.
    for name, series in zip(SAMPLED_METRICS, (probe.consumed_samples, probe.latency_samples), strict=True):
        if samples := series.get(arrived[0].minute):
            found.figures[name] = _sampling(probe, round(samples), arrived[0].minute)
        else:  # a missing point is not yet a zero
            found.unmeasured[name] = f"{SAMPLED_METRICS[name]} had no samples in time, though the guard relies on them"


def _sampling(probe: Probe, samples: int, minute: float) -> Json:
    calls, items = probe.batches[minute], probe.consumption.expected[minute]
    # A zero that CloudWatch adds later is one more sample.
    matches = (
        per for per, sent in (("call", calls), ("item", items)) if abs(samples - sent) <= 1 + TOLERANCE_SHARE * sent
    )
    return {"per": next(matches, "neither"), "samples": samples, "calls": calls, "items": items}


def _throttles(found: Measurements, probe: Probe) -> None:
    if arrived := [arrival for each in probe.throttles.values() for arrival in each.arrived]:
        found.figures["throttle_lag_seconds"] = _lag_seconds(arrived)
    elif any(each.usable_minutes for each in probe.throttles.values()):
        found.unmeasured["throttle_lag_seconds"] = probe.errors.get("poll", "No whole minute of throttles came in time")
    else:
        found.unmeasured["throttle_lag_seconds"] = "No minute was throttled to its end"


def _alarms(found: Measurements, chains: list[Chain]) -> None:
    lags = [
        chain.alarmed_at - minute_of(chain.throttled_at) - MINUTE
        for chain in chains
        if chain.alarmed_at and chain.throttled_at
    ]
    if not lags:
        found.unmeasured["metric_lag_seconds"] = "No alarm gave the time at which it named a table"
    elif (lag := round(median_high(lags))) < 0:
        found.unmeasured["metric_lag_seconds"] = f"Alarms rang {-lag} s before the minute's end, which is not simulated"
    else:
        found.figures["metric_lag_seconds"] = lag


def _lag_seconds(arrived: list[Arrival]) -> int:
    return round(median_high(arrival.lag_seconds for arrival in arrived))
