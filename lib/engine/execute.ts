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
import type { Event, Outcome, Result, Verb } from "./events.ts";
import type { Run } from "./kind.ts";
import { Performer } from "./perform.ts";
import { changeOf, goesFirst, type ReadyPlan, removes, type Step } from "./step.ts";
import { ContentionError, type Probe, waitFor } from "./wait.ts";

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
  const execution = new Execution(plan, options, unclaim);
  const saver = setInterval(() => ledger.save().catch((error: unknown) => execution.stop(error)), SAVE_EVERY_MS);
  try {
    const writes = plan.steps.filter((step) => !removes(step));
    await execution.runAll(plan.steps.filter(goesFirst));
    await execution.runAll(writes);
    for (const step of writes) await execution.finish(step);
    await execution.runAll(plan.steps.filter((step) => removes(step) && !goesFirst(step)));
  } finally {
    clearInterval(saver);
    await ledger.save().catch((error: unknown) => execution.stop(error));
  }
  return execution.outcome();
}

/** Runs each step once those before it have succeeded, a limited number at a time, and turns errors into results. */
class Execution {
  readonly signal: AbortSignal;
  readonly #results = new Map<Step, Promise<Result>>();
  /** The step that was last started for each address. A replaced object has two: its purge, then its creation. */
  readonly #latest = new Map<Address, Step>();
  readonly #abort = new AbortController();
  readonly #slots: Slots;
  readonly #performer: Performer;
  #outages = 0;

  constructor(
    private readonly plan: ReadyPlan,
    private readonly options: ExecuteOptions,
    private readonly unclaim: (address: Address) => void,
  ) {
    this.signal = AbortSignal.any([options.signal, this.#abort.signal]);
    this.#slots = new Slots(options.parallelism);
    this.#performer = new Performer(plan.survey, options);
  }

  stop(reason: unknown): void {
    this.#abort.abort(reason);
  }

  /** `steps` must be in execution order. */
  async runAll(steps: Step[]): Promise<void> {
    for (const step of steps) {
      const attempt = this.#attempt(step, this.#resultsOf(step.dependsOn), (run) => this.#performer.perform(step, run));
      const reported = attempt.then((result) => {
        this.options.emit(result);
        return result;
      });
      this.#results.set(step, reported);
      this.#latest.set(step.address, step);
    }
    await Promise.all(this.#results.values());
  }

  async outcome(): Promise<Outcome> {
    const results = await Promise.all(this.plan.steps.flatMap((step) => this.#results.get(step) ?? []));
    const stopped = this.signal.aborted ? (this.signal.reason as Error) : undefined;
    const ok = !stopped && results.every(({ type }) => type === "done" || type === "paused");
    return { results, written: this.#performer.written, stopped, ok };
  }

  #resultsOf(addresses: readonly Address[]): Promise<Result>[] {
    const steps = addresses.flatMap((address) => this.#latest.get(address) ?? []);
    return steps.flatMap((step) => this.#results.get(step) ?? []);
  }

  async finish(step: Step): Promise<void> {
    if (step.type !== "write" || !step.proposal.finish || (await this.#results.get(step))?.type !== "done") return;
    const { address, proposal } = step;
    const { ledger, emit } = this.options;
    const result = await this.#attempt(step, [], async (run) => {
      ledger.set(address, { ...(ledger.get(address) as Entry), ...(await proposal.finish?.(run)) });
    });
    if (result.type === "done") return;
    emit(result);
    this.#results.set(step, Promise.resolve(result));
  }

  async #attempt(step: Step, befores: Promise<Result>[], work: (run: Run) => Promise<void>): Promise<Result> {
    const { cluster, masker, timeoutMs, emit } = this.options;
    const { address } = step;
    const about = (): { address: Address; verb: Verb; cause: Result["cause"] } => ({
      address,
      verb: this.#performer.verbOf(step),
      cause: changeOf(step)?.cause,
    });
    const hold = (message: string): Result => {
      this.unclaim(address);
      return { ...about(), type: "held", message };
    };
    for (const before of befores) {
      const ended = await before;
      if (ended.type === "done") continue;
      const state = { failed: "failed", paused: "waits for a person", held: "was held back" }[ended.type];
      return hold(this.signal.aborted ? "the run was stopped" : `${ended.address} ${state}`);
    }
    const onProgress = (reason: string): void => emit({ ...about(), type: "waiting", message: masker.known(reason) });
    const wait = (probe: Probe): Promise<void> =>
      this.#slots.lend(() => waitFor(probe, { timeoutMs, signal: this.signal, onProgress }));

    return this.#slots.hold(async (): Promise<Result> => {
      if (this.signal.aborted) return hold("the run was stopped");
      const started = Date.now();
      const trail: Trail = { mayHaveWritten: false };
      try {
        await leavingTrail(trail, () => work({ cluster, wait }));
        this.#outages = 0;
        return { ...about(), type: "done", tookMs: Date.now() - started };
      } catch (error) {
        // The error alone cannot tell: it may be from a retry, or from reading back what was written.
        if (!trail.mayHaveWritten && step.type !== "health") this.unclaim(address);
        if (error === this.signal.reason) {
          const written = this.#performer.written.has(address) || undefined;
          return {
            ...about(),
            type: "held",
            written,
            message: `the run was stopped before it was ${written ? "ready" : "done"}`,
          };
        }
        const code = codeOf(error) ?? "internal";
        if (!(error instanceof HlxError) || (isOutage(error) && ++this.#outages >= OUTAGES)) this.stop(error);
        const message = masker.known(messageOf(error));
        const hint = this.#hintFor(step, error);
        return code === "needs-person"
          ? { ...about(), type: "paused", message, hint }
          : { ...about(), type: "failed", code, message, hint };
      }
    });
  }

  /** A successor that needs what its predecessor holds would wait for ever, and the predecessor for it. */
  #hintFor({ address }: Step, error: unknown): string | undefined {
    const hint = error instanceof HlxError ? error.hint : undefined;
    if (!(error instanceof ContentionError)) return hint;
    const isPredecessor = (step: Step): boolean =>
      step.type === "remove" && !step.goesFirst && step.successors.includes(address);
    const predecessors = [
      ...this.plan.steps.filter(isPredecessor),
      ...this.plan.kept.filter(({ reason, waitsFor }) => reason === "successor-unhealthy" && waitsFor === address),
    ];
    if (predecessors.length === 0) return hint;
    const flags = predecessors.map((predecessor) => `--replace ${predecessor.address}`).join(" ");
    return `The object that it replaces may be holding what it needs. To purge that first, run \`hlx apply ${flags}\`.`;
  }
}
