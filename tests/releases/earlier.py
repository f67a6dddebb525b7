"""The source of an earlier release, from the repository's history."""

import os
import tarfile

import pytest

from tests.infra.assembly import ROOT, run

RELEASE_0_2_0 = "70b86e6"


def check_out(commit, folder):
    """Returns the environment in which Python imports that commit's packages."""
    if not (ROOT / ".git").exists() or run("git", "cat-file", "-e", commit, check=False).returncode:
        pytest.skip(f"this copy of the repository lacks the commit {commit}")
    run("git", "archive", "--output", folder / "source.tar", commit)
    with tarfile.open(folder / "source.tar") as source:
        source.extractall(folder, filter="data")
    return {"PYTHONPATH": os.pathsep.join(str(folder / part) for part in (".", "functions", "tools", "infra"))}
