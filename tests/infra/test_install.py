"""The package as others get it: in a clean environment, outside the checkout."""

import shutil
import sys

import pytest

from tests.infra.assembly import ROOT, Assembly, run, uv

APP = """\
from aws_cdk import App, Stack
from throttle_guard_cdk import ThrottleGuard
app = App(outdir="cdk.out")
ThrottleGuard(Stack(app, "Mine"), "Guard")
app.synth()
"""


def wheel(folder):
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", folder)
    (file,) = folder.glob("*.whl")
    return file.as_uri()


def git_url(folder):
    """A repository of the working tree, so that edits are tested before they are committed."""
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", "-z").stdout.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for command in (["init"], ["add", "."], ["commit", "--no-verify", "--message", "Snapshot"]):
        run(*git, *command, cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.fixture(
    scope="module",
    params=[pytest.param(make, marks=pytest.mark.xdist_group(make.__name__)) for make in (wheel, git_url)],
)
def package(request, tmp_path_factory):
    return request.param(tmp_path_factory.mktemp("package"))


@pytest.fixture
def install(package, tmp_path):
    """Installs the package with some extras, at the locked versions, and returns the environment's bin folder."""

    def install(extras, *others):
        uv("export", "--frozen", "--no-hashes", "--no-emit-project", "--output-file", tmp_path / "locked.txt")
        uv("venv", "--python", sys.executable, "env", cwd=tmp_path)
        requirement = f"throttle-guard{extras} @ {package}"
        uv("pip", "install", "--python", "env", "--constraint", "locked.txt", requirement, *others, cwd=tmp_path)
        return tmp_path / "env/bin"

    return install


def test_an_application_gets_the_client_hook_without_the_cdk_or_moto(install, tmp_path):
    python = install("") / "python"
    installed = {line.split()[0] for line in uv("pip", "list", "--python", python).stdout.splitlines()}

    run(python, "-c", "from throttle_guard.client import attach", cwd=tmp_path)
    assert "boto3" in installed
    assert not installed & {"aws-cdk-lib", "moto", "pydantic"}


@pytest.mark.parametrize(("extras", "others"), [("", []), ("[functions]", ["typer"])])
def test_without_its_extra_the_command_names_it(install, tmp_path, extras, others):
    command = install(extras, *others) / "throttle-guard"
    result = run(command, "demo", cwd=tmp_path, check=False)

    (line,) = result.stdout.splitlines()
    assert result.returncode == 2
    assert "throttle-guard[cli]" in line


def test_with_the_cli_extra_the_demo_writes_its_report_and_export_names_the_other_extra(install, tmp_path):
    command = install("[cli]") / "throttle-guard"
    run(command, "demo", cwd=tmp_path)
    export = run(command, "export", "out", cwd=tmp_path, check=False)

    (report,) = tmp_path.glob("*.html")
    assert "<html" in report.read_text(encoding="utf-8")
    assert export.returncode == 2
    assert "needs throttle-guard[cdk]" in export.stdout


def test_a_five_line_app_synthesizes_a_working_bundle(install, tmp_path):
    (tmp_path / "app.py").write_text(APP)
    run(install("[cdk]") / "python", "app.py", cwd=tmp_path)

    Assembly(tmp_path / "cdk.out").check_bundle(tmp_path / "copy")
