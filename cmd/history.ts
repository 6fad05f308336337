import type { Command } from "commander";
import { readHistory } from "../lib/ledger/history.ts";
import { Ledger } from "../lib/ledger/ledger.ts";
import { renderHistory } from "../lib/render/history.ts";
import { JSON_FORMAT } from "../lib/render/json.ts";
import * as shared from "./shared/flags.ts";
import { stdout } from "./shared/output.ts";

interface Flags extends shared.SharedFlags {
  format: "text" | "json";
  limit?: number;
}

export function define(program: Command): void {
  const history = shared
    .command(program, "history [dir]", "List past applies, newest first.", [
      "hlx history ./cluster",
      "hlx history --limit 1 --format json",
    ])
    .option("--limit <number>", "show only this many", shared.wholeNumber)
    .addOption(shared.formatFlag("text", "json"));
  shared.connectionFlags(shared.projectFlags(history)).action(run);
}

function run(dir: string | undefined, flags: Flags): Promise<void> {
  return shared.onLedger(dir, flags, async ({ client, ledgerId }, lacksEnv) => {
    const runs = (await readHistory(client, await Ledger.salvage(client, ledgerId))).records.slice(0, flags.limit);
    const { project, env } = ledgerId;
    if (flags.format === "json") stdout.lines([JSON.stringify({ format: JSON_FORMAT, project, env, runs }, null, 2)]);
    else if (!lacksEnv) stdout.lines(renderHistory(runs, stdout.style));
  });
}
