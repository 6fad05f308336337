import type { Finding } from "../core/finding.ts";
import type { JobSpec } from "../kinds/job/identify.ts";
import { objectsOf } from "../kinds/shared/common.ts";
import type { Check, Review } from "./check.ts";
import { plaintextSecret } from "./plaintext-secret.ts";
import { variableForbidden } from "./variable-forbidden.ts";
import { variableMissing } from "./variable-missing.ts";

const CHECKS: Check[] = [variableMissing, variableForbidden, plaintextSecret];

export async function runChecks(review: Review): Promise<Finding[]> {
  const jobs = objectsOf<JobSpec>("job", review.graph.objects.values());
  return (await Promise.all(CHECKS.map((check) => check({ ...review, jobs })))).flat();
}
