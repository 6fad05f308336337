import type { Command } from "commander";
import { hasErrors } from "../lib/core/finding.ts";
import { count } from "../lib/core/words.ts";
import { validateFolder } from "../lib/project/validate.ts";
import { countFindings } from "../lib/render/findings.ts";
import { reportJson } from "../lib/render/json.ts";
import * as shared from "./shared/flags.ts";
import { EXIT, stdout } from "./shared/output.ts";
import { failedPlan, showSkipped } from "./shared/show.ts";

interface Flags extends shared.SharedFlags {
  format: "text" | "json";
}

export function define(program: Command): void {
  const validate = shared
    .command(program, "validate [dir]", "Check the folder. It needs no cluster and no keys.", [
      "hlx validate ./cluster",
      "hlx validate --format json",
    ])
    .addOption(shared.formatFlag("text", "json"));
  shared.folderFlags(validate).action(run);
}

async function run(dir: string | undefined, flags: Flags): Promise<void> {
  try {
    await validateAndShow(dir, flags);
  } catch (error) {
    // A run that fails outright still prints its one object.
    if (flags.format === "json") stdout.lines([reportJson(failedPlan(dir, flags, error))]);
    throw error;
  }
}

async function validateAndShow(dir: string | undefined, flags: Flags): Promise<void> {
  const folder = shared.openFolder(dir, flags);
  const { graph, findings } = await validateFolder(folder);
  showSkipped(folder, flags);
  if (hasErrors(findings)) process.exitCode = EXIT.failed;
  if (flags.format === "json") return stdout.lines([reportJson({ ...folder.config, findings })]);
  const encrypted = [...graph.objects.values()].filter((object) => object.encrypted).length;
  const unopened = encrypted > 0 ? ` Encrypted content, in ${encrypted} of them, was not checked.` : "";
  stdout.findings(findings);
  stdout.say(`Checked ${count(graph.objects.size, "object")}: ${countFindings(findings) || "no problems"}.${unopened}`);
}
