import { type PolicySpec, workloadRights } from "../kinds/acl-policy/index.ts";
import { implicitPaths, type JobOutline, type VariableRead } from "../kinds/job/outline.ts";
import { objectsOf } from "../kinds/shared/common.ts";
import type { AclPolicy } from "../nomad/api/acl.ts";
import { listPolicies, readPolicy } from "../nomad/api/acl.ts";
import type { Cluster } from "../nomad/cluster.ts";
import { about, type Check } from "./check.ts";

/** Without a policy, a task may read only four paths. */
export const variableForbidden: Check = async ({ jobs, graph, context }) => {
  const needsPolicy = ({ id, namespace }: JobOutline, read: VariableRead): boolean =>
    read.how !== "list" && (read.namespace !== namespace || !implicitPaths(id, read.task).includes(read.path));
  const reads = jobs.flatMap((job) =>
    job.spec.outline.reads.flatMap((read) => (needsPolicy(job.spec.outline, read) ? { job, read } : [])),
  );
  if (reads.length === 0) return [];
  const identity = await context?.cluster.identity();
  if (identity && !(identity.acls && identity.seesAll)) return [];
  const stored = context ? await workloadPolicies(context.cluster) : [];
  const policies = [
    ...objectsOf<PolicySpec>("acl_policy", graph.objects.values()).map(({ spec }) => spec),
    ...stored.filter(
      ({ Name }) =>
        !context?.toPurge.has(`acl_policy/${Name}`) && graph.objects.get(`acl_policy/${Name}`) === undefined,
    ),
    // A bare rules file leaves the policy's attachment to a job as it is.
    ...stored.flatMap((live) => {
      const spec = graph.objects.get(`acl_policy/${live.Name}`)?.spec as PolicySpec | undefined;
      return spec?.bare ? { ...spec, JobACL: live.JobACL } : [];
    }),
  ];
  return reads
    .filter(
      ({ job, read }) =>
        !workloadRights(policies, job.spec.outline, read.task).variable(
          { namespace: read.namespace, name: read.path },
          "read",
        ),
    )
    .map(({ job, read }) =>
      about(job, "warning", "variable-forbidden", {
        line: read.line,
        message: `Task "${read.task.name}" reads variable ${read.path}, which it may not read${context ? "" : " when ACLs are on"}.`,
        hint: `Move it to nomad/jobs/${job.spec.outline.id} in the job's namespace, or grant it in an acl_policy with a job_acl block.`,
      }),
    );
};

/** Before Nomad 1.11 the list does not show which policies belong to a job, so each must be read. */
async function workloadPolicies(cluster: Cluster): Promise<AclPolicy[]> {
  const { client } = cluster;
  const stubs = await listPolicies(cluster);
  const candidates = stubs.filter((stub) => stub.JobACL !== null);
  const read = await Promise.all(candidates.map(({ Name }) => readPolicy(client, Name)));
  return read.flatMap((policy) => (policy?.JobACL ? policy : []));
}
