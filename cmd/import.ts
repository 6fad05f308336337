import type { Command } from "commander";
import { shellQuoted } from "../lib/core/words.ts";
import { importCluster, withFolder } from "../lib/import/import.ts";
import { renderImport } from "../lib/render/import.ts";
import * as shared from "./shared/flags.ts";
import { stderr, stdout } from "./shared/output.ts";

export function define(program: Command): void {
  const command = shared
    .command(program, "import <dir>", "Write a folder from a running cluster, overwriting nothing.", [
      "hlx import ./cluster",
      "hlx import ./apps --target 'job/apps/*' --target 'variable/apps/*'",
    ])
    .option("--target <glob>", "only these addresses; repeats", shared.repeated);
  shared.connectionFlags(shared.folderFlags(command)).action(run);
}

async function run(dir: string, flags: shared.SharedFlags): Promise<void> {
  const imported = await withFolder(dir, () =>
    shared.inSession(dir, flags, (session) => importCluster(session, flags.target)),
  );
  stderr.findings(imported.findings);
  stdout.lines(renderImport(imported, dir, planCommand(dir, flags), stdout.style));
}

function planCommand(dir: string, { project, env, ssh }: shared.SharedFlags): string {
  const flags = Object.entries({ project, env, ssh }).flatMap(([name, value]) => (value ? [`--${name}`, value] : []));
  const quoted = (word: string): string => (/^[\w@:,./=-]+$/.test(word) ? word : shellQuoted(word));
  return ["hlx", "plan", dir, ...flags].map(quoted).join(" ");
}
