"""A stack with nothing but the guard."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from aws_cdk import App, CfnOutput, Stack, cx_api
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from throttle_guard import names
from throttle_guard.core.config import Config
from throttle_guard.files import CONFIG_FILE
from throttle_guard.inputs import InputError
from throttle_guard_cdk.construct import ThrottleGuard
from throttle_guard_cdk.keys import import_table_key


class ThrottleGuardStack(Stack):
    """A `ThrottleGuard`, with outputs that say what to do next. Other arguments are those of any stack."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        config: Config | Path | str | None = None,
        table_key_arns: Sequence[str] = (),
        **options: Any,
    ) -> None:
        options.setdefault("description", "throttle-guard: diagnoses and remedies DynamoDB throttling")
        super().__init__(scope, id, **options)
        table_keys = [import_table_key(self, f"TableKey{number}", arn) for number, arn in enumerate(table_key_arns)]
        self.guard = ThrottleGuard(
            self,
            "Guard",
            config=config,
            table_keys=table_keys,
            code=self._uploaded_code(),
            ledger_revision=self._ledger_revision(),
        )

        topics = self.guard.topics
        named = {"": topics.text, "Chat": topics.chat, "Json": topics.json, "Pager": topics.pager}
        for name, topic in (named | {"Health": topics.health}).items():
            if topic:
                CfnOutput(self, f"{name}Topic", value=topic.topic_arn)
        if self.guard.dashboard:
            CfnOutput(self, "Dashboard", value=self.guard.dashboard.dashboard_name)
        CfnOutput(self, "Subscribers", value=_describe_subscribers(self.guard.config))
        CfnOutput(self, "Mode", value=describe_mode(self.guard.config))
        CfnOutput(self, "Version", value=names.VERSION)
        CfnOutput(self, "ConfigHash", value=self.guard.config.hash)

    def _uploaded_code(self) -> lambda_.Code | None:
        """None leaves the building and the upload to the CDK."""
        return None

    def _ledger_revision(self) -> str:
        """New at each synthesis, so that every deploy brings back a ledger that was deleted."""
        return datetime.now(UTC).isoformat()


def synthesize(app: App) -> cx_api.CloudAssembly:
    try:
        return app.synth()
    except RuntimeError as error:
        # Every error from the CDK arrives as a RuntimeError. One from a construct's validation says what to fix.
        if "Validation failed" not in str(error):
            raise
        raise InputError(str(error)) from error


def _describe_subscribers(config: Config) -> str:
    if config.notify.event_bus and not (config.notify.email or config.notify.page_email):
        return f"Messages and the guard's own alarms go to {config.notify.event_bus}, whose rules pass them on."
    if config.notify.pager and not (config.notify.email or config.notify.page_email):
        return "The stack subscribes nobody. Subscribe your pager's HTTPS URL to PagerTopic, with raw delivery off."
    if config.notify.email or config.notify.page_email:
        return "AWS e-mails each address in [notify] a link to confirm. Until it does, that address gets no messages."
    return (
        f'Nobody is subscribed yet. Put email = ["you@example.com"] under [notify] in {CONFIG_FILE} and deploy again.'
    )


def describe_mode(config: Config) -> str:
    if acting := sorted(profile.name for profile in config.profiles_in_use if profile.remedies):
        return f"Every table is watched. Those with these profiles may be changed: {', '.join(acting)}."
    return (
        f'Read-only. To opt a table in, put my-table = "reversible" under [tables] in {CONFIG_FILE} and deploy again. '
        f'Or deploy with tag_profiles = ["reversible"], and tag the table {names.TAG_KEY}=reversible.'
    )
