"""KMS keys as IAM grants them: which forms it can grant, and how a table's key is kept to DynamoDB."""

import re

from aws_cdk import ArnFormat, Stack, Token
from aws_cdk import aws_kms as kms
from constructs import Construct

from throttle_guard.inputs import InputError

KEY_ARN = r"arn:[^:]+:kms:[^:]+:[^:]+:key/.+"


def refuse_alias(argument: str, key: kms.IKey) -> None:
    """An alias in a policy's Resource grants nothing on its key, so the guard would deploy and then be denied.

    https://docs.aws.amazon.com/kms/latest/developerguide/cmks-in-iam-policies.html
    """
    # The CDK accepts an Alias wherever it takes a key, and `Key.from_key_arn` accepts an alias's ARN.
    if hasattr(key, "alias_name") or ":alias/" in key.key_arn:
        raise InputError(
            f"{argument}: {key.node.path} is an alias, and IAM cannot grant a key by its alias; pass the key itself, "
            'kms.Key.from_key_arn(...) with an ARN that ends in key/ID, or kms.Key.from_lookup(..., alias_name="...")'
        )


def import_table_key(scope: Construct, id: str, arn: str) -> kms.IKey:
    if not Token.is_unresolved(arn) and not re.fullmatch(KEY_ARN, arn):
        raise InputError(
            f'table_key_arns: "{arn}" is not the ARN of a key, and IAM cannot grant a key by its alias or ID; '
            f"give the ARN that this prints: aws kms describe-key --key-id {arn} --query KeyMetadata.Arn"
        )
    return kms.Key.from_key_arn(scope, id, arn)


def via_dynamodb(stack: Stack, key_arn: str) -> dict[str, dict[str, str]]:
    """The condition for a table's key. A replica's key is in that replica's Region, and a pattern may cover several."""
    region = stack.split_arn(key_arn, ArnFormat.SLASH_RESOURCE_NAME).region or ""
    operator = "StringLike" if "*" in region or "?" in region else "StringEquals"
    return {operator: {"kms:ViaService": f"dynamodb.{region}.amazonaws.com"}}
