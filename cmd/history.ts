import type { Command } from "commander";
import { Ledger } from "../lib/ledger/ledger.ts";
import { listRuns, showRelease } from "../lib/release/history.ts";
import { releaseJson, renderHistory, renderRelease, runJson } from "../lib/render/history.ts";
import { JSON_FORMAT } from "../lib/render/json.ts";
import * as shared from "./shared/flags.ts";
import { stdout } from "./shared/output.ts";

interface Flags extends shared.SharedFlags {
  format: "text" | "json";
  limit?: number;
  release?: number;
}

export function define(program: Command): void {
  const history = shared
    .command(program, "history [dir]", "List past runs and releases, newest first.", [
      "hlx history ./cluster",
      "hlx history --release 41",
      "hlx history --limit 1 --format json",
    ])
    .option("--limit <number>", "show only this many", shared.wholeNumber)
    .option("--release <number>", "show one release in full", shared.wholeNumber)
    .addOption(shared.formatFlag("text", "json"));
  shared.connectionFlags(shared.projectFlags(history)).action(run);
}

function run(dir: string | undefined, flags: Flags): Promise<void> {
  return shared.onLedger(dir, { ...flags, needsNoFolder: true }, async (session, lacksEnv) => {
    const { client, ledgerId } = session;
    const ledger = await Ledger.salvage(client, ledgerId);
    const printJson = (runs: object[]): void => {
      const { project, env } = ledgerId;
      stdout.lines([JSON.stringify({ format: JSON_FORMAT, project, env, runs }, null, 2)]);
    };

    if (flags.release !== undefined) {
      const release = await showRelease(session, ledger, flags.release);
      if (flags.format === "json") printJson([releaseJson(release)]);
      else stdout.lines(renderRelease(release, stdout.style));
      return;
    }
    const runs = (await listRuns(client, ledger)).slice(0, flags.limit);
    if (flags.format === "json") printJson(runs.map(runJson));
    else if (!lacksEnv) stdout.lines(renderHistory(runs, stdout.style));
  });
}
