import type { PlanContext } from "../../engine/context.ts";
import type { DesiredObject } from "../../folder/desired.ts";
import { type AclPolicy, listPolicies, readPolicy } from "../../nomad/api/acl.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { objectsOf } from "../shared/common.ts";
import type { PolicySpec } from "./index.ts";

/** The policies that jobs will have after the run, as far as the token can see. Without a cluster, the folder's own. */
export async function workloadPolicies(
  objects: ReadonlyMap<string, DesiredObject>,
  context: PlanContext | undefined,
): Promise<PolicySpec[]> {
  const identity = await context?.cluster.identity();
  const stored = context && identity?.acls && identity.seesAll ? await storedPolicies(context.cluster) : [];
  const declared = objectsOf<PolicySpec>("acl_policy", objects.values()).map(({ spec }) => spec);
  const staying = stored.flatMap((live) => {
    const address = `acl_policy/${live.Name}`;
    if (!objects.has(address)) return context?.toPurge.has(address) ? [] : live;
    // A bare rules file leaves the policy's attachment to a job as it is.
    const spec = objects.get(address)?.spec as PolicySpec | undefined;
    return spec?.bare ? { ...spec, JobACL: live.JobACL } : [];
  });
  return [...declared, ...staying];
}

/** Before Nomad 1.11 the list does not show which policies belong to a job, so each must be read. */
function storedPolicies(cluster: Cluster): Promise<AclPolicy[]> {
  return cluster.once("workload policies", async () => {
    const candidates = (await listPolicies(cluster)).filter((stub) => stub.JobACL !== null);
    const read = await Promise.all(candidates.map(({ Name }) => readPolicy(cluster.client, Name)));
    return read.flatMap((policy) => (policy?.JobACL ? policy : []));
  });
}
