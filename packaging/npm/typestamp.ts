#!/usr/bin/env node
// Runs this platform's command, and tells it where the functions are.

import { spawn } from "node:child_process";
import { join } from "node:path";

const PACKAGE = `typestamp-cli-${process.platform}-${process.arch}`;

function fail(message: string): never {
  console.error(`error: ${message}`);
  process.exit(2);
}

function command(): string {
  try {
    return require.resolve(`${PACKAGE}/typestamp${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    return fail(`${PACKAGE} is not installed; install it beside typestamp-cli, and do not omit optional dependencies`);
  }
}

const env = { ...process.env, TYPESTAMP_FUNCTIONS: join(__dirname, "functions") };
const child = spawn(command(), process.argv.slice(2), { stdio: "inherit", env });
child.on("error", (error) => fail(`cannot run the command of ${PACKAGE}: ${error.message}`));
child.on("exit", (status, signal) => {
  if (!signal) process.exit(status ?? 2);
  process.removeAllListeners(signal).kill(process.pid, signal);
});

for (const signal of ["SIGTERM", "SIGHUP", "SIGINT"] as const) {
  // On Windows `kill` ends a process at once, and the console sends Ctrl-C to the command itself.
  process.on(signal, () => (signal === "SIGINT" && process.platform === "win32") || child.kill(signal));
}
