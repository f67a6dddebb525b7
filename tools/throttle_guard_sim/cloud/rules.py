"""The EventBridge rule between the grouped alarms and the guard: what ListRules and its metrics show of it."""

import json
from collections.abc import Iterable

from throttle_guard_sim.cloud.account import Account, Json
from throttle_guard_sim.cloud.metrics import Metrics

NAME = "ThrottleGuard-Contributors"
DETAIL_TYPE = "CloudWatch Alarm Contributor State Change"


class AlarmRule:
    def __init__(self, account: Account, metrics: Metrics, alarms: Iterable[str]) -> None:
        self._account, self._metrics = account, metrics
        self._pattern = {"detail-type": [DETAIL_TYPE], "detail": {"alarmName": list(alarms)}}
        self.is_enabled = self.may_invoke = True

    def list_rules(self, request: Json) -> Json:
        state = "ENABLED" if self.is_enabled else "DISABLED"
        return {"Rules": [{"Name": NAME, "State": state, "EventPattern": json.dumps(self._pattern)}]}

    def delivers(self, event: Json) -> bool:
        """Whether an event that is bound for a function gets there. Events of other kinds have other rules."""
        if event.get("detail-type") != DETAIL_TYPE:
            return True
        if self.is_enabled:
            metric = "SuccessfulInvocationAttempts" if self.may_invoke else "FailedInvocations"
            self._metrics.counts["AWS/Events", metric, NAME][int(self._account.second // 60)] += 1
        return self.is_enabled and self.may_invoke
