import type { Address } from "../core/address.ts";
import type { CommandLineInputs } from "../folder/command-line.ts";

/** What the ledger holds for one owned object. It never holds a secret, or a digest of one alone. */
export interface Entry<Memo = unknown> extends CommandLineInputs {
  file: string;
  /** Of the object's inputs when last applied. Empty until its first write is known to have happened. */
  digest: string;
  /** Set when `digest` also covers what its `redeploy_on` names. This one does not. */
  ownDigest?: string;
  /** What a run without the key computes, where that is not `digest`. */
  keylessDigest?: string;
  /** Its modify index after applying. 0 when unknown, which forces a real comparison. */
  index: number;
  /** What it depended on. Purging runs against these edges. */
  after?: Address[];
  protect?: true;
  /** The globs of the `protect = false` blocks that match it, and that it is protected in spite of. */
  overruled?: string[];
  /** It lost its file along with most of the project. That holds its purge, however the project has grown since. */
  massPurge?: true;
  /** Once it has no file: the objects that take its place. It is purged only when they are healthy. */
  successors?: Address[];
  /** Set from before a write until the object has been seen healthy. */
  health?: "pending" | "failed";
  /** What the command line gave the objects that were to be written once this one is healthy. */
  heldBack?: Record<Address, CommandLineInputs>;
  /** Whatever else its kind must remember. */
  memo?: Memo;
}
