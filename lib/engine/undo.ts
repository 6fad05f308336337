import type { Address } from "../core/address.ts";
import { mapLimited } from "../core/concurrency.ts";
import { canonical } from "../core/digest.ts";
import { HlxError } from "../core/error.ts";
import type { Entry } from "../ledger/entry.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { MAX_CONNECTIONS } from "../nomad/client.ts";
import { Cluster } from "../nomad/cluster.ts";
import { createPlanContext, type PlanContext } from "./context.ts";
import type { Removal, Restorable, Undo } from "./kind.ts";
import { narrowed, reversed } from "./order.ts";
import {
  fromSteps,
  type HealthStep,
  type ReadyPlan,
  type RemoveStep,
  type Step,
  type UndoStep,
  type WriteStep,
} from "./step.ts";

type Entries = ReadonlyMap<Address, Entry>;

/** An undo step that has no place in the order yet. */
type Undoing = Omit<UndoStep, "type" | "dependsOn"> & { awaitsHealth?: boolean; isLeft?: boolean };

/**
 * The plan that takes back what a run has done: its writes in reverse order, and then a wait for health. The waits
 * come last, since an old job may not be well until its old variable is back too.
 * `touched` are the objects that a write may have reached, and `before` is the ledger from before the run.
 */
export async function planUndo(
  plan: ReadyPlan,
  touched: ReadonlySet<Address>,
  before: Entries,
  ledger: Ledger,
): Promise<ReadyPlan> {
  const isMade = (step: Step): step is WriteStep | RemoveStep =>
    touched.has(step.address) && (step.type === "remove" || (step.type === "write" && step.intent !== undefined));
  const made = plan.steps.filter(isMade);
  const context = contextForRemovals(plan, made, ledger);
  const undoings = await mapLimited(made, MAX_CONNECTIONS, (step) => undoingOf(step, before, context, ledger));

  const byAddress = new Map(undoings.map((undoing) => [undoing.address, undoing]));
  const order = reverseOrder(plan.steps, (address) => byAddress.has(address) && !byAddress.get(address)?.isLeft);
  for (const { address, isLeft } of undoings) if (isLeft) order.set(address, []);
  const steps = [...order].map(
    ([address, dependsOn]): UndoStep => ({ ...(byAddress.get(address) as Undoing), type: "undo", dependsOn }),
  );
  const checks = healthChecks(undoings, before);
  return { ...plan, ...fromSteps([...steps, ...checks]), refresh: unwrittenChanges(plan, before) };
}

/** Each object after those that came after it in the run. */
function reverseOrder(steps: readonly Step[], isKept: (address: Address) => boolean): Map<Address, Address[]> {
  const edges = new Map(steps.filter(({ type }) => type !== "follow-up").map((step) => [step.address, step.dependsOn]));
  const dependants = reversed(edges);
  const backwards = [...edges.keys()].toReversed().map((address) => [address, dependants.get(address) ?? []] as const);
  return narrowed(new Map(backwards), isKept);
}

/** What the run has created is removed as if its file were gone, from fresh lists, and never with its data. */
function contextForRemovals({ context }: ReadyPlan, made: (WriteStep | RemoveStep)[], ledger: Ledger): PlanContext {
  const toPurge = new Set(made.filter(({ change }) => change.action === "create").map(({ address }) => address));
  const run = {
    ...context,
    toPurge,
    cluster: new Cluster(context.cluster.client),
    objects: new Map([...context.objects].filter(([address]) => !toPurge.has(address))),
    options: { ...context.options, destroyData: false },
  };
  return createPlanContext(run, ledger.snapshot(), new Map());
}

async function undoingOf(
  step: WriteStep | RemoveStep,
  entries: Entries,
  context: PlanContext,
  ledger: Ledger,
): Promise<Undoing> {
  const { address, change } = step;
  const before = entries.get(address);
  if (change.action === "create") return removalOf(address, before, context, ledger);
  // Nothing was written to the cluster.
  if (change.action === "forget") return { address, verb: "restore", perform: async () => ledger.set(address, before) };

  const undo: Undo = (step.type === "write" ? step.write.undo : step.removal.undo) ?? {
    whyNot: "Nomad has no way to put it back as it was.",
  };
  if ("whyNot" in undo) return left(address, undo.whyNot, before, ledger);
  const hasHealth = Boolean(context.kind(address)?.health);
  const awaitsHealth = hasHealth && !undo.wasStopped && !before?.health;
  return {
    address,
    verb: "restore",
    awaitsHealth,
    restartsObjects: step.type === "write" ? step.write.restartsObjects : undefined,
    async perform(run) {
      // A purge has dropped the entry, and the object must have an owner before it exists again.
      const entry = ledger.get(address) ?? (before && { ...before, index: 0 });
      if (entry && (undo.memoBeforeRestore || !ledger.get(address))) {
        ledger.set(address, { ...entry, memo: (await undo.memoBeforeRestore?.(run)) ?? entry.memo });
        await ledger.save();
      }
      const { index, memo } = await undo.restore(run);
      const health = awaitsHealth ? "pending" : before?.health;
      const protect = ledger.get(address)?.protect ?? before?.protect;
      ledger.set(address, before && { ...before, index: indexToRecord(before, undo, index), memo, health, protect });
    },
  };
}

/** An object that had drifted is put back as drifted, which an index of 0 makes the next plan look for. */
function indexToRecord(before: Entry, { priorIndex }: Restorable, index: number): number {
  return before.index === priorIndex ? index : 0;
}

async function removalOf(
  address: Address,
  before: Entry | undefined,
  context: PlanContext,
  ledger: Ledger,
): Promise<Undoing> {
  const entry = ledger.get(address);
  if (entry?.protect) return left(address, "It is protected, so it is not purged.", before, ledger);
  try {
    const removal = entry && (await planRemoval(address, entry, context));
    if (removal?.refusal) return left(address, removal.refusal.message, before, ledger);
    return {
      address,
      verb: removal?.action ?? "purge",
      async perform(run) {
        await removal?.remove?.(run);
        ledger.set(address, before);
      },
    };
  } catch (error) {
    return { address, verb: "purge", perform: () => Promise.reject(error) };
  }
}

async function planRemoval(address: Address, entry: Entry, context: PlanContext): Promise<Removal | undefined> {
  const { cluster, folder } = context;
  const kind = context.kind(address);
  const listing = await cluster.once(`listing of ${kind?.name}`, () => kind?.sync.list(cluster, folder));
  const live = listing instanceof Map ? listing.get(address) : undefined;
  return kind?.sync.planRemoval({ address, live, entry }, context);
}

/** It is reported, and holds nothing back. */
function left(address: Address, why: string, before: Entry | undefined, ledger: Ledger): Undoing {
  return {
    address,
    verb: "restore",
    isLeft: true,
    async perform() {
      const entry = ledger.get(address);
      if (entry) ledger.set(address, withEarlierPins(entry, before));
      throw new HlxError("not-undone", `It is not undone. ${why}`);
    },
  };
}

/** The run's pins become mere overrides, so that reconcile neither keeps them nor writes the job again without them. */
function withEarlierPins(entry: Entry, before: Entry | undefined): Entry {
  const made = Object.entries(entry.pins ?? {}).filter(
    ([name, pin]) => canonical(pin) !== canonical(before?.pins?.[name]),
  );
  if (made.length === 0) return entry;
  return { ...entry, pins: before?.pins, overrides: { ...entry.overrides, ...Object.fromEntries(made) } };
}

/** For what was restored, and for the jobs that were well before the run and that a restored value restarts. */
function healthChecks(undoings: Undoing[], before: Entries): HealthStep[] {
  const undone = new Set(undoings.map(({ address }) => address));
  const restored = undoings.filter(({ awaitsHealth }) => awaitsHealth).map(({ address }) => address);
  const wasWell = (address: Address): boolean => before.has(address) && !before.get(address)?.health;
  const readers = undoings.flatMap(({ restartsObjects = [] }) => restartsObjects);
  const addresses = new Set([...restored, ...readers.filter((address) => !undone.has(address) && wasWell(address))]);
  return [...addresses].map((address) => ({
    type: "health",
    address,
    dependsOn: [address],
    purpose: "unsettled",
    retry: true,
  }));
}

/** The run's changes to the ledger alone, which are adoptions and new pins. */
function unwrittenChanges({ refresh, steps }: ReadyPlan, before: Entries): Map<Address, Entry | undefined> {
  const hasNewPins = ([address, entry]: [Address, Entry | undefined]): boolean =>
    entry !== undefined && canonical(entry.pins) !== canonical(before.get(address)?.pins);
  const repinned = [...refresh].filter(hasNewPins).map(([address]) => address);
  const adopted = steps.filter(({ type }) => type === "adopt").map(({ address }) => address);
  return new Map([...repinned, ...adopted].map((address) => [address, before.get(address)]));
}
