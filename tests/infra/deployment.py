"""A guard on MiniStack, with a queue that receives its messages."""

import datetime as dt
import json

from tests.infra.events import contributor_event
from tests.infra.ministack import eventually
from throttle_guard.names import LEDGER_NAME

STACK = "ThrottleGuard"
APPROVED = ("--require-approval", "never")


class Deployment:
    def __init__(self, aws, template):
        self.aws, self.template = aws, template
        self._received = []
        self._queue = aws.client("sqs").create_queue(QueueName="inbox")["QueueUrl"]

    def create_stack(self, **parameters):
        """Without the CDK, as StackSets and Terraform do it. The bundle must be in its bucket."""
        cloudformation = self.aws.client("cloudformation")
        cloudformation.create_stack(
            StackName=STACK,
            TemplateBody=json.dumps(self.template.document, separators=(",", ":")),
            Parameters=[{"ParameterKey": key, "ParameterValue": value} for key, value in parameters.items()],
            Capabilities=["CAPABILITY_IAM"],
        )
        cloudformation.get_waiter("stack_create_complete").wait(StackName=STACK, WaiterConfig={"Delay": 1})
        self._subscribe()

    def delete_stack(self):
        cloudformation = self.aws.client("cloudformation")
        cloudformation.delete_stack(StackName=STACK)
        cloudformation.get_waiter("stack_delete_complete").wait(StackName=STACK, WaiterConfig={"Delay": 1})

    def stack(self):
        (stack,) = self.aws.client("cloudformation").describe_stacks(StackName=STACK)["Stacks"]
        return stack

    def _subscribe(self):
        (topic,) = [output["OutputValue"] for output in self.stack()["Outputs"] if output["OutputKey"] == "Topic"]
        queue = self.aws.client("sqs").get_queue_attributes(QueueUrl=self._queue, AttributeNames=["QueueArn"])
        self.aws.client("sns").subscribe(TopicArn=topic, Protocol="sqs", Endpoint=queue["Attributes"]["QueueArn"])

    def ledger(self):
        """The table's ID, which a replacement would change, and all its items."""
        dynamodb = self.aws.client("dynamodb")
        pages = dynamodb.get_paginator("scan").paginate(TableName=LEDGER_NAME)
        items = {(item["pk"]["S"], item["sk"]["S"]): item for page in pages for item in page["Items"]}
        return dynamodb.describe_table(TableName=LEDGER_NAME)["Table"]["TableId"], items

    def invoke(self, handler, event):
        function = self.aws.client("cloudformation").describe_stack_resource(
            StackName=STACK, LogicalResourceId=self.template.function(handler)
        )["StackResourceDetail"]["PhysicalResourceId"]
        reply = self.aws.client("lambda").invoke(FunctionName=function, Payload=json.dumps(event))
        assert "FunctionError" not in reply, reply["Payload"].read()

    def alarm(self, table):
        """MiniStack neither sends an alarm's event nor lets anyone else, so the function is invoked directly."""
        event = contributor_event("throttle-guard-table-writes", {"TableName": table}, account=self.aws.account)
        self.invoke("signal", event)

    def messages_with(self, *words):
        """The SNS messages so far whose subject has all the words."""
        sqs = self.aws.client("sqs")
        while batch := sqs.receive_message(QueueUrl=self._queue, VisibilityTimeout=3600).get("Messages"):
            self._received += [json.loads(message["Body"]) for message in batch]
        return [each for each in self._received if all(word in each["Subject"] for word in words)]

    def message_with(self, *words):
        return eventually(lambda: self.messages_with(*words))[0]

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


class CdkDeployment(Deployment):
    """In a bootstrapped account."""

    def __init__(self, aws, assembly):
        super().__init__(aws, assembly.template)
        self.assembly = assembly
        aws.cdk("bootstrap", f"aws://{aws.account}/us-east-1", "--app", assembly.path)

    def deploy(self, assembly=None):
        self.aws.cdk("deploy", "--app", (assembly or self.assembly).path, *APPROVED)
        self._subscribe()

    def destroy(self):
        self.aws.cdk("destroy", "--force", "--app", self.assembly.path)
