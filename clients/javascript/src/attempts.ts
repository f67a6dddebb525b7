/** Reads one attempt at a call as throttles and load. Keys and items go no further than this. */

import type { Throttle } from "./pacer.js";
import { keyOf, MAX_SUBJECTS, type Side } from "./report.js";
import { countOn, type Input, type Outcome, type Part, partsOf } from "./requests.js";
import { bytesRead, meanWriteUnits, ReadSizes, servedReadUnits } from "./sizes.js";

const REQUEST_CODES = ["ProvisionedThroughputExceededException", "RequestLimitExceeded", "ThrottlingException"];
const ITEM_CODES = ["ProvisionedThroughputExceeded", "RequestLimitExceeded", "ThrottlingError"];
const REASON = /^(?:Table|Index)(?:Read|Write)\w+$/;
const RESOURCE = /^(arn:[^/]+:table\/([^/]+))(?:\/index\/([^/]+))?$/;
// BatchGetItem also leaves keys unprocessed at 1 MB from a partition, and the item that did not fit may be 400 KB.
const MAYBE_FULL_RESPONSE_BYTES = 600_000;
const RESEND_WITHIN_MS = 30_000;

export interface Attempt {
  operation: string;
  input: Input;
  body: string | Uint8Array;
  isRetry: boolean;
  outcome: Outcome;
  /** The size of the response, or null if the attempt failed. */
  responseBytes: number | null;
}

export interface Counts {
  throttles: Throttle[];
  load: { side: Side; units: number }[];
}

export class AttemptReader {
  private readonly readSizes = new ReadSizes();
  /** How many batch items were left unprocessed lately. The next so many that are sent are taken for those. */
  private readonly leftovers = new Map<string, { items: number; at: number }>();

  read(attempt: Attempt): Counts {
    const { operation, input, outcome } = attempt;
    const parts = partsOf(operation, input);
    const unserved = unservedParts(attempt, parts);
    const readUnits = this.sizeServedReads(attempt, parts, unserved);
    const mayBeFull = outcome.UnprocessedKeys && (attempt.responseBytes ?? 0) >= MAYBE_FULL_RESPONSE_BYTES;
    const counts: Counts = { throttles: [], load: [] };
    for (const { side, count } of parts) {
      const units =
        side.direction === "write"
          ? meanWriteUnits(operation, attempt.body, total(parts))
          : (readUnits.get(side) ?? this.readSizes.units(side, operation));
      const fresh = attempt.isRetry ? 0 : count - (input.RequestItems ? this.takeLeftovers(side, count) : 0);
      if (fresh) counts.load.push({ side, units: fresh * units });
      const attempts = countOn(side, unserved);
      if (!attempts) continue;
      if (input.RequestItems && attempt.responseBytes !== null) this.addLeftovers(side, attempts);
      for (const blamed of mayBeFull ? [] : blame(side, outcome)) {
        counts.throttles.push({ ...blamed, requests: (attempts * fresh) / count, attempts, units });
      }
    }
    return counts;
  }

  private sizeServedReads(attempt: Attempt, parts: Part[], unserved: Part[]): Map<Side, number> {
    const { operation, input, outcome, responseBytes } = attempt;
    const sizes = new Map<Side, number>();
    if (responseBytes === null) return sizes;
    const served = parts
      .map((part) => ({ ...part, count: part.count - countOn(part.side, unserved) }))
      .filter(({ side, count }) => side.direction === "read" && count > 0);
    for (const part of served) {
      const units = servedReadUnits(operation, outcome, part, bytesRead(input, outcome, responseBytes) / total(served));
      this.readSizes.note(part.side, operation, units);
      sizes.set(part.side, units);
    }
    return sizes;
  }

  private addLeftovers(side: Side, items: number): void {
    if (this.leftovers.size >= MAX_SUBJECTS) this.leftovers.clear();
    this.leftovers.set(keyOf(side), { items: items + this.takeLeftovers(side, Infinity), at: Date.now() });
  }

  private takeLeftovers(side: Side, most: number): number {
    const left = this.leftovers.get(keyOf(side));
    if (!left || Date.now() - left.at >= RESEND_WITHIN_MS) return 0;
    const taken = Math.min(most, left.items);
    left.items -= taken;
    return taken;
  }
}

function total(parts: Part[]): number {
  return parts.reduce((sum, part) => sum + part.count, 0);
}

/** The requests that were throttled, or left unprocessed. */
function unservedParts({ operation, input, outcome }: Attempt, parts: Part[]): Part[] {
  if (REQUEST_CODES.includes(outcome.name ?? "")) return parts;
  const unprocessed = outcome.UnprocessedItems ?? outcome.UnprocessedKeys;
  if (unprocessed) return partsOf(operation, { RequestItems: unprocessed });
  const results = input.Statements && Array.isArray(outcome.Responses) ? outcome.Responses : undefined;
  const errors = results?.map((result) => result.Error) ?? outcome.CancellationReasons;
  return errors ? partsOf(operation, input, (place) => ITEM_CODES.includes(errors[place]?.Code ?? "")) : [];
}

/** The table and indexes that refused the requests to `requested`, each with one reason. */
function blame(requested: Side, outcome: Outcome): Pick<Throttle, "side" | "reason">[] {
  const entries = (outcome.ThrottlingReasons ?? outcome.throttlingReasons ?? []).filter(
    ({ reason = "", resource = "" }) => REASON.test(reason) && RESOURCE.test(resource),
  );
  if (entries.length === 0) return [{ side: requested, reason: null }];
  const blamed = new Map<string, Pick<Throttle, "side" | "reason">>();
  for (const { reason = "", resource = "" } of entries) {
    const [, tableArn, table, index] = RESOURCE.exec(resource) ?? [];
    if (requested.table !== table && requested.table !== tableArn) continue;
    const side: Side = { ...requested, index: index ?? null, direction: reason.includes("Read") ? "read" : "write" };
    // Of several reasons, the one to keep is a limit that the owner set, as only that can be raised at once.
    if (!blamed.has(keyOf(side)) || /Provisioned|MaxOnDemand/.test(reason)) blamed.set(keyOf(side), { side, reason });
  }
  return [...blamed.values()];
}
