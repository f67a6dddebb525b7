"""Listens to a DynamoDB client's calls."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from throttle_guard.client.actions import OPERATIONS, Json
from throttle_guard.client.bus import Bus
from throttle_guard.client.load import Leftovers, Load, load_of
from throttle_guard.client.log import warn_once
from throttle_guard.client.sender import Sender
from throttle_guard.client.sizes import ReadSizes
from throttle_guard.client.throttles import Call, RefusedItems, Throttle

if TYPE_CHECKING:
    from mypy_boto3_events import EventBridgeClient

# Where the hook keeps its notes in the context that botocore gives each call.
_CALL_KEY = "throttle_guard"
_BODY_KEY = "throttle_guard_body"  # the request's body, kept until the call has been counted as load

# Clients with one identity share a sender, or an application that makes a client per request would have no rate limit.
_senders: WeakValueDictionary[tuple[object, ...], Sender] = WeakValueDictionary()
_refused_items = RefusedItems()
_read_sizes = ReadSizes()
_leftovers = Leftovers()


class Hook:
    def __init__(self, client: Any, events_client: EventBridgeClient | None) -> None:
        self._client = client
        self._events_client = events_client
        self._sender: Sender | None = None

    def register(self, report_load: bool) -> None:
        handlers = {"before-parameter-build": self._on_call, "response-received": self._attempt_handler()}
        if report_load:
            handlers["before-call"] = _on_request
        # Only item operations: control plane calls such as DescribeTable are throttled too, but not by capacity.
        for operation in OPERATIONS:
            for event, handler in handlers.items():
                name = f"{event}.dynamodb.{operation}"
                self._client.meta.events.register(name, handler, unique_id=f"throttle-guard.{name}")

    def _attempt_handler(self) -> Any:
        return self._on_attempt

    def _on_call(self, params: Json, model: Any, context: Json, **_: Any) -> None:
        # A resource converts `params` in place, so they are in DynamoDB's own format by the time they are read.
        context[_CALL_KEY] = Call(model.name, params, _refused_items, _read_sizes)

    def _on_attempt(self, parsed_response: Json | None, response_dict: Json, context: Json, **_: Any) -> None:
        try:
            throttles, load = read_attempt(parsed_response, response_dict, context)
            if throttles or load:
                sender = self._sender
                if throttles or sender is None or sender.pid != os.getpid():
                    sender = self._sender_for(self._credentials())
                if sender.count(throttles, load):
                    sender.wait_for_report()
        except Exception as error:
            warn_of_failure(error)

    def _credentials(self) -> Any:
        return self._client._get_credentials()  # botocore has no public way to ask a client

    def _sender_for(self, credentials: Any) -> Sender:
        """This process's sender for the client, which signs with `credentials` from now on."""
        # A forked child starts afresh: its copy has no thread, the parent's counts and perhaps a held lock.
        pid = os.getpid()
        if self._sender is None or self._sender.pid != pid:
            config = self._client.meta.config
            identity = (pid, config.region_name, credentials and credentials.access_key, self._events_client)
            self._sender = _senders.setdefault(identity, Sender(Bus(credentials, config, self._events_client)))
        # The sender may hold a copy of an asynchronous client's keys, which does not refresh itself.
        self._sender.bus.credentials = credentials
        return self._sender


def _on_request(params: Json, context: Json, **_: Any) -> None:
    context[_BODY_KEY] = params.get("body", b"")  # `params` is the HTTP request here


def read_attempt(response: Json | None, http_response: Json, context: Json) -> tuple[list[Throttle], Load]:
    """The throttles in one attempt's response, and the call's load if no earlier attempt has counted it."""
    # A call has no entry if it was already under way when the hook was attached.
    if response is None or _CALL_KEY not in context:
        return [], {}
    call: Call = context[_CALL_KEY]
    served = call.note_read_sizes(response, http_response["body"])
    load: Load = {}
    if _BODY_KEY in context:
        load = load_of(call, context.pop(_BODY_KEY), served, _read_sizes, _leftovers)
    if unprocessed := response.get("UnprocessedItems") or response.get("UnprocessedKeys"):
        _leftovers.note(call.operation, unprocessed)
    elif "Error" not in response and call.operation != "BatchExecuteStatement":  # all of it was served
        return [], load
    return call.throttles(response, len(http_response["body"])), load


def warn_of_failure(error: Exception) -> None:
    # The error's text is left out, because it could quote an item.
    warn_once(f"could not count a call ({type(error).__name__})")
