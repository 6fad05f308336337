import { type Address, matchesGlob, type Scoped } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import { deleteVariable, putVariable, readVariable } from "../nomad/api/variables.ts";
import type { Client } from "../nomad/client.ts";
import { isConflict } from "../nomad/failure.ts";
import { type LedgerId, pack, placeOfPart, unpack } from "./storage.ts";

/** A pause in reconciling, for the addresses that a glob matches. */
export interface Suspension {
  glob: string;
  who: string;
  since: string;
  /** Absent: until resumed. */
  until?: string;
  reason?: string;
}

function placeOf(id: LedgerId): Scoped {
  return placeOfPart(id, "suspended");
}

/** `active` is undefined if the variable is corrupt. */
async function read(client: Client, id: LedgerId): Promise<{ active: Suspension[] | undefined; index: number }> {
  const stored = await readVariable(client, placeOf(id));
  const all = stored ? unpack(stored.Path, stored.Items) : [];
  const active = Array.isArray(all)
    ? (all as Suspension[]).filter(({ until }) => !until || Date.parse(until) > Date.now())
    : undefined;
  return { active, index: stored?.ModifyIndex ?? 0 };
}

/** Those still in force. */
export async function readSuspensions(client: Client, id: LedgerId): Promise<Suspension[]> {
  const { active } = await read(client, id);
  if (active) return active;
  throw new HlxError("ledger-damaged", `${placeOf(id).name} is corrupt, so hlx cannot tell what is suspended.`, {
    hint: "`hlx resume` clears it.",
  });
}

/** It takes no lock, so that it works during an apply. */
export async function changeSuspensions(
  client: Client,
  id: LedgerId,
  change: (active: Suspension[]) => Suspension[],
): Promise<void> {
  for (let attempt = 0; ; attempt++) {
    const { active = [], index } = await read(client, id);
    const next = change(active);
    try {
      if (next.length > 0) await putVariable(client, placeOf(id), pack(next), index);
      else if (index > 0) await deleteVariable(client, placeOf(id), index);
      return;
    } catch (error) {
      if (!isConflict(error) || attempt >= 5) throw error;
    }
  }
}

export function suspensionOf(suspensions: Suspension[], address: Address): Suspension | undefined {
  return suspensions.find(({ glob }) => matchesGlob(glob, address));
}
