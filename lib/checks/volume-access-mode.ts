import { listOf } from "../core/words.ts";
import { sourcesOf } from "../kinds/job/outline.ts";
import type { CsiSpec } from "../kinds/volume/csi-spec.ts";
import type { HostSpec } from "../kinds/volume/host-spec.ts";
import { describeCapabilities } from "../kinds/volume/spec.ts";
import { about, type Check } from "./check.ts";

/** Nomad plans and runs a claim in a mode that the storage was never set up for. */
export const volumeAccessMode: Check = ({ jobs, graph }) =>
  jobs.flatMap((job) =>
    job.spec.outline.claims.flatMap((claim) =>
      sourcesOf(claim).flatMap((name) => {
        const spec = graph.objects.get(`${claim.type}_volume/${job.spec.outline.namespace}/${name}`)?.spec as
          | CsiSpec
          | HostSpec
          | undefined;
        const offered = describeCapabilities(spec?.volume.RequestedCapabilities ?? null);
        const wanted = `${claim.accessMode} ${claim.attachmentMode ?? "file-system"}`;
        if (!spec || !claim.accessMode || offered.includes(wanted)) return [];
        return about(job, "warning", "volume-access-mode", {
          line: claim.line,
          message: `Group "${claim.group.name}" claims volume "${name}" as ${wanted}, but the volume offers only ${listOf(offered)}.`,
          hint: "Change the claim, or add a capability block to the volume.",
        });
      }),
    ),
  );
