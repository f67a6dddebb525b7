"""The StackSet and its buckets. No emulator runs a StackSet of the guard, so these tests read the templates."""

import json
import shlex
from pathlib import Path

import jmespath
import pytest
from aws_cdk import Environment
from cdk_nag import AwsSolutionsChecks

from tests.infra.assembly import cfn_lint
from tests.infra.template import Template
from tests.infra.test_export import code_of, document_of
from throttle_guard.inputs import InputError
from throttle_guard_cdk import ThrottleGuardRollout

pytestmark = pytest.mark.xdist_group("assembly")

REGIONS = ["eu-west-1", "us-east-1"]
ARGUMENTS = {
    "organization_id": "o-a1b2c3d4e5",
    "organizational_unit_ids": ["ou-ab12-c3d4e5f6"],
    "regions": REGIONS,
    "bucket_prefix": "code",
    "env": Environment(account="111111111111", region="us-east-1"),
}


@pytest.fixture(scope="module")
def roll_out(new_app, exported):
    def roll_out(**arguments):
        app = new_app()
        ThrottleGuardRollout(app, "Production", **{"export": exported.template.parent} | ARGUMENTS | arguments)
        return app

    return roll_out


@pytest.fixture(scope="module")
def app(roll_out):
    return roll_out()


def stacks(app):
    """The set's stack, and those that it waits for by Region."""
    stack = app.synth().get_stack_by_name("Production")
    return stack, {each.environment.region: each for each in stack.dependencies if hasattr(each, "environment")}


def stack_set(stack):
    (properties,) = Template(stack.template).of_type("CloudFormation::StackSet").values()
    return properties


def test_every_stack_passes_cdk_nag_and_cfn_lint(app):
    cfn_lint(*(stack.template_full_path for stack in app.synth().stacks))

    assert [violation.rule_name for violation in AwsSolutionsChecks(app).validate_scope(app).violations] == []


def test_cdk_nag_passes_too_if_the_account_comes_from_the_credentials(roll_out):
    app = roll_out(env=Environment(region="us-east-1"), regions=["us-east-1"])
    app.synth()

    assert [violation.rule_name for violation in AwsSolutionsChecks(app).validate_scope(app).violations] == []


def test_the_set_waits_until_each_region_has_the_zip_where_the_template_looks_for_it(app, exported):
    stack, code_stacks = stacks(app)
    parameters = {each["ParameterKey"]: each["ParameterValue"] for each in stack_set(stack)["Parameters"]}
    outdir = Path(app.outdir)

    assert sorted(code_stacks) == stack_set(stack)["StackInstancesGroup"][0]["Regions"] == REGIONS
    template_key = stack_set(stack)["TemplateURL"].rpartition("/")[2]
    assert (outdir / f"asset.{template_key}").read_bytes() == exported.template.read_bytes()
    for region, code_stack in code_stacks.items():
        bucket, key = code_of(Template(document_of(exported), region=region, parameters=parameters))
        template = Template(code_stack.template)
        (upload,) = template.of_type("Custom::CDKBucketDeployment").values()
        source = outdir / f"asset.{upload['SourceObjectKeys'][0].removesuffix('.zip')}"

        assert upload["DestinationBucketName"] == template.find("S3::Bucket", BucketName=bucket)
        assert [file.name for file in source.iterdir()] == [key]
        assert upload["Prune"] is False


def test_the_organization_can_only_read_a_bucket_and_only_the_upload_can_write(app):
    template = Template(stacks(app)[1]["eu-west-1"].template)
    (policy,) = template.of_type("S3::BucketPolicy").values()
    (function,) = template.of_type("Lambda::Function").values()
    statements = [(each["Effect"], each["Action"], each["Condition"]) for each in policy["PolicyDocument"]["Statement"]]

    assert statements == [
        ("Deny", "s3:*", {"Bool": {"aws:SecureTransport": "false"}}),
        ("Allow", "s3:GetObject", {"StringEquals": {"aws:PrincipalOrgID": "o-a1b2c3d4e5"}}),
        (
            "Deny",
            ["s3:DeleteObject", "s3:DeleteObjectVersion", "s3:PutObject"],
            {"ArnNotEquals": {"aws:PrincipalArn": function["Role"]}},
        ),
    ]


def test_by_default_a_failed_account_rolls_back_no_other_and_guards_follow_the_accounts_in_the_unit(app):
    properties = stack_set(stacks(app)[0])
    preferences = properties["OperationPreferences"]

    assert (properties["PermissionModel"], properties["CallAs"]) == ("SERVICE_MANAGED", "SELF")
    assert properties["AutoDeployment"] == {"Enabled": True, "RetainStacksOnAccountRemoval": False}
    assert (preferences["FailureTolerancePercentage"], preferences["RegionConcurrencyType"]) == (100, "SEQUENTIAL")
    assert preferences["RegionOrder"] == REGIONS


def test_an_output_lists_the_accounts_that_failed(app):
    *command, query = shlex.split(Template(stacks(app)[0].template).outputs["ListFailures"])
    instances = [
        {"Account": "1", "Region": "eu-west-1", "Status": "CURRENT"},
        {"Account": "2", "Region": "eu-west-1", "Status": "OUTDATED", "StatusReason": "already exists"},
    ]

    assert command[2:] == shlex.split(
        "list-stack-instances --stack-set-name Production --region us-east-1 --call-as SELF --query"
    )
    assert jmespath.search(query, {"Summaries": instances}) == [["2", "eu-west-1", "already exists"]]


def test_a_pilot_names_the_whole_unit_so_that_widening_it_deletes_nothing(roll_out, app):
    stack = stacks(roll_out(pilot_accounts=["222222222222"], excluded_accounts=["333333333333"]))[0]
    (group,), (whole,) = (stack_set(each)["StackInstancesGroup"] for each in (stack, stacks(app)[0]))

    only = {"Accounts": ["222222222222"], "AccountFilterType": "INTERSECTION"}
    assert group["DeploymentTargets"] == whole["DeploymentTargets"] | only
    assert stack_set(stack)["AutoDeployment"] == {"Enabled": False}


def test_a_permissions_boundary_goes_to_every_account_by_name(roll_out, exported, tmp_path):
    parameters = stack_set(stacks(roll_out(permissions_boundary="Edge"))[0])["Parameters"]
    assert {"ParameterKey": "PermissionsBoundary", "ParameterValue": "Edge"} in parameters

    (tmp_path / exported.zip.name).touch()
    (tmp_path / exported.template.name).write_text(json.dumps(document_of(exported) | {"Parameters": {}}))
    with pytest.raises(InputError, match="is from an earlier release; export it again"):
        roll_out(permissions_boundary="Edge", export=tmp_path)


def test_accounts_can_be_left_out(roll_out):
    (group,) = stack_set(stacks(roll_out(excluded_accounts=["222222222222"]))[0])["StackInstancesGroup"]

    assert group["DeploymentTargets"] == {
        "OrganizationalUnitIds": ["ou-ab12-c3d4e5f6"],
        "Accounts": ["222222222222"],
        "AccountFilterType": "DIFFERENCE",
    }


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        ({"export": "nowhere"}, "nowhere holds no complete export"),
        ({"organization_id": "*"}, "is not an organization's ID"),
        ({"organizational_unit_ids": ["Production"]}, "is not the ID of an OU"),
        ({"regions": []}, "regions: give a list of at least one"),
        ({"regions": "us-east-1"}, "regions: give a list"),
        ({"regions": REGIONS * 2}, "none twice"),
        ({"bucket_prefix": "Code"}, "small letters"),
        ({"excluded_accounts": ["22"]}, "twelve digits"),
        ({"pilot_accounts": []}, "pilot_accounts: give a list of at least one"),
        ({"pilot_accounts": ["2" * 12], "excluded_accounts": ["2" * 12]}, "is in excluded_accounts too"),
        ({"failure_tolerance_percentage": 101}, "from 0 to 100"),
        ({"max_concurrent_percentage": 0}, "from 1 to 100"),
        ({"permissions_boundary": "arn:aws:iam::111111111111:policy/Edge"}, "is not the name of a policy"),
    ],
)
def test_a_bad_argument_is_refused_with_the_fix(roll_out, arguments, fix):
    with pytest.raises(InputError, match=fix):
        roll_out(**arguments)


def test_the_example_rolls_an_export_out_as_a_delegated_administrator(example, exported, tmp_path):
    (tmp_path / "build").symlink_to(exported.template.parents[1])
    (stack,) = [each for each in example("stack_set.py") if each.stack_name == "ThrottleGuardProduction"]

    assert stack_set(stack)["CallAs"] == "DELEGATED_ADMIN"
