"""Builds the functions' code for Lambda, without Docker, from a checkout or an installed package."""

import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jsii
from aws_cdk import Annotations, BundlingOptions, DockerImage, ILocalBundling
from aws_cdk import aws_lambda as lambda_
from constructs import Construct
from uv import find_uv_bin

import throttle_guard
from throttle_guard.core.config import Config

PYTHON_VERSION = "3.13"
RUNTIME = lambda_.Runtime.PYTHON_3_13
ARCHITECTURE = lambda_.Architecture.ARM_64
WHEEL_PLATFORM = "aarch64-manylinux_2_34"  # the runtime is Amazon Linux 2023
CONFIG_FILE = "throttle-guard.json"
REQUIREMENTS = Path(__file__).with_name("requirements.txt")  # `make lock` exports it from uv.lock
NO_COMPILER = (
    f"There is no Python {PYTHON_VERSION} here to precompile the functions, so they will start more slowly. "
    f"To fix that, run: {find_uv_bin()} python install {PYTHON_VERSION}"
)

# botocore describes over 400 services, which would be most of the bundle.
SERVICES = {
    "application-autoscaling",
    "cloudwatch",
    "dynamodb",
    "events",
    "resourcegroupstaggingapi",
    "service-quotas",
    "sns",
    "sqs",
}


class BundlingError(Exception):
    """A tool failed while building the functions' code. The message holds its output."""


@dataclass(frozen=True)
class Bundle:
    """The functions, their pinned dependencies and the validated configuration."""

    config: Config
    compiler: str | None  # a Python of the runtime's version
    source: Path = Path(throttle_guard.__file__).parent
    requirements: Path = REQUIREMENTS

    def fingerprint(self) -> str:
        """Covers everything that shapes the result, so that the CDK never reuses a stale bundle."""
        digest = hashlib.sha256(f"{self.config.model_dump_json()} compiled={bool(self.compiler)}".encode())
        digest.update(self.requirements.read_bytes() + Path(__file__).read_bytes())
        for file in self._source_files():
            digest.update(file.as_posix().encode() + (self.source / file).read_bytes())
        return digest.hexdigest()

    def build(self, target: Path) -> None:
        self._install_dependencies(target)
        for file in self._source_files():
            copy = target / throttle_guard.__name__ / file
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.source / file, copy)
        (target / CONFIG_FILE).write_text(self.config.model_dump_json(), encoding="utf-8")
        if self.compiler:
            # Lambda cannot cache bytecode. It is unchecked because the CDK's zip resets the files' times.
            options = ("-q", "-j0", "--invalidation-mode", "unchecked-hash", "-s", target, "-p", "/var/task")
            _run(self.compiler, "-I", "-m", "compileall", *options, target)
        _make_readable(target)

    def _source_files(self) -> list[Path]:
        files = (path.relative_to(self.source) for path in self.source.rglob("*") if path.is_file())
        return sorted(file for file in files if "__pycache__" not in file.parts)

    def _install_dependencies(self, target: Path) -> None:
        platform = ("--python-platform", WHEEL_PLATFORM, "--python-version", PYTHON_VERSION, "--only-binary", ":all:")
        pins = ("--require-hashes", "--no-deps", "--requirement", self.requirements)
        place = ("--python", sys.executable, "--target", target, "--link-mode", "copy")
        _run(find_uv_bin(), "pip", "install", *platform, *pins, *place)
        for model in (target / "botocore" / "data").iterdir():
            if model.is_dir() and model.name not in SERVICES:
                shutil.rmtree(model)
        shutil.rmtree(target / "bin", ignore_errors=True)  # scripts that name this machine's Python


def _make_readable(folder: Path) -> None:
    """Give every file the same mode whatever the umask, since the zip keeps modes and Lambda runs as another user.

    https://docs.aws.amazon.com/lambda/latest/dg/troubleshooting-deployment.html
    """
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)


def _run(*command: str | Path) -> None:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise BundlingError(f"{Path(command[0]).name} could not build the functions:\n{result.stdout}{result.stderr}")


@cache
def find_compiler() -> str | None:
    """An installed Python of the runtime's version. Synthesis never downloads one."""
    if sysconfig.get_python_version() == PYTHON_VERSION:
        return sys.executable
    result = subprocess.run(
        [find_uv_bin(), "python", "find", "--no-project", "--no-python-downloads", f"cpython@{PYTHON_VERSION}"],
        env=os.environ | {"PYENV_VERSION": PYTHON_VERSION},  # pyenv hides every version but the selected one
        capture_output=True,
        text=True,
    )
    return None if result.returncode else result.stdout.strip()


@jsii.implements(ILocalBundling)
class _LocalBundling:
    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle

    def try_bundle(self, output_dir: str, *_options: object, **_named_options: object) -> bool:
        self._bundle.build(Path(output_dir))
        return True


def bundled_code(scope: Construct, config: Config) -> lambda_.Code:
    bundle = Bundle(config, find_compiler())
    if not bundle.compiler:
        Annotations.of(scope).add_warning_v2("throttle-guard:no-bytecode", NO_COMPILER)
    return lambda_.Code.from_asset(
        str(bundle.source),
        asset_hash=bundle.fingerprint(),
        # The CDK demands an image, and uses it only if local bundling declines.
        bundling=BundlingOptions(image=DockerImage.from_registry("unused"), local=_LocalBundling(bundle)),
    )
