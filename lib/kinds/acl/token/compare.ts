import { nameOf } from "../../../core/address.ts";
import { canonical, digestOf } from "../../../core/digest.ts";
import { formatDuration, formatExactDuration } from "../../../core/duration.ts";
import type { Finding } from "../../../core/finding.ts";
import type { Comparison, Live, Recorded, Subject, Survey } from "../../../engine/kind.ts";
import type { Cause } from "../../../engine/plan.ts";
import type { AclTokenStub } from "../../../nomad/api/acl.ts";
import { listRoles, listTokens, listTokensAfresh, readToken } from "../../../nomad/api/acl.ts";
import type { Client } from "../../../nomad/client.ts";
import { changedSincePlan } from "../../shared/common.ts";
import { valueDiff } from "../../shared/diff.ts";
import { refuseOwn } from "../blocks.ts";
import { familyOf, hasExpired, type TokenMemo, ttlOf } from "./family.ts";
import { type Retiring, retire, retirementNotes, retirementOf } from "./retire.ts";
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

async function liveView(token: AclTokenStub, { cluster }: Survey): Promise<object> {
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

export function seenOf(tokens: (AclTokenStub | undefined)[]): string {
  return digestOf(canonical(tokens.map((token) => token && [token.AccessorID, token.ModifyIndex])));
}

/** Why a new secret is needed, if one is. */
async function reasonToMint(
  { address, declared: { spec } }: TokenSubject,
  current: AclTokenStub,
  edited: string[],
  survey: Survey,
): Promise<{ note: string; cause?: Cause } | undefined> {
  const age = Date.now() - Date.parse(current.CreateTime);
  if (hasExpired(current)) return { note: "It has expired.", cause: "expiry" };
  if (edited.includes("ttl") || edited.includes("global"))
    return { note: "Nomad cannot change ttl or global on an existing token." };
  if (survey.options.rotate?.addresses.includes(address)) return { note: "Rotation was asked for.", cause: "expiry" };
  if (spec.rotateAfter > 0 && age >= spec.rotateAfter)
    return { note: `It is older than its rotate_after of ${formatDuration(spec.rotateAfter)}.`, cause: "expiry" };
  if (edited.length > 0 && spec.ttl > 0 && !(await survey.cluster.has("1.5")))
    return { note: "Nomad 1.4 cannot update a token that expires." };
  return undefined;
}

/** It compares from the lists alone, so it costs no request. */
export async function compareToken(subject: TokenSubject, survey: Survey): Promise<Comparison<TokenMemo>> {
  const { address, declared, entry } = subject;
  const { spec } = declared;
  const { cluster, folder, options } = survey;
  const { client } = cluster;
  const before = entry?.memo;
  const { current, older } = familyOf(await listTokens(cluster), spec.name, folder.config, before);
  const self = (await cluster.identity()).token?.AccessorID;
  const seen = seenOf([current, ...older]);
  const diff = valueDiff(current && (await liveView(current, survey)), viewOf(spec), folder.masker);
  const edited = diff.map(({ path }) => path[0] ?? "");
  const why = current && (await reasonToMint(subject, current, edited, survey));
  const mints = !current || why !== undefined;
  const atOnce = options.rotate?.now === true && options.rotate.addresses.includes(address);

  const leaving = mints && current ? [...older, current] : older;
  const retirement = retirementOf(leaving, before, atOnce, self);
  const { retiring, due, undelivered } = retirement;
  const findings = retirement.sparesSelf ? [stillInUse(address)] : [];

  const isKnown = !entry || current?.AccessorID === before?.accessor;
  if (!mints && isKnown && diff.length === 0 && due.length === 0 && !undelivered)
    return { index: current.ModifyIndex, memo: memoOf(current, retiring), seen, findings };

  const renews = mints || current.AccessorID !== before?.accessor;
  const weakensSelf =
    (atOnce && leaving.some(({ AccessorID }) => AccessorID === self)) ||
    (current?.AccessorID === self && spec.type !== "management");
  let token = current;
  return {
    action: !renews ? "update" : !current || (entry && !before) ? "create" : "rotate",
    cause: why?.cause ?? (diff.length === 0 && before && !mints ? "expiry" : undefined),
    seen,
    diff,
    findings,
    notes: [
      ...(why ? [why.note] : []),
      ...(renews && !mints ? ["It carries on with the token that an earlier run made."] : []),
      ...(!renews && diff.length > 0 ? ["Its secret and expiry stay."] : []),
      ...retirementNotes(retirement, declared),
    ],
    refusal: weakensSelf ? refuseOwn(address) : undefined,

    async write() {
      if (mints) await checkNoneNewer(subject, current, survey);
      if (current) await checkUnedited(address, current, client);
      if (mints) token = await mint(client, spec, folder.config);
      else token = diff.length > 0 ? await grant(client, current.AccessorID, spec) : current;
      if (mints || diff.length > 0) token = await readBack(address, token, spec, cluster);
      return { index: token.ModifyIndex, memo: memoOf(token, retiring), urgent: renews };
    },

    async finish(): Promise<Recorded<TokenMemo>> {
      const now = token as AclTokenStub;
      const kept = await retire(retirement, declared, { accessor: now.AccessorID, renews }, survey);
      return { index: now.ModifyIndex, memo: memoOf(now, kept) };
    },
  };
}

function memoOf({ AccessorID, Name, CreateIndex }: AclTokenStub, retiring: Retiring): TokenMemo {
  return {
    accessor: AccessorID,
    name: Name,
    created: CreateIndex,
    retiring: retiring.length > 0 ? retiring : undefined,
  };
}

/** A run that died since the plan may have made a token, which a newer one would hide for good. */
async function checkNoneNewer(
  { address, declared, entry }: TokenSubject,
  current: AclTokenStub | undefined,
  { cluster, folder }: Survey,
): Promise<void> {
  const all = await listTokensAfresh(cluster.client);
  const newest = familyOf(all, declared.spec.name, folder.config, entry?.memo).current;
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
