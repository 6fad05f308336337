import { type Address, nameOf } from "../../core/address.ts";
import { canonical, digestOf } from "../../core/digest.ts";
import type { HlxError } from "../../core/error.ts";
import type { ApplyContext, PlanContext } from "../../engine/context.ts";
import type { Comparison, Live, Removal, Subject, Sync, Undo } from "../../engine/kind.ts";
import type { DiffEntry } from "../../engine/plan.ts";
import type { Client } from "../../nomad/client.ts";
import { isOutage } from "../../nomad/failure.ts";
import { changedSincePlan, notRemoved, notStored } from "./common.ts";
import { valueDiff, withoutEmpty, withoutValues } from "./diff.ts";
import { differingFields, readReplicated } from "./read-back.ts";

export const INTERIM_DESCRIPTION = "Being updated by hlx";

/** How to read and write a kind that is one record, which every region shares, written whole and ready at once. */
export interface PlainRecord<Spec, Stored extends { ModifyIndex: number }, L extends Live = Live>
  extends Pick<Sync<Spec, L>, "list" | "explainDenial"> {
  /** Reads it directly, which tells "absent" from "hidden from this token". `name` is its address after the kind. */
  read(client: Client, name: string, context: PlanContext | ApplyContext): Promise<Stored | undefined>;
  /**
   * `wanted` and `found` put the spec and the live object into one shape. Only what they return is compared, and its
   * keys are the names in the diff. `false`, 0, "" and an empty list or map all count as not set.
   */
  wanted(spec: Spec, stored: Stored | undefined): unknown;
  found(stored: Stored, spec?: Spec): unknown;
  /** Replaces the field-by-field diff of those two. */
  diff?(spec: Spec, stored: Stored | undefined, context: PlanContext): DiffEntry[];
  /** Why the write cannot be made. */
  refusal?(spec: Spec, stored: Stored | undefined, context: PlanContext): Promise<HlxError | undefined>;
  /** Leaves out what another write of the same run may change, so that this is not taken for someone else's edit. */
  withoutSideEffects?(stored: Stored): Stored;
  put(client: Client, spec: Spec, stored: Stored | undefined, run: ApplyContext): Promise<unknown>;
  /**
   * A harmless variant of the spec, for a kind whose update Nomad skips if its hash is the stored one. That hash
   * joins the fields with nothing between them, so two different objects can share it.
   */
  interim?(spec: Spec): Spec;
  delete(client: Client, stored: Stored): Promise<unknown>;
  /** The spec that would store this very object, for `--atomic`. Undefined if Nomad hides part of it. */
  asSpec?(stored: Stored): Spec | undefined;
  /** What the ledger must keep to find it again: before it is written, and once it is stored. */
  memo?(spec: Spec, stored: Stored | undefined): unknown;
  /** Changes how it is removed, or refuses. */
  removal?(stored: Stored, context: PlanContext): Promise<Partial<Removal>>;
}

/** Nomad has no check-and-set for these, so each write is guarded by reading just before it. */
export function plainSync<Spec, Stored extends { ModifyIndex: number }, L extends Live = Live>(
  plain: PlainRecord<Spec, Stored, L>,
): Sync<Spec, L> {
  const fingerprintOf = (stored: Stored | undefined): string =>
    stored ? digestOf(canonical(withoutEmpty(plain.found(stored))) ?? "") : "absent";
  const isAsPlanned = (current: Stored | undefined, planned: Stored | undefined): boolean => {
    const [now, then] = [current, planned].map((stored) => stored && (plain.withoutSideEffects?.(stored) ?? stored));
    return fingerprintOf(now) === fingerprintOf(then);
  };
  const matches = (spec: Spec, stored: Stored | undefined): stored is Stored =>
    stored !== undefined &&
    canonical(withoutEmpty(plain.wanted(spec, stored))) === canonical(withoutEmpty(plain.found(stored, spec)));
  const reader = (address: Address, context: PlanContext | ApplyContext) => (): Promise<Stored | undefined> =>
    plain.read(context.cluster.client, nameOf(address), context);

  /** Writes over `current`, and gives the object as it reads back. */
  async function store(address: Address, spec: Spec, current: Stored | undefined, run: ApplyContext): Promise<Stored> {
    const { cluster } = run;
    const read = reader(address, run);
    const put = async (version: Spec, over: Stored | undefined): Promise<Stored | undefined> => {
      try {
        await plain.put(cluster.client, version, over, run);
      } catch (error) {
        // The write may have landed although its reply did not.
        // If the object matched before the write too, reading it cannot tell.
        const hasLanded = isOutage(error) && !matches(version, over) && matches(version, await read());
        if (!hasLanded) throw error;
      }
      return readReplicated(cluster, read, (stored) => matches(version, stored));
    };

    let written = await put(spec, current);
    const wasSkipped = current !== undefined && written?.ModifyIndex === current.ModifyIndex;
    if (wasSkipped && !matches(spec, written) && plain.interim) {
      const interim = await put(plain.interim(spec), current);
      written = await put(spec, interim ?? current);
    }
    if (!written) throw notStored(address);
    const dropped = differingFields(plain.found(written, spec), plain.wanted(spec, written));
    if (dropped.length > 0) throw notStored(address, dropped);
    return written;
  }

  function undoOf(address: Address, prior: Stored): Undo | undefined {
    const spec = plain.asSpec?.(prior);
    if (spec === undefined) return undefined;
    return {
      priorIndex: prior.ModifyIndex,
      memoBeforeRestore: plain.memo && (async (run) => plain.memo?.(spec, await reader(address, run)())),
      async restore(run) {
        const current = await reader(address, run)();
        const stored = matches(spec, current) ? current : await store(address, spec, current, run);
        return { index: stored.ModifyIndex, memo: plain.memo?.(spec, stored) };
      },
    };
  }

  async function compare(
    { address, desired: { spec, file } }: Subject<Spec, L>,
    context: PlanContext,
  ): Promise<Comparison> {
    const stored = await reader(address, context)();
    const liveFingerprint = fingerprintOf(stored);
    if (matches(spec, stored) && !plain.diff?.(spec, stored, context).length)
      return { index: (stored as Stored).ModifyIndex, memo: plain.memo?.(spec, stored), liveFingerprint };
    const diff =
      plain.diff?.(spec, stored, context) ??
      valueDiff(stored && plain.found(stored, spec), plain.wanted(spec, stored), context.folder.masker);
    return {
      action: stored ? "update" : "create",
      liveFingerprint,
      diff: context.folder.isSecretFile(file) ? withoutValues(diff) : diff,
      refusal: await plain.refusal?.(spec, stored, context),
      memoBeforeWrite: plain.memo?.(spec, stored),
      undo: stored && undoOf(address, stored),
      async write(run) {
        const current = await reader(address, run)();
        if (!isAsPlanned(current, stored) && !matches(spec, current)) throw changedSincePlan(address);
        const written = await store(address, spec, current, run);
        return { index: written.ModifyIndex, memo: plain.memo?.(spec, written) };
      },
    };
  }

  return {
    isReplicated: true,
    list: plain.list,
    explainDenial: plain.explainDenial,
    compare,
    async planRemoval({ address }, context) {
      const stored = await reader(address, context)();
      if (!stored) return undefined;
      const liveFingerprint = fingerprintOf(stored);
      return {
        action: "purge",
        liveFingerprint,
        diff: [],
        undo: undoOf(address, stored),
        async remove(run) {
          const { cluster } = run;
          const read = reader(address, run);
          const current = await read();
          if (!current) return;
          if (!isAsPlanned(current, stored)) throw changedSincePlan(address);
          try {
            await plain.delete(cluster.client, current);
          } catch (error) {
            // Deleting twice, after a lost reply, is an error too.
            if (await read()) throw error;
            return;
          }
          const isGone = (left: Stored | undefined): boolean => left?.ModifyIndex !== current.ModifyIndex;
          if (!isGone(await readReplicated(cluster, read, isGone))) throw notRemoved(address);
        },
        ...(await plain.removal?.(stored, context)),
      };
    },
  };
}

/** The result of a list call as `Sync.list` returns it. `name` gives the part of an address after the kind. */
export function listingOf<T extends { ModifyIndex: number }>(
  kind: string,
  stubs: T[],
  name: (stub: T) => string,
): Map<Address, Live> {
  return new Map(stubs.map((stub) => [`${kind}/${name(stub)}`, { index: stub.ModifyIndex }]));
}
