import { watch } from "node:fs";
import { resolve } from "node:path";
import type { Address } from "../core/address.ts";
import { pause } from "../core/concurrency.ts";
import { KINDS } from "../kinds/index.ts";
import type { WatchedList } from "../nomad/api/watch.ts";
import type { Client } from "../nomad/client.ts";

const BLOCK_MS = 50_000;
/** The pause between two blocking queries. On a busy cluster, every allocation's update ends one at once. */
const REST_MS = 250;
const QUIET_MS = 300;

/**
 * Calls `changed` with the objects that moved, or with nothing after an outage, when any may have.
 * It resolves once each list has been asked for the first time, and goes on watching until the signal aborts.
 */
export function watchCluster(
  client: Client,
  signal: AbortSignal,
  changed: (addresses?: Address[]) => void,
): Promise<unknown> {
  const follow = (list: WatchedList): Promise<void> =>
    new Promise((started) => void followList(list, client, signal, changed, started));
  return Promise.all(KINDS.flatMap(({ watchedList }) => watchedList ?? []).map(follow));
}

async function followList(
  list: WatchedList,
  client: Client,
  signal: AbortSignal,
  changed: (addresses?: Address[]) => void,
  started: () => void,
): Promise<void> {
  let known: Map<Address, number> | undefined;
  let afterIndex = 0;
  let failures = 0;
  while (!signal.aborted) {
    try {
      const { indexes, listIndex } = await list(client, { afterIndex, waitMs: BLOCK_MS, signal });
      if (failures > 0) changed();
      else if (known) changed(differingAddresses(known, indexes));
      known = indexes;
      afterIndex = listIndex;
      failures = 0;
    } catch {
      // A restored cluster may have gone back to a lower index. The passes themselves report the outage.
      afterIndex = 0;
      failures++;
    }
    started();
    await pause(Math.min(REST_MS * 2 ** failures, 5000), signal);
  }
}

function differingAddresses(before: Map<Address, number>, now: Map<Address, number>): Address[] {
  const addresses = new Set([...before.keys(), ...now.keys()]);
  return [...addresses].filter((address) => before.get(address) !== now.get(address));
}

/** Calls `changed` once edits to the folder have stopped for a moment. `own` is a file that hlx itself writes. */
export function watchFolder(dir: string, own: string | undefined, signal: AbortSignal, changed: () => void): void {
  let timer: Timer | undefined;
  const onEvent = (_type: string, file: string | null): void => {
    const isHidden = /(^|[\\/])(\.(?!hlxignore$)|node_modules[\\/])/.test(file ?? "");
    const isOwnWrite = own && resolve(dir, file ?? "").startsWith(resolve(own));
    if (isHidden || isOwnWrite) return;
    clearTimeout(timer);
    timer = setTimeout(changed, QUIET_MS);
  };
  // Past the system's limit of watches, edits are still picked up by the periodic resync.
  try {
    watch(dir, { recursive: true, signal }, onEvent).on("error", () => undefined);
  } catch {}
}
