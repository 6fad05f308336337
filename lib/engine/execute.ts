import type { Address } from "../core/address.ts";
import { Slots } from "../core/concurrency.ts";
import { codeOf, HlxError, messageOf } from "../core/error.ts";
import type { Entry } from "../ledger/entry.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Cluster } from "../nomad/cluster.ts";
import { isOutage } from "../nomad/failure.ts";
import { leavingTrail, type Trail } from "../nomad/trail.ts";
import type { Masker } from "../secrets/mask.ts";
import { claim } from "./claim.ts";
import type { Event, Outcome, Result } from "./events.ts";
import type { Run } from "./kind.ts";
import { removes } from "./sequence.ts";
import { entryOf, type ReadyPlan, type Step } from "./step.ts";
import { type Probe, waitFor } from "./wait.ts";

export interface ExecuteOptions {
  cluster: Cluster;
  ledger: Ledger;
  masker: Masker;
  parallelism: number;
  /** For each wait. */
  timeoutMs: number;
  detach: boolean;
  /** Once it aborts, writes under way finish and nothing new starts. */
  signal: AbortSignal;
  emit(event: Event): void;
}

/** A crash loses at most this much bookkeeping, which the next run redoes by comparing. */
const SAVE_EVERY_MS = 2000;
/** This many failures in a row that are not about one object mean that the cluster is gone. */
const OUTAGES = 8;

/** Carries out a plan. The caller holds the lock. A failure holds back only what depends on it. */
export async function execute(plan: ReadyPlan, options: ExecuteOptions): Promise<Outcome> {
  const { ledger, cluster } = options;
  const unclaim = await claim(plan, ledger, cluster);
  const execution = new Execution(options, unclaim);
  const saver = setInterval(() => ledger.save().catch((error: unknown) => execution.stop(error)), SAVE_EVERY_MS);
  try {
    const made = plan.steps.filter((step) => !removes(step));
    await Promise.all(made.map((step) => execution.start(step)));
    for (const step of made) await execution.finish(step);
    await Promise.all(plan.steps.filter(removes).map((step) => execution.start(step)));
  } finally {
    clearInterval(saver);
    await ledger.save().catch((error: unknown) => execution.stop(error));
  }
  const results = await Promise.all(plan.steps.flatMap(({ address }) => execution.results.get(address) ?? []));
  const stopped = execution.signal.aborted ? (execution.signal.reason as Error) : undefined;
  return { results, stopped, ok: !stopped && results.every(({ type }) => type === "done" || type === "paused") };
}

class Execution {
  readonly results = new Map<Address, Promise<Result>>();
  readonly signal: AbortSignal;
  readonly #abort = new AbortController();
  readonly #slots: Slots;
  readonly #written = new Set<Address>();
  #outages = 0;

  constructor(
    private readonly options: ExecuteOptions,
    private readonly unclaim: (address: Address) => void,
  ) {
    this.signal = AbortSignal.any([options.signal, this.#abort.signal]);
    this.#slots = new Slots(options.parallelism);
  }

  stop(reason: unknown): void {
    this.#abort.abort(reason);
  }

  start(step: Step): Promise<Result> {
    const result = this.#attempt(step, (run) => this.#perform(step, run)).then((ended) => {
      this.options.emit(ended);
      return ended;
    });
    this.results.set(step.address, result);
    return result;
  }

  async finish(step: Step): Promise<void> {
    if (step.type !== "write" || !step.proposal.finish || (await this.results.get(step.address))?.type !== "done")
      return;
    const { address, proposal } = step;
    const { ledger, emit } = this.options;
    const result = await this.#attempt({ ...step, dependsOn: [] }, async (run) => {
      ledger.set(address, { ...(ledger.get(address) as Entry), ...(await proposal.finish?.(run)) });
    });
    if (result.type === "done") return;
    emit(result);
    this.results.set(address, Promise.resolve(result));
  }

  async #attempt(step: Step, work: (run: Run) => Promise<void>): Promise<Result> {
    const { cluster, masker, timeoutMs, emit } = this.options;
    const { address } = step;
    const change = "change" in step ? step.change : undefined;
    const about = { address, verb: change?.action ?? "check", cause: change?.cause } as const;
    const hold = (message: string): Result => {
      this.unclaim(address);
      return { ...about, type: "held", message };
    };
    for (const before of step.dependsOn) {
      const ended = await this.results.get(before);
      if (!ended || ended.type === "done") continue;
      const state = { failed: "failed", paused: "waits for a person", held: "was held back" }[ended.type];
      return hold(this.signal.aborted ? "the run was stopped" : `${before} ${state}`);
    }
    const onProgress = (reason: string): void => emit({ ...about, type: "waiting", message: masker.known(reason) });
    const wait = (probe: Probe): Promise<void> =>
      this.#slots.lend(() => waitFor(probe, { timeoutMs, signal: this.signal, onProgress }));

    return this.#slots.hold(async (): Promise<Result> => {
      if (this.signal.aborted) return hold("the run was stopped");
      const started = Date.now();
      const trail: Trail = { mayHaveWritten: false };
      try {
        await leavingTrail(trail, () => work({ cluster, wait }));
        this.#outages = 0;
        return { ...about, type: "done", tookMs: Date.now() - started };
      } catch (error) {
        // The error alone cannot tell: it may be from a retry, or from reading back what was written.
        if (!trail.mayHaveWritten) this.unclaim(address);
        if (error === this.signal.reason) {
          const written = this.#written.has(address) || undefined;
          return {
            ...about,
            type: "held",
            written,
            message: `the run was stopped before it was ${written ? "ready" : "done"}`,
          };
        }
        const code = codeOf(error) ?? "internal";
        if (!(error instanceof HlxError) || (isOutage(error) && ++this.#outages >= OUTAGES)) this.stop(error);
        const [message, hint] = [masker.known(messageOf(error)), error instanceof HlxError ? error.hint : undefined];
        return code === "needs-person"
          ? { ...about, type: "paused", message, hint }
          : { ...about, type: "failed", code, message, hint };
      }
    });
  }

  async #perform(step: Step, run: Run): Promise<void> {
    const { ledger, detach, emit } = this.options;
    const { address } = step;
    if (step.type === "fail") throw step.error;
    emit({ type: "started", address, verb: step.type === "settle" ? "check" : step.change.action });
    switch (step.type) {
      case "adopt":
        return ledger.set(address, step.entry);
      case "remove":
        await step.removal.remove?.(run);
        return ledger.set(address, undefined);
      case "settle":
        return detach ? undefined : this.#settle(address, await step.resume(run), run);
      case "write": {
        const written = await step.proposal.write(run);
        this.#written.add(address);
        const ready = detach ? undefined : written.ready;
        if (step.intent) ledger.set(address, entryOf(step.intent, written, ready && "pending"));
        if (written.urgent) await ledger.save();
        return ready && this.#settle(address, ready, run);
      }
    }
  }

  async #settle(address: Address, probe: Probe | undefined, run: Run): Promise<void> {
    const mark = (health: Entry["health"]): void => {
      const entry = this.options.ledger.get(address);
      if (entry && entry.health !== health) this.options.ledger.set(address, { ...entry, health });
    };
    try {
      if (probe) await run.wait(probe);
      mark(undefined);
    } catch (error) {
      if (codeOf(error) === "unhealthy") mark("failed");
      throw error;
    }
  }
}
