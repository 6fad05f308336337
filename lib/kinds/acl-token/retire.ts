import { formatDuration } from "../../core/duration.ts";
import { count } from "../../core/words.ts";
import type { ApplyContext } from "../../engine/context.ts";
import type { Recorded } from "../../engine/kind.ts";
import type { DesiredObject } from "../../folder/desired.ts";
import type { Entry } from "../../ledger/entry.ts";
import type { AclTokenStub } from "../../nomad/api/acl.ts";
import { hasReceived, isWrittenInThisRun } from "../variable/deliveries.ts";
import { hasExpired, type RetiringToken, type TokenMemo } from "./generations.ts";
import type { TokenSpec } from "./spec.ts";
import { revoke } from "./write.ts";

/** The deadline of a token that gets no grace: it has expired, or `hlx token rotate --now` named it. */
const AT_ONCE = 0;

/** The earlier tokens of one declaration, as they stand when the plan is made. */
export interface Retirement {
  /** Every earlier token that still exists. */
  retiring: RetiringToken[];
  /** Those whose deadline has passed, other than the run's own token. */
  due: RetiringToken[];
  /** The accessor of the token that this run uses, which it never revokes. */
  ownAccessor: string | undefined;
  /** The run's own token is past its deadline. */
  isOwnTokenDue: boolean;
  /** Some earlier token has no deadline yet, because the current secret has not been delivered everywhere. */
  awaitsDelivery: boolean;
}

export interface RetirementInput {
  earlier: AclTokenStub[];
  memo: TokenMemo | undefined;
  skipsGrace: boolean;
  ownAccessor: string | undefined;
}

export function planRetirement({ earlier, memo, skipsGrace, ownAccessor }: RetirementInput): Retirement {
  const deadlineOf = (token: AclTokenStub): number | undefined => {
    if (skipsGrace || hasExpired(token)) return AT_ONCE;
    return memo?.retiring?.find(({ accessor }) => accessor === token.AccessorID)?.until;
  };
  const retiring = earlier.map((token) => ({ accessor: token.AccessorID, until: deadlineOf(token) }));
  const pastDeadline = retiring.filter(({ until }) => until !== undefined && until <= Date.now());
  return {
    retiring,
    due: pastDeadline.filter(({ accessor }) => accessor !== ownAccessor),
    ownAccessor,
    isOwnTokenDue: pastDeadline.some(({ accessor }) => accessor === ownAccessor),
    awaitsDelivery: retiring.some(({ until }) => until === undefined),
  };
}

export function retirementNotes(
  { due, awaitsDelivery }: Retirement,
  { spec, deliveries = [] }: DesiredObject<TokenSpec>,
): string[] {
  const notes: string[] = [];
  if (due.length > 0) {
    // Variables are planned after tokens, so it is not yet known whether they all still hold the current secret.
    const mayBePutOff = deliveries.length > 0 && due.some(({ until }) => until !== AT_ONCE);
    const proviso = mayBePutOff ? ", unless a delivery needs repair" : "";
    notes.push(`Revokes ${count(due.length, "earlier token")}${proviso}.`);
  }
  if (awaitsDelivery) {
    notes.push(
      `The earlier token keeps working for ${formatDuration(spec.grace)} after delivery; a later run revokes it.`,
    );
  }
  return notes;
}

/** What is known once the plan's variables have been written, or have failed to be. */
interface DeliveryOutcome {
  /** Every variable that the token is delivered into holds the current secret. */
  isDelivered: boolean;
  /** This run put back the current secret where someone had changed or removed it. */
  wasRepaired: boolean;
}

/**
 * The last step of a rotation, after the new token is made and the variables are written. It revokes each earlier token
 * whose time has come, and gives the others their deadline. `hasNewSecret` says that the current token is yet to be
 * delivered for the first time: this run made it, or one that died did.
 */
export async function retireEarlierTokens(
  retirement: Retirement,
  { address, spec, deliveries = [] }: DesiredObject<TokenSpec>,
  hasNewSecret: boolean,
  run: ApplyContext,
): Promise<Recorded<TokenMemo>> {
  const { index, memo } = run.current(address) as Entry<TokenMemo> & { memo: TokenMemo };
  const outcome: DeliveryOutcome = {
    isDelivered: deliveries.every((delivery) => hasReceived(delivery, memo.accessor, run)),
    wasRepaired: !hasNewSecret && deliveries.some((delivery) => isWrittenInThisRun(delivery, run)),
  };
  const kept: RetiringToken[] = [];
  for (const token of retirement.retiring) {
    const fate = fateOf(token, retirement, outcome, spec.grace);
    if (fate === "revoke") await revoke(run.cluster, token.accessor);
    else kept.push({ accessor: token.accessor, until: fate.keepUntil });
  }
  return { index, memo: { ...memo, retiring: kept.length > 0 ? kept : undefined } };
}

/** A token that is kept without a deadline gets one from the first run that finds the current secret delivered. */
type Fate = "revoke" | { keepUntil: number | undefined };

function fateOf(token: RetiringToken, { due, ownAccessor }: Retirement, outcome: DeliveryOutcome, grace: number): Fate {
  if (deadlineStands(token, outcome)) return due.includes(token) ? "revoke" : { keepUntil: token.until };
  // The grace runs from the moment that the current secret is in every place that it goes to.
  if (!outcome.isDelivered) return { keepUntil: undefined };
  if (grace === 0 && token.accessor !== ownAccessor) return "revoke";
  return { keepUntil: Date.now() + grace };
}

function deadlineStands({ until }: RetiringToken, { isDelivered, wasRepaired }: DeliveryOutcome): boolean {
  if (until === undefined) return false;
  if (until === AT_ONCE) return true;
  // While a variable lacked the current secret, its readers may still have depended on the earlier one.
  if (!isDelivered || wasRepaired) return false;
  // A further rotation leaves the deadline as it is, or frequent rotations would never revoke anything.
  return true;
}
