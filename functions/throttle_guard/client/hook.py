"""Listens to a DynamoDB client's calls."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakValueDictionary

from throttle_guard.client.bus import Bus
from throttle_guard.client.log import warn_once
from throttle_guard.client.sender import Sender
from throttle_guard.client.throttles import OPERATIONS, Call, Json, RefusedItems

if TYPE_CHECKING:
    from mypy_boto3_events import EventBridgeClient

_DynamoDB = TypeVar("_DynamoDB")
_CONTEXT_KEY = "throttle_guard"

# Clients with one identity share a sender, or an application that makes a client per request would have no rate limit.
_senders: WeakValueDictionary[tuple[object, ...], Sender] = WeakValueDictionary()
_refused_items = RefusedItems()


def attach(dynamodb: _DynamoDB, *, events_client: EventBridgeClient | None = None) -> _DynamoDB:
    """Report the throttles of a boto3 DynamoDB client, resource or Table to the guard, and return it.

    Reports are sent with the client's own credentials and Region, or through `events_client` if it is given.
    Attaching again changes nothing. The only error raised is a TypeError, here, for a wrong argument.
    """
    client = getattr(getattr(dynamodb, "meta", None), "client", dynamodb)
    _require_client(client, "dynamodb", "a boto3 DynamoDB client, resource or Table")
    if events_client is not None:
        _require_client(events_client, "events", "a boto3 EventBridge client as events_client")
    _Hook(client, events_client).register()
    return dynamodb


def _require_client(client: Any, service: str, wanted: str) -> None:
    model = getattr(getattr(client, "meta", None), "service_model", None)
    if getattr(model, "service_name", None) != service:
        raise TypeError(f"attach() needs {wanted}, not {type(client).__name__}")


class _Hook:
    def __init__(self, client: Any, events_client: EventBridgeClient | None) -> None:
        self._client = client
        self._events_client = events_client
        self._sender: Sender | None = None

    def register(self) -> None:
        # Only calls on items: DescribeTable and its like can be throttled too, but not for want of capacity.
        for operation in OPERATIONS:
            for event, handler in (("before-parameter-build", self._on_call), ("response-received", self._on_attempt)):
                name = f"{event}.dynamodb.{operation}"
                self._client.meta.events.register(name, handler, unique_id=f"throttle-guard.{name}")

    def _on_call(self, params: Json, model: Any, context: Json, **_: Any) -> None:
        # A resource converts `params` in place, so they are in DynamoDB's own format by the time they are read.
        context[_CONTEXT_KEY] = Call(model.name, params, _refused_items)

    def _on_attempt(self, parsed_response: Json | None, response_dict: Json, context: Json, **_: Any) -> None:
        # A call has no entry if it was already under way when the hook was attached.
        if parsed_response is None or _CONTEXT_KEY not in context:
            return
        try:
            if throttles := context[_CONTEXT_KEY].throttles(parsed_response, len(response_dict["body"])):
                self._current_sender().count(throttles)
        except Exception as error:
            # Without the error's text, which could quote an item.
            warn_once(f"could not count a throttle ({type(error).__name__})")

    def _current_sender(self) -> Sender:
        # A forked child starts afresh: its copy has no thread, the parent's counts and perhaps a held lock.
        pid = os.getpid()
        if self._sender is None or self._sender.pid != pid:
            credentials = self._client._get_credentials()  # botocore has no public way to ask a client
            config = self._client.meta.config
            identity = (pid, config.region_name, credentials and credentials.access_key, self._events_client)
            self._sender = _senders.setdefault(identity, Sender(Bus(credentials, config, self._events_client)))
        return self._sender
