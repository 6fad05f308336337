import type { ApplyContext, PlanContext, RunContext } from "../../engine/context.ts";
import type { Delivery } from "../../folder/desired.ts";
import type { Entry } from "../../ledger/entry.ts";
import { unlessDenied } from "../../nomad/failure.ts";
import { readTokenSecret, secretVersionOf } from "../acl-token/secret.ts";
import type { LiveVariable, VariableMemo } from "./live.ts";

/** The version of the token's secret before this run. Undefined if the token has yet to be made. */
export function recordedVersion({ from }: Delivery, context: PlanContext): string | undefined {
  return secretVersionOf(context.recorded(from));
}

/** Whether this plan gives the token a new secret. */
export function isRenewed({ from }: Delivery, context: PlanContext): boolean {
  const action = context.planned(from)?.action;
  return action === "create" || action === "rotate";
}

/** Reads the secret that a token's ledger entry names, and has it masked from here on. */
export async function deliveredValue(token: Entry | undefined, { cluster, folder }: RunContext): Promise<string> {
  const value = (await readTokenSecret(cluster.client, token)).reveal();
  folder.masker.add([value]);
  return value;
}

/** What a delivered key will hold, or null if that cannot be known before applying. */
export async function plannedValue(
  delivery: Delivery,
  found: LiveVariable | undefined,
  entry: Entry<VariableMemo> | undefined,
  context: PlanContext,
): Promise<string | null> {
  const version = recordedVersion(delivery, context);
  // A secret that is being renewed may be gone already, so it is not asked for.
  if (isRenewed(delivery, context) || !version) return null;

  const holdsThatVersion = entry?.memo?.fed?.[delivery.key] === version;
  const isAsApplied = found !== undefined && entry?.index === found.index;
  if (holdsThatVersion && isAsApplied) return found.items?.[delivery.key] ?? null;
  return (await unlessDenied(deliveredValue(context.recorded(delivery.from), context))) ?? null;
}

/** Whether the variable has been written with this version of the token's secret, in this run or an earlier one. */
export function hasReceived({ into, key }: Delivery, version: string, run: ApplyContext): boolean {
  const memo = run.current(into)?.memo as VariableMemo | undefined;
  return memo?.fed?.[key] === version;
}

/** Whether the plan changes the delivered key. */
export function isWrittenInThisRun({ into, key }: Delivery, run: ApplyContext): boolean {
  return run.planned(into)?.diff.some(({ path }) => path[0] === key) ?? false;
}
