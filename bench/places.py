"""Times the commands that take several places, each in a new process, against a stand-in for AWS on loopback.

The stand-in speaks TLS, and answers for every place from one simulated account. It forgets writes, so runs are alike.
"""

import json
import os
import re
import ssl
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from botocore import xform_name
from botocore.exceptions import ClientError
from botocore.httpsession import get_cert_path

from bench.fleets import CAPPED, SCALED
from throttle_guard_sim.cloud.account import Json
from throttle_guard_sim.scenario import Scenario
from throttle_guard_sim.simulation import Simulation

ROUND_TRIP_SECONDS = 0.05  # a call takes one, and a new connection two more
COMMANDS = ("scan", "status", "report", "pause --yes", "resume --yes")
ACCOUNTS = {"Small": (10, 1), "Large": (300, 30)}  # tables, and those of them that have an incident
PROFILES = {f"team-{number}": f"{100_000_000_000 + number}" for number in range(10)}  # each with its account
REGIONS = ("us-east-1", "eu-west-1", "ap-southeast-2")
# The real command line, with its clock stopped at the simulation's.
PROGRAM = """
import sys, throttle_guard_cli
from throttle_guard.context import SystemClock
SystemClock.now = lambda self, now=float(sys.argv.pop(1)): now
throttle_guard_cli.main()
"""


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float  # the command's, without the stand-in's
    calls: float


def measure() -> Iterator[tuple[str, str, Timing, Timing]]:
    """For each size of account and each command, its timing in one place and in all."""
    everywhere = ["--profile", ",".join(PROFILES), "--region", ",".join(REGIONS)]
    one_place = ["--profile", next(iter(PROFILES)), "--region", REGIONS[0]]
    for size, (tables, incidents) in ACCOUNTS.items():
        with stand_in(tables, incidents) as aws:
            for command in COMMANDS:
                words = command.split()
                aws.run(*words, *one_place)  # the stand-in works its answers out once
                yield size, words[0], timed(aws, *words, *one_place), timed(aws, *words, *everywhere)


def timed(aws: "StandIn", *arguments: str, program: str = PROGRAM) -> Timing:
    def now() -> Timing:
        return Timing(time.perf_counter(), os.times().children_user + os.times().children_system, len(aws.calls))

    before, result = now(), aws.run(*arguments, program=program)
    if result.returncode > 1 or result.stderr:
        raise RuntimeError(f"{arguments[0]} exited with {result.returncode}:\n{result.stderr}")
    return Timing(*(end - start for start, end in zip(before, now(), strict=True)))


def stand_in(tables: int, incidents: int) -> AbstractContextManager["StandIn"]:
    quiet = tables - incidents
    kinds: dict[str, tuple[int, Json, int]] = {
        "busy": (incidents, CAPPED, 900),
        "capped": (quiet // 2, CAPPED, 20),
        "scaled": (quiet - quiet // 2, SCALED, 20),
    }
    specs = [
        kind | {"name": name, "count": count, "write": kind["write"] | {"traffic": [[0, units]]}}
        for name, (count, kind, units) in kinds.items()
    ]
    config = {"default_profile": "reversible", "daily_budget_usd": 1e6}
    return serving(Simulation(Scenario.model_validate({"minutes": 15, "config": config, "tables": specs})).run())


@contextmanager
def serving(simulation: Simulation) -> Iterator["StandIn"]:
    with TemporaryDirectory() as folder, StandIn(simulation, Path(folder)) as aws:
        threading.Thread(target=aws.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield aws
        finally:
            aws.shutdown()


class StandIn(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, simulation: Simulation, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Request)
        self.calls: list[str] = []
        self.folder, self.tls = folder, _certify(folder)
        self._now, self._lock = simulation.now(), threading.Lock()
        self._client, self._read = cache(simulation.region.wire.session().client), cache(self._ask_the_simulation)
        (folder / "config").write_text(
            "[default]\naws_access_key_id = bench\naws_secret_access_key = bench\n"
            + "".join(role_profile(name, account) for name, account in PROFILES.items())
        )

    def run(self, *arguments: str, program: str = PROGRAM, **options: Any) -> subprocess.CompletedProcess[str]:
        environ = {name: value for name, value in os.environ.items() if not re.match("(?i)AWS_|.*_PROXY", name)} | {
            "AWS_ENDPOINT_URL": f"https://127.0.0.1:{self.server_port}",
            "AWS_CONFIG_FILE": str(self.folder / "config"),
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        command = [sys.executable, "-c", program, str(self._now), *arguments]
        return subprocess.run(command, cwd=self.folder, env=environ, capture_output=True, text=True, **options)

    def answer_json(self, service: str, operation: str, body: bytes) -> tuple[int, str]:
        """The HTTP status, and the reply."""
        self.calls.append(operation)
        if operation == "PutItem":
            return 200, "{}"
        with self._lock:
            if operation != "UpdateItem":
                return self._read("cloudwatch" if service == "monitoring" else service, operation, body)
            lease = {key: value for key, value in json.loads(body).items() if key in ("TableName", "Key")}
            _, found = self._read(service, "GetItem", json.dumps(lease).encode())
            return 200, json.dumps({"Attributes": json.loads(found).get("Item", {})})

    def _ask_the_simulation(self, service: str, operation: str, body: bytes) -> tuple[int, str]:
        request = json.loads(body)
        request |= {key: datetime.fromtimestamp(request[key], UTC) for key in request.keys() & {"StartTime", "EndTime"}}
        try:
            reply = getattr(self._client(service), xform_name(operation))(**request)
        except ClientError as error:
            return 400, json.dumps({"__type": error.response["Error"]["Code"], "message": str(error)})
        return 200, json.dumps(reply, default=datetime.timestamp)

    def answer_xml(self, key: str, request: dict[str, str]) -> str:
        """A role's access key is its account."""
        self.calls.append(action := request["Action"])
        if action == "AssumeRole":
            result = (
                f"<Credentials><AccessKeyId>{request['RoleArn'].split(':')[4]}</AccessKeyId><SecretAccessKey>bench"
                "</SecretAccessKey><SessionToken>bench</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>"
                "</Credentials>"
            )
        elif action == "GetCallerIdentity":
            result = f"<Account>{key}</Account><Arn>arn:aws:iam::{key}:role/on-call</Arn>"
        else:
            result = (
                "<Subscriptions><member><SubscriptionArn>arn:aws:sns:bench</SubscriptionArn></member></Subscriptions>"
            )
        return f"<{action}Response><{action}Result>{result}</{action}Result></{action}Response>"


def role_profile(name: str, account: str, ca_bundle: str = "bundle.pem") -> str:
    role = f"arn:aws:iam::{account}:role/on-call"
    return f"[profile {name}]\nsource_profile = default\nrole_arn = {role}\nca_bundle = {ca_bundle}\n"


def _certify(folder: Path) -> ssl.SSLContext:
    """The command trusts the stand-in beside the usual authorities, since reading those is part of its work."""
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem"
    command = f"openssl req -x509 {key} -out certificate.pem -subj /CN=bench -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(command.split(), cwd=folder, capture_output=True, check=True)
    trusted = [Path(get_cert_path(True) or ""), folder / "certificate.pem"]
    (folder / "bundle.pem").write_bytes(b"".join(path.read_bytes() for path in trusted))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "certificate.pem", folder / "key.pem")
    return tls


class _Request(BaseHTTPRequestHandler):
    server: StandIn
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self) -> None:
        time.sleep(2 * ROUND_TRIP_SECONDS)
        self.request = self.server.tls.wrap_socket(self.request, server_side=True, do_handshake_on_connect=False)
        super().setup()

    def handle(self) -> None:
        with suppress(ConnectionError, ssl.SSLError), self.request:  # the command exits with its connections open
            super().handle()

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        [(key, service)] = re.findall(r"Credential=(\w+)/\d+/[\w-]+/([\w-]+)/", self.headers["Authorization"])
        if operation := self.headers.get("X-Amz-Target", "").rpartition(".")[2]:
            status, reply = self.server.answer_json(service, operation, body)
        else:
            status, reply = 200, self.server.answer_xml(key, dict(parse_qsl(body.decode())))
        time.sleep(ROUND_TRIP_SECONDS)
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply.encode())))
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, *_: Any) -> None:
        pass
