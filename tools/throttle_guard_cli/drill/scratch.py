"""Creates the drill's tables, and removes them however the drill ends."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from throttle_guard.aws import calls, scaling, tables
from throttle_guard.aws.errors import AwsError, translated
from throttle_guard.context import Context
from throttle_guard.controller import operator
from throttle_guard.core import text
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.change import Cause, Fault
from throttle_guard.core.model.table import Direction, Mode, Side, Table
from throttle_guard.core.tuning import SECONDS_BETWEEN_CHANGES
from throttle_guard.names import TAG_KEY
from throttle_guard_cli.drill.plan import (
    AMPLE_UNITS,
    INDEX,
    LIMIT_UNITS,
    PREFIX,
    PROBE_READ_UNITS,
    PROBE_WRITE_UNITS,
    Plan,
)
from throttle_guard_cli.failures import CommandError, Exit

PATIENCE_SECONDS = 5 * MINUTE  # for the tables to come, and again for them to go
RETRY_SECONDS = 5
ALREADY_GONE = ("ResourceNotFoundException", "ObjectNotFoundException")
STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class Scratch:
    def __init__(self, context: Context, plan: Plan, say: Callable[[str], None]) -> None:
        self._context, self._plan, self._say = context, plan, say
        self._ready: list[str] = []  # the tables, once the guard could have changed them
        self._removals: list[calls.Request] = []  # the requests that remove what it has made, or may have made
        self.left: list[str] = []  # the commands that finish a clean-up that failed

    @contextmanager
    def created(self) -> Iterator[None]:
        with _on_stop_signals(_stop):
            try:
                self._create()
                yield
            finally:
                with _on_stop_signals(signal.SIG_IGN):
                    self._remove()

    def describe(self, name: str) -> Table:
        return tables.describe(self._context.aws, name, tables.DEFAULT_QUOTAS)

    def _create(self) -> None:
        clock, aws = self._context.clock, self._context.aws
        definitions = [self._definition(mode, name) for mode, name in self._plan.tables.items()]
        for definition in (self._probe_definition(), *definitions):
            name = definition["TableName"]
            self._say(f"Creating {name}.")
            with self._making(calls.Request("dynamodb", "DeleteTable", {"TableName": name})):
                aws.once.dynamodb.create_table(**definition)
            clock.sleep(SECONDS_BETWEEN_CHANGES)
        give_up_at = clock.now() + PATIENCE_SECONDS
        while any(self.describe(name).status != "ACTIVE" for name in self._plan.names):
            if clock.now() > give_up_at:
                raise CommandError(f"The tables are not ready after {text.duration(PATIENCE_SECONDS)}.", Exit.AWS)
            clock.sleep(RETRY_SECONDS)
        self._ready = [self._plan.tables[mode] for mode in (Mode.ON_DEMAND, Mode.PROVISIONED)]
        for trial in self._plan.trials:
            if trial.cause == Cause.AUTO_SCALING_MAXIMUM:
                self._pin_auto_scaling(trial.table, trial.side)

    def _definition(self, mode: Mode, name: str) -> dict[str, Any]:
        limited = {trial.side for trial in self._plan.trials if trial.table == name}

        def throughput(index: str | None) -> dict[str, Any]:
            fields = {}
            for direction in Direction:
                field = "Max{}RequestUnits" if mode == Mode.ON_DEMAND else "{}CapacityUnits"
                is_limited = Side(index, direction) in limited
                fields[field.format(direction.title())] = LIMIT_UNITS if is_limited else AMPLE_UNITS
            return {"OnDemandThroughput" if mode == Mode.ON_DEMAND else "ProvisionedThroughput": fields}

        key = [{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}]
        index = {"IndexName": INDEX, "KeySchema": key[:1], "Projection": {"ProjectionType": "ALL"}}
        return {
            "TableName": name,
            "BillingMode": "PAY_PER_REQUEST" if mode == Mode.ON_DEMAND else "PROVISIONED",
            "AttributeDefinitions": [{"AttributeName": part["AttributeName"], "AttributeType": "S"} for part in key],
            "KeySchema": key,
            "GlobalSecondaryIndexes": [index | throughput(INDEX)],
            **throughput(None),
            **({"Tags": [{"Key": TAG_KEY, "Value": self._plan.tag}]} if self._plan.tag else {}),
        }

    def _probe_definition(self) -> dict[str, Any]:
        return {
            "TableName": self._plan.probe_table,
            "BillingMode": "PROVISIONED",
            "AttributeDefinitions": [{"AttributeName": "pk", "AttributeType": "S"}],
            "KeySchema": [{"AttributeName": "pk", "KeyType": "HASH"}],
            "ProvisionedThroughput": {"ReadCapacityUnits": PROBE_READ_UNITS, "WriteCapacityUnits": PROBE_WRITE_UNITS},
        }

    def _pin_auto_scaling(self, table: str, side: Side) -> None:
        target, aws = scaling.target(table, side), self._context.aws
        # Deregistering also deletes the policy and its alarms.
        with self._making(calls.Request("application-autoscaling", "DeregisterScalableTarget", target)):
            aws.once.scaling.register_scalable_target(**target, MinCapacity=LIMIT_UNITS, MaxCapacity=LIMIT_UNITS)
        metric: Any = {"PredefinedMetricType": f"DynamoDB{side.direction.title()}CapacityUtilization"}
        aws.scaling.put_scaling_policy(
            **target,
            PolicyName=PREFIX,
            PolicyType="TargetTrackingScaling",
            TargetTrackingScalingPolicyConfiguration={"TargetValue": 70, "PredefinedMetricSpecification": metric},
        )

    @contextmanager
    def _making(self, removal: calls.Request) -> Iterator[None]:
        """Note how to remove something before making it, since the reply may get lost.

        If AWS refuses the call, as it does for a name that is taken, the resource is not the drill's and is left alone.
        """
        self._removals.append(removal)
        try:
            with translated():
                yield
        except AwsError as error:
            if error.fault != Fault.UNKNOWN:
                self._removals.pop()
            raise

    def _remove(self) -> None:
        self._say("Cleaning up.")
        # The guard pages if a table is deleted while its scaling bounds are raised, so `keep` ends its raises first.
        # The provisioned table comes last and its scaling target is removed next, which leaves no time for a new raise.
        may_be_raised = self._ready if self._plan.profile.remedies else []
        for name in may_be_raised:
            try:
                operator.keep(self._context, name)
            except Exception as error:  # nothing may stand in the way of the deletions
                self._say(f"The guard could not be told to let go of {name}, and may page about it: {error}")
        give_up_at = self._context.clock.now() + PATIENCE_SECONDS
        for removal in reversed(self._removals):
            if error_seen := self._send(removal, give_up_at):
                self.left.append(removal.command(self._context.region))
                self._say(f"Left behind: {error_seen}. To remove it, run:\n  {self.left[-1]}")

    def _send(self, removal: calls.Request, give_up_at: float) -> AwsError | None:
        while True:
            try:
                calls.send(self._context.aws, removal)
            except AwsError as error:
                if error.code in ALREADY_GONE:
                    return None
                if error.fault not in (Fault.PASSING, Fault.UNKNOWN) or self._context.clock.now() > give_up_at:
                    return error
                self._context.clock.sleep(RETRY_SECONDS)  # a table cannot be deleted while it is being changed
            else:
                return None


def _stop(number: int, frame: FrameType | None) -> None:
    signal.signal(number, signal.SIG_IGN)  # a second Ctrl-C must not come between this one and the clean-up
    raise SystemExit(128 + number)


@contextmanager
def _on_stop_signals(handler: Callable[[int, FrameType | None], None] | signal.Handlers) -> Iterator[None]:
    heeded = [each for each in STOP_SIGNALS if signal.getsignal(each) != signal.SIG_IGN]  # nohup ignores SIGHUP
    earlier = {each: signal.signal(each, handler) for each in heeded}
    try:
        yield
    finally:
        for each, before in earlier.items():
            signal.signal(each, before)
