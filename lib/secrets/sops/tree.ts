import type { Splice } from "../text.ts";
import type { Value } from "./value.ts";

/** One value or comment of a file, and how to put another in its place. */
export interface Leaf {
  /** The keys that lead to it. List positions are not part of a SOPS path. */
  path: string[];
  /** For a comment between two levels, the other paths that SOPS may have given it. */
  otherPaths?: string[][];
  value: Value;
  /** The comments above it and above its parents, which the `*_comment_regex` settings look at. */
  comments: string[];
  /** Nothing if a value of that type cannot stand here. */
  writePlain(value: Value): Splice[] | undefined;
  writeSealed(ciphertext: string): Splice[];
}

/** A YAML, JSON or dotenv file as SOPS sees it, whether encrypted or not. */
export interface Tree {
  /** What the splices apply to. */
  text: string;
  /** In the order of the MAC. */
  leaves: Leaf[];
  metadata?: { fields: unknown; source: string; removal: Splice[] };
  spellMetadata(fields: Record<string, unknown>): string;
  addMetadata(source: string): Splice[];
}
