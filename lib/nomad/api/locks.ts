// The requests behind a lock on a variable. They use `send` rather than `write`, because a write first checks that
// the lock is held.
import type { Scoped } from "../../core/address.ts";
import { type Client, isAbsent } from "../client.ts";
import type { Items, Variable } from "./variables.ts";

/** An operation is named by a parameter with no value. */
export type LockQuery = { cas?: number; "lock-acquire"?: ""; "lock-renew"?: ""; "lock-release"?: "" };

export interface LockBody {
  Items?: Items;
  Lock?: { ID: string | undefined; TTL?: string; LockDelay?: string };
}

/** `serverTime` is in milliseconds, and is undefined if the reply has no date. */
export async function readLockVariable(
  client: Client,
  { namespace, name }: Scoped,
): Promise<{ variable: Variable; serverTime: number | undefined } | undefined> {
  try {
    const path = `/v1/var/${name}`;
    const reply = await client.send<Variable>({ method: "GET", path, query: { namespace }, repeatable: true });
    return { variable: reply.value, serverTime: Date.parse(reply.headers.get("date") ?? "") || undefined };
  } catch (error) {
    if (isAbsent(error)) return undefined;
    throw error;
  }
}

export async function putLockVariable(
  client: Client,
  where: Scoped,
  query: LockQuery,
  body: LockBody,
): Promise<Variable> {
  const { value } = await client.send<Variable>({
    method: "PUT",
    path: `/v1/var/${where.name}`,
    query: { namespace: where.namespace, ...query },
    body: { Namespace: where.namespace, Path: where.name, ...body },
    repeatable: true,
  });
  return value;
}

export async function deleteLockVariable(client: Client, { namespace, name }: Scoped, cas: number): Promise<void> {
  await client.send({ method: "DELETE", path: `/v1/var/${name}`, query: { namespace, cas }, repeatable: true });
}
