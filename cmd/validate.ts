import type { Command } from "commander";
import { hasErrors } from "../lib/core/finding.ts";
import { count } from "../lib/core/words.ts";
import { validateFolder } from "../lib/project/validate.ts";
import { countFindings } from "../lib/render/findings.ts";
import { reportJson } from "../lib/render/json.ts";
import * as shared from "./shared/flags.ts";
import { EXIT, stdout } from "./shared/output.ts";
import { type EnvEnding, forEachEnv, jsonLines } from "./shared/rollout.ts";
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
  process.exitCode = await forEachEnv(dir, flags, (forEnv) =>
    validateAndShow(dir, forEnv).catch((error: unknown) => {
      // A run that fails outright still prints its object.
      if (flags.format === "json") stdout.lines(jsonLines(reportJson(failedPlan(dir, forEnv, error)), forEnv));
      throw error;
    }),
  );
}

async function validateAndShow(dir: string | undefined, flags: Flags): Promise<EnvEnding> {
  const folder = shared.openFolder(dir, flags);
  const { graph, findings } = await validateFolder(folder);
  showSkipped(folder, flags);
  if (flags.format === "json") stdout.lines(jsonLines(reportJson({ ...folder.config, findings }), flags));
  else {
    const encrypted = [...graph.objects.values()].filter((object) => object.encrypted).length;
    const unopened = encrypted > 0 ? ` Encrypted content, in ${encrypted} of them, was not checked.` : "";
    stdout.findings(findings);
    stdout.say(
      `Checked ${count(graph.objects.size, "object")}: ${countFindings(findings) || "no problems"}.${unopened}`,
    );
  }
  return { exitCode: hasErrors(findings) ? EXIT.failed : EXIT.done };
}
