import type { Code } from "../core/codes/index.ts";
import type { Finding } from "../core/finding.ts";
import type { PlanContext } from "../engine/context.ts";
import type { Graph } from "../engine/graph.ts";
import { type DesiredObject, placeIn } from "../folder/desired.ts";
import type { Folder } from "../folder/folder.ts";
import type { JobSpec } from "../kinds/job/identify.ts";
import type { Claim } from "../kinds/job/outline.ts";

export interface Review {
  folder: Folder;
  graph: Graph;
  /** Absent in `validate`, which has no cluster. */
  context?: PlanContext;
}

export interface CheckInput extends Review {
  /** The objects of one kind whose spec can be seen. */
  ofKind<Spec>(kind: string): DesiredObject<Spec>[];
  jobs: DesiredObject<JobSpec>[];
  /** The `volume` blocks of all the jobs. */
  claims: { job: DesiredObject<JobSpec>; claim: Claim }[];
}

export type Check = (input: CheckInput) => Finding[] | Promise<Finding[]>;

/** A finding about one object. */
export function about(
  object: DesiredObject,
  severity: Finding["severity"],
  code: Code,
  details: Pick<Finding, "message" | "hint" | "line">,
): Finding {
  return { severity, code, address: object.address, ...details, ...placeIn(object, details.line) };
}
