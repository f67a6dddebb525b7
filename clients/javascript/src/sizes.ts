/**
 * Estimates the capacity units of requests, without asking DynamoDB for anything more than the application does.
 * https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/read-write-operations.html
 */

import { keyOf, MAX_SUBJECTS, type Side } from "./report.js";
import type { Input, Outcome, Part } from "./requests.js";

const WRITE_UNIT_BYTES = 1024;
const READ_UNIT_BYTES = 4096;
const PAGE_BYTES = 1024 * 1024; // a Query or a Scan stops once it has read this much
const SMALL_ITEM_BYTES = 100; // assumed for items that were read, if none of them was returned
const WRAPPING_BYTES = '"":{"S":""},'.length; // what JSON adds to each value, and DynamoDB does not bill
const SAMPLE_BYTES = 512;
const RECENT_READS = 8; // the latest read weighs one part in this many

/** What a read has cost lately, by table or index and operation, since a refused read does not show its size. */
export class ReadSizes {
  private readonly usual = new Map<string, number>();

  note(side: Side, operation: string, units: number): void {
    const usual = this.usual.get(keyOf(side, operation));
    if (usual === undefined && this.usual.size >= MAX_SUBJECTS) this.usual.clear();
    this.usual.set(keyOf(side, operation), usual === undefined ? units : usual + (units - usual) / RECENT_READS);
  }

  units(side: Side, operation: string): number {
    return this.usual.get(keyOf(side, operation)) ?? transactionFactor(operation);
  }
}

/** The units of each write in a request, from its size. The start of the body stands for the rest. */
export function meanWriteUnits(operation: string, body: string | Uint8Array, writes: number): number {
  const bytes = Buffer.byteLength(body);
  if (bytes <= writes * WRITE_UNIT_BYTES) return transactionFactor(operation);
  // The SDK logs a warning if its bytes are used as a string, even by Buffer.from.
  const sample =
    typeof body === "string" ? body.slice(0, SAMPLE_BYTES) : new TextDecoder().decode(body.subarray(0, SAMPLE_BYTES));
  const values = sample.split("}").length - 1;
  const billed = bytes * Math.max(0.1, 1 - (values * WRAPPING_BYTES) / sample.length);
  return transactionFactor(operation) * Math.ceil(billed / writes / WRITE_UNIT_BYTES);
}

/** What each of the served reads in `part` cost, if `bytesEach` were read for each. */
export function servedReadUnits(operation: string, outcome: Outcome, part: Part, bytesEach: number): number {
  const given = outcome.ConsumedCapacity; // only if the application asked for it
  const consumed = Array.isArray(given) ? given.find((each) => each.TableName === part.side.table) : given;
  if (consumed?.CapacityUnits) return consumed.CapacityUnits / part.count;
  const unitsPerBlock = operation.includes("Transact") ? 2 : part.isConsistent ? 1 : 0.5;
  return Math.max(1, Math.ceil(bytesEach / READ_UNIT_BYTES)) * unitsPerBlock;
}

/** A read is billed for all that it looked at, which a filter or a projection can make far more than it returns. */
export function bytesRead(input: Input, outcome: Outcome, responseBytes: number): number {
  const returned = outcome.Items?.length ?? 0;
  const scanned = outcome.ScannedCount ?? returned;
  if (outcome.LastEvaluatedKey && outcome.ScannedCount && scanned < (input.Limit ?? Infinity)) return PAGE_BYTES;
  const values = Object.keys(outcome.Items?.[0] ?? outcome.Item ?? {}).length * Math.max(1, returned);
  const billed = Math.max(0, responseBytes - values * WRAPPING_BYTES);
  return scanned ? Math.min(PAGE_BYTES, scanned * (returned ? billed / returned : SMALL_ITEM_BYTES)) : billed;
}

/** A transaction reads or writes everything twice. */
function transactionFactor(operation: string): number {
  return operation.includes("Transact") ? 2 : 1;
}
