"""Runs the real tools, and reads what they write."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pydantic_core
from uv import find_uv_bin

from tests.infra.template import Template

ROOT = Path(__file__).parents[2]
COMMAND = Path(sys.executable).with_name("throttle-guard")


def run(*command, cwd=ROOT, env=None, check=True, umask=-1):
    """Run a command without credentials, unless `env` has them, so that the CDK does not ask AWS whose they are."""
    inherited = {name: value for name, value in os.environ.items() if "ACCESS_KEY" not in name}
    result = subprocess.run(
        [str(part) for part in command],
        cwd=cwd,
        env=inherited | {"UV_PYTHON_DOWNLOADS": "never"} | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
        umask=umask,
    )
    assert not (check and result.returncode), result.stdout
    return result


def cdk(*arguments, **options):
    return run("npx", "--no-install", "cdk", *arguments, **options)


def uv(*arguments, **options):
    return run(find_uv_bin(), *arguments, **options)


def cfn_lint(*templates):
    """Fails on any finding but W3005, which is about the DependsOn that the CDK writes."""
    assert run(Path(sys.executable).with_name("cfn-lint"), "-i", "W3005", "-t", *templates).stdout == ""


def resources_of_0_1_0():
    """What release 0.1.0 synthesized for the `assembly` fixture's configuration, less metadata and functions' code."""
    return json.loads(Path(__file__).with_name("resources-0.1.0.json").read_text())


class Assembly:
    """A cdk.out folder with one stack."""

    def __init__(self, path):
        self.path = path
        (self.template_file,) = path.glob("*.template.json")
        self.template = Template(json.loads(self.template_file.read_text()))
        (self.bundle,) = path.glob("asset.*")

    def rewrite(self, **sections):
        """Replaces sections of the template, such as Resources."""
        self.template = Template(self.template.document | sections)
        self.template_file.write_text(json.dumps(self.template.document))
        # The CDK uploads a template under its hash, and skips that if an earlier deploy has used the same key.
        (assets,) = self.path.glob("*.assets.json")
        files = json.loads(assets.read_text())["files"]
        (old_hash,) = [key for key, file in files.items() if file["source"]["path"] == self.template_file.name]
        new_hash = hashlib.sha256(self.template_file.read_bytes()).hexdigest()
        for manifest in (assets, self.path / "manifest.json"):
            manifest.write_text(manifest.read_text().replace(old_hash, new_hash))

    def runnable_copy(self, path):
        """The bundle's one binary is for Lambda's Python and processor. The copy also has it for this machine's."""
        copy = Assembly(shutil.copytree(self.path, path))
        shutil.copy(pydantic_core._pydantic_core.__file__, copy.bundle / "pydantic_core")
        return copy

    def check_bundle(self, scratch):
        """Load every handler, and a client for every AWS service that the functions' source names."""
        sources = [path for path in (self.bundle / "throttle_guard").rglob("*.py") if path.parent.name != "client"]
        named = {name for path in sources for name in re.findall(r'client\(\s*"([a-z-]+)"', path.read_text())}
        assert "dynamodb" in named
        functions = json.dumps([*self.template.of_type("Lambda::Function").values()])
        script = Path(__file__).with_name("bundle_check.py")
        run(sys.executable, "-I", "-S", script, functions, *named, cwd=self.runnable_copy(scratch).bundle)
