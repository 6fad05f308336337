import type { Scoped } from "../../core/address.ts";
import type { Client } from "../client.ts";
import { jobPath } from "./jobs.ts";

/** What Nomad keeps of how a job was submitted. Nothing checks that it is true. */
export interface Submission {
  Source: string;
  Format: string;
  /** From `-var`. */
  VariableFlags?: Record<string, string> | null;
  /** The text of the `-var-file`s. */
  Variables?: string;
}

export function readSubmissionAt(client: Client, where: Scoped, version: number): Promise<Submission | undefined> {
  return client.find<Submission>(jobPath(where, "/submission"), { namespace: where.namespace, version });
}
