/** Reports an application's DynamoDB throttles and load to throttle-guard, from the AWS SDK for JavaScript v3. */

import type { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { EventBridgeClient } from "@aws-sdk/client-eventbridge";

import { type Attempt, AttemptReader } from "./attempts.js";
import { Bus } from "./bus.js";
import { warnOnce } from "./log.js";
import { OPERATIONS, type Outcome } from "./requests.js";
import { Sender } from "./sender.js";

export interface Options {
  /** Also report changes in load, so that the guard can act before anything is throttled. */
  reportLoad?: boolean;
  /** Sends the reports. By default they go with the DynamoDB client's own credentials and Region. */
  eventsClient?: EventBridgeClient;
}

/** A DynamoDBClient or a DynamoDBDocumentClient. */
export interface Attachable {
  config: Config;
  middlewareStack: object;
}

type Config = Pick<
  DynamoDBClient["config"],
  "serviceId" | "region" | "credentials" | "useFipsEndpoint" | "useDualstackEndpoint"
>;

interface HttpMessage {
  headers: Record<string, string | undefined>;
  body?: string | Uint8Array;
}

// At this step and priority, a middleware sees every attempt, with its parsed output or error.
// An application may hold two copies of this package, such as both formats. Each attaches under this name and replaces
// the other, so no call is counted twice.
const PLACE = { name: "throttleGuard", step: "finalizeRequest", priority: "low", override: true } as const;

const reader = new AttemptReader();
// Clients with one identity share a sender, or an application that makes a client per request would have no rate limit.
const senders = new Map<string | EventBridgeClient, Sender>();

/**
 * Reports the throttles of a DynamoDB client or document client to the guard, and returns it.
 *
 * Attaching again replaces the options. The only error thrown is a TypeError, here, for a wrong argument.
 */
export function attach<Client extends Attachable>(client: Client, options: Options = {}): Client {
  if ((client as Partial<Attachable> | undefined)?.config?.serviceId !== "DynamoDB") {
    throw new TypeError("attach() needs a DynamoDBClient or a DynamoDBDocumentClient");
  }
  let sender: Sender | undefined;

  async function count(
    operation: string,
    args: { input: object; request: unknown },
    outcome: unknown,
    response?: unknown,
  ) {
    try {
      const { throttles, load } = reader.read(attemptOf(operation, args, outcome, response));
      if (throttles.length === 0 && !options.reportLoad) return;
      sender ??= await senderFor(client.config, options.eventsClient);
      await sender.count({ throttles, load: options.reportLoad ? load : [] });
    } catch (error) {
      warnOnce("could not count a call", error);
    }
  }

  (client.middlewareStack as DynamoDBClient["middlewareStack"]).add((next, context) => {
    const operation = context.commandName?.replace(/Command$/, "") ?? "";
    if (!OPERATIONS.has(operation)) return next;
    return async (args) => {
      let result;
      try {
        result = await next(args);
      } catch (error) {
        await count(operation, args, error);
        throw error;
      }
      await count(operation, args, result.output, result.response);
      return result;
    };
  }, PLACE);
  return client;
}

function attemptOf(
  operation: string,
  args: { input: object; request: unknown },
  outcome: unknown,
  response: unknown,
): Attempt {
  const request = args.request as HttpMessage;
  return {
    operation,
    input: args.input,
    body: request.body ?? "",
    isRetry: Number(/attempt=(\d+)/.exec(request.headers["amz-sdk-request"] ?? "")?.[1]) > 1,
    outcome: outcome as Outcome,
    responseBytes: response ? Number((response as HttpMessage).headers["content-length"] ?? 0) : null,
  };
}

async function senderFor(config: Config, eventsClient: EventBridgeClient | undefined): Promise<Sender> {
  const [region, keys] = await Promise.all([config.region(), config.credentials()]);
  const identity = eventsClient ?? `${region} ${keys.accessKeyId}`;
  let sender = senders.get(identity);
  if (!sender) {
    // It is given the provider, not a copy of the keys, so that they go on being refreshed.
    const { credentials, useFipsEndpoint, useDualstackEndpoint } = config;
    const client =
      eventsClient ??
      new EventBridgeClient({ region, credentials, useFipsEndpoint, useDualstackEndpoint, maxAttempts: 2 });
    sender = new Sender(new Bus(client, region, keys.accountId), () => senders.delete(identity));
    senders.set(identity, sender);
  }
  return sender;
}
