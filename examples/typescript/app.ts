// Deploys what `throttle-guard export build/guard` wrote. In this folder: npm ci && npx cdk deploy

import { readFileSync } from "node:fs";
import { join } from "node:path";

import { App, Stack } from "aws-cdk-lib";
import { Asset } from "aws-cdk-lib/aws-s3-assets";
import { CfnInclude } from "aws-cdk-lib/cloudformation-include";

const folder = "build/guard";
const templateFile = join(folder, "template.json");
const template = JSON.parse(readFileSync(templateFile, "utf8")) as { Metadata: { ThrottleGuardZip: string } };

const stack = new Stack(new App(), "ThrottleGuard");
const zip = new Asset(stack, "Zip", { path: join(folder, template.Metadata.ThrottleGuardZip) });
new CfnInclude(stack, "Guard", {
  templateFile,
  preserveLogicalIds: true, // other IDs would replace the topics, and send a false "removed" message
  parameters: { CodeBucket: zip.s3BucketName, CodeKey: zip.s3ObjectKey },
});
