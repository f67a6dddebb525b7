"""A bucket from which every account of an organization can take the functions' zip."""

from pathlib import Path

from aws_cdk import RemovalPolicy, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_logs as logs
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_s3_assets as assets
from aws_cdk import aws_s3_deployment as deployment
from constructs import Construct

from throttle_guard_cdk.nag import acknowledge, acknowledge_wildcard


class CodeBucket(Construct):
    """Whoever can write here runs code in every account. So only the upload's role can, and old versions are kept."""

    def __init__(self, scope: Construct, id: str, *, name: str, organization_id: str, zip_file: Path) -> None:
        super().__init__(scope, id)
        self.bucket = s3.Bucket(
            self,
            "Bucket",
            bucket_name=name,
            block_public_access=s3.BlockPublicAccess.BLOCK_ALL,
            encryption=s3.BucketEncryption.S3_MANAGED,  # another account cannot use the AWS managed KMS key
            enforce_ssl=True,
            versioned=True,
            # A name that is given up can be taken by anyone, and a stack that outlives the set still names it.
            removal_policy=RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
        )
        acknowledge(self.bucket, "S1", "It holds only code, and keeps every version of it.")
        uploader = iam.Role(self, "Uploader", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"))
        objects = [self.bucket.arn_for_objects("*")]
        self.bucket.add_to_resource_policy(
            iam.PolicyStatement(
                principals=[iam.OrganizationPrincipal(organization_id)], actions=["s3:GetObject"], resources=objects
            )
        )
        self.bucket.add_to_resource_policy(
            iam.PolicyStatement(
                effect=iam.Effect.DENY,
                principals=[iam.AnyPrincipal()],
                actions=["s3:DeleteObject", "s3:DeleteObjectVersion", "s3:PutObject"],
                resources=objects,
                conditions={"ArnNotEquals": {"aws:PrincipalArn": uploader.role_arn}},
            )
        )
        self._upload(zip_file, uploader)

    def _upload(self, zip_file: Path, role: iam.Role) -> None:
        log_group = logs.LogGroup(
            self, "Logs", retention=logs.RetentionDays.THREE_MONTHS, removal_policy=RemovalPolicy.DESTROY
        )
        log_group.grant_write(role)
        # The upload unpacks its source, so the zip travels inside another.
        source = assets.Asset(self, "Source", path=str(zip_file.parent), exclude=["*", ".*", f"!{zip_file.name}"])
        deployment.BucketDeployment(
            self,
            "Upload",
            sources=[deployment.Source.bucket(source.bucket, source.s3_object_key)],
            destination_bucket=self.bucket,
            prune=False,  # a rollback needs the earlier zip
            role=role,
            log_group=log_group,
        )
        granted = "The CDK's BucketDeployment grants this, on its source and its destination."
        for action in ("Abort*", "DeleteObject*", "GetBucket*", "GetObject*", "List*"):
            acknowledge(role, f"IAM5[Action::s3:{action}]", granted)
        for bucket in (source.bucket, self.bucket):
            acknowledge_wildcard(role, bucket.arn_for_objects("*"), granted)
        # The function is a singleton, which the CDK puts at the top of the stack.
        for child in Stack.of(self).node.children:
            if child.node.id.startswith("Custom::CDKBucketDeployment"):
                acknowledge(child, "L1", "The CDK chooses the runtime of its own function.")
