"""Forwards the alarms on the guard to the central bus. The functions put their messages there themselves."""

from collections.abc import Sequence

from aws_cdk import Stack
from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_sqs as sqs
from constructs import Construct


class AlarmForwarding(Construct):
    """Sends every change of state, OK included. It needs no function, so it works when none can run."""

    def __init__(self, scope: Construct, id: str, bus_arn: str, alarm_names: Sequence[str], undelivered: sqs.IQueue):
        super().__init__(scope, id)
        stack, bus = Stack.of(self), events.EventBus.from_event_bus_arn(self, "Bus", bus_arn)
        events.Rule(
            self,
            "Rule",
            description="Sends the alarms on throttle-guard itself to the central bus",
            event_pattern=events.EventPattern(
                source=["aws.cloudwatch"],
                account=[stack.account],
                region=[stack.region],
                detail_type=["CloudWatch Alarm State Change"],
                detail={"alarmName": alarm_names},
            ),
            targets=[targets.EventBus(bus, dead_letter_queue=undelivered)],
        )
