import type { Command } from "commander";
import { errorsIn, hasErrors } from "../lib/core/finding.ts";
import { projectStatus } from "../lib/project/status.ts";
import { reportJson } from "../lib/render/json.ts";
import { renderStatus } from "../lib/render/status.ts";
import * as shared from "./shared/flags.ts";
import { EXIT, stderr, stdout } from "./shared/output.ts";

interface Flags extends shared.SharedFlags {
  format: "text" | "json";
}

export function define(program: Command): void {
  const status = shared
    .command(program, "status [dir]", "Show whether each object is in sync and healthy.", [
      "hlx status ./cluster",
      "hlx status --target 'job/*' --format json",
    ])
    .addOption(shared.formatFlag("text", "json"));
  shared.connectionFlags(shared.folderFlags(shared.targetFlag(status))).action(run);
}

async function run(dir: string | undefined, flags: Flags): Promise<void> {
  const status = await shared.inSession(dir, flags, (session) => projectStatus(session, shared.planOptions(flags)));
  const { objects, suspensions, lock = null, findings } = status;
  if (hasErrors(findings)) process.exitCode = EXIT.failed;
  if (flags.format === "json") return stdout.lines([reportJson(status, { objects, suspensions, lock })]);
  stderr.findings(errorsIn(findings));
  stdout.lines(renderStatus(status, stdout.style));
}
