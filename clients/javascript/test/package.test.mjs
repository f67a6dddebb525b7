/** The packed middleware, in an application of its own. */

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import process from "node:process";
import { test } from "node:test";
import { promisify } from "node:util";

import { startAws } from "./aws.mjs";

const run = promisify(execFile);
const PUT = 'attach(new DynamoDB()).putItem({ TableName: "orders", Item: { pk: { S: "a" } } });';
const APPLICATIONS = {
  module: `import { DynamoDB } from "@aws-sdk/client-dynamodb"; import { attach } from "throttle-guard-client"; ${PUT}`,
  commonjs: `const { DynamoDB } = require("@aws-sdk/client-dynamodb"), { attach } = require("throttle-guard-client"); ${PUT}`,
};

test("it installs from `npm pack`, lets the process end, and sends what is left as it does", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "throttle-guard-"));
  t.after(() => rmSync(folder, { recursive: true }));
  // Other tests are reading dist/, so it is not built again.
  const packed = await run("npm", ["pack", "--ignore-scripts", "--silent", "--pack-destination", folder]);
  const install = ["install", "--prefix", folder, "--offline", "--legacy-peer-deps", "--no-audit", "--no-fund"];
  await run("npm", [...install, join(folder, packed.stdout.trim())]);
  symlinkSync(resolve("node_modules/@aws-sdk"), join(folder, "node_modules/@aws-sdk"));

  const aws = await startAws(t);
  for (const [type, script] of Object.entries(APPLICATIONS)) {
    aws.throttle();
    await run(process.execPath, [`--input-type=${type}`, "--eval", script], { cwd: folder });
  }
  assert.deepEqual(
    (await aws.details()).map((detail) => detail.table),
    ["orders", "orders"],
  );
});
