"""The guard, deployed into the simulation: its ledger, its rules, and Lambda to run its real handlers."""

import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from pkgutil import resolve_name
from unittest.mock import patch

from throttle_guard import client, names
from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Context
from throttle_guard.core.config import Config
from throttle_guard.core.model.state import TableState
from throttle_guard.handlers.runtime import logger
from throttle_guard.ledger import table as ledger_table
from throttle_guard_sim.cloud.account import ACCOUNT, Json, arn, caller
from throttle_guard_sim.cloud.clock import Phase
from throttle_guard_sim.cloud.messaging import Notification, Queue
from throttle_guard_sim.cloud.region import Region
from throttle_guard_sim.cloud.wire import Answer, Call
from throttle_guard_sim.scenario import REGION

RETRY_SECONDS = (60, 120)  # Lambda's, after a failed event
TOPIC = arn("sns", "throttle-guard")
PAGER_TOPIC = arn("sns", "throttle-guard-pager")
QUEUE_URL = f"https://sqs.{REGION}.amazonaws.com/{ACCOUNT}/throttle-guard"


@dataclass(frozen=True)
class Function:
    handler: str
    environment: Mapping[str, str] = field(
        default_factory=lambda: {
            names.ACCOUNT_VARIABLE: ACCOUNT,
            names.TOPIC_VARIABLES["text"]: TOPIC,
            names.QUEUE_VARIABLE: QUEUE_URL,
        }
    )
    timeout_seconds: float = names.FUNCTION_TIMEOUT_SECONDS
    batch_size: int | None = None  # if events reach it through a queue


SIGNAL = Function("throttle_guard.handlers.signal.handler")
TIMER = Function("throttle_guard.handlers.timer.handler")


def _signal_targets(bus: str, event: Json) -> list[Function]:
    if bus == client.BUS_NAME:
        return [replace(SIGNAL, batch_size=10)]
    return [SIGNAL] if event["detail"]["state"]["value"] == "ALARM" else []


@dataclass(frozen=True)
class Wiring:
    """What the stack sets up. A test takes the same from the synthesized template."""

    alarms: Mapping[str, str] = field(default_factory=lambda: names.ALARM_QUERIES)
    targets: Callable[[str, Json], list[Function]] = _signal_targets
    timer: Function = TIMER


class Killed(BaseException):
    """The function timed out or crashed. Nothing that it does from here on has any effect."""


@dataclass
class Invocation:
    """Also the handler's LambdaContext."""

    function: Function
    now: Callable[[], float]
    started_at: float
    aws_request_id: str
    is_killed: bool = False
    calls: int = 0

    def get_remaining_time_in_millis(self) -> int:
        return int(1000 * (self.started_at + self.function.timeout_seconds - self.now()))

    def kill(self) -> Killed:
        self.is_killed = True
        return Killed()


running: ContextVar[Invocation | None] = ContextVar("running", default=None)


class Deployment:
    def __init__(self, region: Region, config: Config | None, wiring: Wiring, output: io.StringIO) -> None:
        """Without `config`, each function reads the file that its environment names."""
        self._region, self._clock, self._wiring = region, region.account.clock, wiring
        self._config, self._session = config, region.wire.session()
        self._warm: dict[str, list[Context]] = {}
        self._clients = Context.connect(self._session, SIGNAL.environment, config=Config()).aws
        self._queues: dict[str, Queue] = {}
        self._causes: dict[str, str] = {}
        self.incidents: list[Json] = []
        self.invocations: list[tuple[str, float]] = []  # each handler that ran, and for how many seconds
        self.failures: list[AwsError] = []
        self.output = output  # logs and metrics, of every Region's guard
        self.environment: dict[str, str] = {}  # on top of each function's own
        # Triggers and resolves.
        self.pager: list[Notification] = region.sns.kept_apart.setdefault(self._in_region(PAGER_TOPIC), [])
        self.is_running = True
        region.items.create_table(dict(ledger_table.DEFINITION))
        self._clock.while_running = self._captured
        region.events.on_event = self.deliver
        region.sqs.on_message = self._deliver_reminder
        region.wire.interceptors.append(_stop_dead_invocations)
        self._clock.every_minute(region.account.aws.timer_offset_seconds, self._tick, Phase.TASK)

    @contextmanager
    def _captured(self) -> Iterator[None]:
        """The handlers' logs and metrics go where Lambda would send them, not to this process's output."""
        with patch.object(logger.registered_handler, "stream", self.output), redirect_stdout(self.output):
            yield

    def redeploy(self, config: Config) -> None:
        self._config, self._warm = config, {}

    def deliver(self, bus: str, event: Json) -> None:
        for function in self._wiring.targets(bus, event):
            if function.batch_size:
                self._enqueue(function, event)
            elif self._region.rule.delivers(event):
                self._clock.spawn(partial(self.invoke, function, event, RETRY_SECONDS))

    def _deliver_reminder(self, body: Json) -> None:
        """It goes to the queue that client reports go to."""
        for function in self._wiring.targets(
            client.BUS_NAME, {"source": client.SOURCE, "detail-type": client.DETAIL_TYPE}
        ):
            self._enqueue(function, body)

    def _enqueue(self, function: Function, body: Json) -> None:
        """A batch that fails is not tried again, since it expires first."""
        queue = Queue(self._clock, function.batch_size or 1, partial(self.invoke, function))
        self._queues.setdefault(function.handler, queue).send(body)

    def _tick(self) -> None:
        self._clock.spawn(partial(self.invoke, self._wiring.timer, {}))

    def invoke(self, function: Function, event: Json, retries: tuple[float, ...] = ()) -> None:
        """Only AWS errors count as failures. Any other exception is a bug, and stops the simulation."""
        if not self.is_running:
            return
        idle = self._warm.setdefault(function.handler, [])
        context = idle.pop() if idle else self._start(function)
        invocation = Invocation(function, self._clock.now, self._clock.now(), str(len(self.invocations)))
        caller.set("guard")
        running.set(invocation)
        with suppress(Killed):
            try:
                resolve_name(function.handler)(event, invocation, context)
                retries = ()
            except AwsError as error:
                self.failures.append(error)
            idle.append(context)
        self.invocations.append((function.handler, self._clock.now() - invocation.started_at))
        if retries:
            self._clock.spawn(partial(self.invoke, function, event, retries[1:]), retries[0])

    def _start(self, function: Function) -> Context:
        """A new execution environment, with cold caches. Clients hold no state, so all share them."""
        pager = {names.TOPIC_VARIABLES[names.PAGER]: PAGER_TOPIC} if self._config and self._config.notify.pager else {}
        environment = {name: self._in_region(value) for name, value in {**function.environment, **pager}.items()}
        context = Context.connect(self._session, environment | self.environment, self._clock, self._config)
        context.aws, context.on_visit = self._clients, self._note_incidents
        return context

    def _in_region(self, address: str) -> str:
        """A topic's ARN or a queue's URL, which the wiring gives for the default Region."""
        return address.replace(REGION, self._region.name)

    def _note_incidents(self, state: TableState) -> None:
        for incident in state.incidents:
            if self._causes.get(incident.id) != incident.cause:
                self._causes[incident.id] = incident.cause
                index, direction = incident.side
                found = {"table": state.table, "index": index, "direction": direction, "cause": incident.cause}
                self.incidents.append(found | {"second": round(self._region.account.second)})


def _stop_dead_invocations(answer: Answer, call: Call) -> Json:
    """An invocation that has been killed, or has timed out, makes no more calls."""
    if invocation := running.get():
        if invocation.is_killed or invocation.get_remaining_time_in_millis() < 0:
            raise invocation.kill()
        invocation.calls += 1
    return answer(call)
