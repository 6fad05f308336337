import { isatty } from "node:tty";
import type { Command } from "commander";
import { readConfig } from "../lib/folder/config.ts";
import { kindFor } from "../lib/kinds/index.ts";
import { ledgerIdOf } from "../lib/ledger/storage.ts";
import { connect } from "../lib/nomad/connect.ts";
import { findNomad } from "../lib/sandbox/find.ts";
import { startSandbox } from "../lib/sandbox/sandbox.ts";
import * as shared from "./shared/flags.ts";
import { applyInteractive, type RunFlags, runFlags } from "./shared/interactive.ts";
import { SIGNALS } from "./shared/interrupt.ts";
import { report, stderr, stdout } from "./shared/output.ts";

interface Flags extends RunFlags {
  run?: boolean;
  once?: boolean;
  acl: boolean;
}

export function define(program: Command): void {
  const sandbox = shared
    .command(program, "sandbox [dir]", "Try the folder on a throwaway Nomad on this machine.", [
      "hlx sandbox ./cluster          # a server only: no job runs",
      "hlx sandbox ./cluster --run    # runs the jobs, on this machine",
      "hlx sandbox ./cluster --once   # as a check in CI",
    ])
    .option("--run", "also start a client, which runs the folder's raw_exec jobs here")
    .option("--once", "stop after applying, instead of waiting for Ctrl-C")
    .option("--no-acl", "leave ACLs off");
  shared
    .folderFlags(runFlags(sandbox).option("--keep-going", "apply what is sound, although some files are broken"))
    .action(run);
}

function needsNode(address: string): boolean {
  return kindFor(address)?.needsNode ?? false;
}

async function run(dir: string | undefined, flags: Flags): Promise<void> {
  const config = readConfig(dir ?? ".", flags);
  const binary = await findNomad({ onProgress: (message) => stderr.say(message) });
  stderr.say(
    `Starting a throwaway Nomad ${flags.run ? "server and client" : "server. Without --run, no job runs and no volume is made"}.`,
  );
  const sandbox = await startSandbox({ binary, client: flags.run, acl: flags.acl });
  try {
    // Nothing from the environment or the folder may point this run at a real cluster.
    const connection = { NOMAD_ADDR: sandbox.address, NOMAD_TOKEN: sandbox.token };
    const session = {
      config,
      client: await connect(connection, {}),
      ledgerId: ledgerIdOf(config),
      flags: shared.sessionFlags(flags),
      env: process.env,
    };
    const options = { ...shared.planOptions(flags), serverOnly: !flags.run, skip: flags.run ? undefined : needsNode };
    process.exitCode = await applyInteractive(
      session,
      "sandbox",
      { ...flags, yes: true, detach: !flags.run },
      options,
    ).catch(report);
    if (flags.once) return;
    const interrupted = new Promise((resolve) => {
      for (const signal of SIGNALS) process.once(signal, resolve);
    });
    stderr.lines(["", "The sandbox is up. To use it from another shell:", ""]);
    stdout.lines([
      `export NOMAD_ADDR=${sandbox.address}`,
      ...(sandbox.token ? [`export NOMAD_TOKEN=${sandbox.token}`] : []),
    ]);
    stderr.lines([""]);
    stderr.say(`${isatty(0) ? "Press Ctrl-C" : "Send SIGTERM"} to stop it and delete all that it holds.`);
    await interrupted;
  } finally {
    await sandbox.stop();
  }
}
