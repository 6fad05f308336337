import { appendFileSync, realpathSync } from "node:fs";
import { relative, resolve, sep } from "node:path";
import { digestOf } from "../core/digest.ts";
import type { Environment } from "../core/environment.ts";
import { type Finding, findingOf } from "../core/finding.ts";
import { printable } from "../core/printable.ts";
import { planMarkdown } from "../render/markdown.ts";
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
  const workspace = realpathSync(env.GITHUB_WORKSPACE ?? ".");
  const inWorkspace = (file: string): string => relative(workspace, resolve(dir, file)).replaceAll(sep, "/");
  const text = planMarkdown(plan);
  if (env.GITHUB_STEP_SUMMARY) appendFileSync(env.GITHUB_STEP_SUMMARY, text);
  changesReported += plan.changes.length;
  if (env.GITHUB_OUTPUT) appendFileSync(env.GITHUB_OUTPUT, `changes=${changesReported}\n`);
  const trouble = await upsertComment(env, digestOf(inWorkspace("."), plan.env ?? ""), text).then(
    () => [],
    (error: unknown): Finding[] => [{ ...findingOf(error), severity: "warning" }],
  );
  return [...plan.findings, ...trouble].map((finding) => annotation(finding, inWorkspace));
}
