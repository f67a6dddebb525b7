"""CloudFormation's side of a custom resource: a request to the handler, and a URL on loopback for its response."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

from throttle_guard import names
from throttle_guard.context import Context
from throttle_guard.handlers import lifecycle
from throttle_guard_sim.deployment import SIGNAL, Function, Invocation

TIMEOUT_SECONDS = 240
DELIVERY_WAIT_SECONDS = 60


class _ResponseUrl(BaseHTTPRequestHandler):
    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        # S3 refuses any content type but the empty one that the URL is signed for.
        status = 403 if self.headers["Content-Type"] else next(self.server.statuses, 200)
        if status == 200:
            self.server.responses.append(json.loads(body))
        self.send_response(status)
        self.end_headers()


@contextmanager
def cloudformation(request_type, statuses=()):
    """Yields an event, and the list that its responses arrive in. The URL first answers with `statuses`."""
    with HTTPServer(("127.0.0.1", 0), _ResponseUrl) as server:
        server.statuses, server.responses = iter(statuses), []
        Thread(target=server.serve_forever, args=[0.01]).start()
        event = {
            "RequestType": request_type,
            "ResponseURL": f"http://127.0.0.1:{server.server_port}/response",
            "StackId": "stack",
            "RequestId": "request",
            "LogicalResourceId": "resource",
        }
        try:
            yield event, server.responses
        finally:
            server.shutdown()


def invocation(now, timeout_seconds=TIMEOUT_SECONDS):
    return Invocation(Function("", timeout_seconds=timeout_seconds), now, now(), "request")


def invoke(handler, request_type, context, properties=None):
    """Returns the handler's one response."""
    with cloudformation(request_type) as (event, responses):
        handler(event | {"ResourceProperties": properties or {}}, invocation(context.clock.now), context)
    (response,) = responses
    return response


def destroy(played, monkeypatch, environment=SIGNAL.environment):
    """Deletes a simulation's stack as CloudFormation would: the functions stop, and then the last message goes."""
    monkeypatch.setenv(names.DELIVERY_WAIT_VARIABLE, str(DELIVERY_WAIT_SECONDS))
    played.guard.is_running = False
    context = Context.connect(played.region.wire.session(), environment, played, played.scenario.config)
    return invoke(lifecycle.handler, "Delete", context)
