import type { Address, Scoped } from "../core/address.ts";
import { mapLimited } from "../core/concurrency.ts";
import { isRecord } from "../core/data.ts";
import { canonical } from "../core/digest.ts";
import { HlxError } from "../core/error.ts";
import { listOf } from "../core/words.ts";
import { deleteVariable, type Items, listVariablesUnder, putVariable, readVariable } from "../nomad/api/variables.ts";
import { type Client, MAX_CONNECTIONS } from "../nomad/client.ts";
import { isConflict, isDenied } from "../nomad/failure.ts";
import type { Entry } from "./entry.ts";
import type { DefaultNamespace, Origin } from "./origin.ts";
import { parseRevision, type Revision } from "./revision.ts";
import * as storage from "./storage.ts";

/** Leaves a shard room for its entries to grow, so that it seldom has to split. */
const ENTRIES_PER_SHARD = 150;
export const HOLDS_PART = "holds";
const REREADS = 5;

interface Shard {
  number: number;
  index: number;
  entries: Map<Address, Entry>;
  dirty: boolean;
}

/**
 * What a project owns. `head` counts the shards, so that a missing one is noticed. A shard is written
 * before the head counts it and deleted after it stops, so a crash leaves a sound ledger at every step.
 */
export class Ledger {
  readonly prefix: string;
  /** The parts that are missing or unreadable. */
  readonly damage: string[] = [];
  origin: Origin | undefined;
  /** `revision` and `defaultNamespace` are absent if the ledger was last written by a release that lacked them. */
  revision: Revision | undefined;
  defaultNamespace: DefaultNamespace | undefined;
  /** Some variable of it exists, if only the lock of a run that was killed. */
  exists = false;
  /** The modify index of each of its variables as last listed, by the name of its part. */
  parts = new Map<string, number>();
  /** A rollback that has no object to write changes the holds alone. */
  #holdsIndex: number | undefined;
  readonly #shards: Shard[] = [];
  readonly #shardOf = new Map<Address, Shard>();
  #head: { index: number; items?: Items } = { index: 0 };
  #saving: Promise<void> = Promise.resolve();

  private constructor(
    private readonly client: Client,
    readonly id: storage.LedgerId,
  ) {
    this.prefix = storage.prefixOf(id);
  }

  static async open(client: Client, id: storage.LedgerId): Promise<Ledger> {
    let ledger = await Ledger.salvage(client, id);
    // Its parts are read one by one, so a reader without the lock can catch another run between two writes.
    for (let attempt = 0; attempt < REREADS && ledger.damage.length > 0; attempt++) {
      const isReallyDamaged = await ledger.isCurrent();
      if (isReallyDamaged) break;
      ledger = await Ledger.salvage(client, id);
    }
    if (ledger.damage.length === 0) return ledger;
    throw new HlxError("ledger-damaged", `The ledger is damaged: ${listOf(ledger.damage)}. Nothing was changed.`, {
      hint: "Run `hlx repair-ledger` to drop the damaged parts, then `hlx apply` to adopt their objects again.",
    });
  }

  /** Opens what is sound. Saving the result replaces the damaged parts with empty ones. */
  static async salvage(client: Client, id: storage.LedgerId): Promise<Ledger> {
    const ledger = new Ledger(client, id);
    try {
      await ledger.#load();
    } catch (cause) {
      if (!isDenied(cause)) throw cause;
      const who = client.settings.token ? "The token in NOMAD_TOKEN" : "NOMAD_TOKEN is not set, so hlx";
      throw new HlxError(
        "permission-denied",
        `${who} may not read the ledger, in the variables under ${ledger.prefix}.`,
        {
          hint: `The ledger is in namespace "${id.namespace}". If the token is for another, set ledger_namespace in hlx.hcl to that one before the first apply. \`hlx token policy plan\` (or \`apply\`) prints the policy that it needs.`,
          cause,
        },
      );
    }
    return ledger;
  }

  get size(): number {
    return this.#shardOf.size;
  }

  get(address: Address): Entry | undefined {
    return this.#shardOf.get(address)?.entries.get(address);
  }

  forEach(visit: (entry: Entry, address: Address) => void): void {
    for (const shard of this.#shards) shard.entries.forEach(visit);
  }

  entries(): [Address, Entry][] {
    const entries: [Address, Entry][] = [];
    this.forEach((entry, address) => void entries.push([address, entry]));
    return entries;
  }

  /** The entries as they are now, whatever is set later. */
  snapshot(): Map<Address, Entry> {
    const entries = new Map<Address, Entry>();
    this.forEach((entry, address) => void entries.set(address, entry));
    return entries;
  }

  addresses(): Address[] {
    return this.entries().map(([address]) => address);
  }

  /** Sets an entry, or drops it. Nothing is stored until `save`. */
  set(address: Address, entry: Entry | undefined): void {
    const shard = this.#shardOf.get(address) ?? (entry && this.#shardWithRoom());
    if (!shard) return;
    shard.dirty = true;
    if (entry) {
      shard.entries.set(address, entry);
      this.#shardOf.set(address, shard);
    } else {
      shard.entries.delete(address);
      this.#shardOf.delete(address);
    }
  }

  /** Resolves once all that was set before the call is stored. */
  save(): Promise<void> {
    const next = (): Promise<void> => this.#store();
    this.#saving = this.#saving.then(next, next);
    return this.#saving;
  }

  /** Whether nobody has written the ledger since it was read. */
  async isCurrent(): Promise<boolean> {
    const stored = await this.#listParts();
    const indexOf = (part: string): number => stored.get(part) ?? 0;
    if (indexOf("head") !== this.#head.index || stored.get(HOLDS_PART) !== this.#holdsIndex) return false;
    const hasNewShard = indexOf(`shard/${this.#shards.length}`) !== 0;
    return !hasNewShard && this.#shards.every(({ number, index }) => indexOf(`shard/${number}`) === index);
  }

  /** Deletes an empty ledger, with all else that is kept beside it but the lock. */
  async erase(): Promise<void> {
    if (this.#shards.length > 0) await this.#storeHead(0);
    const parts = [...(await this.#listParts())].filter(([part]) => part !== "lock");
    for (const [part, index] of parts.sort(([a], [b]) => creationRank(b) - creationRank(a))) {
      await deleteVariable(this.client, this.place(part), index);
    }
  }

  /** Where one part of the ledger lives. */
  place(part: string): Scoped {
    return storage.placeOfPart(this.id, part);
  }

  /** Lists the variables of this ledger afresh. Other envs have their own. */
  async #listParts(): Promise<Map<string, number>> {
    const stubs = await listVariablesUnder(this.client, this.id.namespace, this.prefix);
    const parts = stubs.map(({ Path, ModifyIndex }): [string, number] => [Path.slice(this.prefix.length), ModifyIndex]);
    this.parts = new Map(parts.filter(([part]) => !part.startsWith("env/")));
    return this.parts;
  }

  async #load(): Promise<void> {
    // A list hides what the token may not see, so only the direct read proves that there is no ledger.
    const [head, parts] = await Promise.all([readVariable(this.client, this.place("head")), this.#listParts()]);
    const listed = [...parts.keys()].flatMap((part) => /^shard\/(\d{1,4})$/.exec(part)?.[1] ?? []).map(Number);
    this.#holdsIndex = parts.get(HOLDS_PART);
    this.exists = head !== undefined || parts.size > 0;
    let counted = 0;
    if (head) {
      storage.checkFormat(head.Path, head.Items);
      this.#head = { index: head.ModifyIndex, items: head.Items };
      const { shards = "", repository, path, folder, label = "", revision } = head.Items;
      const { namespace_used: used, namespace_configured: configured } = head.Items;
      if (/^\d{1,4}$/.test(shards)) counted = Number(shards);
      else this.damage.push(`${head.Path} is corrupt`);
      this.origin = folder === undefined ? undefined : { repository, path, folder, label };
      this.revision = parseRevision(revision);
      this.defaultNamespace = used === undefined ? undefined : { used, configured };
    } else if (listed.length > 0) this.damage.push(`${this.prefix}head is missing`);

    // After a crash, there may be shards that the head does not count yet.
    const total = Math.max(counted, ...listed.map((number) => number + 1));
    const numbers = Array.from({ length: total }, (_, number) => number);
    const stored = await Promise.all(numbers.map((number) => readVariable(this.client, this.place(`shard/${number}`))));
    for (const [number, variable] of stored.entries()) {
      const entries = variable && storage.unpack(variable.Path, variable.Items);
      const sound = isRecord(entries) && Object.values(entries).every(isEntry);
      if (!sound) this.damage.push(`${this.prefix}shard/${number} is ${variable ? "corrupt" : "missing"}`);
      const shard: Shard = { number, index: variable?.ModifyIndex ?? 0, entries: new Map(), dirty: !sound };
      this.#shards.push(shard);
      // A crash while a shard splits leaves its moved entries in both halves. The later one is right.
      if (sound) for (const address in entries) this.#move(address, entries[address] as Entry, shard);
    }
  }

  #move(address: Address, entry: Entry, to: Shard): void {
    if (this.#shardOf.has(address)) this.set(address, undefined);
    to.entries.set(address, entry);
    this.#shardOf.set(address, to);
  }

  #shardWithRoom(): Shard {
    return this.#shards.findLast((shard) => shard.entries.size < ENTRIES_PER_SHARD) ?? this.#newShard();
  }

  #newShard(): Shard {
    const shard: Shard = { number: this.#shards.length, index: 0, entries: new Map(), dirty: true };
    this.#shards.push(shard);
    return shard;
  }

  #packOrSplit(shard: Shard): Items {
    const entries = [...shard.entries];
    const items = storage.pack(Object.fromEntries(entries));
    if (items.data.length <= storage.MAX_PACKED_BYTES || entries.length === 1) return items;
    const half = this.#newShard();
    for (const [address, entry] of entries.slice(entries.length / 2)) this.#move(address, entry, half);
    return this.#packOrSplit(shard);
  }

  async #store(): Promise<void> {
    const writes: [Shard, Items][] = [];
    for (const shard of this.#shards) {
      if (!shard.dirty) continue;
      writes.push([shard, this.#packOrSplit(shard)]);
      shard.dirty = false;
    }
    const total = this.#shards.length;
    const write = async ([shard, items]: [Shard, Items]): Promise<void> => {
      shard.index = await putVariable(this.client, this.place(`shard/${shard.number}`), items, shard.index);
    };
    const newShards = writes.filter(([{ index }]) => index === 0);
    const existingShards = writes.filter(([{ index }]) => index > 0);
    try {
      if (this.#head.index === 0) await this.#storeHead(0);
      // New shards go one by one, so that a crash leaves no gap in their numbers. They also go first, so that an
      // entry which a split has moved is always stored somewhere.
      await mapLimited(newShards, 1, write);
      await this.#storeHead(total);
      await mapLimited(existingShards, MAX_CONNECTIONS, write);
    } catch (cause) {
      for (const [shard] of writes) shard.dirty = true;
      if (!isConflict(cause)) throw cause;
      throw new HlxError("ledger-conflict", "Something else wrote the ledger during this run, so it stopped.", {
        hint: "Run hlx again.",
        cause,
      });
    }
  }

  async #storeHead(shards: number): Promise<void> {
    const optional = Object.entries({
      ...this.origin,
      revision: this.revision && canonical(this.revision),
      namespace_used: this.defaultNamespace?.used,
      namespace_configured: this.defaultNamespace?.configured,
    });
    const items: Items = {
      ...Object.fromEntries(optional.filter((item): item is [string, string] => item[1] !== undefined)),
      format: String(storage.LEDGER_FORMAT),
      shards: String(shards),
    };
    if (canonical(items) === canonical(this.#head.items ?? {})) return;
    this.#head = { index: await putVariable(this.client, this.place("head"), items, this.#head.index), items };
  }
}

/** The head, then the shards by number, then all else. Erasing runs against this order, so a crash leaves no gap. */
function creationRank(part: string): number {
  if (part === "head") return -1;
  const shardNumber = /^shard\/(\d+)$/.exec(part)?.[1];
  return shardNumber === undefined ? Number.MAX_SAFE_INTEGER : Number(shardNumber);
}

function isEntry(value: unknown): boolean {
  if (!isRecord(value) || typeof value.file !== "string" || typeof value.digest !== "string") return false;
  return typeof value.index === "number" && (value.after === undefined || Array.isArray(value.after));
}
