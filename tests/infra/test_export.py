"""What the real `throttle-guard export` writes, and the examples that deploy it. test_deploy.py deploys it."""

import hashlib
import json
import re
import shutil
import stat
import tomllib
from pathlib import Path
from zipfile import ZipFile

import hcl2
import pytest
from typer.testing import CliRunner

from tests.infra.assembly import ROOT, cdk, cfn_lint, run
from tests.infra.conftest import CONFIG
from tests.infra.template import ACCOUNT, Template
from throttle_guard.core.config import Config
from throttle_guard_cdk.bundle import CONFIG_FILE, Bundle, BundlingError
from throttle_guard_cdk.export import Export
from throttle_guard_cli.app import app

pytestmark = pytest.mark.xdist_group("assembly")


@pytest.fixture
def export(tmp_path, monkeypatch):
    """Runs the command in this process, in `tmp_path`, with some TOML as the configuration."""
    monkeypatch.chdir(tmp_path)

    def export(*arguments, toml=""):
        Path("throttle-guard.toml").write_text(toml)
        return CliRunner().invoke(app, ["export", *arguments], catch_exceptions=False)

    return export


@pytest.fixture
def no_dependencies(monkeypatch):
    """Spares a test the seconds that it takes to install and compile them."""
    monkeypatch.setattr(Bundle, "_install_dependencies", lambda self, target: None)
    monkeypatch.setattr("throttle_guard_cdk.export.find_compiler", lambda: None)


def document_of(exported):
    return json.loads(exported.template.read_text())


def without_parameters(document):
    """The resources, less the properties that an export takes from its parameters."""
    masked = dict.fromkeys(["Code", "Revision", "PermissionsBoundary"])
    return {
        id: (each["Type"], {*each.get("DependsOn", ())}, each.get("Properties", {}) | masked)
        for id, each in document["Resources"].items()
        if each["Type"] != "AWS::CDK::Metadata"
    }


def code_of(template):
    (place,) = {(each["Code"]["S3Bucket"], each["Code"]["S3Key"]) for each in template.of_type("Function").values()}
    return place


def test_the_template_is_that_of_cdk_deploy_but_for_its_parameters(exported, assembly):
    assert without_parameters(document_of(exported)) == without_parameters(assembly.template.document)
    assert document_of(exported)["Outputs"] == assembly.template.document["Outputs"]


def test_it_needs_no_bootstrap_and_passes_cfn_lint(exported):
    assert not re.search("bootstrap|hnb659fds", exported.template.read_text(), re.IGNORECASE)
    cfn_lint(exported.template)


def test_the_parameters_say_where_the_zip_is(exported):
    def place(**parameters):
        return code_of(Template(document_of(exported), region="eu-west-1", parameters=parameters))

    assert place(CodeBucket="code") == ("code", exported.zip.name)
    assert place(CodeBucket="code", CodeBucketPerRegion="true") == ("code-eu-west-1", exported.zip.name)
    assert place(CodeBucket="code", CodeKey="guard/1.zip") == ("code", "guard/1.zip")


def test_a_parameter_has_an_update_check_the_ledger(exported):
    template = Template(document_of(exported), parameters={"CodeBucket": "code", "LedgerRevision": "again"})

    assert template.find("Custom::ThrottleGuardLedger", Revision="again")


@pytest.mark.parametrize(("name", "arn"), [("", None), ("org/Edge", f"arn:aws:iam::{ACCOUNT}:policy/org/Edge")])
def test_a_parameter_gives_every_role_a_permissions_boundary(exported, name, arn):
    template = Template(document_of(exported), parameters={"CodeBucket": "code", "PermissionsBoundary": name})

    assert {role["PermissionsBoundary"] for role in template.of_type("IAM::Role").values()} == {arn}


def test_an_update_that_keeps_the_previous_parameters_gets_the_new_zip(exported):
    assert exported.zip.name not in [each.get("Default") for each in document_of(exported)["Parameters"].values()]


def test_the_zip_is_the_bundle_readable_by_lambda_and_named_for_its_content(exported, assembly):
    with ZipFile(exported.zip) as code:
        assert {stat.filemode(entry.external_attr >> 16) for entry in code.infolist()} == {"drwxr-xr-x", "-rw-r--r--"}
        assert {*map(Path, code.namelist())} == {
            each.relative_to(assembly.bundle) for each in assembly.bundle.rglob("*")
        }
        assert Config.model_validate_json(code.read(CONFIG_FILE)) == Config(**tomllib.loads(CONFIG))
    assert hashlib.sha256(exported.zip.read_bytes()).hexdigest()[:32] in exported.zip.name


def test_the_same_configuration_gives_the_same_bytes(exported, export):
    written = json.loads(export("new/folder", "--json", toml=CONFIG).stdout)

    assert written["key"] == exported.zip.name
    assert Path(written["zip"]).read_bytes() == exported.zip.read_bytes()
    assert Path(written["template"]).read_bytes() == exported.template.read_bytes()


@pytest.mark.usefixtures("no_dependencies")
def test_a_folder_with_files_is_used_only_when_asked_and_loses_only_its_template(export):
    export("out")
    first = Export.read(Path("out"))
    Path("out/notes.txt").write_text("mine")
    before = {file: file.read_bytes() for file in Path("out").iterdir()}

    refused = export("out", toml="daily_budget_usd = 1")
    assert (refused.exit_code, "--overwrite" in refused.stderr) == (2, True)
    assert {file: file.read_bytes() for file in Path("out").iterdir()} == before

    assert export("out", "--overwrite", toml="daily_budget_usd = 1").exit_code == 0
    assert Export.read(Path("out")).zip != first.zip
    assert [file for file in before if file.read_bytes() != before[file]] == [first.template]


@pytest.mark.usefixtures("no_dependencies")
def test_a_tables_key_is_granted(export):
    key = "arn:aws:kms:us-east-1:123456789012:key/1234"
    export("out", "--table-key-arn", key)

    assert key in Export.read(Path("out")).template.read_text()


@pytest.mark.usefixtures("no_dependencies")
@pytest.mark.parametrize(
    ("arguments", "toml", "fix"),
    [
        (["out"], "notify.emial = []", 'did you mean "email"?'),
        (["out", "--config", "other.toml"], "", "other.toml: No such file"),
        (["throttle-guard.toml"], "", "Not a directory. Name a new or empty folder"),
        (["out", "--table-key-arn", "alias/mine"], "", "is not the ARN of a key"),
        (["out"], "\n".join(f'tables.table-{n} = "full"' for n in range(125)), "Replace names with globs"),
    ],
    ids=["unknown key", "no file", "not a folder", "alias", "too many names"],
)
def test_bad_input_is_refused_with_the_fix_and_nothing_is_written(export, arguments, toml, fix):
    result = export(*arguments, toml=toml)

    assert result.exit_code == 2
    assert fix in result.stderr
    assert [file.name for file in Path().iterdir()] == ["throttle-guard.toml"]


def test_without_node_it_says_so(export, monkeypatch):
    monkeypatch.setenv("PATH", "")

    assert "needs Node" in export("out").stderr


def test_a_failed_build_is_reported_in_its_own_words(export, monkeypatch):
    def fail(self, target):
        raise BundlingError("uv could not build the functions")

    monkeypatch.setattr(Bundle, "_install_dependencies", fail)
    result = export("out")

    assert (result.exit_code, Path("out").exists()) == (1, False)
    assert "uv could not build the functions" in result.stderr


def test_the_terraform_example_parses_and_fits_the_template(exported):
    source, document = (ROOT / "examples/terraform/main.tf").read_text(), document_of(exported)
    resources = hcl2.loads(source)["resource"]
    (stack,) = [
        each['"aws_cloudformation_stack"']['"guard"'] for each in resources if '"aws_cloudformation_stack"' in each
    ]

    assert stack["parameters"].keys() == document["Parameters"].keys()
    assert stack["capabilities"] == ['"CAPABILITY_IAM"']
    assert f'/{exported.template.name}"' in source
    assert [document["Metadata"][key] for key in re.findall(r"\.Metadata\.(\w+)", source)] == [exported.zip.name]
    assert set() < {*re.findall(r'\.outputs\["(\w+)"\]', source)} <= document["Outputs"].keys()


def test_the_typescript_example_synthesizes_the_same_resources_with_the_zip_as_its_asset(exported, tmp_path):
    example = ROOT / "examples/typescript"
    run("make", "examples/typescript/node_modules/.package-lock.json")
    folder = shutil.copytree(example, tmp_path / "app", ignore=shutil.ignore_patterns("node_modules", "build"))
    (folder / "node_modules").symlink_to(example / "node_modules")
    shutil.copytree(exported.template.parent, folder / "build/guard")
    cdk("synth", "--quiet", cwd=folder, env={"CDK_HOME": str(tmp_path)})
    document = json.loads((folder / "cdk.out/ThrottleGuard.template.json").read_text())
    (asset,) = (folder / "cdk.out").glob("asset.*")

    assert without_parameters(document) == without_parameters(document_of(exported))
    assert asset.read_bytes() == exported.zip.read_bytes()
    bucket, key = code_of(Template(document))
    assert "-assets-" in bucket
    assert asset.name == f"asset.{key}"
