"""Writes the guard as a plain CloudFormation template and a zip, which deploy with no CDK and no bootstrap."""

import hashlib
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from aws_cdk import App, Aws, BootstraplessSynthesizer, CfnCondition, CfnParameter, Fn
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_s3 as s3

from throttle_guard.core.config import Config
from throttle_guard.inputs import InputError
from throttle_guard_cdk.bundle import Bundle, find_compiler
from throttle_guard_cdk.people import PeoplePolicies
from throttle_guard_cdk.stack import ThrottleGuardStack, synthesize

TEMPLATE_FILE = "template.json"
METADATA_KEY = "ThrottleGuardZip"  # in the template's Metadata: the name of the zip that belongs to it
# As in cdk.json, so that the template is the one that `cdk deploy` would deploy.
CONTEXT = {"@aws-cdk/aws-iam:minimizePolicies": True, "@aws-cdk/core:validateAgainstDefaultRules": True}
AS_EXPORTED = "as-exported"
BOUNDARY_PARAMETER = "PermissionsBoundary"
POLICY_NAME = r"([\w+=,.@-]+/)*[\w+=,.@-]+"  # after its path, if it has one
ANY_GUARDS_TOPIC = "arn:*:sns:*:*:*GuardTopics*"  # CloudFormation puts the logical ID into a topic's name
UNIX = 3  # ZipInfo.create_system, without which the files' modes are ignored


@dataclass(frozen=True)
class Export:
    """The zip holds the configuration that the template's permissions follow, so they go together."""

    template: Path
    zip: Path

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            zip_name = json.loads((folder / TEMPLATE_FILE).read_bytes())["Metadata"][METADATA_KEY]
            (folder / zip_name).stat()
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(f"{folder} holds no complete export; write one with `throttle-guard export`") from error
        return cls(folder / TEMPLATE_FILE, folder / zip_name)

    @property
    def read_only_policy(self) -> Path:
        return self.template.with_name("read-only-policy.json")

    @property
    def on_call_policy(self) -> Path:
        return self.template.with_name("on-call-policy.json")

    def has_parameter(self, name: str) -> bool:
        return name in json.loads(self.template.read_bytes())["Parameters"]


def export(config: Config, folder: Path, table_key_arns: Sequence[str] = ()) -> Export:
    """Write the files to `folder`. It replaces an earlier template and its policies, and leaves all else as it is."""
    code = _zipped(Bundle(config, find_compiler()))
    # CloudFormation notices new code only under a new key.
    zip_name = f"throttle-guard-{hashlib.sha256(code).hexdigest()[:32]}.zip"
    with TemporaryDirectory() as outdir:
        app = App(outdir=outdir, context=CONTEXT, analytics_reporting=False)
        stack = PlainStack(app, zip_name, config=config, table_key_arns=table_key_arns)
        template = synthesize(app).get_stack_artifact(stack.artifact_id).template

    written = Export(folder / TEMPLATE_FILE, folder / zip_name)
    folder.mkdir(parents=True, exist_ok=True)
    written.zip.write_bytes(code)  # first, so that no template names a zip that is missing
    # Without white space, the default template is within the 51,200 bytes that CloudFormation takes in a request.
    written.template.write_text(json.dumps(template, separators=(",", ":")), encoding="utf-8")
    # Files, not resources: a permission set can hold one for every account, and an attached policy can block a delete.
    policies = PeoplePolicies([ANY_GUARDS_TOPIC], stack.guard.people_policies.table_keys)
    written.read_only_policy.write_text(json.dumps(policies.read_only(), indent=2), encoding="utf-8")
    written.on_call_policy.write_text(json.dumps(policies.on_call(), indent=2), encoding="utf-8")
    return written


class PlainStack(ThrottleGuardStack):
    """Has no assets. Its parameters say where the zip is."""

    def __init__(self, app: App, zip_name: str, **options: Any) -> None:
        self._zip_name = zip_name
        # Some logical IDs derive from the stack's. With that of app.py, this template can update a `cdk deploy`.
        super().__init__(app, "ThrottleGuard", synthesizer=BootstraplessSynthesizer(), **options)
        self.add_metadata(METADATA_KEY, zip_name)
        self._add_permissions_boundary()

    def _add_permissions_boundary(self) -> None:
        """By name, since its ARN differs in each account of a StackSet."""
        name = CfnParameter(
            self,
            BOUNDARY_PARAMETER,
            description="A managed policy in this account, to be the permissions boundary of every role. Optional.",
            default="",
            allowed_pattern=f"({POLICY_NAME})?",
            constraint_description="must be the policy's name, after its path if it has one, and not its ARN",
        ).value_as_string
        arn = self.format_arn(service="iam", region="", resource="policy", resource_name=name)
        arn_if_given = self._if_equal("HasNoBoundary", name, "", Aws.NO_VALUE, arn)
        iam.PermissionsBoundary.of(self).apply(
            iam.ManagedPolicy.from_managed_policy_arn(self, "Boundary", arn_if_given)
        )

    def _uploaded_code(self) -> lambda_.Code:
        bucket = CfnParameter(
            self,
            "CodeBucket",
            description="The bucket that holds the zip. Lambda needs it in the stack's own Region.",
            allowed_pattern="[a-z0-9][a-z0-9.-]{1,62}",
        ).value_as_string
        per_region = CfnParameter(
            self,
            "CodeBucketPerRegion",
            description="If true, the bucket's name is CodeBucket, a hyphen and the Region, as a StackSet needs it.",
            allowed_values=["false", "true"],
            default="false",
        ).value_as_string
        # The zip's name is not the default: an update that kept the previous value would go on running the old code.
        key = CfnParameter(
            self, "CodeKey", description=f"The zip's key. '{AS_EXPORTED}' means {self._zip_name}.", default=AS_EXPORTED
        ).value_as_string
        bucket_name = self._if_equal("HasBucketPerRegion", per_region, "true", f"{bucket}-{Aws.REGION}", bucket)
        return lambda_.Code.from_bucket(
            s3.Bucket.from_bucket_name(self, "Code", bucket_name),
            self._if_equal("HasExportedKey", key, AS_EXPORTED, self._zip_name, key),
        )

    def _ledger_revision(self) -> str:
        """A parameter in place of the time, so that the same configuration always gives the same template."""
        description = "Give it a new value to have an update check the ledger, and create it if it was deleted."
        return CfnParameter(self, "LedgerRevision", description=description, default="0").value_as_string

    def _if_equal(self, id: str, parameter: str, value: str, then: str, otherwise: str) -> str:
        condition = CfnCondition(self, id, expression=Fn.condition_equals(parameter, value))
        return Fn.condition_if(condition.logical_id, then, otherwise).to_string()


def _zipped(bundle: Bundle) -> bytes:
    """The same bundle gives the same bytes: the files are in order, and carry no time."""
    archive = io.BytesIO()
    with TemporaryDirectory() as scratch, ZipFile(archive, "w") as zip_file:
        bundle.build(Path(scratch))
        for path in sorted(Path(scratch).rglob("*")):
            entry = ZipInfo(path.relative_to(scratch).as_posix() + ("/" if path.is_dir() else ""))
            entry.create_system, entry.external_attr = UNIX, path.stat().st_mode << 16
            zip_file.writestr(entry, b"" if path.is_dir() else path.read_bytes(), ZIP_DEFLATED)
    return archive.getvalue()
