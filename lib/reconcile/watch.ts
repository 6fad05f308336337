import type { Address } from "../core/address.ts";
import { pause } from "../core/concurrency.ts";
import { HlxError } from "../core/error.ts";
import { prefixOf } from "../ledger/storage.ts";
import type { Planned } from "../project/plan.ts";
import type { Session } from "../project/session.ts";
import { type Pass, wasHindered } from "./pass.ts";
import { watchCluster, watchFolder } from "./triggers.ts";

export interface WatchOptions {
  intervalMs: number;
  signal: AbortSignal;
  /** Undefined when the folder comes from git. */
  dir: string | undefined;
  metricsFile?: string;
  atomic?: boolean;
  /** Runs and reports one pass. `cutShort` aborts when it should make way for the next. */
  pass(cutShort: AbortSignal, onPlanned: (planned: Planned) => void): Promise<Pass>;
}

const MAX_BACKOFF_MS = 60_000;
/** More repairs than this within a minute mean that something else is fighting hlx. */
const REPAIRS_PER_MINUTE = 10;

/** Reconciles at once, then whenever the cluster or the folder changes, and on an interval, until `signal` aborts. */
export async function keepReconciling({ client, ledgerId }: Session, options: WatchOptions): Promise<void> {
  const { signal, intervalMs } = options;
  const suspensions = `variable/${ledgerId.namespace}/${prefixOf(ledgerId)}suspended`;
  /** Aborting it ends the pause between two passes. */
  let wake = new AbortController();
  /** Aborting it stops the pass under way. */
  let cutShort = new AbortController();
  let latest: Planned | undefined;
  /** The objects that the pass under way writes. Undefined between passes. */
  let underWay: Set<Address> | undefined;
  /** The pass under way deploys with `--atomic`. Only it knows what to undo, so only a suspension may stop it. */
  let mustFinish = false;

  const interruptPass = (): void => cutShort.abort(new HlxError("interrupted", "A newer change came in."));
  await watchCluster(client, signal, (addresses) => {
    const own = addresses?.filter((address) => address === suspensions || !latest || latest.ledger.get(address));
    if (own?.length === 0) return;
    wake.abort();
    if (mustFinish && !own?.includes(suspensions)) return;
    // A wait for one job's health can take minutes. The next pass takes it up again, after the new drift.
    if (own?.some((address) => underWay && !underWay.has(address))) interruptPass();
  });
  if (options.dir) {
    watchFolder(options.dir, options.metricsFile, signal, () => {
      wake.abort();
      if (underWay && !mustFinish) interruptPass();
    });
  }

  let failuresInARow = 0;
  let repairTimes: number[] = [];
  while (!signal.aborted) {
    [wake, cutShort] = [new AbortController(), new AbortController()];
    const pass = await options.pass(AbortSignal.any([signal, cutShort.signal]), (planned) => {
      latest = planned;
      // A retry writes its job too, and the pass must not take that for drift.
      const writes = planned.plan.steps.filter((step) => step.type !== "health" || step.retry);
      underWay = new Set(writes.map(({ address }) => address));
      mustFinish = options.atomic === true && planned.plan.changes.some(({ cause }) => cause === "file");
    });
    underWay = undefined;
    mustFinish = false;
    const now = Date.now();
    repairTimes = repairTimes.filter((at) => now - at < 60_000);
    if (pass.results.some(({ cause, type }) => cause === "drift" && type === "done")) repairTimes.push(now);
    failuresInARow = wasHindered(pass) ? failuresInARow + 1 : 0;
    const backoff = (steps: number): number => Math.min(500 * 2 ** steps, MAX_BACKOFF_MS);
    if (repairTimes.length > REPAIRS_PER_MINUTE) await pause(backoff(repairTimes.length - REPAIRS_PER_MINUTE), signal);
    // An object that is made and then deleted between two looks at its list leaves no trace there, so look once more.
    const wrote = pass.results.some(({ type }) => type === "done");
    const delayMs = failuresInARow > 0 || wrote ? Math.min(backoff(failuresInARow), intervalMs) : intervalMs;
    await pause(delayMs, AbortSignal.any([signal, wake.signal]));
  }
}
