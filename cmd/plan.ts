import { resolve } from "node:path";
import type { Command } from "commander";
import type { Address } from "../lib/core/address.ts";
import { findingOf, hasErrors } from "../lib/core/finding.ts";
import { needsAttention, type Plan, removedBy } from "../lib/engine/plan.ts";
import { planProject } from "../lib/project/plan.ts";
import { planJson } from "../lib/render/json.ts";
import { LOADS_AGAIN_MARKDOWN, notPlannedMarkdown, planMarkdown } from "../lib/render/markdown.ts";
import * as shared from "./shared/flags.ts";
import { EXIT, report, stderr, stdout } from "./shared/output.ts";
import { type EnvEnding, forEachEnv, jsonLines, refuseInRollout } from "./shared/rollout.ts";
import { failedPlan, isShown, showPlan, showSkipped } from "./shared/show.ts";

interface Flags extends shared.SharedFlags {
  format: "text" | "json" | "markdown";
  detailedExitcode?: boolean;
  out?: string;
  github?: boolean;
  gitlab?: boolean;
}

/** For each env of a rollout that has been planned, the objects that it gives up. */
type Dropped = Map<string, ReadonlySet<Address>>;

export function define(program: Command): void {
  const plan = shared
    .command(program, "plan [dir]", "Show what apply would change. It writes nothing.", [
      "hlx plan ./cluster",
      "hlx plan --target 'job/default/web*' --full",
      "hlx plan --format markdown --out reviewed.plan",
    ])
    .addOption(shared.formatFlag("text", "json", "markdown"))
    .option("--detailed-exitcode", "exit 2 when there are changes")
    .option("--out <file>", "save the plan for `hlx apply --plan`")
    .option("--github", "in GitHub Actions: comment, write the job summary, annotate")
    .option("--gitlab", "in GitLab CI: keep one note on the merge request up to date");
  shared.deleteVolumesFlag(shared.takeOverFlag(shared.replaceFlag(shared.scopeFlags(plan))));
  shared.connectionFlags(shared.folderFlags(plan)).action(run);
}

async function run(dir: string | undefined, flags: Flags): Promise<void> {
  refuseInRollout(flags, "--out", flags.out);
  const github = flags.github ? await import("../lib/github/workflow.ts") : undefined;
  const top = resolve(dir ?? ".");
  const dropped: Dropped = new Map();
  process.exitCode = await forEachEnv(dir, flags, (forEnv) => planAndReport(dir, forEnv, dropped), {
    async onStop(stoppedAt, notRun) {
      if (github) stdout.commands(await github.reportNotPlanned(notRun, stoppedAt, top, process.env));
      for (const env of notRun) await noteOnGitLab(dir, { ...flags, env }, notPlannedMarkdown(env, stoppedAt));
    },
  });
  const hasFoundEnvs = flags.env === "*" && !dropped.has("*");
  if (hasFoundEnvs) await github?.withdrawFailureOfAllEnvs(top, process.env);
  if (hasFoundEnvs) await noteOnGitLab(dir, flags, LOADS_AGAIN_MARKDOWN, { onlyRewrite: true });
}

/** The plan is sound whether or not GitLab takes the note, so trouble with that is only a warning. */
async function noteOnGitLab(
  dir: string | undefined,
  flags: Flags,
  text: string,
  { onlyRewrite = false } = {},
): Promise<void> {
  if (!flags.gitlab) return;
  const { upsertNote } = await import("../lib/gitlab/note.ts");
  await upsertNote(process.env, { dir: resolve(dir ?? "."), env: flags.env }, text, { onlyRewrite }).catch(
    (error: unknown) => stderr.findings([{ ...findingOf(error), severity: "warning" }]),
  );
}

async function planAndReport(dir: string | undefined, flags: Flags, dropped: Dropped): Promise<EnvEnding> {
  const github = flags.github ? await import("../lib/github/workflow.ts") : undefined;
  const [off, on] = github?.commandFence() ?? [];
  if (off) stdout.commands([off]);
  // A run that fails outright still gives its report, with the failure as findings.
  const plan = await makeAndShow(dir, flags, dropped).catch((error: unknown) => {
    report(error);
    return failedPlan(dir, flags, error);
  });
  if (flags.isInRollout && flags.env) dropped.set(flags.env, new Set(removedBy(plan)));
  if (flags.format === "json") stdout.lines(jsonLines(planJson(plan), flags));
  if (flags.format === "markdown") stdout.lines([planMarkdown(plan)]);
  if (github && on) stdout.commands([on, ...(await github.reportToGitHub(plan, resolve(dir ?? "."), process.env))]);
  if (flags.gitlab) await noteOnGitLab(dir, flags, planMarkdown(plan));
  if (hasErrors(plan.findings)) return { exitCode: EXIT.failed };
  return { exitCode: flags.detailedExitcode && needsAttention(plan) ? EXIT.pending : EXIT.done };
}

async function makeAndShow(dir: string | undefined, flags: Flags, dropped: Dropped): Promise<Plan> {
  const options = { ...shared.planOptions(flags), droppedEarlier: dropped };
  const planned = await shared.inSession(dir, flags, (session) => planProject(session, options));
  if (flags.format === "text") showPlan(planned, flags);
  else showSkipped(planned.folder, flags);
  if (flags.out && hasErrors(planned.plan.findings))
    stderr.say(`${flags.out} was not written, because the plan has errors.`);
  else if (flags.out) {
    await (await import("../lib/project/saved-plan.ts")).savePlan(flags.out, planned, options);
    stderr.say(`Saved. To do exactly this: \`hlx apply ${dir ?? "."} --plan ${flags.out}\``);
  }
  return isShown(planned, flags) ? planned.plan : { ...planned.plan, changes: [] };
}
