import { type Address, kindOf, scopeOf } from "../core/address.ts";
import type { Finding } from "../core/finding.ts";
import { didYouMean } from "../core/words.ts";
import type { PlanContext } from "../engine/context.ts";
import { UNKNOWN_KIND } from "../folder/identify.ts";
import { sourcesOf } from "../kinds/job/outline.ts";
import { staticHostVolumes } from "../nomad/api/nodes.ts";
import { csiAddress, listCsiVolumes, listHostVolumes } from "../nomad/api/volumes.ts";
import { unlessDenied } from "../nomad/failure.ts";
import { about, type Check } from "./check.ts";

/** A claim that nothing meets. Without a cluster to ask, only a likely typo is reported. */
export const volumeMissing: Check = async ({ claims, graph, context }) => {
  const unmet = claims.flatMap(({ job, claim }) =>
    sourcesOf(claim)
      .map((name) => ({ job, claim, name, address: `${claim.type}_volume/${job.spec.outline.namespace}/${name}` }))
      .filter(({ address }) => !graph.objects.has(address)),
  );
  if (unmet.length === 0 || context?.options.serverOnly) return [];
  // A file that is still encrypted may declare any volume.
  if ([...graph.objects.keys()].some((address) => kindOf(address) === UNKNOWN_KIND)) return [];
  const live = new Map<string, Address[] | undefined>();
  for (const type of new Set(unmet.map(({ claim }) => claim.type))) {
    const namespaces = unmet.map(({ job }) => job.spec.outline.namespace);
    live.set(type, context && (await unlessDenied(liveVolumes(type, namespaces, context))));
  }

  return unmet.flatMap(({ job, claim, name, address }): Finding[] => {
    const existing = live.get(claim.type);
    if (existing?.includes(address)) return [];
    const known = [...graph.objects.keys(), ...(existing ?? [])]
      .filter((each) => kindOf(each) === kindOf(address))
      .map(scopeOf);
    const { namespace } = scopeOf(address);
    const claims = `Group "${claim.group.name}" claims ${claim.type === "csi" ? "CSI" : "host"} volume "${name}"`;
    const elsewhere = known.find((each) => each.name === name);
    if (elsewhere) {
      const message = `${claims} in namespace "${namespace}", but that volume is in namespace "${elsewhere.namespace}".`;
      return [
        about(job, "warning", "volume-namespace", {
          line: claim.line,
          message,
          hint: "Nomad looks for a volume only in its job's namespace. Give both the same one.",
        }),
      ];
    }
    const suggestion = didYouMean(
      name,
      known.map((each) => each.name),
    );
    if (!existing && !suggestion) return [];
    const message = `${claims}, which ${existing ? "neither the folder nor the cluster has" : "the folder does not have"}.${suggestion}`;
    return [
      about(job, "warning", "volume-missing", {
        line: claim.line,
        message,
        hint: "The group cannot be placed until the volume exists.",
      }),
    ];
  });
};

/** Undefined when the token cannot see them all. A static host volume serves every namespace. */
async function liveVolumes(
  type: string,
  namespaces: string[],
  { cluster }: PlanContext,
): Promise<Address[] | undefined> {
  if (type === "csi") return (await listCsiVolumes(cluster)).map(csiAddress);
  const [names, dynamic] = await Promise.all([staticHostVolumes(cluster), listHostVolumes(cluster)]);
  const everywhere = [...new Set(namespaces)].flatMap(
    (namespace) => names?.map((name) => `host_volume/${namespace}/${name}`) ?? [],
  );
  return names && [...everywhere, ...dynamic.map(({ Namespace, Name }) => `host_volume/${Namespace}/${Name}`)];
}
