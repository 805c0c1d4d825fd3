// The construct. The stack itself comes from `typestamp synth`, so it is the same as with SAM and Terraform.

import { Annotations, Names, Stack, Stage, type Duration } from "aws-cdk-lib";
import type { CfnTable, ITable } from "aws-cdk-lib/aws-dynamodb";
import { Grant, Policy, Role, type IGrantable, type IManagedPolicy, type IRole } from "aws-cdk-lib/aws-iam";
import type { IKey } from "aws-cdk-lib/aws-kms";
import { Architecture, Function as LambdaFunction, type CfnFunction, type IFunction } from "aws-cdk-lib/aws-lambda";
import { Bucket, type IBucket } from "aws-cdk-lib/aws-s3";
import { Asset } from "aws-cdk-lib/aws-s3-assets";
import type { ITopic } from "aws-cdk-lib/aws-sns";
import { CfnInclude } from "aws-cdk-lib/cloudformation-include";
import { Construct } from "constructs";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { synth, type Synthesized } from "./command";
import { arnOfKey } from "./keys";
import { bindTargets, type Target } from "./targets";
import { settle, type Values } from "./template";

export type { Target };

export interface TypestampProps {
  /** It needs a stream with the view NEW_AND_OLD_IMAGES. */
  readonly table: ITable;
  /** The path of the rules file. */
  readonly rules: string;
  /** For each `${VARIABLE}` of the routes: its target, or the text to put in its place. */
  readonly targets?: Readonly<Record<string, Target | string>>;
  /** Whether the processor repairs items. While this is false, it only counts them. */
  readonly writes: boolean;
  /** Whether the processor sends events. While this is false, they are counted and lost. @default true */
  readonly routes?: boolean;
  /** @default Architecture.X86_64 */
  readonly architecture?: Architecture;
  /** The processor's memory in MB. */
  readonly memorySize?: number;
  /** The most stream records in one invocation. */
  readonly batchSize?: number;
  /** How long Lambda waits to fill a batch. */
  readonly batchWindow?: Duration;
  /** Invocations at once for each shard. */
  readonly parallelizationFactor?: number;
  /** Whole days until the bucket deletes anything in it, even a record that was never replayed. @default - a century */
  readonly retention?: Duration;
  /** Without one, the alarms only change state. */
  readonly alarmTopic?: ITopic;
  /** Keys of targets that do not tell theirs: Firehose streams, buses, and those given as text. */
  readonly targetKeys?: readonly IKey[];
  /** Encrypts the bucket, which holds item contents. */
  readonly bucketKey?: IKey;
  /** Encrypts the logs. Its policy must let CloudWatch Logs use it. */
  readonly logsKey?: IKey;
  /** For every role. */
  readonly permissionsBoundary?: IManagedPolicy;
  /** What the resources' names start with, in up to 48 characters. @default - made from the construct's path */
  readonly name?: string;
  /** A folder of functions that you built, as for `typestamp synth --bootstraps`. */
  readonly bootstraps?: string;
  /** The `typestamp` command. @default - that of the package typestamp-cli */
  readonly command?: string;
}

/** Keeps the types, sparse index keys and events of a table, as its rules file says. */
export class Typestamp extends Construct {
  /** The processor, for `typestamp replay --function`. */
  readonly processor: IFunction;
  /** The processor's role, for the policy of a target in another account. */
  readonly role: IRole;
  /** Holds the quarantine, oversized events, copies of replaced values and the backfill's journal. */
  readonly bucket: IBucket;

  private readonly table: ITable;
  private readonly routeNames: readonly string[];

  constructor(scope: Construct, id: string, props: TypestampProps) {
    super(scope, id);
    // JavaScript has no compiler to ask for it.
    if (typeof props.writes !== "boolean") throw new Error("give `writes`: true to repair items, or false to only count them");
    // It must outlive the app: without staging, the assets are read from here.
    const folder = join(Stage.of(this)?.assetOutdir ?? "cdk.out", `typestamp.${this.node.addr}`);
    const architecture = (props.architecture ?? Architecture.X86_64).name;
    const synthesized = synth({ ...props, architecture, folder });
    synthesized.warnings.forEach((warning) => Annotations.of(this).addWarningV2("typestamp:rules", warning));
    this.routeNames = synthesized.routes;
    const stack = this.include(synthesized, this.values(props, synthesized), folder);

    const arnOf = (name: string): string => stack.getResource(name).getAtt("Arn").toString();
    this.table = props.table;
    this.role = Role.fromRoleArn(this, "Role", arnOf("ProcessorRole"));
    this.processor = LambdaFunction.fromFunctionAttributes(this, "Function", {
      functionArn: arnOf("Processor"),
      role: this.role,
      sameEnvironment: true,
    });
    this.bucket = Bucket.fromBucketAttributes(this, "Storage", {
      bucketName: stack.getResource("Bucket").ref,
      encryptionKey: props.bucketKey,
    });
  }

  /** Lets a subscriber fetch the oversized events of its route, and nothing else of the bucket. */
  grantReadEvents(route: string, subscriber: IGrantable): Grant {
    if (!this.routeNames.includes(route)) {
      throw new Error(`the rules have no route \`${route}\`; their routes are: ${this.routeNames.join(", ")}`);
    }
    const folder = `events/${this.table.tableName}/route-${route.replaceAll(":", "=")}/`;
    const grantee = this.inThisStack(subscriber, route);
    const key = arnOfKey(this.bucket.encryptionKey);
    if (key) Grant.addToPrincipal({ grantee, actions: ["kms:Decrypt"], resourceArns: [key] });
    return Grant.addToPrincipal({ grantee, actions: ["s3:GetObject"], resourceArns: [this.bucket.arnForObjects(`${folder}*`)] });
  }

  /** This stack depends on the subscriber's for its queue. A policy over there that named the bucket would close a cycle. */
  private inThisStack(subscriber: IGrantable, route: string): IGrantable {
    const role = subscriber.grantPrincipal;
    if (!Role.isRole(role) || Stack.of(role) === Stack.of(this)) return subscriber;
    return new Policy(this, `Read-${route}-${role.node.addr}`, { roles: [role] });
  }

  /** The template's parameters. One that is undefined keeps its default. */
  private values(props: TypestampProps, { variables }: Synthesized): Values {
    const targets = bindTargets(variables, props.targets ?? {});
    for (const name of targets.unused) {
      Annotations.of(this).addWarningV2("typestamp:targets", `no live route has the variable ${name}`);
    }
    const targetKeys = new Set([...targets.keys, ...(props.targetKeys ?? [])].flatMap((key) => arnOfKey(key) ?? []));
    return {
      ...targets.values,
      Name: props.name ?? Names.uniqueResourceName(this, { maxLength: 48, separator: "-", allowedSpecialCharacters: "-" }),
      TableName: props.table.tableName,
      StreamArn: streamOf(props.table),
      Writes: props.writes ? "on" : "off",
      Routes: (props.routes ?? true) ? "on" : "off",
      MemorySize: props.memorySize,
      BatchSize: props.batchSize,
      BatchWindowSeconds: props.batchWindow?.toSeconds(),
      ParallelizationFactor: props.parallelizationFactor,
      RetentionDays: props.retention?.toDays(),
      AlarmTopicArn: props.alarmTopic?.topicArn,
      TableKeyArn: arnOfKey(props.table.encryptionKey),
      TargetKeyArns: [...targetKeys].join(","),
      BucketKeyArn: arnOfKey(props.bucketKey),
      LogsKeyArn: arnOfKey(props.logsKey),
      PermissionsBoundaryArn: props.permissionsBoundary?.managedPolicyArn,
    };
  }

  private include({ template }: Synthesized, values: Values, folder: string): CfnInclude {
    const settled = settle(template, values);
    const templateFile = join(folder, "settled.json");
    writeFileSync(templateFile, JSON.stringify(settled.template));
    const stack = new CfnInclude(this, "Stack", { templateFile, parameters: settled.parameters, preserveLogicalIds: false });
    for (const [name, file] of settled.packages) {
      const asset = new Asset(this, `${name}Code`, { path: join(folder, file) });
      (stack.getResource(name) as CfnFunction).code = { s3Bucket: asset.s3BucketName, s3Key: asset.s3ObjectKey };
    }
    return stack;
  }
}

function streamOf(table: ITable): string {
  // An imported table does not tell its view. `typestamp doctor` checks that one.
  const own = table.node.defaultChild as CfnTable | undefined;
  const view: unknown = Stack.of(table).resolve(own?.streamSpecification)?.streamViewType;
  if (!table.tableStreamArn || (own && view !== "NEW_AND_OLD_IMAGES")) {
    throw new Error("the table needs a stream with the view NEW_AND_OLD_IMAGES; for an imported one, give tableStreamArn");
  }
  return table.tableStreamArn;
}
