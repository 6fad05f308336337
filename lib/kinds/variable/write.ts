import { type Address, scopeOf } from "../../core/address.ts";
import { canonical } from "../../core/digest.ts";
import { HlxError } from "../../core/error.ts";
import { deleteVariable, type Items, putVariable, readVariable } from "../../nomad/api/variables.ts";
import type { Client } from "../../nomad/client.ts";
import { isConflict, isDenied, NomadError, unlessDenied } from "../../nomad/failure.ts";
import { Masker } from "../../secrets/mask.ts";
import { changedSincePlan, notRemoved, notStored } from "../shared/common.ts";

/** Writes over the version at `index`, where 0 means none, and reads the result back. Gives the new index. */
export async function storeVariable(client: Client, address: Address, items: Items, index: number): Promise<number> {
  const where = scopeOf(address);
  const put = (): Promise<number> => putVariable(client, where, items, index).catch((error) => hideItems(error, items));
  const written = await explainingConflict(client, address, index, put);
  try {
    const stored = await readVariable(client, where);
    // A later write is drift, which the next run finds by the index.
    const isOverwritten = stored !== undefined && written > 0 && stored.ModifyIndex > written;
    if (isOverwritten) return written;
    if (stored && canonical(stored.Items) === canonical(items)) return stored.ModifyIndex;
    throw notStored(address);
  } catch (error) {
    // A token may write what it may not read.
    if (isDenied(error)) return written;
    throw error;
  }
}

/** A refusal may quote the request, and no value of a variable is ever shown, secret or not. */
function hideItems(error: unknown, items: Items): never {
  if (error instanceof NomadError) {
    const masker = new Masker();
    masker.add(Object.values(items));
    error.message = masker.known(error.message);
  }
  throw error;
}

export async function eraseVariable(client: Client, address: Address, index: number): Promise<void> {
  const where = scopeOf(address);
  await explainingConflict(client, address, index, () => deleteVariable(client, where, index));
  const left = await unlessDenied(readVariable(client, where));
  if (left?.ModifyIndex === index) throw notRemoved(address);
}

/** Nomad gives one answer for a variable that has changed and for one that is locked. */
async function explainingConflict<T>(
  client: Client,
  address: Address,
  index: number,
  write: () => Promise<T>,
): Promise<T> {
  try {
    return await write();
  } catch (error) {
    if (!isConflict(error)) throw error;
    const stored = await unlessDenied(readVariable(client, scopeOf(address)));
    // Only a management token sees the lock. For any other, a conflict at an unchanged index can be nothing else.
    const isLocked = Boolean(stored?.Lock) || stored?.ModifyIndex === index;
    throw isLocked ? locked(address) : changedSincePlan(address);
  }
}

function locked(address: Address): HlxError {
  const { namespace, name } = scopeOf(address);
  return new HlxError("variable-locked", `${address} is locked, so Nomad lets only the lock's holder change it.`, {
    hint: `Apply again once the lock is released or has expired. \`nomad var get -namespace=${namespace} -out=json ${name}\` shows it.`,
  });
}
