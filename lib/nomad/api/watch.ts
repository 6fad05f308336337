import type { Address } from "../../core/address.ts";
import type { Client } from "../client.ts";
import { type JobStub, jobAddress } from "./jobs.ts";
import type { VariableStub } from "./variables.ts";

/** A list at one moment. */
export interface ListState {
  /** Each object's modify index. */
  indexes: Map<Address, number>;
  /** The index to block on for the next change. */
  listIndex: number;
}

export interface BlockingQuery {
  /** Nomad answers once the list's index is past this one, or after `waitMs`. With 0 it answers at once. */
  afterIndex: number;
  waitMs: number;
  signal: AbortSignal;
}

/** Blocking queries need only the right to list, on every version. The event stream has no variables before 2.0. */
export type WatchedList = (client: Client, query: BlockingQuery) => Promise<ListState>;

export const watchJobs = watchedList<JobStub>("/v1/jobs", (job) => [jobAddress(job), job.JobModifyIndex]);

export const watchVariables = watchedList<VariableStub>("/v1/vars", ({ Namespace, Path, ModifyIndex }) => [
  `variable/${Namespace}/${Path}`,
  ModifyIndex,
]);

function watchedList<Stub>(path: string, entryOf: (stub: Stub) => [Address, number]): WatchedList {
  return async (client, { afterIndex, waitMs, signal }) => {
    const { value, headers } = await client.send<Stub[] | null>({
      method: "GET",
      path,
      query: { namespace: "*", index: afterIndex, wait: `${waitMs}ms` },
      repeatable: false,
      isList: true,
      // Nomad adds up to a sixteenth to the wait, so that blocked queries do not all end at once.
      extraMs: waitMs * 1.1,
      signal,
    });
    return { indexes: new Map((value ?? []).map(entryOf)), listIndex: Number(headers.get("X-Nomad-Index")) || 1 };
  };
}
