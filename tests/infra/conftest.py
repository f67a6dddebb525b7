import json
import runpy
import tomllib
from functools import cache
from pathlib import Path

import pytest
from aws_cdk import App
from cdk_nag import AwsSolutionsChecks

from tests.infra.assembly import COMMAND, ROOT, Assembly, cdk, run
from tests.infra.template import Template
from throttle_guard.core.config import Config
from throttle_guard_cdk import ThrottleGuardStack
from throttle_guard_cdk.export import Export

CONFIG = """
tag_profiles = ["full"]

[notify]
email = ["team@example.com"]
page_email = ["pager@example.com", "team@example.com"]
chat = true
json = true

[tables]
"orders*" = "reversible"
"""


@pytest.fixture(scope="session")
def assembly(tmp_path_factory):
    """The result of the real `cdk synth`, which runs cdk-nag. Its users share the xdist group "assembly"."""
    folder = tmp_path_factory.mktemp("assembly")
    (folder / "guard.toml").write_text(CONFIG)
    output = ("--output", folder / "cdk.out", "--context", f"config={folder / 'guard.toml'}")
    cdk("synth", "--quiet", *output, env={"CDK_HOME": str(folder)}, umask=0o077)  # the strictest in common use
    return Assembly(folder / "cdk.out")


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """What the real `throttle-guard export` writes for the same configuration, in the same xdist group."""
    folder = tmp_path_factory.mktemp("export")
    (folder / "throttle-guard.toml").write_text(CONFIG)
    run(COMMAND, "export", "build/guard", cwd=folder, umask=0o077)
    return Export.read(folder / "build/guard")


@pytest.fixture(scope="session")
def new_app(tmp_path_factory):
    """Makes apps that skip bundling. Their users share the xdist group "cdk", and so the cached templates."""

    return lambda: App(outdir=str(tmp_path_factory.mktemp("app")), context={"aws:cdk:bundling-stacks": []})


@pytest.fixture(scope="session")
def synthesize():
    """A stack's template, once the guard in it has passed cdk-nag."""

    def synthesize(stack):
        app = App.of(stack)
        document = app.synth().get_stack_artifact(stack.artifact_id).template
        guard = stack.node.try_find_child("Guard")
        violations = AwsSolutionsChecks(app).validate_scope(guard).violations if guard else []
        assert [violation.rule_name for violation in violations] == []
        return Template(document)

    return synthesize


@pytest.fixture(scope="session")
def warnings_of():
    """A stack's warnings, as (construct path, text), read from the synthesized files.

    The CDK's own `messages` can fail: two of its packages install `aws_cdk.cloud_assembly_schema`, and either may win.
    """

    def warnings_of(stack):
        folder = Path(App.of(stack).synth().directory)
        metadata = json.loads((folder / f"{stack.artifact_id}.metadata.json").read_text())
        entries = [(path, entry) for path, entries in metadata.items() for entry in entries]
        return [(path, entry["data"]) for path, entry in entries if entry["type"] == "aws:cdk:warning"]

    return warnings_of


@pytest.fixture(scope="session")
def configured(new_app, synthesize):
    """The template of the standard stack for some TOML."""

    @cache
    def configured(toml=""):
        config = Config.model_validate(tomllib.loads(toml))
        return synthesize(ThrottleGuardStack(new_app(), "ThrottleGuard", config=config))

    return configured


@pytest.fixture
def example(new_app, monkeypatch, tmp_path):
    """The stacks of an app in the folder `examples`, which runs in `tmp_path`."""

    def example(name):
        app = new_app()
        monkeypatch.setattr("aws_cdk.App", lambda: app)
        monkeypatch.chdir(tmp_path)
        runpy.run_path(str(ROOT / "examples" / name))
        return app.synth().stacks

    return example
