"""The real `npx cdk deploy` and `npx cdk destroy`, against MiniStack. IAM is not enforced there."""

import datetime as dt
import json
import shutil
import time

import pytest

from tests.infra.events import contributor_event
from tests.infra.ministack import eventually, leave_out_what_it_cannot_create, running_ministack
from throttle_guard.aws.clients import Clients
from throttle_guard.aws.ledger import Ledger
from throttle_guard.client import Reporter

pytestmark = pytest.mark.xdist_group("assembly")

APPROVED = ("--require-approval", "never")
IMPORTING = "--import-existing-resources"


class Deployment:
    def __init__(self, aws, assembly):
        self.aws, self.assembly = aws, assembly
        self._received = []
        self._queue = aws.client("sqs").create_queue(QueueName="inbox")["QueueUrl"]

    def deploy(self, *options):
        self.aws.cdk("deploy", "--app", self.assembly.path, *APPROVED, *options)
        (stack,) = self.aws.client("cloudformation").describe_stacks(StackName="ThrottleGuard")["Stacks"]
        (topic,) = [output["OutputValue"] for output in stack["Outputs"] if output["OutputKey"] == "Topic"]
        queue = self.aws.client("sqs").get_queue_attributes(QueueUrl=self._queue, AttributeNames=["QueueArn"])
        self.aws.client("sns").subscribe(TopicArn=topic, Protocol="sqs", Endpoint=queue["Attributes"]["QueueArn"])

    def alarm(self, table):
        """MiniStack neither sends an alarm's event nor lets anyone else, so the function is invoked directly."""
        event = contributor_event("throttle-guard-table-writes", {"TableName": table})
        function = self.aws.client("cloudformation").describe_stack_resource(
            StackName="ThrottleGuard", LogicalResourceId=self.assembly.template.function("signal")
        )["StackResourceDetail"]["PhysicalResourceId"]
        reply = self.aws.client("lambda").invoke(FunctionName=function, Payload=json.dumps(event))
        assert "FunctionError" not in reply, reply["Payload"].read()

    def message_with(self, *words):
        """Waits for an SNS message whose subject has all the words."""
        sqs = self.aws.client("sqs")

        def look():
            reply = sqs.receive_message(QueueUrl=self._queue, MaxNumberOfMessages=10, VisibilityTimeout=3600)
            self._received += [json.loads(message["Body"]) for message in reply.get("Messages", [])]
            return [each for each in self._received if all(word in each["Subject"] for word in words)]

        return eventually(look)[0]

    def create_capped_table(self, name):
        self.aws.client("dynamodb").create_table(
            TableName=name,
            KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
            BillingMode="PAY_PER_REQUEST",
            OnDemandThroughput={"MaxWriteRequestUnits": 100},
        )

    def write_maximum(self, name):
        table = self.aws.client("dynamodb").describe_table(TableName=name)["Table"]
        return table["OnDemandThroughput"]["MaxWriteRequestUnits"]

    def throttle(self, name):
        self.create_capped_table(name)
        counts = {
            "ConsumedWriteCapacityUnits": 6000,
            "WriteThrottleEvents": 12000,
            "WriteMaxOnDemandThroughputThrottleEvents": 12000,
        }
        self.aws.client("cloudwatch").put_metric_data(
            Namespace="AWS/DynamoDB",
            MetricData=[
                {
                    "MetricName": metric,
                    "Dimensions": [{"Name": "TableName", "Value": name}],
                    "Timestamp": dt.datetime.now(dt.UTC) - dt.timedelta(minutes=minutes_ago),
                    "StatisticValues": {"Sum": count, "SampleCount": count, "Minimum": 1, "Maximum": 1},
                }
                for metric, count in counts.items()
                for minutes_ago in (1, 2, 3)
            ],
        )
        self.alarm(name)


@pytest.fixture(scope="module")
def guard(assembly, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ministack")
    emulated = assembly.runnable_copy(folder / "cdk.out")
    leave_out_what_it_cannot_create(emulated)
    with running_ministack(folder) as aws:
        aws.cdk("bootstrap", "--app", emulated.path)
        deployment = Deployment(aws, emulated)
        deployment.deploy()
        yield deployment


def test_the_deployed_bundle_turns_an_alarm_into_a_remedy_and_a_message(guard):
    guard.throttle("orders-alarm")

    message = guard.message_with("orders-alarm")
    assert message["MessageAttributes"]["cause"]["Value"] == "on-demand-maximum"
    assert guard.write_maximum("orders-alarm") > 100


def test_a_table_that_has_not_opted_in_is_diagnosed_and_left_alone(guard):
    guard.throttle("invoices")

    assert guard.message_with("invoices")["MessageAttributes"]["cause"]["Value"] == "on-demand-maximum"
    assert guard.write_maximum("invoices") == 100


def test_a_clients_report_travels_over_the_bus_to_a_remedy_and_a_message(guard):
    guard.create_capped_table("orders-hook")
    reporter = Reporter(guard.aws.client("events"), now=time.time)
    reason = "TableWriteMaxOnDemandThroughputExceeded"
    reporter.count("orders-hook", None, "write", reason, requests=5000, attempts=5000, units=1)
    reporter.flush()

    assert guard.message_with("orders-hook")["MessageAttributes"]["cause"]["Value"] == "on-demand-maximum"
    assert guard.write_maximum("orders-hook") > 100


@pytest.mark.parametrize("options", [[], [IMPORTING]])
def test_a_second_guard_in_the_region_is_refused(guard, tmp_path, options):
    second = shutil.copytree(guard.assembly.path, tmp_path / "cdk.out")
    manifest = json.loads((second / "manifest.json").read_text())
    manifest["artifacts"]["ThrottleGuard"]["properties"]["stackName"] = "Second"
    (second / "manifest.json").write_text(json.dumps(manifest))

    refusal = guard.aws.cdk("deploy", "--app", second, *APPROVED, *options, check=False)
    assert refusal.returncode
    assert "already exists" in refusal.stdout
    assert guard.aws.client("events").describe_event_bus(Name="throttle-guard")


def test_destroy_changes_no_table_and_names_the_raise_and_the_next_guard_takes_up_the_ledger(guard):
    guard.throttle("orders-left")
    guard.message_with("orders-left")
    raised = guard.write_maximum("orders-left")

    guard.aws.cdk("destroy", "--force", "--app", guard.assembly.path)
    assert "orders-left" in guard.message_with("removed")["Message"]
    assert guard.write_maximum("orders-left") == raised > 100

    # Without the option, AWS would refuse, and MiniStack puts an empty ledger in place of the old one.
    guard.deploy(IMPORTING)
    guard.alarm("orders-left")
    (hold,) = Ledger(Clients(guard.aws), time.time).record("orders-left").outstanding
    assert (hold.owner, hold.value) == (100, raised)
