import type { Address } from "../../core/address.ts";
import { HlxError } from "../../core/error.ts";
import type { Declared } from "../../folder/declared.ts";
import { Cluster } from "../../nomad/cluster.ts";
import type { Compared } from "../compare.ts";
import type { Kind, Proposal, Removal, Run, Survey, Written } from "../kind.ts";
import type { Planning } from "../planning.ts";
import { isMissingKey } from "../unseal.ts";
import { decidePurges } from "./decide.ts";
import { orphanOf } from "./orphans.ts";
import { type Doubts, runEvidence } from "./plan.ts";
import { proposeRemoval, surveyFor } from "./removals.ts";

/** Turns the comparison of an object that `--replace` names into its creation anew. */
export async function asRecreation(kind: Kind, compared: Compared, survey: Survey): Promise<Compared> {
  const { declared, result } = compared;
  if (result === "unchecked" || result.action === "opaque" || result.action === "create") return compared;
  // An unchanged file needs no key to be compared, but it does to be written again.
  const opened = await openedObject(declared, survey);
  const proposal: Proposal = {
    action: "create",
    cause: "file",
    recreates: true,
    seen: result.seen,
    diff: result.action ? result.diff : [],
    notes: ["It is created again after the purge."],
    findings: result.findings,
    write: (run) => recreate(kind, opened, survey, run),
  };
  return { declared, result: proposal };
}

async function openedObject(declared: Declared, { folder }: Survey): Promise<Declared> {
  if (!declared.sealed) return declared;
  try {
    const objects = await folder.open(declared.file);
    return { ...(objects.find(({ address }) => address === declared.address) ?? declared), fed: declared.fed };
  } catch (error) {
    if (!isMissingKey(error)) throw error;
    throw new HlxError(error.code, `${declared.address} cannot be replaced without its key. ${error.message}`, {
      hint: error.hint,
    });
  }
}

/** What was planned against is gone by now, so the kind compares once more, with no memory of the old object. */
async function recreate(kind: Kind, declared: Declared, survey: Survey, run: Run): Promise<Written> {
  const { address } = declared;
  const afterPurge: Survey = {
    ...survey,
    cluster: new Cluster(run.cluster.client),
    entry: (other) => (other === address ? undefined : survey.entry(other)),
  };
  const result = await kind.compare({ address, declared, live: undefined, entry: undefined }, afterPurge);
  return result.action ? result.write(run) : result;
}

/** Adds the purge that comes before each recreation. It is decided by the same rules as any other. */
export async function planReplacements(doubts: Doubts, planning: Planning): Promise<void> {
  const { draft, graph, survey } = planning;
  const replaced = draft.recreations();
  const leaving = new Set([...survey.leaving, ...replaced]);
  for (const address of replaced) {
    const declared = graph.objects.get(address) as Declared;
    try {
      const removal = await removalOf(declared, leaving, planning);
      const refusal = removal && refusalOf(address, removal);
      const orphan = { ...orphanOf(address, survey.entry(address), survey.folder, planning.scope), refusal };
      const decision = decidePurges([orphan], runEvidence(doubts, planning)).get(address);
      if (decision?.verdict === "keep") {
        const message = `${address} cannot be replaced. ${decision.message}`;
        throw new HlxError("not-replaceable", message, { hint: decision.hint });
      }
      if (removal) draft.addReplacedRemoval(declared, removal);
    } catch (error) {
      draft.fail(error, declared);
    }
  }
}

async function removalOf(
  { address, file }: Declared,
  leaving: ReadonlySet<Address>,
  planning: Planning,
): Promise<Removal | undefined> {
  const { survey, entries } = planning;
  const staying = [...survey.objects].filter(([other]) => other === address || !leaving.has(other));
  const view = { ...surveyFor(address, leaving, planning), objects: new Map(staying) };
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
