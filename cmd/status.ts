import type { Command } from "commander";
import { errorsIn, hasErrors } from "../lib/core/finding.ts";
import { isWell, projectStatus } from "../lib/project/status.ts";
import { reportJson } from "../lib/render/json.ts";
import { pinJson } from "../lib/render/pins.ts";
import { renderStatus } from "../lib/render/status.ts";
import * as shared from "./shared/flags.ts";
import { EXIT, stderr, stdout } from "./shared/output.ts";
import { type EnvEnding, forEachEnv, jsonLines } from "./shared/rollout.ts";

interface Flags extends shared.SharedFlags {
  format: "text" | "json";
  check?: boolean;
}

export function define(program: Command): void {
  const status = shared
    .command(program, "status [dir]", "Show whether each object is in sync and healthy.", [
      "hlx status ./cluster",
      "hlx status --target 'job/*' --format json",
    ])
    .option("--check", "exit 2 if anything is unhealthy or out of sync")
    .addOption(shared.formatFlag("text", "json"));
  shared.connectionFlags(shared.folderFlags(shared.targetFlag(status))).action(run);
}

async function run(dir: string | undefined, flags: Flags): Promise<void> {
  process.exitCode = await forEachEnv(dir, flags, (forEnv) => showStatus(dir, forEnv));
}

async function showStatus(dir: string | undefined, flags: Flags): Promise<EnvEnding> {
  const status = await shared.inSession(dir, flags, (session) => projectStatus(session, shared.planOptions(flags)));
  const { objects, suspensions, lock = null, findings } = status;
  if (flags.format === "json") {
    stdout.lines(jsonLines(reportJson(status, { objects, suspensions, pins: status.pins.map(pinJson), lock }), flags));
  } else {
    // These warnings qualify the word "healthy". The others are about files, and are left to a plan.
    const aboutNodes = findings.filter(({ code }) => code === "system-skips-nodes" || code === "volume-skips-nodes");
    stderr.findings([...errorsIn(findings), ...aboutNodes]);
    stdout.lines(renderStatus(status, stdout.style));
  }
  if (hasErrors(findings)) return { exitCode: EXIT.failed };
  return { exitCode: flags.check && !objects.every(isWell) ? EXIT.pending : EXIT.done };
}
