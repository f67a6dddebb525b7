"""A stand-in for a pager's CloudWatch integration. No vendor was tried: these are the rules that they or users publish.

PagerDuty drops a message unless it is JSON, and its subject starts with the state that its body gives. It knows an
alert by `AlarmName`, in 255 characters. Jira Service Management knows one by Region and name.
"""

import json
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread


class Pager:
    def __init__(self):
        self.open = {}  # the body of each trigger, by key
        self.opened, self.resolved, self.dropped = [], [], []

    def receive(self, subject, message):
        try:
            body = json.loads(message)
            state, key = body["NewStateValue"], (body["Region"], body["AlarmName"])
        except (ValueError, KeyError):
            state = key = None
        if state not in ("ALARM", "OK") or not subject.startswith(f"{state}: ") or len(key[1]) > 255:
            self.dropped.append(subject)
        elif state == "ALARM" and key not in self.open:
            self.open[key] = body
            self.opened.append(key[1])
        elif state == "OK" and self.open.pop(key, None):
            self.resolved.append(key[1])


def pager_of(simulation):
    """A pager that has had all that the simulator's SNS took, with no HTTP."""
    pager = Pager()
    for sent in simulation.guard.pager:
        pager.receive(sent.subject, sent.body)
    return pager


def short(name):
    """An alert's name without the guard, the account, the Region and the time."""
    return "/".join(name.split("/")[3:-1])


def alerts(simulation):
    """Each message to the pager, as (minute, ALARM or OK, short name)."""
    bodies = [(round(sent.second / 60), json.loads(sent.body)) for sent in simulation.guard.pager]
    return [(minute, body["NewStateValue"], short(body["AlarmName"])) for minute, body in bodies]


class _Integration(BaseHTTPRequestHandler):
    def do_POST(self):
        envelope = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["x-amz-sns-message-type"] == envelope.get("Type") == "Notification":
            self.server.pager.receive(envelope.get("Subject", ""), envelope["Message"])
        self.send_response(202)
        self.end_headers()


@contextmanager
def endpoint():
    """Yields a pager on loopback, and a function that posts a notification to it in SNS's envelope."""
    with HTTPServer(("127.0.0.1", 0), _Integration) as server:
        server.pager = Pager()
        Thread(target=server.serve_forever, args=[0.01]).start()

        def deliver(sent):
            envelope = {"Type": "Notification", "TopicArn": sent.topic, "Subject": sent.subject, "Message": sent.body}
            connection = HTTPConnection("127.0.0.1", server.server_port)
            connection.request("POST", "/enqueue", json.dumps(envelope), {"x-amz-sns-message-type": "Notification"})
            connection.getresponse().read()
            connection.close()

        try:
            yield server.pager, deliver
        finally:
            server.shutdown()
