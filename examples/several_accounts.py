"""A guard in each of several accounts and Regions. Each stands alone, with no cross-account role.

Deploy with: npx cdk deploy --all --app ".venv/bin/python examples/several_accounts.py"
"""

from aws_cdk import App, Environment

from throttle_guard.core.config import Config, Notify
from throttle_guard_cdk import ThrottleGuardStack

REGIONS = ("us-east-1", "eu-west-1")
ACCOUNTS = {  # a configuration can also be the path of a TOML file
    "111111111111": Config(default_profile="reversible", daily_budget_usd=20),
    "222222222222": Config(tag_profiles=("reversible",), notify=Notify(page_email=("pager@example.com",))),
}

app = App()
for account, config in ACCOUNTS.items():
    for region in REGIONS:
        ThrottleGuardStack(
            app,
            f"ThrottleGuard-{account}-{region}",
            stack_name="ThrottleGuard",
            env=Environment(account=account, region=region),
            config=config,
        )
app.synth()
