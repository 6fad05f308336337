import type { Finding } from "../core/finding.ts";
import { errorsIn } from "../core/finding.ts";
import type { Result } from "../engine/events.ts";
import type { Change, Unhealthy } from "../engine/plan.ts";
import { foundDifferences, hasFailed, type Pass } from "../reconcile/pass.ts";
import { heldPurge } from "../reconcile/withhold.ts";
import { placeOf } from "./findings.ts";
import { findingJson, JSON_FORMAT } from "./json.ts";
import { SIGNS } from "./plan.ts";
import { linesOfMessage, PAST } from "./progress.ts";
import { printable } from "./style.ts";

const SLACK_LINES = 30;

export function resultLine(result: Result): string {
  const { address, verb, cause } = result;
  if (result.type === "done") return printable(`${PAST[verb]} ${address} (${cause ?? "health"})`);
  const word = { failed: "failed", held: "held back", paused: "needs you" }[result.type];
  return printable(`${word} ${address}: ${linesOfMessage(result)[0]}`);
}

export function pendingLine({ action, address, cause }: Change): string {
  return printable(`would ${action} ${address} (${cause})`);
}

export function unhealthyLine({ address, reason }: Unhealthy): string {
  return printable(`unhealthy ${address}: ${reason}`);
}

function event(type: string, fields: object): string {
  return JSON.stringify({ format: JSON_FORMAT, time: new Date().toISOString(), event: type, ...fields });
}

export function resultEvent(result: Result): string {
  const { type, verb: action, ...rest } = result;
  return event(type, {
    action,
    ...("tookMs" in rest ? { address: rest.address, cause: rest.cause, took_ms: rest.tookMs } : rest),
  });
}

export function pendingEvent({ address, action, cause }: Change): string {
  return event("pending", { action, address, cause });
}

export function unhealthyEvent({ address, reason }: Unhealthy): string {
  return event("unhealthy", { address, message: reason });
}

export function findingEvent(finding: Finding): string {
  return event("finding", findingJson(finding));
}

function whatHappened(pass: Pass): string {
  if (hasFailed(pass)) return "failed for";
  return foundDifferences(pass) ? "found drift in" : "changed";
}

/** Text for a chat webhook. It leaves out logs and diffs, and cannot mention anyone. */
export function passSummary(project: string, pass: Pass): string {
  const errors = errorsIn(pass.findings);
  const lines = [
    ...errors.map((finding) => printable(`error ${placeOf(finding)}: ${finding.message}`.replace("error :", "error:"))),
    ...pass.results.toSorted((a, b) => Number(a.type !== "failed") - Number(b.type !== "failed")).map(resultLine),
    ...pass.pending.map(pendingLine),
    ...pass.pendingPurges.map(heldPurge).map(resultLine),
    ...pass.unhealthy.map(unhealthyLine),
  ];
  const shown = lines.slice(0, SLACK_LINES).map((line) => `• ${line.slice(0, 300).toWellFormed()}`);
  const more = lines.length > shown.length ? [`…and ${lines.length - shown.length} more`] : [];
  const head = `hlx reconcile ${whatHappened(pass)} ${project}:`;
  return [head, ...shown, ...more]
    .join("\n")
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;")
    .replaceAll("@", "@\u2060");
}

/** Prometheus text, for node_exporter's textfile collector. */
export function passMetrics({ project, env = "" }: { project: string; env?: string }, pass: Pass): string {
  const labels = `project=${JSON.stringify(project)},env=${JSON.stringify(env)}`;
  const gauge = (name: string, help: string, ...samples: [more: string, value: number | boolean][]): string[] => [
    `# HELP hlx_${name} ${help}`,
    `# TYPE hlx_${name} gauge`,
    ...samples.map(([more, value]) => `hlx_${name}{${labels}${more}} ${Number(value)}`),
  ];
  const having = (type: Result["type"]): Result[] => pass.results.filter((result) => result.type === type);
  const byAction = Object.keys(SIGNS).map((action): [string, number] => [
    `,action="${action}"`,
    having("done").filter(({ verb }) => verb === action).length,
  ]);
  const lines = [
    gauge("reconcile_success", "Whether the last run ended without a failure.", ["", !hasFailed(pass)]),
    gauge("reconcile_timestamp_seconds", "When the last run ended.", ["", Math.round(Date.now() / 1000)]),
    gauge("reconcile_duration_seconds", "How long the last run took.", ["", pass.tookMs / 1000]),
    gauge("reconcile_suspended", "Whether the whole project is suspended.", ["", pass.suspended]),
    gauge("objects", "Objects that the last run looked at.", ["", pass.objects]),
    gauge("changes_applied", "Changes that the last run made.", ...byAction),
    gauge("changes_pending", "Changes that the last run found and did not make.", [
      "",
      pass.pending.length + pass.pendingPurges.length + having("held").length + having("failed").length,
    ]),
    gauge("objects_failed", "Objects that failed in the last run.", ["", having("failed").length]),
    healthGauge(pass, env === "" ? "" : `,${labels}`),
  ];
  return `${lines.flat().join("\n")}\n`;
}

/** An address belongs to one project, but each env has it. So only an env's samples need `moreLabels`. */
function healthGauge({ health }: Pass, moreLabels: string): string[] {
  const escaped = (text: string): string => text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n");
  return [
    "# HELP hlx_object_healthy Whether a job or volume was healthy at the last run.",
    "# TYPE hlx_object_healthy gauge",
    ...[...health()].map(
      ([address, isHealthy]) => `hlx_object_healthy{address="${escaped(address)}"${moreLabels}} ${Number(isHealthy)}`,
    ),
  ];
}
