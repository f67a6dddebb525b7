/** Measures the time that the middleware adds to a call that is not throttled, as bench/hook.py does for Python. */

import { Buffer } from "node:buffer";
import { log } from "node:console";
import { performance } from "node:perf_hooks";

import { DynamoDB } from "@aws-sdk/client-dynamodb";
import { EventBridgeClient } from "@aws-sdk/client-eventbridge";

import { attach } from "../dist/esm/index.js";

const PAIRS = 5000;
const ITEM = { pk: { S: "order-1" }, note: { S: "x".repeat(500) } };
const CALLS = {
  putItem: [{ TableName: "orders", Item: ITEM }, {}],
  getItem: [{ TableName: "orders", Key: { pk: ITEM.pk } }, { Item: ITEM }],
  batchWriteItem: [{ RequestItems: { orders: Array(25).fill({ PutRequest: { Item: ITEM } }) } }, {}],
  scan: [{ TableName: "orders" }, { Items: Array(20).fill(ITEM), Count: 20, ScannedCount: 50 }],
};

/** The settings of a client whose every call gets `reply`, in this process. */
function answering(reply) {
  const body = Buffer.from(JSON.stringify(reply));
  const response = () => ({ statusCode: 200, headers: { "content-length": `${body.length}` }, body });
  return {
    region: "us-east-1",
    endpoint: "http://127.0.0.1",
    credentials: { accessKeyId: "bench", secretAccessKey: "bench" },
    requestHandler: { handle: async () => ({ response: response() }) },
  };
}

/** Microseconds. The two clients take turns and the median difference is kept, so a busy machine slows both alike. */
async function measure(method, reportLoad) {
  const [input, reply] = CALLS[method];
  const plain = new DynamoDB(answering(reply));
  const eventsClient = new EventBridgeClient(answering({}));
  const hooked = attach(new DynamoDB(answering(reply)), { reportLoad, eventsClient });
  const differences = [];
  for (let pair = 0; pair < PAIRS; pair += 1) {
    let difference = 0;
    for (const client of pair % 2 ? [plain, hooked] : [hooked, plain]) {
      const started = performance.now();
      await client[method](input);
      difference += (performance.now() - started) * (client === hooked ? 1000 : -1000);
    }
    differences.push(difference);
  }
  return differences.sort((one, other) => one - other)[PAIRS / 2].toFixed(1);
}

for (const method of Object.keys(CALLS)) {
  log(`${method}: ${await measure(method, false)} microseconds, or ${await measure(method, true)} with reportLoad`);
}
