import type { Address } from "../../core/address.ts";
import { hasErrors } from "../../core/finding.ts";
import type { Entry } from "../../ledger/entry.ts";
import type { Kept } from "../plan.ts";
import type { Planning } from "../planning.ts";
import { type Decision, decidePurges, type Explanation, isDue, type Orphan, type RunEvidence } from "./decide.ts";
import { proposeRemovals, type RemovalProposal } from "./removals.ts";
import { findSuccessors, outlookOfSuccessor } from "./successors.ts";
import { findUsers } from "./users.ts";

/** What is known of a run before the cluster has been asked about any orphan. */
export interface Doubts {
  /** Some encrypted file could not be opened, and might declare anything. */
  hasUnopenedFiles: boolean;
  newerApply?: Explanation;
}

/** The orphans that may go as far as the flags and the ledger tell. Evidence found later can only keep more. */
export function purgeCandidates(orphans: readonly Orphan[], noPurge: boolean): Set<Address> {
  return purgedIn(
    decidePurges(withoutMassPurge(orphans), { noPurge, hasErrors: false, purgeLimit: Number.POSITIVE_INFINITY }),
  );
}

/** Gathers the evidence about each orphan, has the purges decided, and adds them to the plan. Returns the rest. */
export async function planPurges(found: readonly Orphan[], doubts: Doubts, planning: Planning): Promise<Kept[]> {
  if (found.length === 0) return [];
  const { builder, entries, context } = planning;
  const successors = await findSuccessors(
    found.map(({ address }) => address),
    planning,
  );
  for (const { address } of found) builder.rememberOrphan(address, successors.get(address) ?? [], context);

  const unlimited = (): RunEvidence => ({ ...runEvidence(doubts, planning), purgeLimit: Number.POSITIVE_INFINITY });
  // A held object is asked about too, since it may be gone already.
  let toPurge = purgedIn(decidePurges(withoutMassPurge(found), unlimited()));
  const proposals = await proposeRemovals(toPurge, planning);
  const orphans = await withSurvivors(found, proposals, successors, planning);

  // A kind judges a removal by what else goes, as with two volumes on one disk. So it is asked again if less does.
  const decide = (): Map<Address, Decision> =>
    decidePurges(withRefusals(orphans, proposals), runEvidence(doubts, planning));
  const countRemovals = (): number => [...toPurge].filter((each) => proposals.get(each)?.type !== "gone").length;
  let decisions = decide();
  while (purgedIn(decisions).size < countRemovals()) {
    toPurge = purgedIn(decisions);
    for (const [address, proposal] of await proposeRemovals(toPurge, planning)) proposals.set(address, proposal);
    decisions = decide();
  }

  rememberMassPurge(decisions, runEvidence(doubts, planning), planning);
  for (const [address, proposal] of proposals) {
    if (proposal.type === "gone") builder.dropEntry(address);
  }
  const kept: Kept[] = [];
  for (const [address, decision] of decisions) {
    const { file } = entries.get(address) as Entry;
    const proposal = proposals.get(address);
    const isRefused = decision.verdict === "keep" && decision.reason === "refused";
    if (proposal?.type === "removal" && (decision.verdict === "purge" || isRefused)) {
      const after = decision.verdict === "purge" ? decision.after : [];
      builder.addRemoval(
        { address, file, after, successors: successors.get(address) },
        proposal.removal,
        proposal.missingCredential,
      );
    } else if (decision.verdict === "keep") kept.push({ ...decision, address, file });
  }
  return kept;
}

/** The run that holds a mass purge may add objects, and the same purges would then no longer be half of the project. */
function rememberMassPurge(
  decisions: ReadonlyMap<Address, Decision>,
  { purgeLimit }: RunEvidence,
  planning: Planning,
): void {
  const { builder, context } = planning;
  const due = [...decisions].filter(([, decision]) => isDue(decision)).map(([address]) => address);
  const isHeld = due.length > purgeLimit;
  if (!isHeld && !context.options.allowMassPurge) return;
  for (const address of due) builder.rememberMassPurge(address, isHeld, context);
}

/** The errors are counted anew at each call, because asking about a removal can add one. */
export function runEvidence({ hasUnopenedFiles, newerApply }: Doubts, planning: Planning): RunEvidence {
  const { noPurge = false, unattended, allowMassPurge } = planning.context.options;
  // A person is shown the whole plan, and the apply then refuses to start. Cron does the rest of its work.
  const limitsPurges = unattended && !allowMassPurge;
  return {
    noPurge,
    hasErrors: hasUnopenedFiles || hasErrors(planning.builder.findings),
    newerApply: unattended ? newerApply : undefined,
    purgeLimit: limitsPurges ? planning.entries.size / 2 : Number.POSITIVE_INFINITY,
  };
}

/** Adds the users and successors of the orphans that would really be deleted. */
async function withSurvivors(
  orphans: readonly Orphan[],
  proposals: ReadonlyMap<Address, RemovalProposal>,
  successors: ReadonlyMap<Address, Address[]>,
  planning: Planning,
): Promise<Orphan[]> {
  const isDeletion = (address: Address): boolean => {
    const proposal = proposals.get(address);
    return proposal?.type === "removal" && proposal.removal.action === "purge";
  };
  const deletions = new Set([...proposals.keys()].filter(isDeletion));
  if (deletions.size === 0) return [...orphans];
  const { users, dependencies } = await findUsers(deletions, planning);

  const described: Orphan[] = [];
  for (const orphan of orphans) {
    const { address } = orphan;
    const followers = isDeletion(address) ? (successors.get(address) ?? []) : [];
    described.push({
      ...orphan,
      dependencies: [...orphan.dependencies, ...(dependencies.get(address) ?? [])],
      users: users.get(address) ?? [],
      successors: await Promise.all(followers.map((successor) => outlookOfSuccessor(successor, address, planning))),
    });
  }
  return described;
}

/** Adds each kind's refusal, and leaves out the orphans that are gone already. */
function withRefusals(orphans: readonly Orphan[], proposals: ReadonlyMap<Address, RemovalProposal>): Orphan[] {
  return orphans.flatMap((orphan) => {
    const proposal = proposals.get(orphan.address);
    return proposal?.type === "gone" ? [] : { ...orphan, refusal: proposal?.removal.refusal };
  });
}

function withoutMassPurge(orphans: readonly Orphan[]): Orphan[] {
  return orphans.map((orphan) => ({ ...orphan, isOfMassPurge: false }));
}

function purgedIn(decisions: ReadonlyMap<Address, Decision>): Set<Address> {
  return new Set([...decisions].filter(([, { verdict }]) => verdict === "purge").map(([address]) => address));
}
