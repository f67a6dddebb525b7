/** DynamoDB and EventBridge as one scripted endpoint on loopback. */

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import process from "node:process";
import { text } from "node:stream/consumers";
import { URL } from "node:url";

import Ajv from "ajv/dist/2020.js";

export const ACCOUNT = "111122223333";
export const WRITE = "TableWriteProvisionedThroughputExceeded";

export function readContract(name) {
  return JSON.parse(readFileSync(new URL(`../../../contract/${name}`, import.meta.url), "utf8"));
}

const isValid = new Ajv().compile(readContract("report.schema.json"));

export function arn(resource = "orders", account = ACCOUNT) {
  return `arn:aws:dynamodb:us-east-1:${account}:table/${resource}`;
}

/** Starts the endpoint for one test, and points the SDK at it, in this process and in its children. */
export async function startAws(t) {
  const aws = new Aws();
  const server = createServer((request, response) => aws.answer(request, response)).listen(0, "127.0.0.1");
  await once(server, "listening");
  for (const name of Object.keys(process.env).filter((each) => each.startsWith("AWS_"))) delete process.env[name];
  Object.assign(process.env, {
    AWS_ENDPOINT_URL: `http://127.0.0.1:${server.address().port}`,
    AWS_REGION: "us-east-1",
    AWS_ACCESS_KEY_ID: `KEY${(started += 1)}`, // so that no test shares a sender with another
    AWS_SECRET_ACCESS_KEY: "testing",
    AWS_ACCOUNT_ID: ACCOUNT,
    AWS_CONFIG_FILE: "/dev/null",
    AWS_SHARED_CREDENTIALS_FILE: "/dev/null",
    AWS_EC2_METADATA_DISABLED: "true",
  });
  t.after(() => server.close().closeAllConnections());
  return aws;
}

let started = 0;

class Aws extends EventEmitter {
  replies = []; // DynamoDB's next answers; after them it succeeds
  busReply = [200, { FailedEntryCount: 0, Entries: [] }]; // null for none
  requests = []; // the bodies that DynamoDB got
  entries = [];
  signatures = [];

  succeed(body) {
    this.replies.push([200, body]);
  }

  fail(code, body = {}) {
    this.replies.push([400, { __type: `com.amazonaws.dynamodb.v20120810#${code}`, ...body }]);
  }

  throttle(reason = WRITE, resource = arn(), code = "ProvisionedThroughputExceededException") {
    this.fail(code, {
      [code === "ThrottlingException" ? "throttlingReasons" : "ThrottlingReasons"]: [{ reason, resource }],
    });
  }

  /** The reports so far, once there are `count` of them. Each is checked against the schema. */
  async details(count = 0) {
    while (this.entries.length < count) await once(this, "entries");
    return this.entries.map(({ Detail, ...envelope }) => {
      assert.deepEqual(envelope, {
        EventBusName: "throttle-guard",
        Source: "throttle-guard.client",
        DetailType: "Throttles",
      });
      assert.ok(isValid(JSON.parse(Detail)), JSON.stringify(isValid.errors));
      return JSON.parse(Detail);
    });
  }

  async answer(request, response) {
    const body = JSON.parse(await text(request));
    let reply = this.busReply;
    if (request.headers["x-amz-target"].endsWith("PutEvents")) {
      this.signatures.push(request.headers.authorization);
      this.entries.push(...body.Entries);
      this.emit("entries");
    } else {
      this.requests.push(body);
      reply = this.replies.shift() ?? [200, {}];
    }
    if (!reply) return;
    const payload = JSON.stringify(reply[1]);
    response.writeHead(reply[0], { "Content-Length": Buffer.byteLength(payload) }).end(payload);
  }
}
