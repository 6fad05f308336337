import type { Budget } from "../../template/budget.ts";
import type { DesiredObject } from "../desired.ts";
import type { AllowedEnv } from "./allowed-env.ts";
import type { Instance } from "./block.ts";
import type { JobTemplate } from "./templates.ts";

/** One template of one instance, which is what gives one job. */
export interface InstanceJob {
  instance: Instance;
  template: JobTemplate;
  env: AllowedEnv;
  /** Bounds all the instances of the folder together. A job that is only read again is not charged to it. */
  budget: Budget | undefined;
}

export interface Instantiated {
  /** Undefined if a pack's template renders to nothing, which is how a pack leaves a job out. */
  object: DesiredObject | undefined;
  /** The inputs, files and environment variables that were read, as its digest has them. */
  answers: (string | Uint8Array)[];
}
