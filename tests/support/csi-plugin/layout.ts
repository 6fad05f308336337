import { join } from "node:path";

// Where the plugin keeps things under its root folder. The tests look in the same places.

export const callLog = (root: string) => join(root, "calls.jsonl");
export const publishFailureFile = (root: string, externalId = "all") => join(root, `publish-failure-${externalId}.txt`);
export const volumeDir = (root: string, externalId: string) => join(root, "volumes", externalId);

/** Unlike the name, so that a test notices when the two are confused. */
export const externalIdOf = (name: string) => `ext-${name}`;

export interface Call {
  method: string;
  time: number;
  /** The external ID, in every call that is about a volume. */
  volume?: string;
  name?: string;
  secrets?: Record<string, string>;
  parameters?: Record<string, string>;
  context?: Record<string, string>;
  mountFlags?: string[];
  capacity?: number;
  error?: string;
}
