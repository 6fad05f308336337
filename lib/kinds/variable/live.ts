import { type Address, scopeOf } from "../../core/address.ts";
import { HlxError } from "../../core/error.ts";
import type { PlanContext } from "../../engine/context.ts";
import type { Live } from "../../engine/kind.ts";
import { type Items, readVariable } from "../../nomad/api/variables.ts";
import { isDenied } from "../../nomad/failure.ts";
import { readRights } from "../../nomad/rights.ts";
import { listProvesAbsence } from "../shared/common.ts";

export interface VariableMemo {
  /** The names of the items that the project wrote. Left out when there are very many. */
  keys?: string[];
  /** No file declares the variable, so the project owns only `keys`. */
  partial?: true;
  /** For each key that a token is delivered into, the version of the secret that was written there. */
  fed?: Record<string, string>;
}

/** Without `items` when the token may only list it. */
export interface LiveVariable {
  index: number;
  items?: Items;
}

/** The live variable. Undefined only if it surely is absent. */
export async function findVariable(
  context: PlanContext,
  address: Address,
  live: Live | undefined,
): Promise<LiveVariable | undefined> {
  if (!live && listProvesAbsence(address, context)) return undefined;
  const { cluster } = context;
  const where = scopeOf(address);
  try {
    const found = await readVariable(cluster.client, where);
    return found && { index: found.ModifyIndex, items: found.Items };
  } catch (error) {
    if (!isDenied(error)) throw error;
    if (live || (await readRights(cluster)).variable(where, "list")) return live;
    throw new HlxError(
      "permission-denied",
      `The token may not list ${address}, so hlx cannot tell whether it exists.`,
      {
        hint: "`hlx token policy plan` prints the policy that a plan needs, and `hlx token policy apply` the one for apply.",
      },
    );
  }
}

export function cannotRead(address: Address): HlxError {
  return new HlxError("permission-denied", `Changing some keys of ${address} needs the right to read its others.`);
}
