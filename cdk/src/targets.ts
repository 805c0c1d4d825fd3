// The routes' variables, bound to the constructs that the user gave.

import type { IEventBus } from "aws-cdk-lib/aws-events";
import type { IStream } from "aws-cdk-lib/aws-kinesis";
import type { IDeliveryStream } from "aws-cdk-lib/aws-kinesisfirehose";
import type { IKey } from "aws-cdk-lib/aws-kms";
import type { IFunction } from "aws-cdk-lib/aws-lambda";
import type { ITopic } from "aws-cdk-lib/aws-sns";
import type { IQueue } from "aws-cdk-lib/aws-sqs";
import type { Values } from "./template";

export type Target = IQueue | ITopic | IEventBus | IFunction | IStream | IDeliveryStream;

export interface Variable {
  readonly name: string;
  readonly parameter: string;
  /** The kind of target, where the variable is a route's whole address. */
  readonly service: string | null;
}

interface Described {
  readonly service: string;
  readonly arn: string;
  /** Where it is not the ARN. */
  readonly address?: string;
  readonly key?: IKey;
}

function describe(target: Target): Described | undefined {
  if ("queueUrl" in target) {
    return { service: "sqs", arn: target.queueArn, address: target.queueUrl, key: target.encryptionMasterKey };
  }
  if ("topicArn" in target) return { service: "sns", arn: target.topicArn, key: target.masterKey };
  if ("eventBusArn" in target) return { service: "eventbridge", arn: target.eventBusArn };
  if ("functionArn" in target) return { service: "lambda", arn: target.functionArn };
  if ("deliveryStreamArn" in target) return { service: "firehose", arn: target.deliveryStreamArn };
  if ("streamArn" in target) return { service: "kinesis", arn: target.streamArn, key: target.encryptionKey };
  return undefined;
}

export interface Bound {
  readonly values: Values;
  readonly keys: readonly IKey[];
  /** Names that were given, and that no route has. */
  readonly unused: readonly string[];
}

export function bindTargets(variables: readonly Variable[], targets: Readonly<Record<string, Target | string>>): Bound {
  const missing = variables.filter(({ name }) => !targets[name]).map(({ name }) => name);
  if (missing.length > 0) throw new Error(`the routes need ${missing.join(", ")}; give each under \`targets\``);

  const values: Values = {};
  const keys: IKey[] = [];
  for (const { name, parameter, service } of variables) {
    const target = targets[name];
    if (typeof target === "string") {
      values[parameter] = target;
      continue;
    }
    const described = describe(target);
    if (described?.service !== service) {
      const wanted = service === null ? "text, as it is only a part of an address" : `a target for ${service}`;
      throw new Error(`${name} must be ${wanted}`);
    }
    values[parameter] = described.address ?? described.arn;
    values[`${parameter}_Arn`] = described.arn;
    if (described.key) keys.push(described.key);
  }
  const unused = Object.keys(targets).filter((given) => variables.every(({ name }) => name !== given));
  return { values, keys, unused };
}
