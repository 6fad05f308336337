import type { Scoped } from "../core/address.ts";
import { pause } from "../core/concurrency.ts";
import { NANOS_PER_MS } from "../core/duration.ts";
import { HlxError } from "../core/error.ts";
import { deleteLockVariable, type LockQuery, putLockVariable, readLockVariable } from "../nomad/api/locks.ts";
import type { Items } from "../nomad/api/variables.ts";
import { Client } from "../nomad/client.ts";
import { isConflict, isOutage, NomadError, nomadSaid } from "../nomad/failure.ts";
import { describeHolder, holderIsAlive, holderItems } from "./holder.ts";

/** Nomad frees a dead holder's lock after twice this, and a second more. */
const TTL_MS = 10_000;
const EXPIRY_MS = 2 * TTL_MS;
const RENEW_MS = 3000;
/** Without a timeout of its own, a run waits just long enough to tell whether the holder is dead. */
const DEFAULT_WAIT_MS = 25_000;

export interface LockOptions {
  command: string;
  timeoutMs?: number;
  signal?: AbortSignal;
  onWait?: (holder: string) => void;
}

export interface LockState {
  items: Items;
  index: number;
  /** Since the variable was last written, by the server's clock. */
  ageMs: number;
  /** Nomad shows no lock on the variable. That means it has expired only if a management token asked. */
  lapsed: boolean;
}

export async function readLock(client: Client, where: Scoped): Promise<LockState | undefined> {
  const found = await readLockVariable(client, where);
  if (!found) return undefined;
  const { variable, serverTime = Date.now() } = found;
  const ageMs = serverTime - variable.ModifyTime / NANOS_PER_MS;
  return { items: variable.Items, index: variable.ModifyIndex, ageMs, lapsed: !variable.Lock };
}

/** Frees the lock that `state` shows, and no later one. */
export async function breakLock(
  client: Client,
  where: Scoped,
  state: Pick<LockState, "items" | "index">,
): Promise<void> {
  try {
    let cas = state.index;
    // A real Nomad lock, which has no heartbeat, must be released before its variable can be deleted.
    if (!state.items.beat) {
      const release = putLockVariable(client, where, { "lock-release": "" }, { Lock: { ID: state.items.id } });
      const released = await release.catch((error: unknown) => (isGone(error) ? undefined : Promise.reject(error)));
      const left = released ? { index: released.ModifyIndex, items: state.items } : await readLock(client, where);
      if (!left || left.items.id !== state.items.id) return;
      cas = left.index;
    }
    await deleteLockVariable(client, where, cas);
  } catch (error) {
    if (!isConflict(error)) throw error;
  }
}

function isGone(error: unknown): boolean {
  return error instanceof NomadError && !isOutage(error) && error.code !== "permission-denied";
}

/**
 * A project's lock: a Nomad variable lock, or before Nomad 1.7 a variable rewritten with check-and-set
 * (its items then have a `beat`). While it is held, each write of the client first checks that it still is.
 */
export class Lock {
  /** Aborts when the lock is lost. */
  readonly lost = new AbortController();
  /** Connections of its own, so that a renewal never queues behind the run's requests. */
  readonly #lockClient: Client;
  #items: Items;
  #index = 0;
  /** Until this time nobody else can have taken the lock, so a write needs no renewal first. */
  #heldUntil = 0;
  #timer: Timer | undefined;
  #renewing: Promise<void> | undefined;

  private constructor(
    private readonly client: Client,
    private readonly where: Scoped,
    command: string,
  ) {
    this.#lockClient = new Client(client.settings, client.options);
    this.#items = holderItems(crypto.randomUUID(), command);
  }

  static async acquire(client: Client, where: Scoped, options: LockOptions): Promise<Lock> {
    const started = Date.now();
    const lock = new Lock(client, where, options.command);
    let announced = false;
    for (let round = 0; ; round++) {
      options.signal?.throwIfAborted();
      let state = await readLock(client, where);
      if (state && holderIsAlive(state.items) === false) {
        await breakLock(client, where, state);
        state = await readLock(client, where);
      }
      if (await lock.#take(state)) return lock.#startRenewing();
      // The lock was free and another run got it first. Read it again, to learn who that is.
      if (!state && round < 3) continue;
      const holder = describeHolder(state?.items ?? {});
      const isKnownAlive = state !== undefined && holderIsAlive(state.items) === true;
      const patience = options.timeoutMs ?? (isKnownAlive ? 0 : DEFAULT_WAIT_MS);
      if (Date.now() - started >= patience) {
        throw new HlxError("locked", `Another run holds the lock: ${holder}.`, {
          hint: "Wait for it, or pass --lock-timeout. A dead run's lock frees itself within 30s; `hlx unlock` breaks it now.",
        });
      }
      if (!announced) options.onWait?.(holder);
      announced = true;
      await pause(250 + Math.random() * 250, options.signal);
    }
  }

  /** Never fails: a lock that cannot be released expires. */
  async release(): Promise<void> {
    clearInterval(this.#timer);
    this.client.writeGate = undefined;
    await this.#renewing?.catch(() => undefined);
    if (this.lost.signal.aborted) return;
    await breakLock(this.#lockClient, this.where, { items: this.#items, index: this.#index }).catch(() => undefined);
  }

  async #take(state: LockState | undefined): Promise<boolean> {
    // Nomad knows nothing of a lock that is kept by heartbeats, so hlx must judge its expiry.
    const hasFreshHeartbeat = state?.items.beat && state.ageMs < EXPIRY_MS;
    if (hasFreshHeartbeat && state.items.id !== this.#items.id) return false;
    const asked = Date.now();
    try {
      // This also tells which kind of lock to use. A server before 1.7 ignores `lock-acquire`, and takes the write as
      // a heartbeat under check-and-set. A newer one refuses the two together, and is then asked for a real lock.
      await this.#writeHeartbeat({ "lock-acquire": "", cas: state?.index ?? 0 }).catch(async (error: unknown) => {
        if (!nomadSaid(error, /CAS can't be used/i)) throw error;
        // With an ID of our own, repeating the request after a lost reply succeeds.
        const Lock = { ID: this.#items.id, TTL: `${TTL_MS}ms`, LockDelay: "1s" };
        await putLockVariable(this.#lockClient, this.where, { "lock-acquire": "" }, { Items: this.#items, Lock });
      });
    } catch (error) {
      if (isConflict(error)) return false;
      throw error;
    }
    this.#heldUntil = asked + TTL_MS;
    return true;
  }

  async #writeHeartbeat(query: LockQuery): Promise<void> {
    const items: Items = { ...this.#items, beat: String(Date.now()) };
    try {
      this.#index = (await putLockVariable(this.#lockClient, this.where, query, { Items: items })).ModifyIndex;
    } catch (error) {
      const state = isConflict(error) ? await readLock(this.#lockClient, this.where) : undefined;
      if (!state || state.items.id !== items.id) throw error;
      // An earlier beat whose reply was lost says nothing of how long the lock holds from now.
      if (state.items.beat !== items.beat) return this.#writeHeartbeat({ cas: state.index });
      this.#index = state.index;
    }
    this.#items = items;
  }

  #startRenewing(): Lock {
    this.#timer = setInterval(() => this.#renew().catch(() => undefined), RENEW_MS);
    this.client.writeGate = async (): Promise<void> => {
      // After a pause or an outage, another run may have taken over.
      while (Date.now() > this.#heldUntil && !this.lost.signal.aborted) await this.#renew();
      this.lost.signal.throwIfAborted();
    };
    return this;
  }

  #renew(): Promise<void> {
    const renew = async (): Promise<void> => {
      const asked = Date.now();
      try {
        if (this.#items.beat) await this.#writeHeartbeat({ cas: this.#index });
        else
          await putLockVariable(this.#lockClient, this.where, { "lock-renew": "" }, { Lock: { ID: this.#items.id } });
        this.#heldUntil = asked + TTL_MS;
      } catch (cause) {
        if (!isConflict(cause) && !nomadSaid(cause, /lock|not found|doesn't exist/i)) throw cause;
        const hint = "Another run may have taken over. Run hlx again to finish.";
        this.lost.abort(new HlxError("lock-lost", "This run lost its lock, so it stopped writing.", { hint, cause }));
      } finally {
        this.#renewing = undefined;
      }
    };
    this.#renewing ??= renew();
    return this.#renewing;
  }
}
