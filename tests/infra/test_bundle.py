"""What the real `cdk synth` writes."""

import json
import shutil
import stat
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from tests.infra.assembly import ROOT, cfn_lint, run, uv
from tests.infra.conftest import CONFIG
from throttle_guard import names
from throttle_guard.core.config import Config
from throttle_guard_cdk import bundle as bundling
from throttle_guard_cdk.bundle import REQUIREMENTS, Bundle, BundlingError, find_compiler

pytestmark = pytest.mark.xdist_group("assembly")


def test_the_template_passes_cfn_lint(assembly):
    cfn_lint(assembly.template_file)


def test_a_bad_configuration_stops_synthesis_with_the_file_the_key_and_the_fix(tmp_path):
    (tmp_path / "throttle-guard.toml").write_text('[notify]\nemial = ["team@example.com"]')
    result = run(sys.executable, ROOT / "app.py", cwd=tmp_path, check=False)

    assert result.returncode == 1
    assert 'throttle-guard.toml: notify: unknown key "emial"; did you mean "email"?' in result.stdout
    assert "Traceback" not in result.stdout


def test_more_names_than_a_roles_policies_hold_stop_synthesis_with_the_fix(tmp_path):
    (tmp_path / "throttle-guard.toml").write_text("\n".join(f'tables.table-{n} = "full"' for n in range(125)))
    context = json.loads((ROOT / "cdk.json").read_text())["context"] | {"aws:cdk:bundling-stacks": []}
    result = run(
        sys.executable, ROOT / "app.py", cwd=tmp_path, env={"CDK_CONTEXT_JSON": json.dumps(context)}, check=False
    )

    assert result.returncode == 1
    assert "they need 11 managed policies, and IAM attaches 10. Replace names with globs" in result.stdout
    assert "Traceback" not in result.stdout


def test_the_bundle_has_all_that_the_handlers_need(assembly, tmp_path):
    assembly.check_bundle(tmp_path / "copy")


def test_lambda_can_read_a_bundle_that_was_built_under_a_strict_umask(assembly):
    modes = {stat.filemode(path.stat().st_mode) for path in assembly.bundle.rglob("*")}

    assert stat.filemode(assembly.template_file.stat().st_mode) == "-rw-------"  # so the umask was in force
    assert modes == {"drwxr-xr-x", "-rw-r--r--"}


def test_the_bundle_is_built_for_the_functions_runtime(assembly):
    (binary,) = assembly.bundle.rglob("*.so")

    assert binary.name.endswith("cpython-313-aarch64-linux-gnu.so")
    for function in assembly.template.of_type("Lambda::Function").values():
        assert (function["Runtime"], function["Architectures"]) == ("python3.13", ["arm64"])
    assert not (assembly.bundle / "botocore/data/ec2").exists()


@pytest.mark.skipif(not find_compiler(), reason="Python 3.13 is not installed")
def test_the_bundles_bytecode_is_used_whatever_the_files_times(assembly):
    unchecked_hash = (1).to_bytes(4, "little")  # PEP 552

    for package in ("throttle_guard", "botocore", "pydantic"):
        assert (assembly.bundle / package / "__pycache__/__init__.cpython-313.pyc").read_bytes()[4:8] == unchecked_hash


def test_the_bundle_carries_the_validated_configuration(assembly):
    template = assembly.template
    file = template.properties(template.function("timer"))["Environment"]["Variables"][names.CONFIG_FILE_VARIABLE]

    assert Config.model_validate_json((assembly.bundle / file).read_text()) == Config(**tomllib.loads(CONFIG))


def test_the_pins_are_those_of_the_lock_file():
    options = ("--frozen", "--no-dev", "--extra", "functions", "--no-emit-project", "--no-header", "--no-annotate")

    assert uv("export", "--python", sys.executable, *options).stdout == REQUIREMENTS.read_text(), "run `make lock`"


def test_any_change_to_the_code_the_pins_the_configuration_or_the_bundler_gives_a_new_bundle(tmp_path, monkeypatch):
    source = shutil.copytree(Bundle.source, tmp_path / "source")
    pins, bundler = (Path(shutil.copy(file, tmp_path)) for file in (REQUIREMENTS, bundling.__file__))
    monkeypatch.setattr(bundling, "__file__", str(bundler))
    bundle = Bundle(Config(), None, source, pins)
    original = bundle.fingerprint()

    (source / "__pycache__").mkdir(exist_ok=True)
    (source / "__pycache__/stray.pyc").touch()
    assert bundle.fingerprint() == original

    seen = [original, replace(bundle, compiler="python").fingerprint()]
    seen.append(replace(bundle, config=Config(daily_budget_usd=1)).fingerprint())
    for file in (source / "core/config.py", pins, bundler):
        file.write_text(file.read_text() + "# changed\n")
        seen.append(bundle.fingerprint())
    assert len({*seen}) == len(seen)


def test_a_failed_install_is_reported_in_the_installers_words(tmp_path):
    (tmp_path / "pins.txt").write_text("boto3==1.45.11\n")

    with pytest.raises(BundlingError, match=r"(?s)could not build the functions.*hash"):
        Bundle(Config(), None, requirements=tmp_path / "pins.txt").build(tmp_path / "bundle")
