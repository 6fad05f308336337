import { watch } from "node:fs";
import { resolve } from "node:path";
import type { Address } from "../core/address.ts";
import { pause } from "../core/concurrency.ts";
import type { JobStub } from "../nomad/api/jobs.ts";
import type { VariableStub } from "../nomad/api/variables.ts";
import type { Client } from "../nomad/client.ts";

const BLOCK_MS = 50_000;
/** On a busy cluster every allocation's update ends a blocking query. */
const REST_MS = 250;
const QUIET_MS = 300;

/** Calls `changed` with the jobs and variables that moved, or with nothing after an outage, when any may have. */
export function watchCluster(
  client: Client,
  signal: AbortSignal,
  changed: (addresses?: Address[]) => void,
): Promise<unknown> {
  const follow = <T>(path: string, entryOf: (stub: T) => [Address, number]): Promise<void> =>
    new Promise((started) => void followList(client, path, entryOf, signal, changed, started));
  return Promise.all([
    follow<JobStub>("/v1/jobs", ({ Namespace, ID, JobModifyIndex }) => [`job/${Namespace}/${ID}`, JobModifyIndex]),
    follow<VariableStub>("/v1/vars", ({ Namespace, Path, ModifyIndex }) => [
      `variable/${Namespace}/${Path}`,
      ModifyIndex,
    ]),
  ]);
}

/** Blocking queries need only the right to list, on every version; the event stream has no variables before 2.0. */
async function followList<T>(
  client: Client,
  path: string,
  entryOf: (stub: T) => [Address, number],
  signal: AbortSignal,
  changed: (addresses?: Address[]) => void,
  started: () => void,
): Promise<void> {
  let known: Map<Address, number> | undefined;
  let index = 0;
  let failures = 0;
  while (!signal.aborted) {
    try {
      const query = { namespace: "*", index, wait: `${BLOCK_MS}ms` };
      const { value, headers } = await client.send<T[] | null>({
        method: "GET",
        path,
        query,
        repeatable: false,
        extraMs: BLOCK_MS * 1.1,
        signal,
      });
      const [before, now] = [known, new Map((value ?? []).map(entryOf))];
      if (failures > 0) changed();
      else if (before)
        changed(
          [...new Set([...before.keys(), ...now.keys()])].filter((address) => before.get(address) !== now.get(address)),
        );
      [known, index, failures] = [now, Number(headers.get("X-Nomad-Index")) || 1, 0];
    } catch {
      // A restored cluster may have gone back to a lower index. The passes themselves report the outage.
      index = 0;
      failures++;
    }
    started();
    await pause(Math.min(REST_MS * 2 ** failures, 5000), signal);
  }
}

/** Calls `changed` once edits to the folder have stopped for a moment. `own` is a file that hlx itself writes. */
export function watchFolder(dir: string, own: string | undefined, signal: AbortSignal, changed: () => void): void {
  let timer: Timer | undefined;
  const onEvent = (_type: string, file: string | null): void => {
    const isHidden = /(^|[\\/])(\.(?!hlxignore$)|node_modules[\\/])/.test(file ?? "");
    if (isHidden || (own && resolve(dir, file ?? "").startsWith(resolve(own)))) return;
    clearTimeout(timer);
    timer = setTimeout(changed, QUIET_MS);
  };
  // Past the system's limit of watches, edits are still picked up by the periodic resync.
  try {
    watch(dir, { recursive: true, signal }, onEvent).on("error", () => undefined);
  } catch {}
}
