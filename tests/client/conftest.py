"""DynamoDB, EventBridge and STS as one scripted endpoint on loopback."""

import json
import queue
import threading
import uuid
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import boto3
import pytest
from botocore.config import Config

from throttle_guard.client import attach, hook, log
from throttle_guard.client.load import Leftovers
from throttle_guard.client.sizes import ReadSizes
from throttle_guard.client.throttles import RefusedItems

ACCOUNT = "111122223333"
PATIENCE_SECONDS = 30


class Aws(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.replies = deque()  # DynamoDB's next answers; after them it succeeds
        self.bus_reply = (200, {"FailedEntryCount": 0, "Entries": []})
        self.sts_status = 200
        self.bus_was_called = threading.Event()
        self.bus_is_open = threading.Event()
        self.bus_is_open.set()
        self.entries = queue.Queue()
        self.signatures = []

    @staticmethod
    def arn(resource="orders", account=ACCOUNT, region="us-east-1"):
        return f"arn:aws:dynamodb:{region}:{account}:table/{resource}"

    def succeed(self, **body):
        self.replies.append((200, body))

    def fail(self, code, status=400, **body):
        self.replies.append((status, {"__type": f"com.amazonaws.dynamodb.v20120810#{code}", **body}))

    def throttle(self, *reasons, code="ProvisionedThroughputExceededException", times=1):
        reasons = reasons or [("TableWriteProvisionedThroughputExceeded", self.arn())]
        key = "throttlingReasons" if code == "ThrottlingException" else "ThrottlingReasons"
        for _ in range(times):
            self.fail(code, **{key: [{"reason": reason, "resource": arn} for reason, arn in reasons]})

    def next_detail(self):
        return json.loads(self.entries.get(timeout=PATIENCE_SECONDS)["Detail"])

    def details(self):
        return [self.next_detail() for _ in range(self.entries.qsize())]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        aws, target = self.server, self.headers.get("X-Amz-Target", "")
        request = self.rfile.read(int(self.headers["Content-Length"]))
        if target.startswith("DynamoDB"):
            status, body = aws.replies.popleft() if aws.replies else (200, {"UnprocessedItems": {}})
        elif target.endswith("PutEvents"):
            aws.bus_was_called.set()
            aws.bus_is_open.wait(PATIENCE_SECONDS)
            aws.signatures.append(self.headers["Authorization"])
            status, body = aws.bus_reply
            for entry in json.loads(request)["Entries"]:
                aws.entries.put(entry)
        else:
            status = aws.sts_status
            body = f"<R><GetCallerIdentityResult><Account>{ACCOUNT}</Account></GetCallerIdentityResult></R>"
        if status is None:
            return  # hang up
        payload = (body if isinstance(body, str) else json.dumps(body, separators=(",", ":"))).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *_):
        pass


@pytest.fixture
def flush():
    """Do what the end of the process does."""

    def flush():
        for sender in list(hook._senders.values()):
            sender._flush_at_exit()

    return flush


@pytest.fixture
def aws(monkeypatch, flush):
    with Aws() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(log, "_warned", set())
        monkeypatch.setattr(hook, "_senders", type(hook._senders)())
        monkeypatch.setattr(hook, "_refused_items", RefusedItems())
        monkeypatch.setattr(hook, "_read_sizes", ReadSizes())
        monkeypatch.setattr(hook, "_leftovers", Leftovers())
        monkeypatch.setattr("throttle_guard.client.sender.EXIT_WAIT_SECONDS", PATIENCE_SECONDS)
        monkeypatch.setattr("botocore.endpoint.time.sleep", lambda _: None)  # no backoff between retries
        yield server
        server.bus_is_open.set()
        flush()  # so that nothing is left to send once the endpoint is gone
        server.shutdown()


@pytest.fixture
def session(aws):
    return boto3.Session(aws_access_key_id=uuid.uuid4().hex, aws_secret_access_key="testing")


@pytest.fixture
def dynamodb(session):
    return attach(session.client("dynamodb", config=Config(retries={"mode": "standard", "total_max_attempts": 5})))


@pytest.fixture
def reported(aws, flush):
    """Everything reported, as {(table, index, direction, reason): (requests, attempts, units)}."""

    def reported():
        flush()
        totals = {}
        for detail in aws.details():
            for throttle in detail["throttles"]:
                key = (detail["table"], throttle["index"], throttle["direction"], throttle["reason"])
                requests, attempts, _ = totals.get(key, (0, 0, 0))
                totals[key] = (requests + throttle["requests"], attempts + throttle["attempts"], throttle["units"])
        return totals

    return reported
