import { formatDuration } from "../../../core/duration.ts";
import { count } from "../../../core/words.ts";
import type { Survey } from "../../../engine/kind.ts";
import type { Declared } from "../../../folder/declared.ts";
import type { AclTokenStub } from "../../../nomad/api/acl.ts";
import type { VariableMemo } from "../../variable/live.ts";
import { hasExpired, type TokenMemo } from "./family.ts";
import type { TokenSpec } from "./spec.ts";
import { revoke } from "./write.ts";

export type Retiring = NonNullable<TokenMemo["retiring"]>;

/** The earlier tokens of one declaration, and what this run may do about them. */
export interface Retirement {
  retiring: Retiring;
  /** Those whose grace is over. */
  due: Retiring;
  /** The accessor of the run's own token, which is never revoked. */
  self: string | undefined;
  /** The run's own token would otherwise be due. */
  sparesSelf: boolean;
  /** Some grace has yet to start. */
  undelivered: boolean;
}

export function retirementOf(
  leaving: AclTokenStub[],
  before: TokenMemo | undefined,
  atOnce: boolean,
  self: string | undefined,
): Retirement {
  const retiring: Retiring = leaving.map((token) => ({
    accessor: token.AccessorID,
    until:
      atOnce || hasExpired(token) ? 0 : before?.retiring?.find(({ accessor }) => accessor === token.AccessorID)?.until,
  }));
  const over = retiring.filter(({ until }) => until !== undefined && until <= Date.now());
  return {
    retiring,
    due: over.filter(({ accessor }) => accessor !== self),
    self,
    sparesSelf: over.some(({ accessor }) => accessor === self),
    undelivered: retiring.some(({ until }) => until === undefined),
  };
}

export function retirementNotes({ due, undelivered }: Retirement, { spec, feeds }: Declared<TokenSpec>): string[] {
  // Variables are planned later, so it is not yet known whether they all still hold the new secret.
  const proviso = feeds?.length && due.some(({ until }) => until) ? ", unless a delivery needs repair" : "";
  return [
    ...(due.length > 0 ? [`Revokes ${count(due.length, "earlier token")}${proviso}.`] : []),
    ...(undelivered
      ? [`The earlier token keeps working for ${formatDuration(spec.grace)} after delivery; a later run revokes it.`]
      : []),
  ];
}

/** Revokes the earlier tokens that may go now that `successor` has had its chance of delivery. Returns the rest. */
export async function retire(
  { retiring, due, self }: Retirement,
  declared: Declared<TokenSpec>,
  successor: { accessor: string; renews: boolean },
  survey: Survey,
): Promise<Retiring> {
  const { grace } = declared.spec;
  const state = deliveryState(declared, successor.accessor, survey);
  // The grace runs from the moment that the new secret is in every place it goes to.
  // A repaired delivery starts it again. A further rotation does not, or frequent ones would revoke nothing.
  const isUnsettled = state === "pending" || (state === "fresh" && !successor.renews);
  const kept: Retiring = [];
  for (const each of retiring) {
    const restarts = each.until === undefined || (each.until > 0 && isUnsettled);
    const until = !restarts ? each.until : state === "pending" ? undefined : Date.now() + grace;
    const goes = each.accessor !== self && (restarts ? state !== "pending" && grace === 0 : due.includes(each));
    if (goes) await revoke(survey.cluster, each.accessor);
    else kept.push({ accessor: each.accessor, until });
  }
  return kept;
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
