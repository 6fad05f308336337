import type { Address } from "../core/address.ts";
import { codeOf, HlxError, messageOf } from "../core/error.ts";
import type { Event, Outcome, Result } from "../engine/events.ts";
import { type Probe, waitFor } from "../engine/wait.ts";
import type { Folder } from "../folder/folder.ts";
import { healthProbe } from "../kinds/job/health.ts";
import { changedSincePlan } from "../kinds/shared/common.ts";
import type { Entry } from "../ledger/entry.ts";
import { Ledger } from "../ledger/ledger.ts";
import type { LockOptions } from "../ledger/lock.ts";
import { Cluster } from "../nomad/cluster.ts";
import { withLock } from "../project/lock.ts";
import { recordRun } from "../project/record-run.ts";
import type { Session } from "../project/session.ts";
import { abort } from "./abort.ts";
import { type Canary, type CanaryVerb, findCanary } from "./find.ts";
import { promote } from "./promote.ts";

export interface DecisionRequest {
  verb: CanaryVerb;
  /** As the person saw it. */
  approved: Canary;
  folder: Folder;
  lock: LockOptions;
  timeoutMs: number;
  signal: AbortSignal;
  emit(event: Event): void;
}

/** What promoting or aborting works with. */
export interface CanaryRun {
  cluster: Cluster;
  /** Watches whichever version of the job is the latest when it is first asked. */
  probe(): Probe;
  wait(probe: Probe): Promise<void>;
  /** Stores in the ledger how the version that was last applied has fared. */
  recordHealth(health: Entry["health"]): Promise<void>;
}

const ACTIONS = { promote, abort };

/** Promotes or aborts a canary under the project's lock, waits for the result, and adds it to the history. */
export function decideCanary(session: Session, request: DecisionRequest): Promise<Outcome> {
  const { verb, approved, emit } = request;
  const { address } = approved;
  return withLock(session, { ...request.lock, signal: request.signal }, async (lost) => {
    const cluster = new Cluster(session.client);
    const ledger = await Ledger.open(session.client, session.ledgerId);
    const canary = await findCanary(cluster, address, verb);
    // Another run may have started a newer canary while the question was open.
    if (canary.deployment.ID !== approved.deployment.ID) throw changedSincePlan(address);

    const signal = AbortSignal.any([request.signal, lost]);
    const run = canaryRun(cluster, ledger, { ...request, signal });
    const started = Date.now();
    emit({ type: "started", address, verb });
    const result = await ACTIONS[verb](canary, run).then(
      (): Result => ({ type: "done", address, verb, tookMs: Date.now() - started }),
      (error: unknown) => resultOfError(address, error, { ...request, signal }),
    );
    emit(result);

    const stopped = signal.aborted ? (signal.reason as Error) : undefined;
    const outcome = {
      results: [result],
      written: new Set([address]),
      touched: new Set([address]),
      ok: result.type === "done",
      stopped,
    };
    if (!lost.aborted) await recordRun(session, { command: verb, ledger, outcome });
    return outcome;
  });
}

function canaryRun(cluster: Cluster, ledger: Ledger, request: DecisionRequest): CanaryRun {
  const { verb, approved, folder, timeoutMs, signal, emit } = request;
  const { address } = approved;
  const onProgress = (reason: string): void =>
    emit({ type: "waiting", address, verb, message: folder.masker.known(reason) });
  return {
    cluster,
    probe: () => healthProbe(cluster, folder, address),
    wait: (probe) => waitFor(probe, { timeoutMs, signal, onProgress }),
    async recordHealth(health) {
      const entry = ledger.get(address);
      if (entry) ledger.set(address, { ...entry, health });
      await ledger.save();
    },
  };
}

function resultOfError(address: Address, error: unknown, { verb, folder, signal }: DecisionRequest): Result {
  if (error === signal.reason)
    return { type: "held", address, verb, message: "the run was stopped before it was done" };
  if (!(error instanceof HlxError)) throw error;
  const message = folder.masker.known(messageOf(error));
  if (codeOf(error) === "needs-person") return { type: "paused", address, verb, message, hint: error.hint };
  return { type: "failed", address, verb, code: error.code, message, hint: error.hint };
}
