/** The parts of DynamoDB's requests and responses that are read, and which table or index each request goes to. */

import { type Direction, keyOf, type Side } from "./report.js";

const READS = ["GetItem", "Query", "Scan", "BatchGetItem", "TransactGetItems"];
const WRITES = ["PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem", "TransactWriteItems"];
// Only calls on items: DescribeTable and its like can be throttled too, but not for want of capacity.
export const OPERATIONS = new Set([
  ...READS,
  ...WRITES,
  "ExecuteStatement",
  "BatchExecuteStatement",
  "ExecuteTransaction",
]);

const STATEMENT =
  /^\s*(?:(SELECT)\b(?:"[^"]*"|[^"'])*?\bFROM|INSERT\s+INTO|UPDATE|DELETE\s+FROM)\s+("[^"]+"|\w+)(?:\.("[^"]+"|\w+))?/i;

interface SingleRequest {
  TableName?: string;
  IndexName?: string;
  Statement?: string;
  ConsistentRead?: boolean;
  Limit?: number;
}

export type Batch = Record<string, unknown[] | { Keys: unknown[]; ConsistentRead?: boolean }>;

export interface Input extends SingleRequest {
  RequestItems?: Batch;
  TransactItems?: Record<string, SingleRequest | undefined>[];
  Statements?: SingleRequest[];
  TransactStatements?: SingleRequest[];
}

export interface Consumed {
  TableName?: string;
  CapacityUnits?: number;
}

/** A response, or an error. A document client has unmarshalled its items, so only their number and shape are used. */
export interface Outcome {
  name?: string;
  Item?: object;
  Items?: object[];
  ScannedCount?: number;
  LastEvaluatedKey?: object;
  ConsumedCapacity?: Consumed | Consumed[];
  Responses?: { Error?: { Code?: string } }[] | Record<string, unknown>;
  UnprocessedItems?: Batch;
  UnprocessedKeys?: Batch;
  CancellationReasons?: { Code?: string }[];
  // ThrottlingException starts this key with a small letter, and the other two errors with a capital.
  ThrottlingReasons?: { reason?: string; resource?: string }[];
  throttlingReasons?: { reason?: string; resource?: string }[];
}

/** The single requests of a call that go to one side. */
export interface Part {
  side: Side;
  count: number;
  isConsistent: boolean;
}

/** A call's requests by side. With `isChosen`, only some of a transaction's or a PartiQL batch's. */
export function partsOf(operation: string, input: Input, isChosen?: (place: number) => boolean): Part[] {
  const direction = READS.includes(operation) ? "read" : "write";
  if (input.RequestItems) {
    return Object.entries(input.RequestItems).map(([table, batch]) => ({
      side: { table, index: null, direction },
      count: Array.isArray(batch) ? batch.length : batch.Keys.length,
      isConsistent: !Array.isArray(batch) && batch.ConsistentRead === true,
    }));
  }
  const transacted = input.TransactItems?.map((wrapped) => Object.values(wrapped).find(Boolean) ?? {});
  const parts = new Map<string, Part>();
  for (const [place, request] of (transacted ?? input.Statements ?? input.TransactStatements ?? [input]).entries()) {
    const side = sideOf(request, direction);
    if (!side || (isChosen && !isChosen(place))) continue;
    const part = parts.get(keyOf(side)) ?? { side, count: 0, isConsistent: request.ConsistentRead === true };
    part.count += 1;
    parts.set(keyOf(side), part);
  }
  return [...parts.values()];
}

export function countOn(side: Side, parts: Part[]): number {
  return parts.find((part) => keyOf(part.side) === keyOf(side))?.count ?? 0;
}

function sideOf(request: SingleRequest, direction: Direction): Side | null {
  if (request.TableName) return { table: request.TableName, index: request.IndexName ?? null, direction };
  const [, select, table, index] = STATEMENT.exec(request.Statement ?? "") ?? [];
  if (!table) return null;
  const unquoted = (name: string) => name.replaceAll('"', "");
  return { table: unquoted(table), index: index ? unquoted(index) : null, direction: select ? "read" : "write" };
}
