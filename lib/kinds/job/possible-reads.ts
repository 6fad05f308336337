import { type Address, scopeOf } from "../../core/address.ts";
import type { PlanContext } from "../../engine/context.ts";
import { workloadRights } from "../acl-policy/index.ts";
import { workloadPolicies } from "../acl-policy/workload.ts";
import { coversPath, implicitPaths, isVague, type JobOutline, type VariableRead } from "./outline.ts";

/** Those of `variables` that a job's templates would take in if they exist, or may compute the path of. */
export async function possibleReads(
  outline: JobOutline,
  variables: Address[],
  context: PlanContext,
): Promise<Address[]> {
  const reads = outline.reads.filter(({ how }) => how !== "value");
  const found = new Set<Address>();
  for (const read of reads) {
    for (const variable of variables.filter((each) => coversPath(read, each))) {
      if (await isWithinReach(outline, read, variable, context)) found.add(variable);
    }
  }
  return [...found];
}

/** A vague path is narrowed down by what the task is allowed to read. */
async function isWithinReach(
  outline: JobOutline,
  read: VariableRead,
  variable: Address,
  context: PlanContext,
): Promise<boolean> {
  if (!isVague(read)) return true;
  const { task } = read;
  const where = scopeOf(variable);
  if (where.namespace === outline.namespace && implicitPaths(outline.id, task).includes(where.name)) return true;
  const { acls } = await context.cluster.identity();
  if (!acls) return true;
  const policies = await workloadPolicies(context.objects, context);
  return workloadRights(policies, outline, task).variable(where, "read");
}
