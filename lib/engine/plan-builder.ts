import type { Address } from "../core/address.ts";
import { canonical } from "../core/digest.ts";
import { HlxError } from "../core/error.ts";
import { type Finding, findingOf, findingsOf } from "../core/finding.ts";
import { type CommandLineInputs, commandLineOf } from "../folder/command-line.ts";
import type { DesiredObject } from "../folder/desired.ts";
import { storedName } from "../folder/overlay.ts";
import type { Entry } from "../ledger/entry.ts";
import { isOutage } from "../nomad/failure.ts";
import type { Compared } from "./compare.ts";
import type { PlanContext } from "./context.ts";
import type { Graph } from "./graph.ts";
import type { Kind, NoChange, PlannedWrite, Recorded, Removal } from "./kind.ts";
import { commandLineAfter, lackedOverrides } from "./pins.ts";
import type { Change, Description, LeftAlone, Unhealthy } from "./plan.ts";
import { protectionOf } from "./protection.ts";
import { entryOf, type HealthStep, type Intent, type RemoveStep, type Step } from "./step.ts";

interface PlannedRemoval {
  address: Address;
  file: string;
  /** The steps that must succeed first. */
  after: readonly Address[];
  successors?: readonly Address[];
}

/** Collects what is found about each object into steps, not yet in order. */
export class PlanBuilder {
  readonly steps = new Map<Address, Step>();
  readonly refresh = new Map<Address, Entry | undefined>();
  readonly findings: Finding[] = [];
  /** With each one's live state, which is empty if the shortcut settled it. */
  readonly unchanged = new Map<Address, string>();
  readonly unchecked: Address[] = [];
  readonly unhealthy: Unhealthy[] = [];
  readonly leftAlone: LeftAlone[] = [];
  /** The purges of objects that are created again. Each has a second step, under the same address, in `steps`. */
  readonly replacedRemovals: RemoveStep[] = [];

  constructor(private readonly graph: Graph) {}

  /** Turns one object's trouble into a finding. Trouble with the cluster as a whole ends the plan. */
  fail(error: unknown, { address, file, line }: Pick<DesiredObject, "address" | "file" | "line">): void {
    if (!(error instanceof HlxError) || isOutage(error)) throw error;
    this.findings.push(...findingsOf(error, { address, file, line }));
    this.block(address, error);
  }

  /** Holds back what depends on an object that cannot be planned. */
  block(address: Address, error: Error = new HlxError("invalid", "Its file has errors.")): void {
    this.steps.set(address, { type: "fail", address, dependsOn: [], error });
  }

  add(kind: Kind, { desired, result, missingCredential }: Compared, context: PlanContext): void {
    const { address, file } = desired;
    if (result === "unchecked") {
      this.unchecked.push(address);
      return;
    }
    if (result.action !== "opaque" && result.findings) {
      this.findings.push(...result.findings.map((finding) => ({ file, address, ...finding })));
    }
    if (result.action === undefined) {
      this.#addUnchanged(desired, result, context);
      return;
    }
    const entry = context.recorded(address);
    const reasonToLeave = context.options.unattended ? lackedOverrides(desired, entry) : undefined;
    if (reasonToLeave) {
      this.leftAlone.push({ address, ...reasonToLeave });
      return;
    }
    const sameInputs = entry?.digest === desired.digest;
    const base = {
      address,
      file: storedName(context.folder.config, file),
      cause: sameInputs ? "drift" : "file",
      dependsOn: [],
      liveFingerprint: result.liveFingerprint,
    } as const;
    if (result.action === "opaque") {
      const change: Change = {
        ...base,
        ...described(result),
        action: result.exists ? "update" : "create",
        dependsOn: [],
        missingCredential,
      };
      this.steps.set(address, { type: "fail", address, dependsOn: [], change, error: missingCredential as HlxError });
    } else {
      const takesOver =
        !entry && result.action !== "create" ? ["It exists already, and this project takes it over."] : [];
      const change: Change = {
        ...base,
        ...described(result, takesOver),
        action: result.action,
        cause: result.cause ?? base.cause,
        dependsOn: [],
        failedBefore: sameInputs && repeatsFailure(result, entry),
      };
      this.#addWrite(change, result, this.#intent(desired, context), kind.health !== null);
    }
  }

  /** An object that others need and nobody declares. It is made but never owned. */
  addImplied({ address, file }: DesiredObject, write: PlannedWrite): void {
    const description = described(write, [`Implied by ${file}. It will never be purged.`]);
    this.#addWrite(
      { address, file, action: "create", cause: "file", dependsOn: [], liveFingerprint: "", ...description },
      write,
      undefined,
      false,
    );
  }

  /** Takes back the step of an object that a run with nobody watching must not write. */
  leaveAlone(address: Address, why: Omit<LeftAlone, "address">): void {
    this.steps.delete(address);
    this.leftAlone.push({ address, ...why });
  }

  /** Turns a planned change into one that cannot be made. The rest of the plan goes ahead. */
  refuse(address: Address, refusal: HlxError): void {
    const step = this.steps.get(address);
    if (step?.type === "write") this.#addChange({ ...step, change: { ...step.change, refusal } });
  }

  /** Adds a sentence to a planned change. */
  note(address: Address, note: string): void {
    const step = this.steps.get(address);
    if (step?.type !== "write") return;
    this.steps.set(address, { ...step, change: { ...step.change, notes: [note, ...(step.change.notes ?? [])] } });
  }

  addRemoval(planned: PlannedRemoval, removal: Removal, missingCredential?: HlxError): void {
    this.#addChange(removalStep(planned, removal, missingCredential));
  }

  /** Each waits for the replaced objects that depend on it. */
  addReplacedRemoval({ address, file }: DesiredObject, removal: Removal): void {
    const after = this.recreations().filter((other) => this.graph.edges.get(other)?.includes(address));
    this.replacedRemovals.push(removalStep({ address, file, after }, removal));
  }

  /** The objects that `--replace` creates again. */
  recreations(): Address[] {
    const steps = [...this.steps.values()].filter((step) => step.type === "write" && step.write.recreates);
    return steps.map(({ address }) => address);
  }

  /** For an owned object that is gone from both the folder and the cluster. */
  dropEntry(address: Address): void {
    this.refresh.set(address, undefined);
  }

  /** Has the ledger keep what a later run could no longer tell about an object that has no file. */
  rememberOrphan(address: Address, successors: Address[], context: PlanContext): void {
    const before = context.recorded(address) as Entry;
    const entry: Entry = {
      ...before,
      ...protectionOf(context.folder.config, address, before),
      successors: successors.length > 0 ? successors : undefined,
    };
    if (!isRecorded(before, entry, entry)) this.refresh.set(address, entry);
  }

  /** Notes whether an orphan's purge is held as one of many, or has been allowed. */
  rememberMassPurge(address: Address, isHeld: boolean, context: PlanContext): void {
    const before = this.refresh.get(address) ?? (context.recorded(address) as Entry);
    if (isHeld !== Boolean(before.massPurge)) this.refresh.set(address, { ...before, massPurge: isHeld || undefined });
  }

  /** Has the run wait for an object that it does not write. A step that the object has already does that. */
  awaitHealth(address: Address, purpose: HealthStep["purpose"], { retry } = { retry: false }): void {
    const step = this.steps.get(address) ?? { type: "health", address, dependsOn: [], purpose, retry };
    if (step.type !== "health") return;
    const widest = step.purpose === "restart" ? purpose : step.purpose;
    this.steps.set(address, { ...step, purpose: widest, retry: step.retry || retry });
  }

  #addWrite(change: Change, write: PlannedWrite, intent: Intent | undefined, watched: boolean): void {
    this.#addChange({ type: "write", address: change.address, dependsOn: [], change, write, intent, watched });
  }

  #addChange(step: Step & { change: Change }): void {
    const { address, change } = step;
    const error = change.refusal ?? change.missingCredential;
    this.steps.set(address, error ? { type: "fail", address, dependsOn: step.dependsOn, change, error } : step);
    if (!change.refusal) return;
    this.findings.push({ ...findingOf(change.refusal, { address, file: change.file }), severity: "warning" });
  }

  #addUnchanged(desired: DesiredObject, same: NoChange, context: PlanContext): void {
    const { address, file } = desired;
    const before = context.recorded(address);
    const intent = this.#intent(desired, context);
    const previousOwner = context.options.takenOver?.get(address);
    if (!before || previousOwner) {
      const change: Change = {
        address,
        file: storedName(context.folder.config, file),
        action: "adopt",
        cause: "file",
        dependsOn: [],
        liveFingerprint: same.liveFingerprint,
        diff: [],
        notes: previousOwner ? [takenFrom(previousOwner)] : same.notes,
      };
      this.steps.set(address, {
        type: "adopt",
        address,
        dependsOn: [],
        change,
        entry: entryOf(intent, same, before?.health),
      });
      return;
    }
    this.unchanged.set(address, same.liveFingerprint);
    if (isRecorded(before, intent, same)) return;
    this.refresh.set(address, { ...entryOf(intent, same, before.health), heldBack: before.health && before.heldBack });
  }

  #intent(desired: DesiredObject, context: PlanContext): Intent {
    const { address, file, digest, ownDigest, keylessDigest } = desired;
    const entry = context.recorded(address);
    const after = this.graph.edges.get(address);
    const { protect, overruled } = protectionOf(context.folder.config, address, entry);
    const { pins, overrides, filesDigest } = commandLineAfter(desired, entry);
    return {
      file,
      digest,
      ownDigest,
      keylessDigest,
      after: after?.length ? after : undefined,
      protect,
      overruled,
      pins,
      overrides,
      filesDigest,
    };
  }
}

export function takenFrom(project: string): string {
  return `It moves here from project ${project}, which will leave it alone.`;
}

/** For a write of files that are as the ledger recorded them. */
function repeatsFailure({ recreates, finishesRetry, reverted }: PlannedWrite, { health }: Entry): boolean {
  if (recreates || finishesRetry) return false;
  return health === "failed" || reverted === true;
}

function removalStep(planned: PlannedRemoval, removal: Removal, missingCredential?: HlxError): RemoveStep {
  const { address, file, after: dependsOn, successors = [] } = planned;
  const { action, liveFingerprint } = removal;
  const change: Change = {
    address,
    file,
    action,
    cause: "file",
    dependsOn,
    liveFingerprint,
    ...described(removal),
    missingCredential,
  };
  return { type: "remove", address, dependsOn, change, removal, successors, goesFirst: false };
}

function described(
  { diff, notes = [], restarts, destroysData, refusal }: Description,
  more: string[] = [],
): Description {
  return { diff, notes: [...more, ...notes], restarts, destroysData, refusal };
}

/** Whether an entry says already what the two parts of a new one would. */
function isRecorded(a: Entry, b: Intent & Pick<Entry, "successors">, { index, memo }: Recorded): boolean {
  const samePlain = a.file === b.file && a.digest === b.digest && a.index === index;
  const sameHolds = a.protect === b.protect && isSameList(a.overruled, b.overruled) && a.massPurge === b.massPurge;
  const sameEdges = isSameList(a.after, b.after) && isSameList(a.successors, b.successors);
  const sameMemo = a.memo === memo || canonical(a.memo) === canonical(memo);
  return (
    samePlain && sameHolds && sameEdges && sameMemo && a.keylessDigest === b.keylessDigest && hasSameCommandLine(a, b)
  );
}

function isSameList(a: readonly string[] | undefined, b: readonly string[] | undefined): boolean {
  if (!a || !b) return a === b;
  return a.length === b.length && a.every((each, at) => each === b[at]);
}

function takesNone({ pins, overrides, filesDigest }: CommandLineInputs): boolean {
  return !pins && !overrides && !filesDigest;
}

function hasSameCommandLine(a: CommandLineInputs, b: CommandLineInputs): boolean {
  return (takesNone(a) && takesNone(b)) || canonical(commandLineOf(a)) === canonical(commandLineOf(b));
}
