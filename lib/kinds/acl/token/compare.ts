import { canonical, digestOf } from "../../../core/digest.ts";
import { formatDuration, formatExactDuration } from "../../../core/duration.ts";
import type { Finding } from "../../../core/finding.ts";
import { count } from "../../../core/words.ts";
import type { Comparison, Live, Recorded, Subject, Survey } from "../../../engine/kind.ts";
import type { Cause } from "../../../engine/plan.ts";
import type { Declared } from "../../../folder/declared.ts";
import type { AclTokenStub } from "../../../nomad/api/acl.ts";
import { listRoles, listTokens, listTokensAfresh, readToken } from "../../../nomad/api/acl.ts";
import { changedSincePlan } from "../../shared/common.ts";
import { valueDiff } from "../../shared/diff.ts";
import type { VariableMemo } from "../../variable/compare.ts";
import { refuseOwn } from "../blocks.ts";
import { familyOf, hasExpired, type TokenMemo, ttlOf } from "./family.ts";
import type { TokenSpec } from "./spec.ts";
import { grant, mint, revoke } from "./write.ts";

type TokenSubject = Subject<TokenSpec, Live, TokenMemo>;
type Retiring = NonNullable<TokenMemo["retiring"]>;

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
  const why =
    current &&
    (await reasonToMint(
      subject,
      current,
      diff.map(({ path }) => path[0] ?? ""),
      survey,
    ));
  const mints = !current || why !== undefined;
  const atOnce = options.rotate?.now === true && options.rotate.addresses.includes(address);

  const leaving = mints && current ? [...older, current] : older;
  const retiring: Retiring = leaving.map((token) => ({
    accessor: token.AccessorID,
    until:
      atOnce || hasExpired(token) ? 0 : before?.retiring?.find(({ accessor }) => accessor === token.AccessorID)?.until,
  }));
  const isOver = ({ until }: Retiring[number]): boolean => until !== undefined && until <= Date.now();
  const due = retiring.filter((each) => isOver(each) && each.accessor !== self);
  const findings = retiring.some((each) => isOver(each) && each.accessor === self) ? [stillInUse(address)] : [];
  const memoOf = (token: AclTokenStub, rest: Retiring): TokenMemo => ({
    accessor: token.AccessorID,
    name: token.Name,
    created: token.CreateIndex,
    retiring: rest.length > 0 ? rest : undefined,
  });

  const isKnown = !entry || current?.AccessorID === before?.accessor;
  const undelivered = retiring.some(({ until }) => until === undefined);
  if (!mints && isKnown && diff.length === 0 && due.length === 0 && !undelivered)
    return { index: current.ModifyIndex, memo: memoOf(current, retiring), seen, findings };

  const renews = mints || current.AccessorID !== before?.accessor;
  const weakensSelf =
    (atOnce && leaving.some(({ AccessorID }) => AccessorID === self)) ||
    (current?.AccessorID === self && spec.type !== "management");
  // Variables are planned later, so it is not yet known whether they all still hold the new secret.
  const proviso = declared.feeds?.length && due.some(({ until }) => until) ? ", unless a delivery needs repair" : "";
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
      ...(due.length > 0 ? [`Revokes ${count(due.length, "earlier token")}${proviso}.`] : []),
      ...(undelivered
        ? [`The earlier token keeps working for ${formatDuration(spec.grace)} after delivery; a later run revokes it.`]
        : []),
    ],
    refusal: weakensSelf ? refuseOwn(address) : undefined,

    async write() {
      // A run that died since the plan may have made one, which a newer token would hide for good.
      if (mints) {
        const all = await listTokensAfresh(client);
        const newest = familyOf(all, spec.name, folder.config, before).current;
        if (newest && newest.AccessorID !== current?.AccessorID) throw changedSincePlan(address);
      }
      // Tokens have no check-and-set.
      if (
        current &&
        (await readToken(client, current.AccessorID))?.ModifyIndex !== current.ModifyIndex &&
        !hasExpired(current)
      )
        throw changedSincePlan(address);
      token = mints
        ? await mint(client, spec, folder.config)
        : diff.length > 0
          ? await grant(client, current.AccessorID, spec)
          : current;
      return { index: token.ModifyIndex, memo: memoOf(token, retiring), urgent: renews };
    },

    async finish(): Promise<Recorded<TokenMemo>> {
      const now = token as AclTokenStub;
      const state = deliveryState(declared, now.AccessorID, survey);
      const kept: Retiring = [];
      for (const each of retiring) {
        // The grace runs from the moment that the new secret is in every place it goes to.
        // A repaired delivery starts it again. A further rotation does not, or frequent ones would revoke nothing.
        const isUnsettled = state === "pending" || (state === "fresh" && !renews);
        const restarts = each.until === undefined || (each.until > 0 && isUnsettled);
        const until = !restarts ? each.until : state === "pending" ? undefined : Date.now() + spec.grace;
        const goes =
          each.accessor !== self && (restarts ? state !== "pending" && spec.grace === 0 : due.includes(each));
        if (goes) await revoke(client, each.accessor);
        else kept.push({ accessor: each.accessor, until });
      }
      return { index: now.ModifyIndex, memo: memoOf(now, kept) };
    },
  };
}

/** `fresh` means that this very run put the secret in one of its places. */
function deliveryState({ feeds = [] }: Declared, accessor: string, survey: Survey): "pending" | "fresh" | "settled" {
  const isDelivered = feeds.every(
    ({ into, key }) => (survey.entry(into)?.memo as VariableMemo | undefined)?.fed?.[key] === accessor,
  );
  if (!isDelivered) return "pending";
  return feeds.some(({ into, key }) => survey.planned(into)?.diff.some(({ path }) => path[0] === key))
    ? "fresh"
    : "settled";
}

function stillInUse(address: string): Finding {
  return {
    severity: "warning",
    code: "own-token",
    message: `This run uses an earlier token of ${address}, so hlx does not revoke that one.`,
    hint: `Set NOMAD_TOKEN to the new one: hlx token show ${address.slice(address.indexOf("/") + 1)}`,
  };
}
