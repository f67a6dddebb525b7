"""The guard inside an application's own stack, looking after its table and using its topic."""

from aws_cdk import App, Stack
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_iam as iam
from aws_cdk import aws_sns as sns

from throttle_guard_cdk import ThrottleGuard

app = App()
stack = Stack(app, "Shop")
orders = dynamodb.TableV2(
    stack,
    "Orders",
    partition_key=dynamodb.Attribute(name="id", type=dynamodb.AttributeType.STRING),
    billing=dynamodb.Billing.on_demand(max_write_request_units=500),
)
checkout = iam.Role(stack, "Checkout", assumed_by=iam.ServicePrincipal("ecs-tasks.amazonaws.com"))

guard = ThrottleGuard(stack, "Guard", topic=sns.Topic(stack, "Operations"))
guard.protect(orders, "reversible")
guard.grant_send(checkout)  # for throttle_guard.client.attach
app.synth()
