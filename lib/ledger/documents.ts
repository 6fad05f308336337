// Values that are kept beside the ledger and may outgrow one variable. The first piece is in the variable `PART`, and
// the others in `PART/a/N` or `PART/b/N`. A write fills the slot that is not in use and then replaces `PART`, so a
// crash leaves either the old value or the new.
import { deleteVariable, putVariable, readVariable } from "../nomad/api/variables.ts";
import type { Client } from "../nomad/client.ts";
import type { Ledger } from "./ledger.ts";
import { MAX_PACKED_BYTES, pack, unpack } from "./storage.ts";

const READS = 3;

/** Undefined if the document is missing or damaged. */
export async function readDocument(client: Client, ledger: Ledger, part: string): Promise<unknown> {
  // A reader has no lock, so the pieces can be replaced while it reads them.
  for (let attempt = 0; attempt < READS; attempt++) {
    const first = await readVariable(client, ledger.place(part));
    if (!first) return undefined;
    const { slot, more = "0", data = "" } = first.Items;
    const names = Array.from({ length: Math.min(Number(more) || 0, 1000) }, (_, at) => `${part}/${slot}/${at}`);
    const others = await Promise.all(names.map((name) => readVariable(client, ledger.place(name))));
    const whole = data + others.map((piece) => piece?.Items.data ?? "").join("");
    const value = unpack(first.Path, { ...first.Items, data: whole });
    if (value !== undefined || names.length === 0) return value;
  }
  return undefined;
}

/** The caller holds the lock. */
export async function writeDocument(client: Client, ledger: Ledger, part: string, value: unknown): Promise<void> {
  const { format = "", data } = pack(value);
  const pieces: string[] = [];
  for (let at = 0; at < data.length; at += MAX_PACKED_BYTES) pieces.push(data.slice(at, at + MAX_PACKED_BYTES));
  const [first = "", ...others] = pieces;

  const oldPieces = piecesOf(ledger, part);
  const slotInUse = oldPieces.length > 0 ? (await readVariable(client, ledger.place(part)))?.Items.slot : undefined;
  const slot = slotInUse === "a" ? "b" : "a";
  const put = async (name: string, items: Record<string, string>): Promise<void> => {
    ledger.parts.set(name, await putVariable(client, ledger.place(name), items, ledger.parts.get(name) ?? 0));
  };
  const newPieces = others.map((_, at) => `${part}/${slot}/${at}`);
  await Promise.all(newPieces.map((name, at) => put(name, { format, data: others[at] ?? "" })));
  await put(part, { format, data: first, ...(others.length > 0 && { slot, more: String(others.length) }) });
  for (const name of oldPieces) if (!newPieces.includes(name)) await deletePart(client, ledger, name);
}

/** The caller holds the lock. */
export async function deleteDocument(client: Client, ledger: Ledger, part: string): Promise<void> {
  for (const name of [part, ...piecesOf(ledger, part)]) await deletePart(client, ledger, name);
}

function piecesOf(ledger: Ledger, part: string): string[] {
  return [...ledger.parts.keys()].filter((name) => name.startsWith(`${part}/`));
}

async function deletePart(client: Client, ledger: Ledger, name: string): Promise<void> {
  const index = ledger.parts.get(name);
  if (index !== undefined) await deleteVariable(client, ledger.place(name), index);
  ledger.parts.delete(name);
}
