import type { Address } from "../../core/address.ts";
import { canonical } from "../../core/digest.ts";
import { HlxError } from "../../core/error.ts";
import type { PlanContext } from "../../engine/context.ts";
import type { Comparison, Live, Owned, Subject } from "../../engine/kind.ts";
import type { Cause, DiffEntry } from "../../engine/plan.ts";
import type { Delivery, DesiredObject } from "../../folder/desired.ts";
import type { Entry } from "../../ledger/entry.ts";
import type { Items } from "../../nomad/api/variables.ts";
import { secretVersionOf } from "../acl-token/secret.ts";
import { restartsOfReaders } from "../job/restarts.ts";
import { hiddenDiff } from "../shared/diff.ts";
import { deliveredValue, isRenewed, plannedValue, recordedVersion } from "./deliveries.ts";
import { sizeOf } from "./file.ts";
import { secretValues, type VariableSpec } from "./identify.ts";
import { cannotRead, findVariable, type VariableMemo } from "./live.ts";
import { undoOfVariable } from "./undo.ts";
import { storeVariable } from "./write.ts";

export type VariableSubject<Spec = VariableSpec> = Subject<Spec, Live, VariableMemo>;

/** The ledger records the names of no more items than this, to stay small. */
const MOST_KEYS_KEPT = 100;
/** The most bytes that a variable may hold on a Nomad without "large-variables". */
const OLD_SIZE_LIMIT = 16_384;

function setTwice({ address, file }: DesiredObject, { key, from }: Delivery): HlxError {
  return new HlxError("delivery-conflict", `Key "${key}" of ${address} is set both by ${from} and by ${file}.`, {
    hint: "Remove it from one of them.",
  });
}

export function isVariableUpToDate(
  { desired, live, entry }: Owned<Live, VariableMemo> & { desired: DesiredObject },
  context: PlanContext,
): boolean {
  if (live?.index !== entry.index) return false;
  if (!desired.received && !entry.memo?.fed) return true;
  const { received = [] } = desired;
  const written = entry.memo?.fed ?? {};
  const isCurrent = (delivery: Delivery): boolean =>
    !isRenewed(delivery, context) && written[delivery.key] === (recordedVersion(delivery, context) ?? "");
  return Object.keys(written).length === received.length && received.every(isCurrent);
}

/** What can be said from the names of the items alone. */
export function diffOfKeys(
  before: string[] | undefined,
  after: string[] | undefined,
): { diff: DiffEntry[]; notes: string[] } {
  const kept = after?.filter((key) => before?.includes(key) ?? true) ?? [];
  const added = before && after ? after.filter((key) => !before.includes(key)) : [];
  const removed = before && after ? before.filter((key) => !after.includes(key)) : [];
  return {
    diff: [
      ...added.map((key) => hiddenDiff([key], undefined, "")),
      ...removed.map((key) => hiddenDiff([key], "", undefined)),
    ],
    notes: kept.length > 0 ? [`These keys may have new values: ${kept.join(", ")}.`] : [],
  };
}

export async function compareVariable(
  { address, desired, live, entry }: VariableSubject,
  context: PlanContext,
): Promise<Comparison<VariableMemo>> {
  const { cluster, folder } = context;
  const { spec, received = [] } = desired;
  // The folder's checks cannot see this while the file's keys are encrypted.
  const clash = received.find(({ key }) => spec.keys?.includes(key));
  if (clash) throw setTwice(desired, clash);
  const found = await findVariable(context, address, live);
  const stored = found?.items;
  folder.masker.add(secretValues(stored ?? {}, spec.encrypted === true));

  // Where no file declares the variable, the project owns only the delivered keys, and the other items stay.
  const isForeign = (key: string): boolean => spec.partial === true && !entry?.memo?.keys?.includes(key);
  const foreign = Object.entries(stored ?? {}).filter(([key]) => isForeign(key));
  const base: Items = { ...Object.fromEntries(foreign), ...spec.items?.reveal() };
  const keys = [...(spec.keys ?? []), ...received.map(({ key }) => key)];

  // Null stands for a delivered secret that will be known only while applying.
  const wanted: Record<string, string | null> = { ...base };
  for (const delivery of received) wanted[delivery.key] = await plannedValue(delivery, found, entry, context);
  const liveFingerprint = String(found?.index);
  if (found && canonical(wanted) === canonical(stored)) {
    return { index: found.index, memo: memoOf(desired, keys, context.recorded), liveFingerprint };
  }
  if (sizeOf(base) > OLD_SIZE_LIMIT) await cluster.requireSupport("large-variables");

  const differing = Object.keys({ ...wanted, ...stored }).filter((key) => stored?.[key] !== wanted[key]);
  const keysOnly = found && !stored ? diffOfKeys(entry?.memo?.keys, keys) : undefined;
  const isAsApplied = entry?.digest === desired.digest && entry.index === found?.index;
  const isPartlyOwned = entry ? entry.memo?.partial : spec.partial;
  const readers = await restartsOfReaders(address, found !== undefined, context);
  return {
    action: found ? "update" : "create",
    cause: isAsApplied ? causeOfDelivery(received, entry?.memo, context) : undefined,
    liveFingerprint,
    diff: keysOnly?.diff ?? differing.map((key) => hiddenDiff([key], stored?.[key], wanted[key])),
    notes: keysOnly && ["The token may not read its values, so they were not compared.", ...keysOnly.notes],
    restarts: readers.sentences,
    restartsObjects: readers.jobs,
    findings: readers.findings,
    refusal: keysOnly && spec.partial ? cannotRead(address) : undefined,
    memoBeforeWrite: isPartlyOwned ? memoBeforePartialWrite(entry?.memo, keys) : undefined,
    undo: found && undoOfVariable(address, found, entry, received),
    async write(run) {
      const items = { ...base };
      // A value that stays is not fetched again, which only a management token could do.
      for (const { key, from } of received) items[key] = wanted[key] ?? (await deliveredValue(run.current(from), run));
      const memo = memoOf(desired, keys, run.current);
      // An identical put would still move the index.
      if (found && canonical(items) === canonical(stored)) return { index: found.index, memo };
      return { index: await storeVariable(run.cluster.client, address, items, found?.index ?? 0), memo };
    },
  };
}

/** When only a delivered key changes, the variable's change has the cause of its token's. */
function causeOfDelivery(received: Delivery[], memo: VariableMemo | undefined, context: PlanContext): Cause {
  const hasNewSecret = (delivery: Delivery): boolean =>
    isRenewed(delivery, context) || memo?.fed?.[delivery.key] !== recordedVersion(delivery, context);
  const renewed = received.find(hasNewSecret);
  return (renewed && context.planned(renewed.from)?.cause) ?? "file";
}

function memoOf(
  { spec, received = [] }: DesiredObject<VariableSpec>,
  keys: string[],
  entryOf: (token: Address) => Entry | undefined,
): VariableMemo {
  const versions = received.map(({ key, from }) => [key, secretVersionOf(entryOf(from)) ?? ""]);
  return {
    keys: keys.length <= MOST_KEYS_KEPT || received.length > 0 ? keys : undefined,
    partial: spec.partial || undefined,
    fed: received.length > 0 ? Object.fromEntries(versions) : undefined,
  };
}

/** Until the write is known to have happened, the project's keys may be the old ones or the new. */
function memoBeforePartialWrite(before: VariableMemo | undefined, keys: string[]): VariableMemo {
  return { ...before, partial: true, keys: [...new Set([...(before?.keys ?? []), ...keys])] };
}
