/** The packed middleware, installed in an application of its own as the manual says. */

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import process from "node:process";
import { after, before, test } from "node:test";
import { promisify } from "node:util";

import { build } from "esbuild";

import { startAws } from "./aws.mjs";

const run = promisify(execFile);
const folder = mkdtempSync(join(tmpdir(), "throttle-guard-"));
const PUT = 'attach(new DynamoDB()).putItem({ TableName: "orders", Item: { pk: { S: "a" } } });';
const IMPORT_SDK = 'import { DynamoDB } from "@aws-sdk/client-dynamodb";';
const FILES = {
  "package.json": "{}",
  "imports.mjs": `${IMPORT_SDK} import { attach } from "throttle-guard-client"; ${PUT}`,
  "requires.cjs": `const { DynamoDB } = require("@aws-sdk/client-dynamodb"), { attach } = require("throttle-guard-client"); ${PUT}`,
  // The application attaches the client, and so does a library of its own in the other format.
  "library.cjs": 'exports.attach = require("throttle-guard-client").attach;',
  "both.mjs": `${IMPORT_SDK} import { attach as own } from "throttle-guard-client"; import library from "./library.cjs";
    const attach = (client) => library.attach(own(client)); ${PUT}`,
};

before(async () => {
  for (const [name, text] of Object.entries(FILES)) writeFileSync(join(folder, name), text);
  mkdirSync(join(folder, "vendor"));
  // Other tests are reading dist/, so it is not built again.
  const pack = ["pack", "--ignore-scripts", "--silent", "--pack-destination", join(folder, "vendor")];
  const packed = (await run("npm", pack)).stdout.trim();
  const install = ["install", "--prefix", ".", "--offline", "--legacy-peer-deps", "--no-audit", "--no-fund"];
  await run("npm", [...install, `./vendor/${packed}`], { cwd: folder });
  symlinkSync(resolve("node_modules/@aws-sdk"), join(folder, "node_modules/@aws-sdk"));
});
after(() => rmSync(folder, { recursive: true }));

/** Runs a script with one throttled call to its end, and returns the requests in each report that it sent. */
async function reportedRequests(t, script) {
  const aws = await startAws(t);
  aws.throttle();
  await run(process.execPath, [script], { cwd: folder });
  return (await aws.details()).map((detail) => detail.throttles[0].requests);
}

test("installing it names no path outside the application", () => {
  for (const file of ["package.json", "package-lock.json"]) {
    const paths = new Set(readFileSync(join(folder, file), "utf8").match(/file:[^"]+/g));
    assert.match([...paths].join(" "), /^file:vendor\/throttle-guard-client-[\d.]+\.tgz$/);
  }
});

for (const script of ["imports.mjs", "requires.cjs", "both.mjs"]) {
  test(`${script} ends by itself, and sends one report as it does`, async (t) => {
    assert.deepEqual(await reportedRequests(t, script), [1]);
  });
}

for (const [script, format, bundle] of [
  ["imports.mjs", "esm", "bundled-imports.mjs"],
  ["both.mjs", "esm", "bundled-both.mjs"],
  ["requires.cjs", "cjs", "bundled-requires.cjs"],
]) {
  test(`${script} runs when it is bundled as ${format} without the SDK, as for Lambda`, async (t) => {
    const options = { bundle: true, platform: "node", external: ["@aws-sdk/*"], absWorkingDir: folder };
    await build({ ...options, entryPoints: [script], format, outfile: bundle });
    assert.deepEqual(await reportedRequests(t, bundle), [1]);
  });
}

test("TypeScript finds the types of either format", async () => {
  const files = ["typed.mts", "typed.cts"];
  const source = 'import { attach } from "throttle-guard-client";\n// @ts-expect-error: not a client\nattach(1);';
  for (const file of files) writeFileSync(join(folder, file), source);
  const options = ["--noEmit", "--strict", "--skipLibCheck", "--module", "node16"];
  assert.equal((await run(resolve("node_modules/.bin/tsc"), [...options, ...files], { cwd: folder })).stdout, "");
});
