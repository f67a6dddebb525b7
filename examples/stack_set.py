"""A guard in every account of an organizational unit, in two Regions.

throttle-guard export build/guard
npx cdk deploy --all --app ".venv/bin/python examples/stack_set.py"
"""

from aws_cdk import App, Environment

from throttle_guard_cdk import ThrottleGuardRollout

app = App()
ThrottleGuardRollout(
    app,
    "ThrottleGuardProduction",
    export="build/guard",
    organization_id="o-a1b2c3d4e5",
    organizational_unit_ids=["ou-ab12-c3d4e5f6"],
    regions=["eu-west-1", "us-east-1"],
    bucket_prefix="example-throttle-guard-production",
    env=Environment(account="111111111111", region="us-east-1"),
    delegated_admin=True,
)
app.synth()
