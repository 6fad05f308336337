import { type Client, segment } from "../client.ts";
import type { AclAuthMethod } from "./acl.ts";

export function listAuthMethods(client: Client): Promise<AclAuthMethod[]> {
  return client.list<AclAuthMethod>("/v1/acl/auth-methods");
}

/** In an update, Nomad keeps each field that `method` leaves out, except `Default`. */
export async function putAuthMethod(
  client: Client,
  method: Pick<AclAuthMethod, "Name" | "Default">,
  exists: boolean,
): Promise<void> {
  const path = exists ? `/v1/acl/auth-method/${segment(method.Name)}` : "/v1/acl/auth-method";
  await client.write({ method: "POST", path, body: method, repeatable: true });
}

export function readAuthMethod(client: Client, name: string): Promise<AclAuthMethod | undefined> {
  return client.find<AclAuthMethod>(`/v1/acl/auth-method/${segment(name)}`);
}

export async function deleteAuthMethod(client: Client, name: string): Promise<void> {
  await client.write({ method: "DELETE", path: `/v1/acl/auth-method/${segment(name)}`, repeatable: true });
}
