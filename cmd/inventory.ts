import type { Command } from "commander";
import { labelOf } from "../lib/ledger/storage.ts";
import { type InventoryRow, takeInventory } from "../lib/project/inventory.ts";
import { JSON_FORMAT } from "../lib/render/json.ts";
import { printable, table } from "../lib/render/style.ts";
import * as shared from "./shared/flags.ts";
import { stderr, stdout } from "./shared/output.ts";

interface Flags extends shared.SharedFlags {
  format: "text" | "json";
  unowned?: boolean;
}

export function define(program: Command): void {
  const inventory = shared
    .command(program, "inventory [dir]", "List every object in the cluster, with the project that owns it.", [
      "hlx inventory",
      "hlx inventory --unowned --format json",
    ])
    .option("--unowned", "only those that no project owns")
    .addOption(shared.formatFlag("text", "json"));
  shared.connectionFlags(shared.projectFlags(inventory)).action(run);
}

async function run(dir: string | undefined, flags: Flags): Promise<void> {
  const { rows: all, findings } = await shared.inSession(dir, flags, takeInventory);
  const rows = all.filter(({ owners }) => !flags.unowned || owners.length === 0);
  stderr.findings(findings);
  if (flags.format === "json")
    stdout.lines([JSON.stringify({ format: JSON_FORMAT, objects: rows.map(rowJson) }, null, 2)]);
  else if (rows.length === 0) stdout.say(flags.unowned ? "Every object has an owner." : "The cluster has no objects.");
  else stdout.lines(table([["OBJECT", "OWNER"].map(stdout.style.dim), ...rows.map(rowCells)]));
}

function rowJson({ address, owners }: InventoryRow): object {
  const ledgers = owners.map(({ id: { project, env } }) => ({ project, env }));
  return { address, owner: ledgers[0]?.project ?? null, owners: ledgers };
}

function rowCells({ address, owners }: InventoryRow): string[] {
  return [printable(address), owners.map(({ id }) => labelOf(id)).join(", ") || "-"];
}
