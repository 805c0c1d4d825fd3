// Runs `typestamp synth`, which checks the rules and packs the functions.

import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Variable } from "./targets";
import type { Template } from "./template";

export interface Request {
  readonly rules: string;
  readonly architecture: string;
  readonly folder: string;
  readonly bootstraps?: string;
  readonly command?: string;
}

export interface Synthesized {
  readonly template: Template;
  readonly variables: readonly Variable[];
  readonly routes: readonly string[];
  readonly warnings: readonly string[];
}

export function synth({ rules, architecture, folder, bootstraps, command }: Request): Synthesized {
  const [program, ...script] = command ? [command] : [process.execPath, require.resolve("typestamp-cli/typestamp.js")];
  const flags = [`--rules=${rules}`, `--architecture=${architecture}`, `--out=${folder}`];
  if (bootstraps) flags.push(`--bootstraps=${bootstraps}`);
  const done = spawnSync(program, [...script, "synth", "--stack=cdk", ...flags], { encoding: "utf8" });
  if (done.error || (done.status !== 0 && !done.stderr.includes("error: "))) {
    const reason = done.error?.message ?? done.stderr;
    throw new Error(`cannot run ${program}: ${reason}; install typestamp-cli, or correct \`command\``);
  }
  if (done.status !== 0) throw new Error(done.stderr.trim());
  const stack = JSON.parse(readFileSync(join(folder, "stack.json"), "utf8")) as Omit<Synthesized, "warnings">;
  return { ...stack, warnings: done.stderr.split(/^warning: /m).slice(1) };
}
