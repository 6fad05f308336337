import type { Scoped } from "../../core/address.ts";
import { canonical } from "../../core/digest.ts";
import type { Client } from "../client.ts";
import type { Cluster } from "../cluster.ts";
import { isConflict, unlessDenied } from "../failure.ts";

export type Items = Record<string, string>;

export interface VariableStub {
  Namespace: string;
  Path: string;
  ModifyIndex: number;
  /** Nanoseconds, by the server's clock. */
  ModifyTime: number;
}

export interface Variable extends VariableStub {
  Items: Items;
  /** Shown to management tokens only. */
  Lock?: { ID: string } | null;
}

export function listVariables(cluster: Cluster): Promise<VariableStub[]> {
  return cluster.once("variables", () => cluster.client.list<VariableStub>("/v1/vars", { namespace: "*" }));
}

/** `namespace` may be "*". */
export function listVariablesUnder(client: Client, namespace: string, prefix?: string): Promise<VariableStub[]> {
  return client.list<VariableStub>("/v1/vars", { namespace, prefix });
}

export function readVariable(client: Client, { namespace, name }: Scoped): Promise<Variable | undefined> {
  return client.find<Variable>(`/v1/var/${name}`, { namespace });
}

/** Writes only over the version at index `cas` (0: none yet), and returns the new index. */
export async function putVariable(client: Client, where: Scoped, items: Items, cas: number): Promise<number> {
  const { namespace, name } = where;
  try {
    const written = await client.write<Partial<Variable> | null>({
      method: "PUT",
      path: `/v1/var/${name}`,
      query: { namespace, cas },
      body: { Namespace: namespace, Path: name, Items: items },
      repeatable: true,
    });
    return written?.ModifyIndex ?? 0;
  } catch (error) {
    // When a reply is lost, the retry conflicts with the write that it repeats.
    const live = isConflict(error) ? await unlessDenied(readVariable(client, where)) : undefined;
    if (live && canonical(live.Items) === canonical(items)) return live.ModifyIndex;
    throw error;
  }
}

export async function deleteVariable(client: Client, where: Scoped, cas: number): Promise<void> {
  const query = { namespace: where.namespace, cas };
  try {
    await client.write({ method: "DELETE", path: `/v1/var/${where.name}`, query, repeatable: true });
  } catch (error) {
    // Deleting what is already gone is a conflict too.
    if (!isConflict(error) || (await readVariable(client, where))) throw error;
  }
}
