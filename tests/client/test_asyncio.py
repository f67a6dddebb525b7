"""Runs the cases in aio/ against the real libraries. Each pins a botocore older than the project's."""

import sys
from pathlib import Path

import pytest

from tests.infra.assembly import ROOT, run, uv

FOLDER = Path(__file__).with_name("aio")
CASES = {
    # aioboto3 brings aiobotocore 2, so the clients' cases run on both major versions.
    "aioboto3": ["client_cases.py", "resource_cases.py"],
    "aiobotocore": ["client_cases.py"],
}


@pytest.mark.parametrize("library", CASES)
def test_the_hook_works_with(library, tmp_path):
    environment = tmp_path / "env"
    uv("venv", "--python", sys.executable, environment)
    uv("pip", "sync", "--python", environment, FOLDER / f"{library}.txt")

    command = [environment / "bin/pytest", "-p", "no:cacheprovider", *(FOLDER / name for name in CASES[library])]
    result = run(*command, env={"PYTHONPATH": str(ROOT / "functions")}, check=False)

    assert result.returncode == pytest.ExitCode.OK, result.stdout
