"""A stand-in for a central bus in another account and Region."""

import json

from throttle_guard import names
from throttle_guard_sim.cloud.account import ACCOUNT
from throttle_guard_sim.deployment import PAGER_TOPIC, SIGNAL

BUS = "arn:aws:events:eu-west-1:999999999999:event-bus/throttle-guard-hub"
ENVIRONMENT = {**SIGNAL.environment, names.TOPIC_VARIABLES[names.PAGER]: PAGER_TOPIC, names.EVENT_BUS_VARIABLE: BUS}
MAX_ENTRY_BYTES = 256 * 1024


class CentralBus:
    """Takes a simulated guard's events. Up to the minute `until`, each entry fails with `error`."""

    def __init__(self, simulation, error=None, until=float("inf")):
        self.events = []
        self._simulation, self._error, self._until = simulation, error, until
        simulation.guard.environment[names.EVENT_BUS_VARIABLE] = BUS
        simulation.region.wire.interceptors.append(self._answer)

    def details(self, detail_type):
        return [event["detail"] for event in self.events if event["detail-type"] == detail_type]

    def _answer(self, answer, call):
        if call.operation != "PutEvents":
            return answer(call)
        (entry,) = call.request["Entries"]
        assert entry["EventBusName"] == BUS
        assert len((entry["Source"] + entry["DetailType"] + entry["Detail"]).encode()) < MAX_ENTRY_BYTES
        if self._error and self._simulation.account.second < 60 * self._until:
            return {"FailedEntryCount": 1, "Entries": [{"ErrorCode": self._error, "ErrorMessage": "Not now"}]}
        detail = json.loads(entry["Detail"])
        envelope = {"account": ACCOUNT, "source": entry["Source"], "detail-type": entry["DetailType"]}
        self.events.append(envelope | {"detail": detail})
        return {"FailedEntryCount": 0, "Entries": [{"EventId": "0"}]}
