import os
import subprocess
import sys

import pytest
from botocore.credentials import ReadOnlyCredentials
from botocore.exceptions import EndpointConnectionError

from throttle_guard_cli.sessions import open_session
from throttle_guard_sim.cloud.account import RefusedError


@pytest.fixture(autouse=True)
def bare_environment(monkeypatch, tmp_path):
    """No credentials and no Region, so nothing can be signed or sent."""
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION", "AWS_DEFAULT_REGION"):
        monkeypatch.delenv(name)
    (tmp_path / "config").write_text("[profile oncall]\nregion = eu-west-3\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("BOTO_CONFIG", os.devnull)


def test_the_region_is_chosen_as_the_aws_cli_chooses_it(monkeypatch):
    assert open_session("oncall", None).region_name == "eu-west-3"
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-2")
    assert open_session("oncall", None).region_name == "eu-west-2"
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    assert open_session("oncall", None).region_name == "eu-west-1"
    assert open_session("oncall", "us-west-2").region_name == "us-west-2"


@pytest.mark.parametrize(
    ("options", "exit_code", "fix"),
    [
        ("", 2, "Pass --region"),
        ("--profile on-call", 2, "aws configure list-profiles"),
        ("--region 'US East'", 2, "such as us-east-1"),
        ("--profile oncall", 3, "aws sso login"),
    ],
)
def test_what_is_missing_is_one_line_with_the_fix(cli, options, exit_code, fix):
    result = cli(None, f"status {options}")
    [line] = result.output.splitlines()
    assert result.exit_code == exit_code
    assert fix in line


@pytest.mark.parametrize(
    ("error", "fix"),
    [
        (RefusedError("ExpiredToken", "The security token\nis expired", 403), "aws sso login"),
        (RefusedError("InternalFailure", status=500), "Try again"),
        (EndpointConnectionError(endpoint_url="simulated"), "Check --region and the network"),
    ],
)
def test_a_failing_call_is_one_line_with_the_fix(cli, simulation, error, fix):
    def fail(answer, call):
        raise error

    run = simulation("minutes = 1\ntables = []", "none")
    run.region.wire.interceptors.append(fail)
    result = cli(run, "scan")
    [line] = result.output.splitlines()
    assert result.exit_code == 3
    assert fix in line


def test_help_imports_none_of_the_work():
    code = "import atexit, sys, throttle_guard_cli as c; atexit.register(lambda: print(*sys.modules)); c.main()"
    printed = subprocess.run([sys.executable, "-c", code, "--help"], capture_output=True, text=True, check=True).stdout
    assert not {"boto3", "botocore", "pydantic", "rich", "throttle_guard"} & set(printed.splitlines()[-1].split())


def test_sessions_share_their_models():
    credentials = ReadOnlyCredentials("key", "secret", None)
    one, other = (open_session("oncall", region, credentials).client("sts") for region in ("us-east-1", "eu-west-1"))

    assert one.meta.service_model._service_description is other.meta.service_model._service_description
