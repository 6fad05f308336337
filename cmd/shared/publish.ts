import { writeAtomically } from "../../lib/core/atomic-write.ts";
import { labelOf } from "../../lib/ledger/storage.ts";
import type { Session } from "../../lib/project/session.ts";
import { notify, type Project } from "../../lib/reconcile/notify.ts";
import type { Pass } from "../../lib/reconcile/pass.ts";
import { passMetrics, passSummary } from "../../lib/render/reconcile.ts";
import { report } from "./output.ts";
import type { PassPrinter } from "./pass-printer.ts";

export interface PublishFlags {
  check?: boolean;
  notify?: string;
  metricsFile?: string;
}

/** Tells of a pass: on the terminal, in the metrics file and by webhook. A failure to tell is only reported. */
export async function publish(
  project: Project,
  pass: Pass,
  flags: PublishFlags,
  printer: PassPrinter,
  session?: Session,
): Promise<void> {
  printer.end(pass);
  if (flags.metricsFile)
    await writeAtomically(flags.metricsFile, passMetrics(project, pass), { mode: 0o644 }).catch(report);
  if (!flags.notify) return;
  const summary = passSummary(labelOf(project), pass);
  await notify(flags.notify, project, pass, summary, flags.check ? undefined : session).catch(report);
}
