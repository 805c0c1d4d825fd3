// A user's app: an existing table, and three targets of its own.

import { App, CliCredentialsStackSynthesizer, Stack } from "aws-cdk-lib";
import { Table } from "aws-cdk-lib/aws-dynamodb";
import { EventBus } from "aws-cdk-lib/aws-events";
import { Stream, StreamEncryption } from "aws-cdk-lib/aws-kinesis";
import { Queue } from "aws-cdk-lib/aws-sqs";
import { Typestamp } from "typestamp-cdk";

// The emulator has no bootstrap stack.
const synthesizer = new CliCredentialsStackSynthesizer({ fileAssetsBucketName: "cdk-assets" });
const stack = new Stack(new App(), "viacdk", { synthesizer });

new Typestamp(stack, "Stamp", {
  name: "viacdk",
  table: Table.fromTableAttributes(stack, "Table", { tableName: "viacdk-table", tableStreamArn: process.env.STREAM_ARN }),
  rules: "typestamp.toml",
  targets: {
    BILLING_QUEUE_URL: new Queue(stack, "Queue", { queueName: "viacdk-queue" }),
    // Text works too, even if only the deployment knows it.
    AUDIT_BUS: new EventBus(stack, "Bus", { eventBusName: "viacdk-bus" }).eventBusName,
    CHANGES: new Stream(stack, "Stream", { streamName: "viacdk-stream", encryption: StreamEncryption.UNENCRYPTED }),
  },
  writes: process.env.WRITES === "on",
});
