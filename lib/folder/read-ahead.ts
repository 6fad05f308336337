import { sep } from "node:path";
import { setImmediate } from "node:timers/promises";
import type { Config } from "./config.ts";
import type { LoadableKind } from "./desired.ts";
import { type Selection, selectFiles } from "./select.ts";

/** A larger file may well be data that the load refuses by its size alone, so it is not read ahead. */
const LARGEST_FILE = 128 * 1024;

/** The start of one load of a folder. That load changes it, so it serves no second one. */
export interface ReadAhead {
  selection: Selection;
  /** By absolute path. */
  contents: Map<string, Uint8Array>;
}

/**
 * Finds a folder's files, and reads them in the background. What they declare depends on the ledger's pins and marks,
 * but their bytes do not. It reports no fault: the load meets the same one.
 */
export async function readAhead(config: Config, kinds: readonly LoadableKind[]): Promise<ReadAhead | undefined> {
  // The requests that the caller has just made go out first.
  await setImmediate();
  try {
    const selection = selectFiles(config, kinds);
    const paths = selection.files.map((file) => config.dir + sep + file);
    return { selection, contents: (await config.boundary.tree.readMany?.(paths, LARGEST_FILE)) ?? new Map() };
  } catch {
    return undefined;
  }
}
