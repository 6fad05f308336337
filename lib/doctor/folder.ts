import { errorsIn, type Finding, findingsOf } from "../core/finding.ts";
import { count } from "../core/words.ts";
import { validateFolder } from "../project/validate.ts";
import { type Check, failed, type Outcome, ok, warning } from "./check.ts";

export const folder: Check = {
  id: "folder",
  title: "Folder",
  async run(context) {
    if (context.configError) return firstOf(findingsOf(context.configError));
    const { graph, findings } = await validateFolder(await context.folderWithPins());
    const errors = errorsIn(findings);
    if (errors.length > 0) return firstOf(errors);
    const warnings = findings.filter(({ severity }) => severity === "warning").length;
    const holds = `Project ${context.folder.config.project} has ${count(graph.objects.size, "object")}`;
    if (warnings === 0) return ok(`${holds}.`);
    return warning("folder-warnings", `${holds}, with ${count(warnings, "warning")}.`, "Run `hlx validate` to see.");
  },
};

function firstOf(errors: Finding[]): Outcome[] {
  return errors.slice(0, 1).map(({ file, line, message, hint }) => {
    const place = file ? `${file}${line ? `:${line}` : ""}: ` : "";
    const rest = errors.length > 1 ? `\`hlx validate\` lists all ${errors.length} errors.` : undefined;
    return failed("folder-errors", place + message, [hint, rest].filter(Boolean).join(" ") || "Correct that file.");
  });
}
