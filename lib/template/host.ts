import type { FileHost } from "../hcl/files.ts";
import type { Budget } from "./budget.ts";

/** All that a template can reach beyond its own text and variables. */
export interface TemplateHost {
  files: FileHost;
  /** Throws for a name that the run has not admitted. An unset variable is empty. */
  env(name: string): { value: string; isSecret: boolean };
  budget: Budget;
  /**
   * Some variables are in an encrypted file that is not open. Rendering goes on without them, to learn what it can,
   * and what fails for want of them is passed over.
   */
  hasCiphertext: boolean;
}

/** Stands in for a value that is still encrypted. It is valid HCL both bare and in quotes. */
export const STAND_IN = "hlx-encrypted";
