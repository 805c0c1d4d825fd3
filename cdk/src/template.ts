// Makes the template fit for `CfnInclude`.
//
// A parameter's value is often another resource's ARN here, and CloudFormation allows none of those in a condition.
// But whether a parameter is given is known now, so the conditions that ask just that are settled now.

import { Token } from "aws-cdk-lib";

type Json = string | number | boolean | null | Json[] | { [name: string]: Json };

export type Values = Record<string, string | number | undefined>;

interface Parameter {
  readonly Default?: string | number;
  readonly AllowedPattern?: string;
  readonly MinValue?: number;
  readonly MaxValue?: number;
}

export interface Template {
  readonly Parameters: Record<string, Parameter>;
  readonly Conditions: Record<string, Json>;
  readonly Resources: Record<string, { Properties: Record<string, Json> }>;
  readonly Outputs: Json;
}

export interface Settled {
  readonly template: Template;
  readonly parameters: Values;
  /** Each function's name and zip file. */
  readonly packages: readonly [string, string][];
}

export function settle(template: Template, values: Values): Settled {
  const parameters: Values = {};
  for (const [name, parameter] of Object.entries(template.Parameters)) {
    parameters[name] = checked(name, parameter, values[name] ?? parameter.Default ?? "");
  }

  const known = new Map<Json, boolean>();
  for (const [condition, test] of Object.entries(template.Conditions)) {
    const isGiven = (name: string): Json => ({ "Fn::Not": [{ "Fn::Equals": [{ Ref: name }, ""] }] });
    const asked = Object.keys(parameters).find((name) => isSame(test, isGiven(name)));
    if (asked) known.set(condition, parameters[asked] !== "");
  }
  const Resources = chosen(template.Resources, known) as Template["Resources"];
  const isUsed = ([condition]: [string, Json]): boolean => JSON.stringify(Resources).includes(`"${condition}"`);
  const Conditions = Object.fromEntries(Object.entries(template.Conditions).filter(isUsed));

  const packages: [string, string][] = [];
  for (const [name, { Properties }] of Object.entries(Resources)) {
    if (typeof Properties.Code !== "string") continue;
    packages.push([name, Properties.Code]);
    Properties.Code = {};
  }
  return { template: { ...template, Conditions, Resources }, parameters, packages };
}

/** What CloudFormation would check of a parameter. */
function checked(name: string, parameter: Parameter, value: string | number): string | number {
  if (Token.isUnresolved(value)) return value;
  const { AllowedPattern, MinValue = 0, MaxValue = Infinity } = parameter;
  if (typeof value === "number" && !(Number.isInteger(value) && value >= MinValue && value <= MaxValue)) {
    throw new Error(`${name} is ${value}, and must be a whole number from ${MinValue} to ${MaxValue}`);
  }
  if (typeof value === "string" && AllowedPattern && !new RegExp(AllowedPattern).test(value)) {
    throw new Error(`${name} is "${value}", and must match ${AllowedPattern}`);
  }
  return value;
}

function isSame(one: Json, other: Json): boolean {
  return JSON.stringify(one) === JSON.stringify(other);
}

/** The value with each `Fn::If` of a known condition replaced by its branch. */
function chosen(value: Json, known: ReadonlyMap<Json, boolean>): Json {
  const hasValue = (member: Json): boolean => !isSame(member, { Ref: "AWS::NoValue" });
  if (Array.isArray(value)) return value.map((member) => chosen(member, known)).filter(hasValue);
  if (typeof value !== "object" || value === null) return value;
  const choice = value["Fn::If"];
  if (Array.isArray(choice) && known.has(choice[0])) return chosen(choice[known.get(choice[0]) ? 1 : 2], known);
  const members = Object.entries(value).map(([name, member]) => [name, chosen(member, known)] as const);
  return Object.fromEntries(members.filter(([, member]) => hasValue(member)));
}
