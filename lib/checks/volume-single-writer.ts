import { listOf } from "../core/words.ts";
import { about, type Check } from "./check.ts";

const ONE_WRITER = ["single-node-writer", "multi-node-single-writer", "single-node-single-writer"];

/** Only one allocation gets a single-writer claim. The others are never placed. */
export const volumeSingleWriter: Check = ({ jobs }) => {
  const writers = jobs.flatMap((job) =>
    job.spec.outline.claims
      // Any number of tasks on its node may share a host volume that is single-node-writer.
      .filter(
        ({ type, accessMode = "", readOnly, perAlloc }) =>
          !readOnly &&
          !perAlloc &&
          ONE_WRITER.includes(accessMode) &&
          (type === "csi" || accessMode === "single-node-single-writer"),
      )
      .filter(({ group }) => group.count > 0)
      .map((claim) => ({ job, claim })),
  );
  const byVolume = Map.groupBy(
    writers,
    ({ job, claim }) => `${claim.type}/${job.spec.outline.namespace}/${claim.source}`,
  );
  return [...byVolume.values()].flatMap((all) =>
    all.flatMap(({ job, claim }) => {
      const others = all
        .filter((each) => each.claim !== claim)
        .map((each) => `group "${each.claim.group.name}" of ${each.job.address}`);
      const why = /^sys/.test(job.spec.outline.type)
        ? "a system job runs on every node"
        : claim.group.count > 1
          ? `the group's count is ${claim.group.count}`
          : others.length > 0 && `it is also written by ${listOf(others)}`;
      if (!why) return [];
      return about(job, "warning", "volume-single-writer", {
        line: claim.line,
        message: `Group "${claim.group.name}" claims volume "${claim.source}" as ${claim.accessMode}, which allows one writer, but ${why}.`,
        hint: "Use multi-node-multi-writer if the storage allows it (NFS does), or give each writer a volume of its own.",
      });
    }),
  );
};
