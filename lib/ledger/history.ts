import type { Address } from "../core/address.ts";
import { putVariable, readVariable } from "../nomad/api/variables.ts";
import type { Client } from "../nomad/client.ts";
import type { Ledger } from "./ledger.ts";
import { MAX_PACKED_BYTES, pack, unpack } from "./storage.ts";

/** One past run. */
export interface HistoryRecord {
  time: string;
  who: string;
  command: string;
  commit?: string;
  /** Its number, if it was a release. */
  release?: number;
  /** For a release: the folder differed from `commit`. */
  uncommitted?: boolean;
  /** For a rollback: the release that it returned to. */
  restores?: number;
  /** It failed with `--atomic`. `changes` then ends with the steps that undid it. */
  undone?: true;
  result: "succeeded" | "failed" | "stopped";
  /** How many steps it had; `changes` may list fewer. */
  total: number;
  changes: { address: Address; action: string; result: string }[];
}

const MOST_RUNS = 50;
const MOST_CHANGES = 40;

/** Newest first. History is a help and no more, so a damaged one reads as empty. */
export async function readHistory(
  client: Client,
  ledger: Ledger,
): Promise<{ records: HistoryRecord[]; index: number }> {
  const stored = await readVariable(client, ledger.place("history"));
  const records = stored && unpack(stored.Path, stored.Items);
  return { records: Array.isArray(records) ? (records as HistoryRecord[]) : [], index: stored?.ModifyIndex ?? 0 };
}

/** Adds the record, unless `isNews` finds that the earlier ones, newest first, tell it all. */
export async function appendHistory(
  client: Client,
  ledger: Ledger,
  record: HistoryRecord,
  isNews: (earlier: HistoryRecord[]) => boolean,
): Promise<void> {
  const { records, index } = await readHistory(client, ledger);
  if (!isNews(records)) return;
  const failuresFirst = record.changes.toSorted((a, b) => Number(a.result === "done") - Number(b.result === "done"));
  const changes = record.changes.length > MOST_CHANGES ? failuresFirst.slice(0, MOST_CHANGES) : record.changes;
  const kept = [{ ...record, changes }, ...records].slice(0, MOST_RUNS);
  while (kept.length > 1 && pack(kept).data.length > MAX_PACKED_BYTES) kept.pop();
  await putVariable(client, ledger.place("history"), pack(kept), index);
}
