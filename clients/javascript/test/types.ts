/** Compiled by `npm run lint`, and never run: `attach` takes each kind of client, and keeps its type. */

import { DynamoDB, DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { DynamoDBDocumentClient } from "@aws-sdk/lib-dynamodb";

import { attach } from "../src/index.js";

export const bare: DynamoDBClient = attach(new DynamoDBClient(), { reportLoad: true });
export const withMethods: DynamoDB = attach(new DynamoDB());
export const documents: DynamoDBDocumentClient = attach(DynamoDBDocumentClient.from(bare));
// @ts-expect-error: the class is not a client
attach(DynamoDBClient);
