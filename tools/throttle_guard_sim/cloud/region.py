"""All the simulated services of one Region, put together."""

from collections.abc import Mapping

from botocore import xform_name

from throttle_guard_sim.cloud.account import Account, Json
from throttle_guard_sim.cloud.alarms import Alarms
from throttle_guard_sim.cloud.clock import Phase
from throttle_guard_sim.cloud.dynamodb import DynamoDB
from throttle_guard_sim.cloud.global_table import GlobalTables
from throttle_guard_sim.cloud.items import ItemStore
from throttle_guard_sim.cloud.lifecycle import Lifecycle
from throttle_guard_sim.cloud.messaging import EventBridge, Sns, Sqs
from throttle_guard_sim.cloud.metrics import Metrics
from throttle_guard_sim.cloud.physics import Table
from throttle_guard_sim.cloud.registry import ServiceQuotas, Sts, Tagging
from throttle_guard_sim.cloud.replicas import Replicas
from throttle_guard_sim.cloud.requests import Requests
from throttle_guard_sim.cloud.rules import AlarmRule
from throttle_guard_sim.cloud.scaling import AutoScaling
from throttle_guard_sim.cloud.wire import Call, Wire
from throttle_guard_sim.scenario import TableSpec


class Region:
    def __init__(
        self, account: Account, wire: Wire, global_tables: GlobalTables, alarm_queries: Mapping[str, str]
    ) -> None:
        self.name, self.account, self.wire, clock = account.region, account, wire, account.clock
        self.dynamodb, self.items = DynamoDB(account, global_tables), ItemStore()
        self.scaling = AutoScaling(account)
        self.scaling.on_registered = global_tables.replicate_bounds
        self.metrics, self.events, self.sns = Metrics(account), EventBridge(account), Sns(account)
        self.sqs = Sqs(clock)
        self.alarms = Alarms(account, self.metrics, self.events, alarm_queries)
        self.rule = AlarmRule(account, self.metrics, alarm_queries)
        self._services: dict[str, tuple[object, ...]] = {
            "application-autoscaling": (self.scaling,),
            "cloudwatch": (self.metrics, self.alarms),
            "dynamodb": (
                self.dynamodb,
                Lifecycle(account),
                Requests(account, self.metrics),
                Replicas(account, global_tables),
            ),
            "events": (self.events, self.rule),
            "resourcegroupstaggingapi": (Tagging(account),),
            "service-quotas": (ServiceQuotas(account),),
            "sns": (self.sns,),
            "sqs": (self.sqs,),
            "sts": (Sts(),),
        }
        to_whole_minute = -account.second % 60
        clock.every_minute(to_whole_minute, self.metrics.sample_account, Phase.METRICS)
        clock.every_minute(to_whole_minute + 60 + account.aws.metric_lag_seconds, self._publish_minute, Phase.METRICS)

    def add_table(self, name: str, spec: TableSpec) -> Table:
        table = self.account.add_table(name, spec)
        self.scaling.adopt(table)
        return table

    def _publish_minute(self) -> None:
        self.account.advance()
        self.scaling.evaluate()
        self.alarms.evaluate()

    def answer(self, call: Call) -> Json:
        if self.account.aws.call_seconds:
            self.account.clock.sleep(self.account.aws.call_seconds)
        if self.items.can_answer(call.operation, call.request):
            return self.items.answer(call.operation, call.request)
        for service in self._services.get(call.service, ()):
            if operation := getattr(service, xform_name(call.operation), None):
                reply: Json = operation(call.request)
                return reply
        raise NotImplementedError(f"{call.service}:{call.operation} is not simulated")
