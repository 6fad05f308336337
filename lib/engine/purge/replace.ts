import type { Address } from "../../core/address.ts";
import { HlxError } from "../../core/error.ts";
import { asOpened, type DesiredObject } from "../../folder/desired.ts";
import { Cluster } from "../../nomad/cluster.ts";
import type { Compared } from "../compare.ts";
import type { ApplyContext, PlanContext } from "../context.ts";
import { isMissingKey } from "../encrypted.ts";
import type { Kind, PlannedWrite, Removal, Written } from "../kind.ts";
import type { Planning } from "../planning.ts";
import { decidePurges } from "./decide.ts";
import { orphanOf } from "./orphans.ts";
import { type Doubts, runEvidence } from "./plan.ts";
import { proposeRemoval, removalContext } from "./removals.ts";

/** Turns the comparison of an object that `--replace` names into its creation anew. */
export async function asRecreation(kind: Kind, compared: Compared, context: PlanContext): Promise<Compared> {
  const { desired, result } = compared;
  if (result === "unchecked" || result.action === "opaque" || result.action === "create") return compared;
  // An unchanged file needs no key to be compared, but it does to be written again.
  const opened = await openedObject(desired, context);
  const write: PlannedWrite = {
    action: "create",
    cause: "file",
    recreates: true,
    liveFingerprint: result.liveFingerprint,
    diff: result.action ? result.diff : [],
    notes: ["It is created again after the purge."],
    findings: result.findings,
    write: (run) => recreate(kind, opened, run),
  };
  return { desired, result: write };
}

async function openedObject(desired: DesiredObject, { folder }: PlanContext): Promise<DesiredObject> {
  if (!desired.encrypted) return desired;
  try {
    const objects = await folder.open(desired.file);
    return asOpened(desired, objects.find(({ address }) => address === desired.address) ?? desired);
  } catch (error) {
    if (!isMissingKey(error)) throw error;
    throw new HlxError(error.code, `${desired.address} cannot be replaced without its key. ${error.message}`, {
      hint: error.hint,
    });
  }
}

/** What was planned against is gone by now, so the kind compares once more, with no memory of the old object. */
async function recreate(kind: Kind, desired: DesiredObject, run: ApplyContext): Promise<Written> {
  const { address } = desired;
  // A new Cluster has none of the lists that were read before the purge.
  const cluster = new Cluster(run.cluster.client);
  const { current, wait: _wait, ...facts } = run;
  const afterPurge: PlanContext = {
    ...facts,
    cluster,
    recorded: (other) => (other === address ? undefined : current(other)),
  };
  const result = await kind.sync.compare({ address, desired, live: undefined, entry: undefined }, afterPurge);
  return result.action ? result.write({ ...run, cluster }) : result;
}

/** Adds the purge that comes before each recreation. It is decided by the same rules as any other. */
export async function planReplacements(doubts: Doubts, planning: Planning): Promise<void> {
  const { builder, graph, context } = planning;
  const replaced = builder.recreations();
  const toPurge = new Set([...context.toPurge, ...replaced]);
  for (const address of replaced) {
    const desired = graph.objects.get(address) as DesiredObject;
    try {
      const removal = await removalOf(desired, toPurge, planning);
      const refusal = removal && refusalOf(address, removal);
      const orphan = { ...orphanOf(address, context.recorded(address), context.folder, planning.scope), refusal };
      const decision = decidePurges([orphan], runEvidence(doubts, planning)).get(address);
      if (decision?.verdict === "keep") {
        const message = `${address} cannot be replaced. ${decision.message}`;
        throw new HlxError("not-replaceable", message, { hint: decision.hint });
      }
      if (removal) builder.addReplacedRemoval(desired, removal);
    } catch (error) {
      builder.fail(error, desired);
    }
  }
}

async function removalOf(
  { address, file }: DesiredObject,
  toPurge: ReadonlySet<Address>,
  planning: Planning,
): Promise<Removal | undefined> {
  const { context, entries } = planning;
  const staying = [...context.objects].filter(([other]) => other === address || !toPurge.has(other));
  const view = { ...removalContext(address, toPurge, planning), objects: new Map(staying) };
  const entry = entries.get(address) ?? { file, digest: "", index: 0 };
  const proposal = await proposeRemoval(address, entry, view, planning);
  return proposal?.type === "removal" ? proposal.removal : undefined;
}

function refusalOf(address: Address, { action, refusal, notes = [] }: Removal): HlxError | undefined {
  if (action === "purge") return refusal;
  return new HlxError("not-replaceable", `A purge would not remove it: ${notes.join(" ")}`, {
    hint: `Narrow --replace so that it leaves out ${address}.`,
  });
}
