import { type Address, scopeOf } from "../core/address.ts";
import { mapLimited } from "../core/concurrency.ts";
import { listOf } from "../core/words.ts";
import type { CsiSpec } from "../kinds/csi-volume/spec.ts";
import type { HostSpec } from "../kinds/host-volume/spec.ts";
import { sourcesOf } from "../kinds/job/outline.ts";
import { describeCapabilities } from "../kinds/shared/volume-spec.ts";
import { type Capability, csiAddress, listCsiVolumes, readCsiVolume } from "../nomad/api/volumes.ts";
import { MAX_CONNECTIONS } from "../nomad/client.ts";
import { unlessDenied } from "../nomad/failure.ts";
import { about, type Check, type Review } from "./check.ts";

/** Nomad plans and runs a claim in a mode that the storage was never set up for. */
export const volumeAccessMode: Check = async (review) => {
  const claims = review.claims.flatMap(({ job, claim }) =>
    claim.accessMode ? sourcesOf(claim).map((name) => ({ job, claim, name })) : [],
  );
  const findings = await mapLimited(claims, MAX_CONNECTIONS, async ({ job, claim, name }) => {
    const address = `${claim.type}_volume/${job.spec.outline.namespace}/${name}`;
    const offered = describeCapabilities((await offeredBy(address, job.address, review)) ?? null);
    const wanted = `${claim.accessMode} ${claim.attachmentMode ?? "file-system"}`;
    if (offered.length === 0 || offered.includes(wanted)) return [];
    return about(job, "warning", "volume-access-mode", {
      line: claim.line,
      message: `Group "${claim.group.name}" claims volume "${name}" as ${wanted}, but the volume offers only ${listOf(offered)}.`,
      hint: "Change the claim, or add a capability block to the volume.",
    });
  });
  return findings.flat();
};

/** A CSI volume outside the folder is read only for a new or edited job, so that a quiet plan stays cheap. */
async function offeredBy(
  address: Address,
  job: Address,
  { graph, context }: Review,
): Promise<Capability[] | null | undefined> {
  const declared = graph.objects.get(address);
  if (declared) return (declared.spec as CsiSpec | HostSpec | undefined)?.volume.RequestedCapabilities;
  if (!context || !address.startsWith("csi_volume/")) return undefined;
  if (!context.options.full && context.recorded(job)?.digest === graph.objects.get(job)?.digest) return undefined;
  const { cluster } = context;
  const stubs = await unlessDenied(listCsiVolumes(cluster));
  if (!stubs?.some((stub) => csiAddress(stub) === address)) return undefined;
  const live = await cluster.once(address, () => unlessDenied(readCsiVolume(cluster.client, scopeOf(address))));
  return live?.RequestedCapabilities;
}
