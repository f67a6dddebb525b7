"""The links from a throttled request to a message: what proves each, and what to suspect when nothing does."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from throttle_guard.aws import metrics
from throttle_guard.aws.errors import AwsError, translated
from throttle_guard.context import Context
from throttle_guard.controller import operator
from throttle_guard.core import text
from throttle_guard.core.config import Profile
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.change import Fault
from throttle_guard.core.model.events import EventName
from throttle_guard.core.model.state import Notice
from throttle_guard.core.model.table import Side, Table
from throttle_guard.core.tuning import BLIP_MINUTES, BLIP_THROTTLES_PER_MINUTE
from throttle_guard.names import DETAIL_TYPES, alarm_query
from throttle_guard.notify.wording import phrases
from throttle_guard_cli.drill.plan import LIMIT_UNITS, MOST_DEMAND_UNITS, Trial

READ_THE_LOG = "Read the functions' log group."
TRY_AGAIN = "That says nothing about the guard. Try again, from a faster link if this one is slow."


class State(StrEnum):
    OK = "ok"
    BROKEN = "broken"
    UNPROVEN = "unproven"  # the configuration, the caller's rights or DynamoDB's burst credit leave it untested
    NOT_REACHED = "not-reached"


class Verdict(NamedTuple):
    state: State
    detail: str = ""
    at: float | None = None


@dataclass(frozen=True)
class Pending:
    """No proof yet. If none comes in time, the verdict is `state`, and `suspicion` is its detail."""

    suspicion: str
    state: State = State.BROKEN


class Chain:
    """One trial's links. Each link has a method of the same name, which looks for the link's proof."""

    def __init__(self, context: Context, profile: Profile, trial: Trial, describe: Callable[[str], Table]) -> None:
        self._context, self._profile, self.trial, self._describe = context, profile, trial, describe
        self.started_at = context.clock.now()
        self.throttled_at: float | None = None
        self.alarmed_at: float | None = None  # by CloudWatch's clock
        self._throttles: Counter[float] = Counter()  # by minute
        self.verdicts: dict[str, Verdict] = {}
        self._diagnosed: Notice | None = None

    @property
    def needs_load(self) -> bool:
        return "change" not in self.verdicts

    @property
    def is_settled(self) -> bool:
        return len(self.verdicts) == len(LINKS)

    def note_throttle(self) -> None:
        now = self._context.clock.now()
        self.throttled_at = self.throttled_at or now
        self._throttles[now // MINUTE] += 1

    def advance(self) -> dict[str, Verdict]:
        """Check each link whose predecessor has a verdict, and return the verdicts that are new."""
        known = set(self.verdicts)
        for name, link in LINKS.items():
            before = self.verdicts.get(link.after) if link.after else Verdict(State.OK, at=self.started_at)
            if name in known or before is None:
                continue
            found = Verdict(State.NOT_REACHED) if before.at is None else link.look(self)
            if isinstance(found, Verdict):
                self.verdicts[name] = found
            elif self._context.clock.now() > (before.at or 0) + link.patience_seconds:
                self.verdicts[name] = Verdict(found.state, found.suspicion)
        return {name: verdict for name, verdict in self.verdicts.items() if name not in known}

    def throttle(self) -> Verdict | Pending:
        if self.throttled_at:
            return Verdict(State.OK, f"DynamoDB turned a request away at a limit of {LIMIT_UNITS}.", self.throttled_at)
        return self._anticipated() or Pending(
            f"DynamoDB throttled nothing, at up to {MOST_DEMAND_UNITS} units a second against a limit of "
            f"{LIMIT_UNITS}. {TRY_AGAIN}",
            State.UNPROVEN,
        )

    def alarm(self) -> Verdict | Pending:
        name, index = self.trial.alarm, self.trial.side.index
        wanted = {"TableName": self.trial.table} | ({"GlobalSecondaryIndexName": index} if index else {})
        try:
            contributors = self._contributors()
        except AwsError as error:
            if not error.code.startswith("ResourceNotFound"):
                raise
            return Verdict(State.BROKEN, f"The alarm {name} does not exist. Check the stack for drift.")
        for contributor in contributors:
            if contributor["ContributorAttributes"] == wanted:
                at = contributor.get("StateTransitionedTimestamp")
                self.alarmed_at = at.timestamp() if at else None
                return Verdict(State.OK, f"{name} named it.", self.alarmed_at or self._context.clock.now())
        if not self._sum(metrics.throttled(self.trial.table, self.trial.side), self.started_at):
            return Pending(f"CloudWatch has no metric of these throttles, so {name} had nothing to see. Try again.")
        query = alarm_query(name, self._context.config.cloudwatch.monitoring_account)
        return Pending(
            f"CloudWatch has the throttles, but {name} never named the table. A query with the wrong dimensions "
            f"matches nothing and stays OK. Check the alarm's threshold, and that its query is: {query}"
        )

    def rule(self) -> Verdict | Pending:
        """The timer also finds what the alarms name, so only EventBridge can say whether its rule delivered."""
        masked = "The timer makes up for it, up to a minute late."
        try:
            rule = self._rule
        except AwsError as error:
            if error.fault != Fault.DENIED:
                raise
            return Verdict(State.UNPROVEN, "Without events:ListRules, the drill cannot tell the rule from the timer.")
        if rule is None:
            return Verdict(State.BROKEN, f"No EventBridge rule names the alarm. Check the stack for drift. {masked}")
        name, alarmed_at = rule["Name"], self.verdicts["alarm"].at or 0
        if rule["State"] == "DISABLED":
            command = f"aws events enable-rule --region {self._context.region} --name {name}"
            return Verdict(State.BROKEN, f"The rule is disabled. {masked} Run: {command}")
        if self._sum(_rule_metric("SuccessfulInvocationAttempts", name), alarmed_at):
            return Verdict(State.OK, f"{name} invoked the signal function.", alarmed_at)
        if self._sum(_rule_metric("FailedInvocations", name), alarmed_at):
            fix = "Its dead-letter queue says why; check that the function's policy admits the rule."
            return Verdict(State.BROKEN, f"{name} could not invoke the signal function. {fix} {masked}")
        return Pending(f"EventBridge's metrics show no delivery by {name}. Check its pattern and its target. {masked}")

    def diagnosis(self) -> Verdict | Pending:
        diagnoses = self._about_the_side(EventName.THROTTLED, EventName.REDIAGNOSED)
        for notice in diagnoses:
            if notice.cause == self.trial.cause:
                self._diagnosed = diagnoses[0]  # only the first is sent at once
                return Verdict(State.OK, phrases.sentence(notice.headline), notice.at)
        if anticipated := self._anticipated(before=diagnoses[0].at if diagnoses else math.inf):
            return anticipated
        if told := [*diagnoses, *self._notices(EventName.FAILED)]:
            return Pending(f"Expected {self.trial.cause}, but the guard says: {told[-1].headline}. {told[-1].detail}")
        now, ran_at = self._context.clock.now(), self._context.ledger.account().timer_ran_at or 0
        if ran_at < now - 3 * MINUTE:
            return Pending(
                f"The functions are not running: the timer last did at {text.when(ran_at, now)}. "
                f"Check their concurrency, and the timer's rule. {READ_THE_LOG}"
            )
        if len(self._throttles) < BLIP_MINUTES and max(self._throttles.values()) < BLIP_THROTTLES_PER_MINUTE:
            return Pending(f"DynamoDB throttled too little to make an incident. {TRY_AGAIN}", State.UNPROVEN)
        return Pending(f"The guard's timer runs, but no incident was opened. {READ_THE_LOG}")

    def change(self) -> Verdict | Pending:
        side = self.trial.side
        if self.trial.remedy not in self._profile.remedies:
            return Verdict(State.UNPROVEN, f'The profile "{self._profile.name}" does not allow {self.trial.remedy}.')
        if raises := self._raises():
            table = self._describe(self.trial.table)
            if side in table.sides and table.limit(side) > LIMIT_UNITS and not table.sides[side].is_updating:
                return Verdict(State.OK, phrases.sentence(raises[0].headline), self._context.clock.now())
            return Pending(f"The guard {raises[0].headline}, but the table does not show it. Look in CloudTrail.")
        for notice in self._notices(EventName.FAILED):
            if side.direction in notice.headline.split():
                return Verdict(State.BROKEN, f"{phrases.sentence(notice.headline)} {notice.detail}")
        # One notice of a blocker can stand for both sides of a table.
        blocked = self._about_the_side(EventName.REFUSED) or self._notices(EventName.REFUSED)
        return Pending(f"The guard changed nothing. {blocked[-1].detail if blocked else READ_THE_LOG}")

    def message(self) -> Verdict | Pending:
        """SNS has a notice once it is no longer in the outbox, in a waiting digest or in an unsent message."""
        notice, table = self._diagnosed, self.trial.table
        state = self._context.ledger.state(table)
        unsent, digest = self._context.ledger.mail()
        if (state and notice in state.outbox) or any(notice in entry.notices for entry in digest.values()):
            return Pending(f"The guard has not tried to send its message. {READ_THE_LOG}")
        refused = {message.format for message in unsent.values() if table in message.body}
        if forms := sorted(refused - DETAIL_TYPES.keys()):
            return Pending(
                f"SNS does not take the message for the {' or '.join(forms)} topic. Check that the topic exists, and "
                f"that its policy and its KMS key admit the guard's role. {READ_THE_LOG}"
            )
        bus = self._context.config.notify.event_bus
        if refused:
            return Pending(f"{bus} does not take the message. Check that its policy admits the guard. {READ_THE_LOG}")
        # EventBridge also accepts an event that no rule matches, or whose bus does not exist.
        accepted = "SNS and EventBridge accepted it. Check that the hub passed it on." if bus else "SNS accepted it."
        return Verdict(State.OK, accepted, self._context.clock.now())

    def _anticipated(self, before: float = math.inf) -> Pending | None:
        """Pending if the guard raised the limit before it throttled, as a profile that anticipates may. Else None."""
        if early := [notice for notice in self._raises() if notice.at < before]:
            return Pending(f"The guard acted ahead of the throttling: it {early[0].headline}.", State.UNPROVEN)
        return None

    def _raises(self) -> list[Notice]:
        return [notice for notice in self._notices(EventName.RAISED) if _changes_side(notice, self.trial.side)]

    def _notices(self, *events: EventName) -> list[Notice]:
        return [notice for notice in operator.history(self._context, self.trial.table) if notice.event in events]

    def _about_the_side(self, *events: EventName) -> list[Notice]:
        state = self._context.ledger.state(self.trial.table)
        incident = state and state.incident(self.trial.side)
        return [notice for notice in self._notices(*events) if notice.incident == incident.id] if incident else []

    @translated()
    def _contributors(self) -> list[Any]:
        found: list[Any] = []
        token: dict[str, str] = {}
        while True:  # boto3 has no paginator for it
            page = self._context.aws.cloudwatch.describe_alarm_contributors(AlarmName=self.trial.alarm, **token)
            found += page["AlarmContributors"]
            if not page.get("NextToken"):
                return found
            token = {"NextToken": page["NextToken"]}

    @cached_property
    @translated()
    def _rule(self) -> Any:
        pages = self._context.aws.session.client("events").get_paginator("list_rules").paginate()
        rules = (rule for page in pages for rule in page["Rules"])
        marks = ("Alarm Contributor State Change", f'"{self.trial.alarm}"')  # CloudFormation makes up its name
        return next((rule for rule in rules if all(mark in rule.get("EventPattern", "") for mark in marks)), None)

    def _sum(self, query: metrics.Query, since: float) -> float:
        return sum(
            metrics.fetch(self._context.aws, {0: query}, since - 1, self._context.clock.now() + MINUTE)[0].values()
        )


def _rule_metric(name: str, rule: str) -> metrics.Query:
    metric = {"Namespace": "AWS/Events", "MetricName": name, "Dimensions": [{"Name": "RuleName", "Value": rule}]}
    return {"MetricStat": {"Metric": metric, "Period": MINUTE, "Stat": "Sum"}}


def _changes_side(notice: Notice, side: Side) -> bool:
    return any(change.setting == side.setting(change.setting.kind) for change in notice.changes)


class Link(NamedTuple):
    look: Callable[[Chain], Verdict | Pending]
    after: str | None
    patience_seconds: float


LINKS = {
    "throttle": Link(Chain.throttle, None, 10 * MINUTE),
    "alarm": Link(Chain.alarm, "throttle", 10 * MINUTE),
    "rule": Link(Chain.rule, "alarm", 8 * MINUTE),
    "diagnosis": Link(Chain.diagnosis, "alarm", 6 * MINUTE),  # slight throttling counts only in its third minute
    "change": Link(Chain.change, "diagnosis", 7 * MINUTE),  # an error is reported after five minutes
    "message": Link(Chain.message, "diagnosis", 6 * MINUTE),  # a digest can take three minutes
}


def longest_seconds(name: str | None) -> float:
    """How long it can take to give up on a link."""
    return LINKS[name].patience_seconds + longest_seconds(LINKS[name].after) if name else 0
