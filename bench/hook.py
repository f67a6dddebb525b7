"""Measures the time that the client hook adds to a call that is not throttled, and its reports of a steady load."""

import json
import random
import statistics
import time
from types import SimpleNamespace
from typing import Any

import boto3
from botocore.awsrequest import AWSResponse

from throttle_guard.client import attach
from throttle_guard.client.actions import Side
from throttle_guard.client.meter import Meter

ITEM = {"pk": {"S": "order-1"}, "note": {"S": "x" * 500}}
REQUESTS: dict[str, dict[str, Any]] = {
    "put_item": {"TableName": "orders", "Item": ITEM},
    "get_item": {"TableName": "orders", "Key": {"pk": ITEM["pk"]}},
    "batch_write_item": {"RequestItems": {"orders": [{"PutRequest": {"Item": ITEM}}] * 25}},
    "scan": {"TableName": "orders"},
}
REPLIES = {"GetItem": {"Item": ITEM}, "Scan": {"Items": [ITEM] * 20, "Count": 20, "ScannedCount": 50}}


def measure(method: str = "put_item", *, report_load: bool = False, pairs: int = 5000) -> float:
    """Microseconds added to a whole boto3 call, which is answered in process.

    The hook is a small part of a call, so the two clients take turns and the median difference is kept: a busy
    machine then slows both alike.
    """
    session = boto3.Session(aws_access_key_id="bench", aws_secret_access_key="bench", region_name="us-east-1")
    plain, hooked = (
        _client(session),
        attach(_client(session), report_load=report_load, events_client=_client(session, "events")),
    )
    differences_ns = []
    for pair in range(pairs):
        order = (plain, hooked) if pair % 2 else (hooked, plain)
        took_ns = {client: _call_ns(client, method) for client in order}
        differences_ns.append(took_ns[hooked] - took_ns[plain])
    return statistics.median(differences_ns) / 1000


def steady_reports(arrivals_per_second: float, calls_each: int) -> int:
    """The reports that one process makes in 30 simulated days, its first included, when work arrives at random."""
    draw, now, reports = random.Random(0), 0.0, 0
    meter, side = Meter(lambda: now), Side("orders", None, "write")
    while (now := now + draw.expovariate(arrivals_per_second)) < 30 * 86400:
        if meter.count(side, 1, calls_each):
            reports += len(meter.take())
    return reports


def _client(session: boto3.Session, service: Any = "dynamodb") -> Any:
    client: Any = session.client(service, endpoint_url="http://127.0.0.1")
    client.meta.events.register("before-send", _answer)
    return client


def _answer(event_name: str, **_: Any) -> AWSResponse:
    body = json.dumps(REPLIES.get(event_name.rpartition(".")[2], {}), separators=(",", ":")).encode()
    headers: Any = {}
    return AWSResponse("", 200, headers, SimpleNamespace(stream=lambda: [body]))


def _call_ns(client: Any, method: str) -> int:
    started = time.perf_counter_ns()
    getattr(client, method)(**REQUESTS[method])
    return time.perf_counter_ns() - started


if __name__ == "__main__":
    for name in REQUESTS:
        print(f"{name}: {measure(name):.1f} microseconds, or {measure(name, report_load=True):.1f} with report_load")
    for rate, calls in ((0.1, 1), (1, 1), (10, 1), (1, 5), (0.1, 20)):
        print(f"{rate} arrivals a second, of {calls} calls each: {steady_reports(rate, calls)} reports in 30 days")
