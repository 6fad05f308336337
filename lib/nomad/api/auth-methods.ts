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
