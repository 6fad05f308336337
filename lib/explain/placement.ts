import { count } from "../core/words.ts";
import type { PlacementMetric } from "../nomad/api/jobs.ts";

export interface Placement {
  reason: string;
  hint: string;
  /** Nodes that the job is meant for could not take it. Constraints alone only say which nodes those are. */
  exhausted: boolean;
}

const HINTS: [RegExp, string][] = [
  [
    /writer claims|claims? (is|are) exhausted|max claims/i,
    "Another allocation holds the volume's only write claim. Stop that one, or use a multi-node access mode.",
  ],
  [/missing CSI Volume/, "Declare the volume in the job's namespace."],
  [
    /CSI plugin/,
    "Run the plugin's node job on the nodes that this job may use. `hlx doctor` shows the plugin's health.",
  ],
  [/missing compatible host volumes/, "Declare the host volume, or add it to a client's configuration."],
  [/missing drivers/, "Enable the task's driver on a node. `hlx doctor` lists the drivers that are missing."],
  [/port collision/, "Free the static port, or use a dynamic one."],
  [/exhausted/, "Lower the group's resources or count, or add capacity."],
  [/no node is ready/, "Check `nomad node status`, and the job's datacenters and node_pool."],
];

/** Puts the scheduler's counters into one sentence. */
export function explainPlacement(group: string, metric: PlacementMetric): Placement {
  const each = (
    counts: Record<string, number> | null | undefined,
    say: (what: string, nodes: string) => string,
  ): string[] => Object.entries(counts ?? {}).map(([what, nodes]) => say(what, count(nodes, "node")));
  const reasons = [
    ...each(metric.DimensionExhausted, (what, nodes) => `${what} is exhausted on ${nodes}`),
    ...each(metric.ConstraintFiltered, (what, nodes) => `"${what}" rules out ${nodes}`),
    ...each(metric.ClassFiltered, (what, nodes) => `class ${what} rules out ${nodes}`),
    ...(metric.QuotaExhausted ?? []).map((what) => `quota ${what} is exhausted`),
  ];
  const why = reasons.join("; ") || "no node is ready in its datacenters and node pool";
  return {
    reason: `Group "${group}" cannot be placed: ${why}.`,
    hint:
      HINTS.find(([pattern]) => pattern.test(why))?.[1] ??
      "Loosen the job's constraints, or add a node that meets them.",
    exhausted: /exhausted/.test(why),
  };
}
