// What the construct refuses, and what it makes of its settings. Nothing here is deployed.

import { App, Stack, Tags } from "aws-cdk-lib";
import { Template } from "aws-cdk-lib/assertions";
import { AttributeType, StreamViewType, Table, TableEncryptionV2, TableV2 } from "aws-cdk-lib/aws-dynamodb";
import { AccountRootPrincipal, ManagedPolicy, Role, User } from "aws-cdk-lib/aws-iam";
import { Alias, Key } from "aws-cdk-lib/aws-kms";
import { Topic } from "aws-cdk-lib/aws-sns";
import { Queue } from "aws-cdk-lib/aws-sqs";
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { Typestamp, type TypestampProps } from "typestamp-cdk";

const partitionKey = { name: "PK", type: AttributeType.STRING };
const AS_TEXT = { AUDIT_BUS: "bus", CHANGES: "arn:aws:kinesis:eu-west-1:111111111111:stream/far" };

function build(change: (stack: Stack) => Partial<TypestampProps>): { stack: Stack; typestamp: Typestamp } {
  const stack = new Stack(new App(), "app");
  const typestamp = new Typestamp(stack, "Stamp", {
    table: new Table(stack, "Table", { partitionKey, stream: StreamViewType.NEW_AND_OLD_IMAGES }),
    rules: "typestamp.toml",
    writes: false,
    targets: { ...AS_TEXT, BILLING_QUEUE_URL: new Queue(stack, "Queue") },
    ...change(stack),
  });
  return { stack, typestamp };
}

test("mistakes fail at synth", () => {
  writeFileSync("bad.toml", "[table]\npartition_kye = 'PK'");
  const mistakes: [(stack: Stack) => Partial<TypestampProps>, RegExp][] = [
    [() => ({ writes: undefined }), /give `writes`/],
    [() => ({ rules: "bad.toml" }), /bad\.toml:2:1/],
    [() => ({ targets: AS_TEXT }), /the routes need BILLING_QUEUE_URL/],
    [(stack) => ({ targets: { ...AS_TEXT, BILLING_QUEUE_URL: new Topic(stack, "T") } }), /a target for sqs/],
    [(stack) => ({ table: new Table(stack, "T", { partitionKey, stream: StreamViewType.KEYS_ONLY }) }), /needs a stream/],
    [(stack) => ({ table: new TableV2(stack, "T", { partitionKey }) }), /needs a stream/],
    [(stack) => ({ bucketKey: Alias.fromAliasName(stack, "A", "alias/mine") }), /import it by its ARN/],
    [() => ({ batchSize: 20_000 }), /from 1 to 10000/],
    [() => ({ command: "./absent" }), /cannot run/],
  ];
  for (const [change, message] of mistakes) assert.throws(() => build(change), message);
});

test("keys, a boundary, tags and a subscriber's grant follow from the constructs", () => {
  const { stack, typestamp } = build((stack) => ({
    table: new Table(stack, "Secret", {
      partitionKey,
      stream: StreamViewType.NEW_AND_OLD_IMAGES,
      encryptionKey: new Key(stack, "KeyOfTable"),
    }),
    targets: { ...AS_TEXT, BILLING_QUEUE_URL: new Queue(stack, "Q", { encryptionMasterKey: new Key(stack, "KeyOfQueue") }) },
    bucketKey: new Key(stack, "KeyOfBucket"),
    logsKey: new Key(stack, "KeyOfLogs"),
    alarmTopic: new Topic(stack, "Alarms"),
    permissionsBoundary: ManagedPolicy.fromManagedPolicyName(stack, "Boundary", "boundary"),
  }));
  typestamp.grantReadEvents("billing", new User(stack, "Subscriber"));
  assert.throws(() => typestamp.grantReadEvents("typo", typestamp.role), /billing, audit, changes/);
  Tags.of(typestamp).add("team", "data");
  const table = new TableV2(stack, "Other", {
    partitionKey,
    dynamoStream: StreamViewType.NEW_AND_OLD_IMAGES,
    encryption: TableEncryptionV2.awsManagedKey(),
  });
  const targets = { ...AS_TEXT, BILLING_QUEUE_URL: "https://sqs.eu-west-1.amazonaws.com/111111111111/far" };
  new Typestamp(stack, "Second", { table, rules: "typestamp.toml", writes: true, targets });

  const template = Template.fromStack(stack);
  writeFileSync("everything.json", JSON.stringify(template.toJSON()));
  const texts = (type: string, prefix = "Stamp"): string[] =>
    Object.entries(template.findResources(type))
      .filter(([name]) => name.startsWith(prefix))
      .map(([, resource]) => JSON.stringify(resource));
  const roles = texts("AWS::IAM::Role");
  const counts = ["policy/boundary", '"team"', "KeyOfTable", "KeyOfBucket", "KeyOfQueue"].map(
    (word) => roles.filter((role) => role.includes(word)).length,
  );
  assert.deepEqual(counts, [3, 3, 2, 2, 1]);
  assert.match(texts("AWS::S3::Bucket").join(), /aws:kms.*"team"/);
  assert.match(texts("AWS::IAM::Policy", "Subscriber").join(), /\/route-billing\/\*/);
  assert.equal(texts("AWS::Logs::LogGroup").filter((logs) => logs.includes("KeyOfLogs")).length, 2);
  assert.equal(template.toJSON().Conditions, undefined);
  const functions = Object.values(template.findResources("AWS::Lambda::Function"));
  assert.equal(new Set(functions.map(({ Properties }) => JSON.stringify(Properties.FunctionName))).size, 4);
});

test("a subscriber may have its own stack, and a key may come as an alias", () => {
  const app = new App();
  const [billing, stack] = [new Stack(app, "billing"), new Stack(app, "app")];
  const queue = new Queue(billing, "Queue", { encryptionMasterKey: new Key(billing, "KeyOfQueue").addAlias("alias/mine") });
  const typestamp = new Typestamp(stack, "Stamp", {
    table: new Table(stack, "Table", { partitionKey, stream: StreamViewType.NEW_AND_OLD_IMAGES }),
    rules: "typestamp.toml",
    writes: false,
    targets: { ...AS_TEXT, BILLING_QUEUE_URL: queue },
    targetKeys: [Alias.fromAliasName(stack, "OfAws", "alias/aws/sns")],
  });
  typestamp.grantReadEvents("billing", new Role(billing, "Subscriber", { assumedBy: new AccountRootPrincipal() }));
  const template = JSON.stringify(Template.fromStack(stack).toJSON());
  assert.match(template, /KeyOfQueue/);
  assert.match(template, /route-billing/);
  assert.doesNotMatch(template, /alias\//);
});
