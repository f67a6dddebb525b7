"""CloudWatch's grouped alarms. They are evaluated as each minute becomes visible, and report transitions only."""

import hashlib
from collections.abc import Mapping

from throttle_guard_sim.cloud.account import Account, Json, RefusedError, moment, paged
from throttle_guard_sim.cloud.messaging import EventBridge
from throttle_guard_sim.cloud.metrics import Metrics

MAX_CONTRIBUTORS = 100

Contributor = tuple[str, str | None]


class Alarms:
    def __init__(self, account: Account, metrics: Metrics, events: EventBridge, queries: Mapping[str, str]) -> None:
        self._account, self._metrics, self._events, self.queries = account, metrics, events, dict(queries)
        self._contributors: dict[str, list[Contributor]] = {name: [] for name in queries}
        self.evaluation_states: dict[str, str] = {}
        self._changed_at: dict[tuple[str, Contributor], float] = {}

    def evaluate(self) -> None:
        latest = range(self._account.visible_minutes - 1, self._account.visible_minutes)
        for name, query in self.queries.items():
            ranked = self._metrics.ranked(query, latest)[:MAX_CONTRIBUTORS]
            before, now = self._contributors[name], [(resource.table.name, resource.index) for resource, _ in ranked]
            self._contributors[name] = now
            were_listed, are_listed = set(before), set(now)
            for contributor in now:
                if contributor not in were_listed:
                    self._report(name, contributor, "ALARM")
            for contributor in before:
                if contributor not in are_listed:
                    self._report(name, contributor, "OK")

    def _report(self, name: str, contributor: Contributor, state: str) -> None:
        self._changed_at[name, contributor] = self._account.clock.now()
        detail = {
            "alarmName": name,
            "alarmContributor": {"id": _id(contributor), "attributes": _attributes(contributor)},
            "state": {"value": state},
            "configuration": {"metrics": [{"id": "expr_1", "expression": self.queries[name], "period": 60}]},
        }
        self._events.emit("default", "aws.cloudwatch", "CloudWatch Alarm Contributor State Change", detail)

    def describe_alarms(self, request: Json) -> Json:
        return {
            "MetricAlarms": [
                {"AlarmName": name, "StateValue": "ALARM" if self._contributors[name] else "OK"}
                | ({"EvaluationState": self.evaluation_states[name]} if name in self.evaluation_states else {})
                for name in self.queries
                if name in request.get("AlarmNames", self.queries)
            ]
        }

    def describe_alarm_contributors(self, request: Json) -> Json:
        if request["AlarmName"] not in self.queries:
            raise RefusedError("ResourceNotFoundException", "The alarm does not exist", 404)
        found = [
            {"ContributorId": _id(each), "ContributorAttributes": _attributes(each), "StateReason": "Threshold Crossed"}
            | {"StateTransitionedTimestamp": moment(self._changed_at[request["AlarmName"], each])}
            for each in sorted(self._contributors[request["AlarmName"]], key=_id)
        ]
        return paged(found, request.get("NextToken"), 50, "AlarmContributors")


def _id(contributor: Contributor) -> str:
    return hashlib.sha256(repr(contributor).encode()).hexdigest()[:16]


def _attributes(contributor: Contributor) -> dict[str, str]:
    table, index = contributor
    return {"TableName": table} | ({"GlobalSecondaryIndexName": index} if index else {})
