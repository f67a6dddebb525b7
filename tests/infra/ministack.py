"""MiniStack, an AWS emulator that runs CloudFormation and Lambda without Docker, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path

import boto3

from tests.infra.assembly import cdk, uv
from tests.infra.template import ACCOUNT, REGION
from throttle_guard.names import DELIVERY_WAIT_VARIABLE


def eventually(probe, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.2)
    return result


class MiniStack:
    region_name = REGION  # it stands in for a boto3 session

    def __init__(self, port, folder, account=ACCOUNT):
        self.port, self.account = port, account
        url = f"http://127.0.0.1:{port}"
        self.environ = {
            "AWS_ACCESS_KEY_ID": account,  # MiniStack takes a key of twelve digits as the account
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_ENDPOINT_URL": url,
            "AWS_ENDPOINT_URL_S3": url,
            "CDK_S3_FORCE_PATH_STYLE": "true",
            "CDK_HOME": str(folder),
        }
        self._session = boto3.Session(account, "testing")

    def client(self, service, *region, **options):
        return self._session.client(service, *region, endpoint_url=self.environ["AWS_ENDPOINT_URL"], **options)

    def cdk(self, *arguments, **options):
        return cdk(*arguments, env=self.environ, **options)

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@contextmanager
def running_ministack(folder):
    uv("venv", "--python", sys.executable, folder / "env")
    uv("pip", "sync", "--python", folder / "env", Path(__file__).with_name("ministack.txt"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        aws = MiniStack(free.getsockname()[1], folder)
    settings = {
        "BIND_HOST": "127.0.0.1",
        "MINISTACK_HOST": "127.0.0.1",
        "GATEWAY_PORT": str(aws.port),
        "SFTP_ENABLED": "0",
        "IOT_MTLS_ENABLED": "0",
        "LAMBDA_EXECUTOR": "local",
        "TMPDIR": str(folder),
    }
    command = [folder / "env/bin/ministack"]
    with subprocess.Popen(command, cwd=folder, env=os.environ | aws.environ | settings, process_group=0) as server:
        try:
            eventually(aws.is_listening)
            yield aws
        finally:
            os.killpg(server.pid, signal.SIGKILL)  # with the functions that it has started


def adapted(template):
    """The sections of a template that have to change for MiniStack.

    It fails on an alarm with a query or metric math, and the dashboard refers to some of those. It delivers a message
    at once, so a destroy need not wait.
    """
    alarms = {id for id, alarm in template.of_type("CloudWatch::Alarm").items() if "Metrics" in alarm}
    left_out = alarms | template.of_type("CloudWatch::Dashboard").keys()
    resources = {id: deepcopy(each) for id, each in template.document["Resources"].items() if id not in left_out}
    for each in resources.values():
        each["DependsOn"] = [id for id in each.get("DependsOn", []) if id not in left_out]
    resources[template.function("lifecycle")]["Properties"]["Environment"]["Variables"][DELIVERY_WAIT_VARIABLE] = "0"
    outputs = {name: each for name, each in template.document["Outputs"].items() if name != "Dashboard"}
    return {"Resources": resources, "Outputs": outputs}
