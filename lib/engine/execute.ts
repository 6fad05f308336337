import type { Address } from "../core/address.ts";
import { Slots } from "../core/concurrency.ts";
import { codeOf, HlxError, messageOf } from "../core/error.ts";
import { noteWork } from "../core/heap.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { isOutage } from "../nomad/failure.ts";
import { trackingWrites, type WriteTracker } from "../nomad/write-tracker.ts";
import type { Masker } from "../secrets/mask.ts";
import type { ApplyContext } from "./context.ts";
import type { Event, Outcome, Result } from "./events.ts";
import { Performer } from "./perform.ts";
import type { Change } from "./plan.ts";
import { recordIntent, type WithdrawIntent } from "./record-intent.ts";
import { changeOf, type FollowUpStep, PHASES, phaseOf, type ReadyPlan, type Step } from "./step.ts";
import { ContentionError, type Probe, waitFor } from "./wait.ts";

export interface ExecuteOptions {
  ledger: Ledger;
  masker: Masker;
  parallelism: number;
  /** For each wait. */
  timeoutMs: number;
  detach: boolean;
  /** Once it aborts, writes under way finish and nothing new starts. */
  signal: AbortSignal;
  emit(event: Event): void;
  /** Tells the objects whose failure ends the whole run, and not just what depends on them. */
  haltsAtFailureOf?(address: Address): boolean;
}

/** A crash loses at most this much bookkeeping, which the next run redoes by comparing. */
const SAVE_EVERY_MS = 2000;
/** This many failures in a row that are not about one object mean that the cluster is gone. */
const OUTAGES = 8;

/** Carries out a plan. The caller holds the lock. A failure holds back only what depends on it. */
export async function execute(plan: ReadyPlan, options: ExecuteOptions): Promise<Outcome> {
  const { ledger } = options;
  const execution = new Execution(plan, options, await recordIntent(plan, ledger));
  const saveLedger = (): Promise<void> => ledger.save().catch((error: unknown) => execution.stop(error));
  const saver = setInterval(saveLedger, SAVE_EVERY_MS);
  try {
    for (const phase of PHASES) await execution.runAll(plan.steps.filter((step) => phaseOf(step) === phase));
  } finally {
    clearInterval(saver);
    await saveLedger();
  }
  return execution.outcome();
}

/** How a held step's message describes the step that it waited for. */
const BLOCKER_STATE = { failed: "failed", paused: "waits for a person", held: "was held back" };

/** Runs each step once those before it have succeeded, a limited number at a time, and turns errors into results. */
class Execution {
  readonly #signal: AbortSignal;
  /** In the plan's order. A follow-up has no result of its own: if it fails, it takes the place of its write's. */
  readonly #results = new Map<Step, Promise<Result>>();
  /** The step that was last started for each address. A replaced object has two: its purge, then its creation. */
  readonly #latest = new Map<Address, Step>();
  readonly #changes: ReadonlyMap<Address, Change>;
  readonly #abort = new AbortController();
  /** Aborted by a failure that ends the run. Unlike a stop, that is a run's own doing. */
  readonly #halt = new AbortController();
  readonly #touched = new Set<Address>();
  readonly #slots: Slots;
  readonly #performer: Performer;
  #outagesInARow = 0;

  constructor(
    private readonly plan: ReadyPlan,
    private readonly options: ExecuteOptions,
    private readonly withdrawIntent: WithdrawIntent,
  ) {
    this.#signal = AbortSignal.any([options.signal, this.#abort.signal, this.#halt.signal]);
    this.#changes = new Map(plan.changes.map((change) => [change.address, change]));
    this.#slots = new Slots(options.parallelism);
    this.#performer = new Performer(options);
  }

  stop(reason: unknown): void {
    this.#abort.abort(reason);
  }

  /** `steps` must be in execution order. */
  async runAll(steps: Step[]): Promise<void> {
    for (const step of steps) {
      if (step.type === "follow-up") this.#startFollowUp(step);
      else this.#start(step);
    }
    await Promise.all(this.#results.values());
  }

  async outcome(): Promise<Outcome> {
    const results = await Promise.all(this.#results.values());
    const stopped = [this.options.signal, this.#abort.signal].find(({ aborted }) => aborted)?.reason as
      | Error
      | undefined;
    const ok = !stopped && results.every(({ type }) => type === "done" || type === "paused");
    const { written } = this.#performer;
    return { results, written, touched: written.union(this.#touched), stopped, ok };
  }

  #start(step: Step): void {
    const earlierSteps = step.dependsOn.flatMap((address) => this.#latest.get(address) ?? []);
    const prerequisites = earlierSteps.flatMap((earlier) => this.#results.get(earlier) ?? []);
    const result = this.#attempt(step, prerequisites).then((ended) => this.#report(ended));
    this.#results.set(step, result);
    this.#latest.set(step.address, step);
  }

  #startFollowUp(step: FollowUpStep): void {
    const write = this.#latest.get(step.address) as Step;
    const follow = async (writeResult: Result): Promise<Result> => {
      if (writeResult.type !== "done" || this.#halt.signal.aborted) return writeResult;
      const result = await this.#attempt(step, []);
      return result.type === "done" ? writeResult : this.#report(result);
    };
    this.#results.set(write, (this.#results.get(write) as Promise<Result>).then(follow));
  }

  #report(result: Result): Result {
    this.options.emit(result);
    noteWork("written");
    return result;
  }

  async #attempt(step: Step, prerequisites: Promise<Result>[]): Promise<Result> {
    for (const prerequisite of prerequisites) {
      const { type, address } = await prerequisite;
      if (type === "done") continue;
      const isStopped = this.#signal.aborted && !this.#halt.signal.aborted;
      return this.#hold(step, isStopped ? "the run was stopped" : `${address} ${BLOCKER_STATE[type]}`);
    }
    return this.#slots.hold(async (): Promise<Result> => {
      if (this.#signal.aborted) return this.#hold(step, "the run was stopped");
      const started = Date.now();
      const tracker: WriteTracker = { mayHaveWritten: false };
      try {
        await trackingWrites(tracker, () => this.#performer.perform(step, this.#contextFor(step)));
        this.#outagesInARow = 0;
        return { ...this.#about(step), type: "done", tookMs: Date.now() - started };
      } catch (error) {
        // The error cannot tell whether a write landed: it may be from a retry, or from reading the write back.
        if (tracker.mayHaveWritten) this.#touched.add(step.address);
        else if (step.type !== "health") this.withdrawIntent(step.address);
        return error === this.#signal.reason ? this.#interrupted(step) : this.#failed(step, error);
      }
    });
  }

  #contextFor(step: Step): ApplyContext {
    const { ledger, masker, timeoutMs, emit } = this.options;
    const onProgress = (reason: string): void =>
      emit({ ...this.#about(step), type: "waiting", message: masker.known(reason) });
    return Object.freeze({
      ...this.plan.context,
      current: (address: Address) => ledger.get(address),
      planned: (address: Address) => this.#changes.get(address),
      // A step that only waits gives its slot to one that has a write to make.
      wait: (probe: Probe) => this.#slots.lend(() => waitFor(probe, { timeoutMs, signal: this.#signal, onProgress })),
    });
  }

  #about(step: Step): Pick<Result, "address" | "verb" | "cause"> {
    const change = step.type === "follow-up" ? step.completes : changeOf(step);
    return { address: step.address, verb: this.#performer.verbOf(step), cause: change?.cause };
  }

  #hold(step: Step, message: string): Result {
    this.withdrawIntent(step.address);
    return { ...this.#about(step), type: "held", message };
  }

  #interrupted(step: Step): Result {
    const written = this.#performer.written.has(step.address) || undefined;
    const message = `the run was stopped before it was ${written ? "ready" : "done"}`;
    return { ...this.#about(step), type: "held", written, message };
  }

  #failed(step: Step, error: unknown): Result {
    const isBug = !(error instanceof HlxError);
    if (!isBug && isOutage(error)) this.#outagesInARow++;
    if (isBug || this.#outagesInARow >= OUTAGES) this.stop(error);

    const code = codeOf(error) ?? "internal";
    const message = this.options.masker.known(messageOf(error));
    const hint = this.#hintFor(step, error);
    if (code === "needs-person") return { ...this.#about(step), type: "paused", message, hint };
    if (this.options.haltsAtFailureOf?.(step.address)) this.#halt.abort();
    return { ...this.#about(step), type: "failed", code, message, hint };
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
