/** The guard's bus in one account and Region. */

import { randomUUID } from "node:crypto";

import { type EventBridgeClient, PutEventsCommand } from "@aws-sdk/client-eventbridge";

import { warnOnce } from "./log.js";
import type { Report } from "./report.js";

const ENVELOPE = { EventBusName: "throttle-guard", Source: "throttle-guard.client", DetailType: "Throttles" };
const MAX_ENTRIES_PER_CALL = 10; // PutEvents' limit
const TIMEOUT_MS = 4000;

export class Bus {
  private readonly sender = randomUUID().replaceAll("-", "");

  constructor(
    private readonly client: EventBridgeClient,
    private readonly region: string,
    private readonly account: string | undefined,
  ) {}

  /** Sends one event for each report, and never rejects. A report that fails is not kept. */
  async send(reports: Report[]): Promise<void> {
    const entries = reports.flatMap((report) => {
      const table = this.localName(report.table);
      return table
        ? [{ ...ENVELOPE, Detail: JSON.stringify({ version: 1, sender: this.sender, ...report, table }) }]
        : [];
    });
    for (let first = 0; first < entries.length; first += MAX_ENTRIES_PER_CALL) {
      try {
        const command = new PutEventsCommand({ Entries: entries.slice(first, first + MAX_ENTRIES_PER_CALL) });
        const response = await this.client.send(command, { abortSignal: AbortSignal.timeout(TIMEOUT_MS) });
        for (const { ErrorCode } of response.Entries ?? []) {
          if (ErrorCode) warnOnce(`had a report refused by the bus ${ENVELOPE.EventBusName} (${ErrorCode})`);
        }
      } catch (error) {
        warnOnce(`could not report to the bus ${ENVELOPE.EventBusName}`, error);
      }
    }
  }

  /** The table's name, unless it may be elsewhere: the guard would take it for a local table of that name. */
  private localName(table: string): string | undefined {
    if (!table.startsWith("arn:")) return table;
    const [, , , region, account, resource] = table.split(":");
    if (region === this.region && account === this.account) return resource?.replace(/^table\//, "");
    warnOnce("does not report a table given by ARN, unless it is in the Region and its credentials name the account");
    return undefined;
  }
}
