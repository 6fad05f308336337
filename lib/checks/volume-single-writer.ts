import { listOf } from "../core/words.ts";
import type { JobSpec } from "../kinds/job/identify.ts";
import { about, type Check } from "./check.ts";

const ONE_WRITER = ["single-node-writer", "multi-node-single-writer", "single-node-single-writer"];

type Claim = JobSpec["outline"]["claims"][number];

function takesOnlyWriteClaim({ type, accessMode = "", readOnly, perAlloc, group }: Claim): boolean {
  if (readOnly || perAlloc || !(group.count > 0)) return false;
  // Any number of tasks on its node may share a host volume that is single-node-writer.
  return type === "csi" ? ONE_WRITER.includes(accessMode) : accessMode === "single-node-single-writer";
}

function whySeveralWriters(jobType: string, { type, group }: Claim, otherGroups: string[]): string | undefined {
  // Each node has a host volume of its own.
  if (jobType.startsWith("sys") && type === "csi") return "a system job runs on every node";
  if (group.count > 1) return `the group's count is ${group.count}`;
  if (otherGroups.length > 0) return `it is also written by ${listOf(otherGroups)}`;
  return undefined;
}

/** Only one allocation gets a single-writer claim. The others are never placed. */
export const volumeSingleWriter: Check = ({ claims }) => {
  const writers = claims.filter(({ claim }) => takesOnlyWriteClaim(claim));
  const byVolume = Map.groupBy(
    writers,
    ({ job, claim }) => `${claim.type}/${job.spec.outline.namespace}/${claim.source}`,
  );
  return [...byVolume.values()].flatMap((all) =>
    all.flatMap(({ job, claim }) => {
      const others = all
        .filter((each) => each.claim !== claim)
        .map((each) => `group "${each.claim.group.name}" of ${each.job.address}`);
      const why = whySeveralWriters(job.spec.outline.type, claim, others);
      if (!why) return [];
      return about(job, "warning", "volume-single-writer", {
        line: claim.line,
        message: `Group "${claim.group.name}" claims volume "${claim.source}" as ${claim.accessMode}, which allows one writer, but ${why}.`,
        hint: "Use multi-node-multi-writer if the storage allows it (NFS does), or give each writer a volume of its own.",
      });
    }),
  );
};
