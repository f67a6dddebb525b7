"""The hook on what aioboto3 makes. test_asyncio.py runs this file in an environment that has aioboto3."""

import aioboto3
import pytest

from throttle_guard.client import attach

ORDERS = ("orders", None, "write", "TableWriteProvisionedThroughputExceeded")


async def test_a_client_is_reported_with_its_sessions_credentials(aws, reported):
    aws.throttle()
    async with aioboto3.Session("SESSION", "testing").client("dynamodb") as dynamodb:
        await attach(dynamodb).put_item(TableName="orders", Item={"pk": {"S": "a"}})
    assert reported() == {ORDERS: (1, 1, 1)}
    assert "Credential=SESSION/" in aws.signatures[0]


async def test_a_resource_reports_its_tables_with_the_size_of_their_items(aws, reported):
    aws.throttle()
    async with aioboto3.Session().resource("dynamodb") as dynamodb:
        table = await attach(dynamodb).Table("orders")
        await table.put_item(Item={"pk": "a", "note": "x" * 2500})
    assert reported() == {ORDERS: (1, 1, 3)}  # 2,500 bytes take three write units of 1 KB.


async def test_an_item_that_a_tables_batch_writer_resends_counts_as_a_retry(aws, reported):
    for _ in range(2):
        aws.succeed(UnprocessedItems={"orders": [{"PutRequest": {"Item": {"pk": {"S": "b"}}}}]})
    async with aioboto3.Session().resource("dynamodb") as dynamodb:
        table = attach(await dynamodb.Table("orders"))
        async with table.batch_writer() as batch:
            await batch.put_item(Item={"pk": "a"})
            await batch.put_item(Item={"pk": "b"})
    assert reported() == {("orders", None, "write", None): (1, 2, 1)}


async def test_a_resource_that_is_not_open_and_a_table_that_is_not_awaited_are_explained(aws):
    unopened = aioboto3.Session().resource("dynamodb")
    with pytest.raises(TypeError, match="Attach what `async with` or `await` gives you"):
        attach(unopened)
    async with unopened as dynamodb:
        pending = dynamodb.Table("orders")
        with pytest.raises(TypeError, match="Attach what `async with` or `await` gives you"):
            attach(pending)
        await pending
