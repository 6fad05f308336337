import { nameOf } from "../../core/address.ts";
import { canonical, digestOf } from "../../core/digest.ts";
import { formatExactDuration } from "../../core/duration.ts";
import type { Finding } from "../../core/finding.ts";
import type { ApplyContext, PlanContext } from "../../engine/context.ts";
import type { Comparison, Live, PlannedWrite, Subject, Undo } from "../../engine/kind.ts";
import type { DesiredObject } from "../../folder/desired.ts";
import type { AclTokenStub } from "../../nomad/api/acl.ts";
import { listRoles, listTokens, listTokensAfresh, readToken } from "../../nomad/api/acl.ts";
import type { Client } from "../../nomad/client.ts";
import { refuseOwn } from "../shared/acl.ts";
import { changedSincePlan } from "../shared/common.ts";
import { valueDiff } from "../shared/diff.ts";
import { generationsOf, hasExpired, type RetiringToken, type TokenMemo, ttlOf } from "./generations.ts";
import { planRetirement, retireEarlierTokens, retirementNotes } from "./retire.ts";
import { reasonToRotate, requestedRotation } from "./rotation.ts";
import type { TokenSpec } from "./spec.ts";
import { grant, mint, readBack } from "./write.ts";

type TokenSubject = Subject<TokenSpec, Live, TokenMemo>;
function viewOf({ type, policies, roles, global, ttl }: Omit<TokenSpec, "name" | "rotateAfter" | "grace">): object {
  return {
    type,
    policies,
    roles,
    global,
    ttl: ttl && (ttl % 1000 === 0 ? formatExactDuration(ttl) : `${Math.round(ttl / 1000)}s`),
  };
}

async function liveView(token: AclTokenStub, { cluster }: PlanContext): Promise<object> {
  // A token links to roles by ID, and keeps the link after its role is deleted.
  const roles = token.Roles?.length
    ? (await listRoles(cluster)).filter(({ ID }) => token.Roles?.some((link) => link.ID === ID))
    : [];
  const policies = [...new Set(token.Policies)].sort();
  return viewOf({
    type: token.Type,
    policies,
    roles: roles.map(({ Name }) => Name).sort(),
    global: token.Global,
    ttl: ttlOf(token),
  });
}

export function fingerprintOf(tokens: (AclTokenStub | undefined)[]): string {
  return digestOf(canonical(tokens.map((token) => token && [token.AccessorID, token.ModifyIndex])));
}

/**
 * Plans one token, from the lists alone, so that it costs no request. A rotation is three steps of the plan:
 * this write makes the new token, each variable that it is delivered into is written next, and the follow-up then
 * deals with the earlier tokens.
 */
export async function compareToken(subject: TokenSubject, context: PlanContext): Promise<Comparison<TokenMemo>> {
  const { address, desired, entry } = subject;
  const { spec } = desired;
  const { cluster, folder, options } = context;
  const memo = entry?.memo;
  const { current, older } = generationsOf(await listTokens(cluster), spec.name, folder.config, memo);
  const liveFingerprint = fingerprintOf([current, ...older]);

  const diff = valueDiff(current && (await liveView(current, context)), viewOf(spec), folder.masker);
  const edited = diff.map(({ path }) => path[0] ?? "");
  const rotation = current && (await reasonToRotate(desired, current, edited, context));
  /** The token that stays the current one. Undefined if a new one must be made. */
  const kept = rotation ? undefined : current;
  // A kept token that the ledger does not name was made by a run that died, and has yet to be delivered.
  const hasNewSecret = !kept || kept.AccessorID !== memo?.accessor;

  const ownAccessor = (await cluster.identity()).token?.AccessorID;
  const skipsGrace = requestedRotation(address, options)?.skipsGrace ?? false;
  const earlier = rotation ? [...older, current] : older;
  const retirement = planRetirement({ earlier, memo, skipsGrace, ownAccessor });
  const findings = retirement.isOwnTokenDue ? [stillInUse(address)] : [];

  const matchesFile = kept !== undefined && diff.length === 0;
  const isAdoptedOrRecorded = !entry || !hasNewSecret;
  const hasRetirementWork = retirement.due.length > 0 || retirement.awaitsDelivery;
  if (matchesFile && isAdoptedOrRecorded && !hasRetirementWork) {
    return { index: kept.ModifyIndex, memo: memoOf(kept, retirement.retiring), liveFingerprint, findings };
  }

  const notes: string[] = [];
  if (rotation) notes.push(rotation.note);
  if (kept && hasNewSecret) notes.push("It carries on with the token that an earlier run made.");
  if (!hasNewSecret && diff.length > 0) notes.push("Its secret and expiry stay.");
  notes.push(...retirementNotes(retirement, desired));

  const revokesOwnToken = skipsGrace && earlier.some(({ AccessorID }) => AccessorID === ownAccessor);
  const demotesOwnToken = current?.AccessorID === ownAccessor && spec.type !== "management";
  const isOnlyRetirement = matchesFile && memo !== undefined;
  return {
    action: actionOf(subject, current, hasNewSecret),
    cause: isOnlyRetirement ? "expiry" : rotation?.cause,
    liveFingerprint,
    diff,
    findings,
    notes,
    refusal: revokesOwnToken || demotesOwnToken ? refuseOwn(address) : undefined,

    async write(run) {
      if (!kept) await checkNoneNewer(subject, current, run);
      if (current) await checkUnedited(address, current, run.cluster.client);
      const token = matchesFile ? kept : await store(desired, kept, run);
      return { index: token.ModifyIndex, memo: memoOf(token, retirement.retiring) };
    },

    undo: hasNewSecret ? { whyNot: "An earlier secret is never brought back." } : undoOfGrant(desired, kept, memo),
    followUp: (run) => retireEarlierTokens(retirement, desired, hasNewSecret, run),
  };
}

/** Gives a token that kept its secret the rights that it had. */
function undoOfGrant(
  { spec }: DesiredObject<TokenSpec>,
  prior: AclTokenStub,
  memo: TokenMemo | undefined,
): Undo<TokenMemo> {
  return {
    priorIndex: prior.ModifyIndex,
    async restore({ cluster }) {
      const existing = await listRoles(cluster);
      // A token keeps its link to a role that has been deleted, and Nomad refuses to be given such a link.
      const roles = existing.filter(({ ID }) => prior.Roles?.some((link) => link.ID === ID)).map(({ Name }) => Name);
      const rights = { ...spec, type: prior.Type, policies: prior.Policies ?? [], roles };
      return { index: (await grant(cluster.client, prior.AccessorID, rights)).ModifyIndex, memo };
    },
  };
}

function actionOf(
  { entry }: TokenSubject,
  current: AclTokenStub | undefined,
  hasNewSecret: boolean,
): PlannedWrite["action"] {
  if (!hasNewSecret) return "update";
  if (!current) return "create";
  // An entry without a memo is left by a run that died while it made the first token.
  if (entry && !entry.memo) return "create";
  return "rotate";
}

/** Updates the kept token, or makes a new one. Returns it as it reads back. */
async function store(
  { address, spec }: DesiredObject<TokenSpec>,
  kept: AclTokenStub | undefined,
  { cluster, folder }: ApplyContext,
): Promise<AclTokenStub> {
  const { client } = cluster;
  const written = kept ? await grant(client, kept.AccessorID, spec) : await mint(client, spec, folder.config);
  return readBack(address, written, spec, cluster);
}

function memoOf({ AccessorID, Name, CreateIndex }: AclTokenStub, retiring: RetiringToken[]): TokenMemo {
  return {
    accessor: AccessorID,
    name: Name,
    created: CreateIndex,
    retiring: retiring.length > 0 ? retiring : undefined,
  };
}

/** A run that died since the plan may have made a token, which a newer one would hide for good. */
async function checkNoneNewer(
  { address, desired, entry }: TokenSubject,
  current: AclTokenStub | undefined,
  { cluster, folder }: ApplyContext,
): Promise<void> {
  const all = await listTokensAfresh(cluster.client);
  const newest = generationsOf(all, desired.spec.name, folder.config, entry?.memo).current;
  if (newest && newest.AccessorID !== current?.AccessorID) throw changedSincePlan(address);
}

/** Tokens have no check-and-set. */
async function checkUnedited(address: string, planned: AclTokenStub, client: Client): Promise<void> {
  const stored = await readToken(client, planned.AccessorID);
  if (stored?.ModifyIndex !== planned.ModifyIndex && !hasExpired(planned)) throw changedSincePlan(address);
}

function stillInUse(address: string): Finding {
  return {
    severity: "warning",
    code: "own-token",
    message: `This run uses an earlier token of ${address}, so hlx does not revoke that one.`,
    hint: `Set NOMAD_TOKEN to the new one: hlx token show ${nameOf(address)}`,
  };
}
