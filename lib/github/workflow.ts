import { appendFileSync, realpathSync } from "node:fs";
import { relative, resolve, sep } from "node:path";
import { digestOf } from "../core/digest.ts";
import type { Environment } from "../core/environment.ts";
import { type Finding, findingOf } from "../core/finding.ts";
import { printable } from "../core/printable.ts";
import { LOADS_AGAIN_MARKDOWN, notPlannedMarkdown, planMarkdown } from "../render/markdown.ts";
import { upsertComment } from "./comment.ts";

function escapeMessage(text: string): string {
  return text.replace(/[%\r\n]/g, encodeURIComponent);
}

function escapeProperty(text: string): string {
  return escapeMessage(text).replace(/[:,]/g, encodeURIComponent);
}

function annotation(
  { severity, code, file, line, message, hint }: Finding,
  inWorkspace: (file: string) => string,
): string {
  const properties = Object.entries({ title: `hlx ${code}`, file: file && inWorkspace(file), line }).filter(
    ([, value]) => value,
  );
  const head = properties.map(([name, value]) => `${name}=${escapeProperty(printable(String(value)))}`).join(",");
  const text = [message, ...(hint ? [hint] : [])].map(printable).join("\n");
  return `::${severity === "note" ? "notice" : severity} ${head}::${escapeMessage(text)}`;
}

/** Lines that switch the runner's commands off and on again, so that text from the branch is never taken for one. */
export function commandFence(): [off: string, on: string] {
  const token = crypto.randomUUID();
  return [`::stop-commands::${token}`, `::${token}::`];
}

/** The step has one output for all the envs of a run, and its last value counts. */
let changesReported = 0;

/** Writes the job summary, the step's outputs and the comment. Returns the annotations to print. */
export async function reportToGitHub(
  plan: Parameters<typeof planMarkdown>[0],
  dir: string,
  env: Environment,
): Promise<string[]> {
  const text = planMarkdown(plan);
  if (env.GITHUB_STEP_SUMMARY) appendFileSync(env.GITHUB_STEP_SUMMARY, text);
  changesReported += plan.changes.length;
  if (env.GITHUB_OUTPUT) appendFileSync(env.GITHUB_OUTPUT, `changes=${changesReported}\n`);
  const trouble = await upsertComment(env, keyOf(dir, plan.env, env), text).then(() => [], asWarnings);
  return annotations([...plan.findings, ...trouble], dir, env);
}

/** An env that a rollout does not reach must not keep the comment of an earlier commit. Returns annotations. */
export async function reportNotPlanned(
  names: string[],
  stoppedAt: string,
  dir: string,
  env: Environment,
): Promise<string[]> {
  const trouble: Finding[] = [];
  for (const name of names) {
    const text = notPlannedMarkdown(name, stoppedAt);
    trouble.push(...(await upsertComment(env, keyOf(dir, name, env), text).then(() => [], asWarnings)));
  }
  return annotations(trouble, dir, env);
}

/** While hlx.hcl does not load, `--env '*'` reports that in a comment of its own, which no env's plan replaces. */
export async function withdrawFailureOfAllEnvs(dir: string, env: Environment): Promise<void> {
  // Any trouble with GitHub has been reported with the comments of the envs.
  await upsertComment(env, keyOf(dir, "*", env), LOADS_AGAIN_MARKDOWN, { onlyRewrite: true }).catch(() => undefined);
}

function keyOf(dir: string, name: string | undefined, env: Environment): string {
  return digestOf(pathInWorkspace(dir, env), name ?? "");
}

function pathInWorkspace(path: string, env: Environment): string {
  return relative(realpathSync(env.GITHUB_WORKSPACE ?? "."), path).replaceAll(sep, "/");
}

function annotations(findings: Finding[], dir: string, env: Environment): string[] {
  return findings.map((finding) => annotation(finding, (file) => pathInWorkspace(resolve(dir, file), env)));
}

function asWarnings(error: unknown): Finding[] {
  return [{ ...findingOf(error), severity: "warning" }];
}
