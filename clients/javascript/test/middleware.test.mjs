/** What is reported, through the real SDK. */

import assert from "node:assert/strict";
import { once } from "node:events";
import { createRequire } from "node:module";
import process from "node:process";
import { test } from "node:test";

import { DynamoDB } from "@aws-sdk/client-dynamodb";
import { EventBridgeClient } from "@aws-sdk/client-eventbridge";
import { DynamoDBDocument } from "@aws-sdk/lib-dynamodb";

import { attach } from "../dist/esm/index.js";
import { arn, startAws, WRITE } from "./aws.mjs";

const KEY = { pk: { S: "secret-key" } };
const PUT = { TableName: "orders", Item: KEY };
const puts = (count) =>
  Array.from({ length: count }, (_, number) => ({ PutRequest: { Item: { pk: { S: `${number}` } } } }));

/** An attached client, and a clock that moves only when it is told to. */
async function setUp(t, options = {}, { lambda = false } = {}) {
  const aws = await startAws(t);
  if (lambda) process.env.AWS_LAMBDA_FUNCTION_NAME = "checkout";
  let now = Math.floor(Date.now() / 1000) * 1000;
  t.mock.method(Date, "now", () => now);
  t.mock.timers.enable({ apis: ["setInterval"] });
  t.after(() => process.removeAllListeners("beforeExit")); // the endpoint is gone by then
  const skip = (seconds) => (now += 1000 * seconds);
  const pass = (seconds) => {
    skip(seconds);
    t.mock.timers.tick(100);
  };
  /** The first throttles of each table, as [table, index, direction, reason, requests, attempts, units]. */
  const reported = async (tables = 1) => {
    pass(2);
    return (await aws.details(tables)).flatMap(({ table, throttles }) =>
      throttles.map((each) => [
        table,
        each.index,
        each.direction,
        each.reason,
        each.requests,
        each.attempts,
        each.units,
      ]),
    );
  };
  return { aws, dynamodb: attach(new DynamoDB({ maxAttempts: 2 }), options), skip, pass, reported };
}

for (const [code, reason, index] of [
  ["ProvisionedThroughputExceededException", "IndexWriteProvisionedThroughputExceeded", "by-day"],
  ["RequestLimitExceeded", "TableWriteAccountLimitExceeded", null],
  ["ThrottlingException", "TableWriteMaxOnDemandThroughputExceeded", null],
]) {
  test(`${code} is reported with its reason, though a retry succeeds`, async (t) => {
    const { aws, dynamodb, reported } = await setUp(t);
    aws.throttle(reason, arn(index ? `orders/index/${index}` : "orders"), code);
    await dynamodb.putItem(PUT);
    assert.deepEqual(await reported(), [["orders", index, "write", reason, 1, 1, 1]]);
  });
}

test("the application gets its own error, retries count as attempts, and no key is sent", async (t) => {
  const { aws, dynamodb, reported } = await setUp(t);
  aws.throttle();
  aws.throttle();
  const warn = t.mock.method(globalThis.console, "warn");
  const put = { TableName: "orders", Item: { ...KEY, note: { S: "x".repeat(4500) } } };
  await assert.rejects(attach(dynamodb).putItem(put), { name: "ProvisionedThroughputExceededException" });
  assert.deepEqual(await reported(), [["orders", null, "write", WRITE, 1, 2, 5]]);
  assert.doesNotMatch(JSON.stringify(aws.entries), /secret|xxx/);
  assert.deepEqual(aws.requests, [put, put]);
  assert.equal(warn.mock.callCount(), 0);
});

test("a document client's unprocessed items are requests once, and attempts when they are resent", async (t) => {
  const { aws, reported } = await setUp(t);
  const documents = attach(DynamoDBDocument.from(new DynamoDB()));
  aws.succeed({ UnprocessedItems: { orders: puts(3) } });
  aws.succeed({ UnprocessedItems: { orders: puts(1) } });
  let batch = { orders: [0, 1, 2, 3, 4].map((pk) => ({ PutRequest: { Item: { pk } } })) };
  while (batch) batch = (await documents.batchWrite({ RequestItems: batch })).UnprocessedItems;
  assert.deepEqual(await reported(), [["orders", null, "write", null, 3, 4, 1]]);
});

test("the throttled items of a transaction and of a PartiQL batch are traced to their tables", async (t) => {
  const { aws, dynamodb, reported } = await setUp(t);
  aws.fail("TransactionCanceledException", { CancellationReasons: [{ Code: "None" }, { Code: "ThrottlingError" }] });
  await assert.rejects(
    dynamodb.transactWriteItems({ TransactItems: [{ Put: PUT }, { Put: { ...PUT, TableName: "users" } }] }),
  );
  aws.succeed({ Responses: [{}, { Error: { Code: "ThrottlingError" } }] });
  const statements = ["SELECT * FROM users", 'SELECT "sent from home" FROM "my.orders"."by-day"'];
  await dynamodb.batchExecuteStatement({ Statements: statements.map((Statement) => ({ Statement })) });
  assert.deepEqual(await reported(2), [
    ["users", null, "write", null, 1, 1, 2],
    ["my.orders", "by-day", "read", null, 1, 1, 1],
  ]);
});

const ITEM_4_KB = { pk: { S: "x".repeat(4000) } };
for (const [name, reply, units] of [
  ["its items", { Items: Array(10).fill(ITEM_4_KB), Count: 10, ScannedCount: 10 }, 5],
  ["those that a filter left out", { Items: [ITEM_4_KB], Count: 1, ScannedCount: 20 }, 10],
  ["a full page", { Items: [], Count: 0, ScannedCount: 300, LastEvaluatedKey: KEY }, 128],
  ["ConsumedCapacity", { ConsumedCapacity: { TableName: "orders", CapacityUnits: 37.5 } }, 37.5],
]) {
  test(`a refused Scan is sized by the last that succeeded: ${name}`, async (t) => {
    const { aws, dynamodb, reported } = await setUp(t);
    const scan = { TableName: "orders", IndexName: `index-${units}` };
    aws.succeed(reply);
    aws.fail("ThrottlingException");
    await dynamodb.scan(scan);
    await dynamodb.scan(scan);
    assert.deepEqual(await reported(), [["orders", scan.IndexName, "read", null, 1, 1, units]]);
  });
}

test("a table given by ARN is reported only if it is the account's own, and the control plane never", async (t) => {
  const { aws, dynamodb, reported } = await setUp(t);
  for (const table of [arn("theirs", "999999999999"), arn()]) {
    aws.throttle(WRITE, table);
    await dynamodb.putItem({ ...PUT, TableName: table });
  }
  aws.fail("ThrottlingException");
  await dynamodb.describeTable({ TableName: "users" });
  assert.deepEqual(await reported(), [["orders", null, "write", WRITE, 1, 1, 1]]);
});

test("clients with one identity add up, and sign their reports with it", async (t) => {
  const { aws, dynamodb, reported } = await setUp(t);
  for (const client of [dynamodb, attach(new DynamoDB())]) {
    aws.throttle();
    await client.putItem(PUT);
  }
  assert.deepEqual(await reported(), [["orders", null, "write", WRITE, 2, 2, 1]]);
  assert.match(aws.signatures[0], new RegExp(`Credential=${process.env.AWS_ACCESS_KEY_ID}/\\d+/us-east-1/events/`));
});

test("two copies of the package count a call once, also through a document client", async (t) => {
  const { aws, dynamodb, reported } = await setUp(t);
  const otherCopy = createRequire(import.meta.url)("throttle-guard-client");
  assert.notEqual(otherCopy.attach, attach);
  const documents = otherCopy.attach(DynamoDBDocument.from(dynamodb));
  aws.throttle();
  await dynamodb.putItem(PUT);
  aws.throttle();
  await documents.put({ TableName: "orders", Item: { pk: "a" } });
  await reported();
  // A second copy's report would leave with the first, and so arrive before this later one.
  aws.throttle(WRITE, arn("users"));
  await dynamodb.putItem({ ...PUT, TableName: "users" });
  assert.deepEqual(await reported(2), [
    ["orders", null, "write", WRITE, 2, 2, 1],
    ["users", null, "write", WRITE, 1, 1, 1],
  ]);
});

test("a given client sends the reports", async (t) => {
  const { aws, dynamodb, reported } = await setUp(t);
  const eventsClient = new EventBridgeClient({ credentials: { accessKeyId: "GIVEN", secretAccessKey: "testing" } });
  aws.throttle();
  await attach(dynamodb, { eventsClient }).putItem(PUT);
  await reported();
  assert.match(aws.signatures[0], /Credential=GIVEN\//);
});

const rates = (details) => details.flatMap(({ load = [] }) => load.map((each) => each.units_per_second));

test("load counts first attempts, and its fall is reported with no call to prompt it", async (t) => {
  const { aws, dynamodb, pass } = await setUp(t, { reportLoad: true });
  aws.throttle();
  for (let call = 0; call < 20; call += 1) await dynamodb.batchWriteItem({ RequestItems: { orders: puts(25) } });
  pass(2);
  assert.deepEqual(rates(await aws.details(2)), [250]);
  pass(2);
  assert.deepEqual(rates(await aws.details(3)), [250, 0]);
});

test("in Lambda, what a freeze held back leaves during the next call, with its true times", async (t) => {
  const { aws, dynamodb, skip } = await setUp(t, { reportLoad: true }, { lambda: true });
  const start = Date.now() / 1000;
  for (let call = 0; call < 20; call += 1) await dynamodb.putItem(PUT);
  skip(300);
  await dynamodb.putItem(PUT);
  const [{ load }] = await aws.details(1);
  assert.deepEqual(
    load.map((each) => [each.since - start, each.units_per_second]),
    [
      [0, 10],
      [2, 0],
    ],
  );
});

test("in Lambda, the first throttle is sent at once, and a hanging bus does not hang the call", async (t) => {
  const { aws, dynamodb } = await setUp(t, {}, { lambda: true });
  aws.busReply = null;
  aws.throttle();
  assert.equal((await dynamodb.putItem(PUT)).$metadata.attempts, 2);
  assert.equal((await aws.details(1))[0].throttles[0].requests, 1);
});

for (const [reply, cause] of [
  [[400, { __type: "AccessDeniedException" }], "AccessDeniedException"],
  [[200, { FailedEntryCount: 1, Entries: [{ ErrorCode: "InternalFailure" }] }], "InternalFailure"],
]) {
  test(`a bus that answers ${cause} brings a warning, and the call goes on`, async (t) => {
    const { aws, dynamodb } = await setUp(t, {}, { lambda: true });
    const warned = warning(cause);
    aws.busReply = reply;
    aws.throttle();
    assert.equal((await dynamodb.putItem(PUT)).$metadata.httpStatusCode, 200);
    assert.equal((await warned).name, "ThrottleGuardWarning");
  });
}

test("a response that makes no sense does not fail the call", async (t) => {
  const { aws, dynamodb } = await setUp(t);
  const warned = warning("could not count a call");
  aws.succeed({ UnprocessedKeys: { orders: {} } });
  const response = await dynamodb.batchGetItem({ RequestItems: { orders: { Keys: [KEY] } } });
  assert.deepEqual(response.UnprocessedKeys, { orders: {} });
  assert.match((await warned).message, /TypeError/);
});

test("a wrong argument is named", () => {
  for (const wrong of [undefined, {}, new EventBridgeClient({ region: "us-east-1" })]) {
    assert.throws(() => attach(wrong), { name: "TypeError", message: /needs a DynamoDBClient/ });
  }
});

async function warning(words) {
  for (;;) {
    const [each] = await once(process, "warning");
    if (each.message.includes(words)) return each;
  }
}
