"""Checks the client that the application passes, and attaches the synchronous or the asynchronous hook."""

from __future__ import annotations

import inspect
from typing import TYPE_CHECKING, Any, TypeVar

from throttle_guard.client.hook import Hook

if TYPE_CHECKING:
    from mypy_boto3_events import EventBridgeClient

_DynamoDB = TypeVar("_DynamoDB")


def attach(
    dynamodb: _DynamoDB, *, report_load: bool = False, events_client: EventBridgeClient | None = None
) -> _DynamoDB:
    """Report the throttles of a DynamoDB client, resource or Table to the guard, and return it.

    With `report_load`, changes in its load are reported too, so that the guard can act before anything is throttled.

    It may come from boto3, aioboto3 or aiobotocore. Reports are sent with its own credentials and Region, or through
    `events_client`, a boto3 client, if that is given. Attaching again can turn `report_load` on, and changes nothing
    else. The only error raised is a TypeError, here, for a wrong argument.
    """
    client = getattr(getattr(dynamodb, "meta", None), "client", dynamodb)
    _check_dynamodb_client(client)
    if events_client is not None:
        _check_events_client(events_client)
    if _is_async(client):
        # This is imported late so that an application that does not use asyncio need not load it.
        from throttle_guard.client.async_hook import AsyncHook

        AsyncHook(client, events_client).register(report_load)
    else:
        Hook(client, events_client).register(report_load)
    return dynamodb


def _check_dynamodb_client(client: Any) -> None:
    service = _service_name(client)
    if service == "dynamodb":
        return
    problem = f"attach() needs a DynamoDB client, resource or Table, not {type(client).__name__}"
    if service is None and (_is_async(client) or inspect.isawaitable(client)):
        raise TypeError(f"{problem}. Attach what `async with` or `await` gives you")
    raise TypeError(problem)


def _check_events_client(client: Any) -> None:
    problem = "attach() needs a boto3 EventBridge client as events_client"
    if _is_async(client):
        raise TypeError(f"{problem}, not an asynchronous one: reports may leave after the event loop has ended")
    if _service_name(client) != "events":
        raise TypeError(f"{problem}, not {type(client).__name__}")


def _service_name(client: Any) -> str | None:
    model = getattr(getattr(client, "meta", None), "service_model", None)
    return getattr(model, "service_name", None)


def _is_async(client: Any) -> bool:
    return hasattr(client, "__aenter__")
