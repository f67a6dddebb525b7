"""Takes the measurements: sends batches to a table of their own, raises its capacity, and polls CloudWatch.

A failed call here loses a measurement, but never ends the drill.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any

from throttle_guard.aws import metrics, tables
from throttle_guard.aws.errors import AwsError, translated
from throttle_guard.context import Context
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.change import Fault
from throttle_guard.core.model.table import TABLE_WRITES
from throttle_guard_cli.drill.arrivals import POLL_SECONDS, Arrivals, minute_of
from throttle_guard_cli.drill.plan import PROBE_RAISED_UNITS, PROBE_READ_UNITS, Plan

BATCH_ITEMS = 5  # of one write unit each
ENOUGH_MINUTES = 2
PATIENCE_SECONDS = 15 * MINUTE


class Probe:
    def __init__(self, context: Context, plan: Plan) -> None:
        self._clock, self._table = context.clock, plan.probe_table
        self._aws = context.aws.once  # a retry's wait would pass for AWS's own delay
        self._started_at = now = self._clock.now()
        self.consumption = Arrivals(now)
        self.throttles = {trial: Arrivals(now) for trial in plan.trials}
        self.batches: Counter[float] = Counter()  # that DynamoDB accepted, by the start of each minute
        self.consumed_samples: metrics.Series = {}
        self.latency_samples: metrics.Series = {}
        self.raise_seconds: float | None = None
        self.errors: dict[str, str] = {}  # why a step was given up, by its name
        self._raised_at: float | None = None
        self._steps: dict[str, tuple[Callable[[], None], int]] = {  # each with the seconds between its turns
            "poll": (self._poll, POLL_SECONDS),
            "batch": (self._send_batch, 1),
            "raise": (self._follow_raise, 1),
        }
        self._due_at = dict.fromkeys(self._steps, now)

    @property
    def is_done(self) -> bool:
        if self._clock.now() > self._started_at + PATIENCE_SECONDS:
            return True
        has_raise = self.raise_seconds is not None or "raise" in self.errors
        has_consumption = len(self.consumption.arrived) >= ENOUGH_MINUTES or "batch" in self.errors
        awaited = [each for each in self.throttles.values() if each.usable_minutes]
        has_throttles = not awaited or any(each.arrived for each in awaited)
        return has_raise and ("poll" in self.errors or (has_consumption and has_throttles))

    def advance(self) -> None:
        """Takes the steps that are due."""
        for name, (step, seconds) in self._steps.items():
            if name in self.errors or self._clock.now() < self._due_at[name]:
                continue
            self._due_at[name] = (self._clock.now() // seconds + 1) * seconds
            try:
                with translated():
                    step()
            except AwsError as error:
                if error.fault not in (Fault.PASSING, Fault.UNKNOWN):
                    self.errors[name] = str(error)
                elif name == "raise" and error.fault == Fault.UNKNOWN and self._raised_at is None:
                    self.errors[name] = str(error)  # the raise may have begun, and nobody knows when

    def _poll(self) -> None:
        queries: dict[object, metrics.Query] = {
            "units": metrics.consumed(self._table, TABLE_WRITES),
            "samples": metrics.consumed(self._table, TABLE_WRITES, "SampleCount"),
            "latency": metrics.batch_calls(self._table),
            **{trial: metrics.throttled(trial.table, trial.side) for trial in self.throttles},
        }
        # The end lies ahead, so that the unfinished minute is asked for too.
        series = metrics.fetch(self._aws, queries, minute_of(self._started_at), self._clock.now() + MINUTE)
        self.consumption.observe(series["units"], self._clock.now())
        for trial, arrivals in self.throttles.items():
            arrivals.observe(series[trial], self._clock.now())
        self.consumed_samples, self.latency_samples = series["samples"], series["latency"]

    def _send_batch(self) -> None:
        puts: list[Any] = [{"PutRequest": {"Item": {"pk": {"S": str(number)}}}} for number in range(BATCH_ITEMS)]
        reply = self._aws.dynamodb.batch_write_item(RequestItems={self._table: puts})
        refused = reply.get("UnprocessedItems", {}).get(self._table, ())
        self.consumption.expect(BATCH_ITEMS - len(refused), self._clock.now())
        self.batches[minute_of(self._clock.now())] += 1

    def _follow_raise(self) -> None:
        """Raise the capacity and time the update. The drill does so itself, to know the start, whatever the profile."""
        if self._raised_at is None:
            self._aws.dynamodb.update_table(
                TableName=self._table,
                ProvisionedThroughput={"ReadCapacityUnits": PROBE_READ_UNITS, "WriteCapacityUnits": PROBE_RAISED_UNITS},
            )
            self._raised_at = self._clock.now()
        elif self.raise_seconds is None:
            writes = tables.describe(self._aws, self._table, tables.DEFAULT_QUOTAS).sides.get(TABLE_WRITES)
            if writes and writes.capacity == PROBE_RAISED_UNITS and not writes.is_updating:
                self.raise_seconds = self._clock.now() - self._raised_at
