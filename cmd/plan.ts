import type { Command } from "commander";
import { hasErrors } from "../lib/core/finding.ts";
import { planProject } from "../lib/project/plan.ts";
import { planJson } from "../lib/render/json.ts";
import * as shared from "./shared/flags.ts";
import { EXIT, stdout } from "./shared/output.ts";
import { isShown, reportingFailure, showPlan, showSkipped } from "./shared/show.ts";

interface Flags extends shared.SharedFlags {
  format: "text" | "json";
  detailedExitcode?: boolean;
}

export function define(program: Command): void {
  const plan = shared
    .command(program, "plan [dir]", "Show what apply would change. It writes nothing.", [
      "hlx plan ./cluster",
      "hlx plan --target 'job/default/web*' --full",
      "hlx plan --format json --detailed-exitcode",
    ])
    .addOption(shared.formatFlag("text", "json"))
    .option("--detailed-exitcode", "exit 2 when there are changes");
  shared
    .connectionFlags(shared.folderFlags(shared.deleteVolumesFlag(shared.scopeFlags(plan))))
    .action((dir: string | undefined, flags: Flags) =>
      reportingFailure(dir, flags, { changes: [] }, () => run(dir, flags)),
    );
}

async function run(dir: string | undefined, flags: Flags): Promise<void> {
  const planned = await shared.inSession(dir, flags, (session) => planProject(session, shared.planOptions(flags)));
  const plan = isShown(planned, flags) ? planned.plan : { ...planned.plan, changes: [] };
  if (flags.format === "text") showPlan(planned, flags);
  else {
    showSkipped(planned.folder, flags);
    stdout.lines([planJson(plan)]);
  }
  if (hasErrors(plan.findings)) process.exitCode = EXIT.failed;
  else if (flags.detailedExitcode && plan.changes.length > 0) process.exitCode = EXIT.pending;
}
