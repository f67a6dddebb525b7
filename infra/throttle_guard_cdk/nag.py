"""Acknowledges cdk-nag findings one at a time, next to the code that causes each."""

from aws_cdk import Acknowledgment, Stack, Validations
from constructs import IConstruct


def acknowledge(scope: IConstruct, rule: str, reason: str) -> None:
    Validations.of(scope).acknowledge(Acknowledgment(id=f"AwsSolutions-{rule}", reason=reason))


def acknowledge_wildcard(scope: IConstruct, arn: str, reason: str) -> None:
    acknowledge(scope, f"IAM5[Resource::{_spell(Stack.of(scope).resolve(arn))}]", reason)


def _spell(value: object) -> str:
    """A CloudFormation expression, as cdk-nag writes it in the name of a finding."""
    match value:
        case {"Fn::Join": [str(separator), list(parts)]}:
            return separator.join(map(_spell, parts))
        case {"Ref": name}:
            return f"<{name}>"
        case {"Fn::GetAtt": [name, attribute]}:
            return f"<{name}.{attribute}>"
        case {"Fn::Sub": str(text)}:
            return text.replace("${", "<").replace("}", ">")
        case _:
            return str(value)
