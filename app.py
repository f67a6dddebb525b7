"""The CDK app behind `npx cdk deploy`: one guard, in the account and Region of your AWS credentials."""

import sys

from aws_cdk import App, Validations
from cdk_nag import AwsSolutionsChecks

from throttle_guard.inputs import InputError
from throttle_guard_cdk import ThrottleGuardStack
from throttle_guard_cdk.bundle import BundlingError
from throttle_guard_cdk.stack import synthesize

app = App()
Validations.of(app).add_plugins(AwsSolutionsChecks(app))
key_arns = (app.node.try_get_context("table_key_arns") or "").replace(",", " ").split()
try:
    ThrottleGuardStack(app, "ThrottleGuard", config=app.node.try_get_context("config"), table_key_arns=key_arns)
    synthesize(app)
except (InputError, BundlingError) as error:
    sys.exit(str(error))
