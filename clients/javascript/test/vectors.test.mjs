/** Plays contract/vectors.json, as contract/README.md describes it. */

import assert from "node:assert/strict";
import { test } from "node:test";

import { Meter } from "../dist/esm/meter.js";
import { Pacer } from "../dist/esm/pacer.js";
import { readContract } from "./aws.mjs";

function play(vector) {
  let now = 0;
  const pacer = new Pacer(vector.lambda ?? false, () => now);
  const meter = new Meter(() => now);
  const calls = vector.calls
    .flatMap((call) =>
      Array.from({ length: call.times ?? 1 }, (_, number) => ({ ...call, at: call.at + number * (call.every ?? 0) })),
    )
    .sort((one, other) => one.at - other.at);
  const [frozenFrom, frozenUntil] = vector.frozen ?? [0, 0];
  const reports = [];
  for (let second = 0; second <= vector.until; second += 1) {
    while (calls[0]?.at <= second) {
      const { at, table, index = null, direction, units, throttled, retry } = calls.shift();
      const side = { table, index, direction };
      now = at;
      if (throttled !== undefined)
        pacer.count([{ side, reason: throttled, requests: retry ? 0 : 1, attempts: 1, units }]);
      if (!retry && vector.report_load) meter.count(side, units);
    }
    now = second;
    if (frozenFrom <= second && second < frozenUntil) continue;
    const isEnding = vector.exits && second === vector.until;
    for (const report of [...pacer.take(isEnding), ...meter.take(isEnding)]) {
      reports.push({ at: second, detail: { version: 1, sender: "sender", ...report } });
    }
  }
  return reports;
}

for (const vector of readContract("vectors.json")) {
  test(vector.name, () => assert.deepEqual(play(vector), vector.reports));
}
