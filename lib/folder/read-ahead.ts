import { sep } from "node:path";
import { setImmediate } from "node:timers/promises";
import type { Config } from "./config.ts";
import type { LoadableKind } from "./desired.ts";
import { type Selection, selectFiles } from "./select.ts";
import { Source } from "./source.ts";

/** Between two batches, replies from Nomad are taken in and the next requests go out. */
const BATCH = 50;

/** The start of one load of a folder. That load changes it, so it serves no second one. */
export interface ReadAhead {
  selection: Selection;
  sources: Map<string, Source>;
}

/**
 * Finds and reads a folder's files until `wanted` settles. What they declare depends on the ledger's pins and marks,
 * but their bytes do not. It reports no fault: the load meets the same one.
 */
export async function readAhead(
  config: Config,
  kinds: readonly LoadableKind[],
  wanted: Promise<unknown>,
): Promise<ReadAhead | undefined> {
  let isWanted = false;
  const stop = (): void => {
    isWanted = true;
  };
  wanted.then(stop, stop);
  await setImmediate();
  let ahead: ReadAhead | undefined;
  try {
    ahead = { selection: selectFiles(config, kinds), sources: new Map() };
    for (const [position, file] of ahead.selection.files.entries()) {
      if (position % BATCH === 0) await setImmediate();
      if (isWanted) break;
      ahead.sources.set(file, Source.read(config.boundary.tree, file, config.dir + sep + file));
    }
  } catch {}
  return ahead;
}
