import type { Finding } from "../core/finding.ts";
import type { Change, Plan } from "../engine/plan.ts";

/** Raised only by a change that would break a script. New fields may appear at any time. */
export const JSON_FORMAT = 1;

export function findingJson({ severity, code, file, line, message, hint, address }: Finding): object {
  return { severity, code, file: file ?? null, line: line ?? null, message, hint, address };
}

export function changeJson(change: Change): object {
  const {
    address,
    action,
    cause,
    file,
    dependsOn,
    diff,
    notes = [],
    restarts = [],
    destroysData = false,
    refusal,
  } = change;
  return {
    address,
    action,
    cause,
    file,
    depends_on: dependsOn,
    diff,
    notes,
    restarts,
    destroys_data: destroysData,
    refused: refusal?.message,
  };
}

export function reportJson(
  { project, env, findings }: Pick<Plan, "project" | "env" | "findings">,
  more: object = {},
): string {
  return JSON.stringify({ format: JSON_FORMAT, project, env, ...more, findings: findings.map(findingJson) }, null, 2);
}

export function planJson(plan: Plan): string {
  const { changes, unchanged, unchecked, unsettled } = plan;
  return reportJson(plan, { changes: changes.map(changeJson), unchanged: unchanged.length, unchecked, unsettled });
}
