/** What is sent to the guard, as contract/report.schema.json describes it. */

export type Direction = "read" | "write";

/** The reads, or the writes, of a table or index. `table` is as the application gave it: a name or an ARN. */
export interface Side {
  table: string;
  index: string | null;
  direction: Direction;
}

export interface ThrottleWindow extends Omit<Side, "table"> {
  reason: string | null;
  start: number;
  seconds: number;
  requests: number;
  attempts: number;
  units: number;
}

export interface RateChange {
  since: number;
  units_per_second: number;
  previous_units_per_second: number;
}

/** One event, without its version and sender. */
export interface Report {
  table: string;
  throttles: ThrottleWindow[];
  load?: (Omit<Side, "table"> & RateChange)[];
}

/** The time, in seconds since the epoch. */
export type Clock = () => number;

/** The most tables, indexes and reasons that are kept track of at once. */
export const MAX_SUBJECTS = 1000;

export function keyOf(side: Side, detail: string | null = null): string {
  return `${side.table} ${side.index ?? ""} ${side.direction} ${detail ?? ""}`;
}

export function rounded(value: number): number {
  return Math.round(value * 1000) / 1000;
}
