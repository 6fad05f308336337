import { workloadRights } from "../kinds/acl-policy/index.ts";
import { workloadPolicies } from "../kinds/acl-policy/workload.ts";
import { implicitPaths, type JobOutline, type VariableRead } from "../kinds/job/outline.ts";
import { about, type Check } from "./check.ts";

/** Without a policy, a task may read only four paths. */
export const variableForbidden: Check = async ({ jobs, graph, context }) => {
  const needsPolicy = ({ id, namespace }: JobOutline, read: VariableRead): boolean =>
    (read.how === "value" || read.how === "optional") &&
    (read.namespace !== namespace || !implicitPaths(id, read.task).includes(read.path));
  const reads = jobs.flatMap((job) =>
    job.spec.outline.reads.filter((read) => needsPolicy(job.spec.outline, read)).map((read) => ({ job, read })),
  );
  if (reads.length === 0) return [];
  const identity = await context?.cluster.identity();
  if (identity && !(identity.acls && identity.seesAll)) return [];
  const policies = await workloadPolicies(graph.objects, context);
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
