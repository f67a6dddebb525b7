"""Answers a boto3 session's calls from the simulation. Nothing reaches the network."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial, reduce
from typing import Any

import boto3
import botocore.session
from botocore.awsrequest import AWSResponse
from botocore.exceptions import ConnectionError, HTTPClientError
from botocore.loaders import Loader

from throttle_guard_sim.cloud.account import Json, RefusedError
from throttle_guard_sim.cloud.clock import VirtualClock
from throttle_guard_sim.cloud.short_cuts import check_reply, take_short_cuts
from throttle_guard_sim.scenario import REGION

_RETRIED_CODES = (
    "Throttl",
    "ProvisionedThroughputExceeded",
    "RequestLimitExceeded",
    "LimitExceeded",
    "TooManyRequests",
)


@dataclass(frozen=True)
class Call:
    service: str
    operation: str
    request: Json
    region: str = REGION  # the client's
    connect_timeout_seconds: float = 0


Answer = Callable[[Call], Json]
Interceptor = Callable[[Answer, Call], Json]  # may watch, delay, refuse or alter a call


class Wire:
    """Carries the calls that are made from one Region, whichever Region they are bound for."""

    takes_short_cuts = True  # without them, a new session's clients do all of botocore's work on a request

    def __init__(self, clock: VirtualClock, answer: Answer, region: str) -> None:
        self._clock, self._answer, self._region = clock, answer, region
        self.interceptors: list[Interceptor] = []  # the last is the outermost

    def session(self) -> boto3.Session:
        # A profile or an endpoint in the environment is about some real account, and has no say here.
        unset = dict.fromkeys(("profile", "config_file", "credentials_file"), (None, None, None, None))
        core = botocore.session.Session(session_vars=unset)
        core._config = {"profiles": {}}  # type: ignore[attr-defined]
        core.register_component("data_loader", _loader())
        core.register("before-parameter-build", _keep_request)  # type: ignore[arg-type]
        core.register("before-call", self._respond)  # type: ignore[arg-type]
        if self.takes_short_cuts:
            take_short_cuts(core)
        return boto3.Session("simulated", "simulated", region_name=self._region, botocore_session=core)

    def _respond(self, model: Any, context: Json, **_: Any) -> tuple[AWSResponse, Json]:
        config, request = context["client_config"], context["simulated_request"]
        call = Call(model.service_model.service_name, model.name, request, config.region_name, config.connect_timeout)
        status, attempts = 200, config.retries.get("total_max_attempts", 3)
        try:
            reply = self._with_retries(call, attempts)
            check_reply(model, reply)
        except RefusedError as error:
            status, reply = error.status, {"Error": {"Code": error.code, "Message": error.message}, **error.fields}
        return _http_response(status), reply | {"ResponseMetadata": {"HTTPStatusCode": status}}

    def _with_retries(self, call: Call, attempts: int) -> Json:
        """Answering here skips botocore's own retries, so these stand in for them, at their longest backoff."""
        answer: Answer = reduce(lambda inner, interceptor: partial(interceptor, inner), self.interceptors, self._answer)
        for attempt in range(attempts - 1):
            try:
                return answer(call)
            except RefusedError as error:
                if error.status < 500 and not error.code.startswith(_RETRIED_CODES):
                    raise
            except (ConnectionError, HTTPClientError):
                pass
            self._clock.sleep(2**attempt)
        return answer(call)


def _keep_request(params: Json, context: Json, **_: Any) -> None:
    context["simulated_request"] = params  # `before-call` sees only the serialized form


@cache
def _http_response(status: int) -> AWSResponse:
    return AWSResponse("", status, {}, None)  # type: ignore[arg-type]


@cache
def _loader() -> Loader:
    """Sessions share the service models, which are slow to read."""
    return Loader()
