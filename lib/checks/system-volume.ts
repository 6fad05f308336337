import type { Finding } from "../core/finding.ts";
import { bugsIn } from "../nomad/known-bugs.ts";
import { about, type Check } from "./check.ts";

/** What a system job cannot do with volumes. */
export const systemVolume: Check = async ({ claims: allClaims, context }) => {
  const claims = allClaims.filter(({ job }) => /^sys/.test(job.spec.outline.type));
  const version = claims.some(({ claim }) => claim.type === "csi") ? await context?.cluster.version() : undefined;
  const bug = version && bugsIn(version).find(({ code }) => code === "system-csi-bug");
  return claims.flatMap(({ job, claim: { perAlloc, type, line } }): Finding[] => {
    if (perAlloc) {
      const message = `Nomad does not allow per_alloc in a ${job.spec.outline.type} job.`;
      return [
        about(job, "error", "volume-per-alloc", {
          line,
          message,
          hint: "Remove per_alloc, or make it a service job with a count.",
        }),
      ];
    }
    return bug && type === "csi"
      ? [
          about(job, "warning", bug.code, {
            line,
            message: `This cluster runs Nomad ${version}. ${bug.symptom}`,
            hint: bug.remedy,
          }),
        ]
      : [];
  });
};
