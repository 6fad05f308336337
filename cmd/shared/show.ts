import { basename, resolve } from "node:path";
import { hasErrors } from "../../lib/core/finding.ts";
import type { Plan } from "../../lib/engine/plan.ts";
import type { Folder } from "../../lib/folder/folder.ts";
import { labelOf } from "../../lib/ledger/storage.ts";
import type { Planned } from "../../lib/project/plan.ts";
import { countFindings } from "../../lib/render/findings.ts";
import { renderPlan } from "../../lib/render/plan.ts";
import { describeTarget } from "../../lib/render/rollback.ts";
import { printable } from "../../lib/render/style.ts";
import type { SharedFlags } from "./flags.ts";
import { failureFindings, stderr, stdout } from "./output.ts";

export function showSkipped({ skipped }: Folder, { verbose }: SharedFlags): void {
  if (verbose)
    stderr.lines(
      [...skipped].sort().map(([file, reason]) => stderr.style.dim(printable(`skipped ${file}: ${reason}`))),
    );
}

/** A plan with errors is not shown, since it is not what would happen once they are fixed. */
export function isShown({ plan }: Planned, { keepGoing }: SharedFlags): boolean {
  return keepGoing === true || !hasErrors(plan.findings);
}

export function showPlan(planned: Planned, flags: SharedFlags): void {
  const { plan, folder, cluster } = planned;
  showSkipped(folder, flags);
  stderr.findings(plan.findings);
  if (!isShown(planned, flags)) {
    stderr.say(`Found ${countFindings(plan.findings)}.`);
    return;
  }
  const { style } = stdout;
  const region = planned.region === undefined ? "" : printable(`, region ${planned.region}`);
  const title = `Project ${style.bold(labelOf(plan))} on ${cluster.client.settings.address}${region}`;
  const target = planned.rollback ? [describeTarget(planned.rollback.target)] : [];
  stdout.lines([...target, ...(plan.changes.length > 0 ? [title, ""] : []), ...renderPlan(plan, style)]);
}

export function failedPlan(dir: string | undefined, flags: SharedFlags, error: unknown): Plan {
  const project = flags.project ?? basename(resolve(dir ?? "."));
  return {
    project,
    env: flags.env,
    findings: failureFindings(error),
    changes: [],
    kept: [],
    unhealthy: [],
    unchanged: [],
    unchecked: [],
    unsettled: [],
    leftAlone: [],
    pins: [],
    owned: 0,
  };
}
