import { kindOf } from "../core/address.ts";
import type { Finding } from "../core/finding.ts";
import type { DesiredObject } from "../folder/desired.ts";
import type { JobSpec } from "../kinds/job/identify.ts";
import type { Check, Review } from "./check.ts";
import { everyNodeUnused } from "./every-node-unused.ts";
import { nameReserved } from "./name-reserved.ts";
import { nfs } from "./nfs.ts";
import { plaintextSecret } from "./plaintext-secret.ts";
import { pluginMissing } from "./plugin-missing.ts";
import { policyBroad } from "./policy-broad.ts";
import { redeployOn } from "./redeploy-on.ts";
import { referenceMisspelt } from "./reference-misspelt.ts";
import { systemSkipsNodes } from "./system-skips-nodes.ts";
import { systemVolume } from "./system-volume.ts";
import { tokenDelivery } from "./token-delivery.ts";
import { variableForbidden } from "./variable-forbidden.ts";
import { variableMissing } from "./variable-missing.ts";
import { volumeAccessMode } from "./volume-access-mode.ts";
import { volumeMissing } from "./volume-missing.ts";
import { volumeSingleWriter } from "./volume-single-writer.ts";

const CHECKS: Check[] = [
  nameReserved,
  variableMissing,
  variableForbidden,
  plaintextSecret,
  volumeMissing,
  pluginMissing,
  volumeAccessMode,
  volumeSingleWriter,
  systemVolume,
  systemSkipsNodes,
  everyNodeUnused,
  nfs,
  referenceMisspelt,
  tokenDelivery,
  policyBroad,
  redeployOn,
];

export async function runChecks(review: Review): Promise<Finding[]> {
  const visible = [...review.graph.objects.values()].filter(({ spec }) => spec !== undefined);
  const byKind = Map.groupBy(visible, ({ address }) => kindOf(address));
  const ofKind = <Spec>(kind: string): DesiredObject<Spec>[] => (byKind.get(kind) ?? []) as DesiredObject<Spec>[];
  const jobs = ofKind<JobSpec>("job");
  const claims = jobs.flatMap((job) => job.spec.outline.claims.map((claim) => ({ job, claim })));
  const input = { ...review, ofKind, jobs, claims };
  return (await Promise.all(CHECKS.map((check) => check(input)))).flat();
}
