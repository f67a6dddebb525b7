"""Measures the cold start and peak memory of the synthesized bundle, under Lambda's own runtime client.

Each run is a new process whose first invocation finds a throttled table, raises its maximum and sends the message.
A stub on loopback stands in for Lambda's Runtime API and for AWS, so the sandbox's start, TLS and AWS's own latency
are not counted.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from uv import find_uv_bin

from throttle_guard import names
from throttle_guard_cdk.bundle import CONFIG_FILE, PYTHON_VERSION, REQUIREMENTS, find_compiler

RUNTIME_CLIENT = "awslambdaric==4.2.3"
ACCOUNT, REGION, TABLE, ALARM = "123456789012", "us-east-1", "orders", "throttle-guard-table-writes"
EVENT = {  # the timer ignores it, and asks the alarms
    "source": "aws.cloudwatch",
    "detail-type": "CloudWatch Alarm Contributor State Change",
    "account": ACCOUNT,
    "region": REGION,
    "detail": {
        "alarmName": ALARM,
        "alarmContributor": {"attributes": {"TableName": TABLE}},
        "state": {"value": "ALARM"},
    },
}
WRITES_PER_MINUTE = {
    "ConsumedWriteCapacityUnits": 6000,
    "WriteThrottleEvents": 12000,
    "WriteMaxOnDemandThroughputThrottleEvents": 12000,
}


@dataclass(frozen=True)
class ColdStart:
    python: str
    cold_start_ms: float  # from starting the process to the end of its first invocation
    init_ms: float  # until it asks for an event
    first_invocation_ms: float
    peak_mb: float


def measure(runs: int = 9) -> dict[str, ColdStart]:
    """The medians, by handler."""
    if sys.platform != "linux":
        raise RuntimeError("Lambda's runtime client runs only on Linux.")
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        python, version = _install_runtime(folder)
        bundle = _synthesize(folder)
        # The bundle's one binary is for Lambda's processor and Python, which this machine may not have.
        for binary in (folder / "native/pydantic_core").glob("*.so"):
            shutil.copy(binary, bundle / "pydantic_core")
        results = {}
        for handler in ("signal", "timer"):
            samples = [_start(python, folder / "runtime", bundle, handler) for _ in range(runs)]
            results[handler] = ColdStart(version, *map(median, zip(*samples, strict=True)))
    return results


def _run(*command: str | Path, cwd: Path | None = None, env: dict[str, str] | None = None) -> str:
    return subprocess.check_output(command, cwd=cwd, env=env, text=True).strip()


def _install_runtime(folder: Path) -> tuple[Path, str]:
    """Lambda's Python if it is installed or uv can fetch it, and otherwise this one."""
    uv, python = (find_uv_bin(), "--quiet"), folder / "env/bin/python"
    try:
        _run(*uv, "venv", "--no-project", "--python", find_compiler() or PYTHON_VERSION, folder / "env")
    except subprocess.CalledProcessError:
        _run(*uv, "venv", "--no-project", "--python", sys.executable, folder / "env")
    (pydantic_core,) = re.findall(r"^pydantic-core==\S+", REQUIREMENTS.read_text(), re.MULTILINE)
    for target, requirement in (("runtime", RUNTIME_CLIENT), ("native", pydantic_core)):
        _run(*uv, "pip", "install", "--python", python, "--target", folder / target, "--compile-bytecode", requirement)
    return python, _run(python, "-c", "import sysconfig; print(sysconfig.get_python_version())")


def _synthesize(folder: Path) -> Path:
    (folder / "throttle-guard.toml").write_text(f'[tables]\n{TABLE} = "reversible"\n')
    _run(sys.executable, Path(__file__).parents[1] / "app.py", cwd=folder, env=os.environ | {"CDK_OUTDIR": "cdk.out"})
    (bundle,) = folder.glob("cdk.out/asset.*")
    return bundle


def _start(python: Path, runtime: Path, bundle: Path, handler: str) -> tuple[float, float, float, float]:
    with _Stub() as stub:
        threading.Thread(target=stub.serve_forever, args=(0.01,), daemon=True).start()
        address = f"127.0.0.1:{stub.server_port}"
        environ = {
            "PYTHONPATH": str(runtime),
            "AWS_LAMBDA_RUNTIME_API": address,
            "AWS_ENDPOINT_URL": f"http://{address}",
            "AWS_ACCESS_KEY_ID": "bench",
            "AWS_SECRET_ACCESS_KEY": "bench",
            "AWS_DEFAULT_REGION": REGION,
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
            names.CONFIG_FILE_VARIABLE: CONFIG_FILE,
            names.ACCOUNT_VARIABLE: ACCOUNT,
            names.TOPIC_VARIABLES["text"]: f"arn:aws:sns:{REGION}:{ACCOUNT}:bench",
        }
        # -B because Lambda cannot cache bytecode; -S so that only the bundle supplies packages.
        command = [str(python), "-B", "-S", "-m", "awslambdaric", f"throttle_guard.handlers.{handler}.handler"]
        started_at = time.perf_counter()
        with subprocess.Popen(command, cwd=bundle, env=environ, stdout=subprocess.PIPE, text=True) as process:
            stub.finished.wait(60)
            # Not getrusage, whose peak includes the parent's memory from before the exec.
            status = Path(f"/proc/{process.pid}/status").read_text()
            process.kill()
            log, _ = process.communicate()
        stub.shutdown()
    if not {"UpdateTable", "Publish", "response"} <= stub.times.keys():
        raise RuntimeError(f"The {handler} handler did not finish a remedy. It called {[*stub.times]}.\n{log}")
    (peak_kb,) = re.findall(r"VmHWM:\s*(\d+)", status)
    init_ms, total_ms = ((stub.times[call] - started_at) * 1000 for call in ("next", "response"))
    return total_ms, init_ms, total_ms - init_ms, int(peak_kb) / 1024


class _Stub(ThreadingHTTPServer):
    """An empty ledger, and one on-demand table that is throttled at its maximum."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Request)
        self.times: dict[str, float] = {}  # of the first call of each kind
        self.finished = threading.Event()
        self._maximums = {"MaxWriteRequestUnits": 100}

    def answer(self, call: str, request: Any) -> Any:
        match call:
            case "next":
                return EVENT
            case "DescribeAlarms":
                states = dict.fromkeys(names.ALARM_QUERIES, "OK") | {ALARM: "ALARM"}
                return {"MetricAlarms": [{"AlarmName": name, "StateValue": state} for name, state in states.items()]}
            case "DescribeAlarmContributors":
                return {"AlarmContributors": [{"ContributorAttributes": {"TableName": TABLE}}]}
            case "DescribeLimits":
                quotas = product(("Table", "Account"), ("Read", "Write"))
                return {f"{scope}Max{direction}CapacityUnits": 40000 for scope, direction in quotas}
            case "DescribeTable":
                table = {"TableId": "1", "TableArn": f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/{TABLE}"}
                on_demand = {"BillingModeSummary": {"BillingMode": "PAY_PER_REQUEST"}}
                return {"Table": table | on_demand | {"TableStatus": "ACTIVE", "OnDemandThroughput": self._maximums}}
            case "DescribeGlobalTable":
                return {"__type": "GlobalTableNotFoundException"}
            case "UpdateTable":
                self._maximums = request["OnDemandThroughput"]
            case "GetMetricData":
                return {"MetricDataResults": [_series(query) for query in request["MetricDataQueries"]]}
        return {"Attributes": {}, "Items": []}


def _series(query: Any) -> Any:
    value = WRITES_PER_MINUTE.get(query["MetricStat"]["Metric"]["MetricName"])
    minutes = [(time.time() // 60 - ago) * 60 for ago in (2, 3, 4) if value]
    return {"Id": query["Id"], "StatusCode": "Complete", "Timestamps": minutes, "Values": [value] * len(minutes)}


class _Request(BaseHTTPRequestHandler):
    server: _Stub
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # the runtime is killed with its connections open
            super().handle()

    def do_GET(self) -> None:
        if "next" not in self.server.times:  # a second request for an event is left waiting, as in Lambda
            self.do_POST()

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        # The Runtime API names a call in its path, DynamoDB and CloudWatch in a header, and SNS in its form.
        target = self.headers.get("X-Amz-Target", "").rpartition(".")[2]
        call = target or self.path.rpartition("/")[2] or body.decode().partition("&")[0].removeprefix("Action=")
        self.server.times.setdefault(call, time.perf_counter())
        answer = self.server.answer(call, json.loads(body) if target else None)
        reply = "<PublishResponse><PublishResult/></PublishResponse>" if call == "Publish" else json.dumps(answer)
        self.send_response(400 if "__type" in answer else 200)  # an error names its type
        self.send_header("Content-Length", str(len(reply)))
        self.send_header("Content-Type", "application/json")
        self.send_header("Lambda-Runtime-Aws-Request-Id", "bench")
        self.send_header("Lambda-Runtime-Deadline-Ms", str(int(time.time() + names.FUNCTION_TIMEOUT_SECONDS) * 1000))
        self.end_headers()
        self.wfile.write(reply.encode())
        if call in ("response", "error"):
            self.server.finished.set()

    def log_message(self, *_: Any) -> None:
        pass
