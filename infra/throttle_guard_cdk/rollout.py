"""The ThrottleGuardRollout construct."""

import re
from collections.abc import Sequence
from pathlib import Path

from aws_cdk import CfnOutput, CfnStackSet, Environment, Stack, Token
from aws_cdk import aws_s3_assets as assets
from constructs import Construct

from throttle_guard.fields import REGION_PATTERN
from throttle_guard.inputs import InputError
from throttle_guard_cdk.code_bucket import CodeBucket
from throttle_guard_cdk.export import BOUNDARY_PARAMETER, POLICY_NAME, Export

ACCOUNT = r"\d{12}", "an account's ID of twelve digits"
ORGANIZATION = r"o-[a-z0-9]{10,32}", "an organization's ID, such as o-a1b2c3d4e5"
UNIT = r"ou-[a-z0-9]{4,32}-[a-z0-9]{8,32}|r-[a-z0-9]{4,32}", "the ID of an OU or a root, such as ou-ab12-c3d4e5f6"
REGION = REGION_PATTERN, "the code of a Region, such as us-east-1"
BUCKET_PREFIX = r"[a-z0-9][a-z0-9-]{1,46}", "2 to 47 small letters, digits and hyphens"
BOUNDARY = POLICY_NAME, "the name of a policy, such as Boundary or path/Boundary; its ARN differs in each account"


class ThrottleGuardRollout(Construct):
    """Deploys an export to every account of some organizational units, with a service-managed StackSet.

    It makes its own stacks, so its scope is the app: one for the set, and one for each Region's bucket.

    Args:
        export: The folder that `throttle-guard export` wrote.
        organization_id: Its accounts may read the buckets.
        organizational_unit_ids: Their child units are included, and so are accounts that join later.
        regions: In the order in which a change reaches them.
        bucket_prefix: Each Region's bucket is named PREFIX-REGION, which must be free in all of AWS.
        env: The Region of the set, and the account of the set and the buckets.
        delegated_admin: Whether that account is a delegated administrator, and not the management account.
        excluded_accounts: Such as those with a guard of their own, where a second would fail.
        pilot_accounts: Only these accounts of the units get a guard. Widening or dropping the list leaves theirs
            running, whereas replacing a small unit with its parent would take them down first.
        failure_tolerance_percentage: Of a Region's accounts. Past it, the change is rolled back in every account, and
            a first rollout deletes every guard. By default an account that fails rolls back alone.
        max_concurrent_percentage: Of a Region's accounts, which are changed at the same time.
        permissions_boundary: The name of a managed policy that every account has, for all the guard's roles.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        export: Path | str,
        organization_id: str,
        organizational_unit_ids: Sequence[str],
        regions: Sequence[str],
        bucket_prefix: str,
        env: Environment,
        delegated_admin: bool = False,
        excluded_accounts: Sequence[str] = (),
        pilot_accounts: Sequence[str] | None = None,
        failure_tolerance_percentage: int = 100,
        max_concurrent_percentage: int = 25,
        permissions_boundary: str | None = None,
    ) -> None:
        super().__init__(scope, id)
        _check("organization_id", [organization_id], *ORGANIZATION)
        _check("organizational_unit_ids", organizational_unit_ids, *UNIT)
        _check("regions", regions, *REGION)
        _check("bucket_prefix", [bucket_prefix], *BUCKET_PREFIX)
        targets = _targets(organizational_unit_ids, excluded_accounts, pilot_accounts)
        if not 0 <= failure_tolerance_percentage <= 100:
            raise InputError("failure_tolerance_percentage: give a number from 0 to 100")
        if not 1 <= max_concurrent_percentage <= 100:
            raise InputError("max_concurrent_percentage: give a number from 1 to 100")
        files = Export.read(Path(export).absolute())  # the CDK's own process may have another working directory
        # An account that joins later gets the set's own parameters, and none that is overridden for a Region.
        parameters = {"CodeBucket": bucket_prefix, "CodeBucketPerRegion": "true"}
        if permissions_boundary is not None:
            _check("permissions_boundary", [permissions_boundary], *BOUNDARY)
            if not files.has_parameter(BOUNDARY_PARAMETER):
                raise InputError(f"permissions_boundary: {export} is from an earlier release; export it again")
            parameters[BOUNDARY_PARAMETER] = permissions_boundary

        self.stack = Stack(self, "StackSet", stack_name=id, env=env)
        self.buckets = {}
        for region in regions:
            stack = Stack(self, region, stack_name=f"{id}-code", env=Environment(account=env.account, region=region))
            name = f"{bucket_prefix}-{region}"
            code = CodeBucket(stack, "Code", name=name, organization_id=organization_id, zip_file=files.zip)
            self.buckets[region] = code.bucket
            self.stack.add_stack_dependency(stack)

        self.stack_set = CfnStackSet(
            self.stack,
            "Guards",
            stack_set_name=id,
            description="throttle-guard: diagnoses and remedies DynamoDB throttling",
            template_url=assets.Asset(self.stack, "Template", path=str(files.template)).http_url,
            parameters=[
                CfnStackSet.ParameterProperty(parameter_key=key, parameter_value=value)
                for key, value in parameters.items()
            ],
            capabilities=["CAPABILITY_IAM"],
            permission_model="SERVICE_MANAGED",
            call_as="DELEGATED_ADMIN" if delegated_admin else "SELF",
            stack_instances_group=[CfnStackSet.StackInstancesProperty(deployment_targets=targets, regions=regions)],
            auto_deployment=_auto_deployment(is_pilot=pilot_accounts is not None),
            managed_execution={"Active": True},  # a deploy waits for an automatic one, and does not fail on it
            operation_preferences=CfnStackSet.OperationPreferencesProperty(
                region_concurrency_type="SEQUENTIAL",
                region_order=regions,
                failure_tolerance_percentage=failure_tolerance_percentage,
                max_concurrent_percentage=max_concurrent_percentage,
                concurrency_mode="SOFT_FAILURE_TOLERANCE",  # or a tolerance of 0 would mean one account at a time
            ),
        )
        # A deploy succeeds although accounts within the tolerance have failed.
        CfnOutput(
            self.stack,
            "ListFailures",
            description="Run this after each deploy. It lists the accounts that failed, and why.",
            value=f"aws cloudformation list-stack-instances --stack-set-name {id} --region {self.stack.region} "
            f"--call-as {self.stack_set.call_as} "
            "--query \"Summaries[?Status!='CURRENT'].[Account,Region,StatusReason]\"",
        )


def _targets(
    units: Sequence[str], excluded: Sequence[str], pilot: Sequence[str] | None
) -> CfnStackSet.DeploymentTargetsProperty:
    if excluded:
        _check("excluded_accounts", excluded, *ACCOUNT)
    if pilot is None:
        accounts, filter_type = (excluded, "DIFFERENCE") if excluded else (None, None)
    else:
        _check("pilot_accounts", pilot, *ACCOUNT)  # an empty list must not mean every account
        if both := sorted({*pilot} & {*excluded}):
            raise InputError(f"pilot_accounts: {both[0]} is in excluded_accounts too; keep it in one of them")
        accounts, filter_type = pilot, "INTERSECTION"
    return CfnStackSet.DeploymentTargetsProperty(
        organizational_unit_ids=units, accounts=accounts, account_filter_type=filter_type
    )


def _auto_deployment(is_pilot: bool) -> CfnStackSet.AutoDeploymentProperty:
    if is_pilot:  # automatic deployment may ignore the list of accounts, and so reach one that joins a unit
        return CfnStackSet.AutoDeploymentProperty(enabled=False)
    # A guard that stayed in an account that has left would go on changing tables, with nobody to update it.
    return CfnStackSet.AutoDeploymentProperty(enabled=True, retain_stacks_on_account_removal=False)


def _check(argument: str, values: Sequence[str], pattern: str, expected: str) -> None:
    if isinstance(values, str) or not values or len({*values}) < len(values):
        raise InputError(f"{argument}: give a list of at least one, and none twice")
    for value in values:
        if not Token.is_unresolved(value) and not re.fullmatch(pattern, value):
            raise InputError(f"{argument}: {value!r} is not {expected}")
