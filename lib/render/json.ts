import type { Finding } from "../core/finding.ts";
import type { Plan } from "../engine/plan.ts";
import { changeJson } from "../engine/plan.ts";
import { pinJson } from "./pins.ts";

/** Raised only by a change that would break a script. New fields may appear at any time. */
export const JSON_FORMAT = 1;

export function findingJson({ severity, code, file, line, message, hint, address }: Finding): object {
  return { severity, code, file: file ?? null, line: line ?? null, message, hint, address };
}

export function reportJson(
  { project, env, findings }: Pick<Plan, "project" | "env" | "findings">,
  more: object = {},
): string {
  return JSON.stringify({ format: JSON_FORMAT, project, env, ...more, findings: findings.map(findingJson) }, null, 2);
}

export function planJson(plan: Plan): string {
  const { changes, unchanged, unchecked, unsettled } = plan;
  return reportJson(plan, {
    changes: changes.map(changeJson),
    kept: plan.kept.map(({ address, file, reason, message, hint }) => ({ address, file, reason, message, hint })),
    unchanged: unchanged.length,
    unchecked,
    unsettled,
    unhealthy: plan.unhealthy.map(({ address, reason }) => ({ address, reason })),
    pins: plan.pins.map(pinJson),
  });
}
