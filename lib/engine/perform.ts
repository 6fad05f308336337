import type { Address } from "../core/address.ts";
import { codeOf } from "../core/error.ts";
import type { Entry } from "../ledger/entry.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { ApplyContext } from "./context.ts";
import type { Event, Verb } from "./events.ts";
import { entryOf, type HealthStep, type RemoveStep, type Step, type WriteStep } from "./step.ts";
import { allOf, type Probe } from "./wait.ts";

export interface PerformOptions {
  ledger: Ledger;
  detach: boolean;
  emit(event: Event): void;
}

/** Does what one step says, and keeps the ledger in step with the cluster. */
export class Performer {
  /** The objects that have been written or removed so far. */
  readonly written = new Set<Address>();
  readonly #retried = new Set<Address>();
  /** For each object that a write has made Nomad restart, the probes that watch those restarts. */
  readonly #restarts = new Map<Address, Probe[]>();

  constructor(private readonly options: PerformOptions) {}

  verbOf(step: Step): Verb {
    if (step.type === "follow-up") return step.completes.action;
    if (step.type === "undo") return step.verb;
    if (step.type !== "health") return step.change?.action ?? "check";
    return this.#retried.has(step.address) ? "retry" : "check";
  }

  async perform(step: Step, run: ApplyContext): Promise<void> {
    if (step.type === "fail") throw step.error;
    if (step.type === "follow-up") return this.#update(step.address, await step.followUp(run));
    this.options.emit({ type: "started", address: step.address, verb: this.verbOf(step) });
    switch (step.type) {
      case "adopt":
        this.options.ledger.set(step.address, step.entry);
        return this.#awaitHealth(step.address, undefined, run);
      case "write":
        return this.#write(step, run);
      case "health":
        return this.#check(step, run);
      case "remove":
        return this.#remove(step, run);
      case "undo":
        if (!this.options.detach) await this.#watchRestarts(step.address, step.restartsObjects ?? [], run);
        return step.perform(run);
    }
  }

  async #write({ address, write, intent }: WriteStep, run: ApplyContext): Promise<void> {
    const { ledger, detach } = this.options;
    if (!detach) await this.#watchRestarts(address, write.restartsObjects ?? [], run);
    const written = await write.write(run);
    this.written.add(address);
    const ready = detach ? undefined : written.ready;
    if (intent) ledger.set(address, entryOf(intent, written, ready && "pending"));
    // Later steps build on this write, so a crash must not lose the record of it.
    if (write.followUp || write.recreates) await ledger.save();
    await this.#awaitHealth(address, ready, run);
  }

  async #watchRestarts(cause: Address, restarted: readonly Address[], run: ApplyContext): Promise<void> {
    for (const address of restarted) {
      const probe = await run.kind(address)?.health?.watchRestart?.(address, cause, run);
      if (probe) this.#restarts.set(address, [...(this.#restarts.get(address) ?? []), probe]);
    }
  }

  async #check({ address, purpose, retry }: HealthStep, run: ApplyContext): Promise<void> {
    const { ledger, detach } = this.options;
    const health = run.kind(address)?.health;
    const index = retry ? await health?.retry?.(address, run) : undefined;
    if (index !== undefined) {
      this.#retried.add(address);
      this.#update(address, { index });
    }
    if (detach) return;
    if (purpose === "restart") return this.#awaitHealth(address, allOf([]), run);
    if (retry || ledger.get(address)?.health !== "failed") await health?.resume?.(address, run);
    await this.#awaitHealth(address, allOf([health?.probe(address, run)]), run);
  }

  async #remove({ address, removal }: RemoveStep, run: ApplyContext): Promise<void> {
    const { ledger } = this.options;
    await removal.remove?.(run);
    this.written.add(address);
    if (!run.objects.has(address)) return ledger.set(address, undefined);
    // It is about to be created again, so it stays owned, but nothing recorded of the old object holds any more.
    this.#update(address, { digest: "", index: 0, memo: undefined });
    await ledger.save();
  }

  /** Waits for the object's own probe, and for any restart that an earlier write in this run has caused. */
  async #awaitHealth(address: Address, probe: Probe | undefined, run: ApplyContext): Promise<void> {
    const restarts = this.#restarts.get(address) ?? [];
    if (!probe && restarts.length === 0) return;
    try {
      await run.wait(allOf([probe, ...restarts]));
      this.#markHealth(address, undefined);
    } catch (error) {
      if (codeOf(error) === "unhealthy") this.#markHealth(address, "failed");
      throw error;
    }
  }

  #markHealth(address: Address, health: Entry["health"]): void {
    if (this.options.ledger.get(address)?.health !== health) this.#update(address, { health });
  }

  #update(address: Address, fields: Partial<Entry>): void {
    const entry = this.options.ledger.get(address);
    if (entry) this.options.ledger.set(address, { ...entry, ...fields });
  }
}
