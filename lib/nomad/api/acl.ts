import { type Client, segment } from "../client.ts";
import type { Cluster } from "../cluster.ts";

export interface AclPolicy {
  Name: string;
  Description: string;
  Rules: string;
  JobACL?: { Namespace: string; JobID: string; Group: string; Task: string } | null;
  ModifyIndex: number;
}

export interface AclRole {
  ID: string;
  Name: string;
  Description: string;
  Policies: { Name: string }[] | null;
  ModifyIndex: number;
}

/** What the token list shows. */
export interface AclTokenStub {
  AccessorID: string;
  Name: string;
  Type: "client" | "management";
  Policies: string[] | null;
  Roles?: { ID: string; Name: string }[] | null;
  Global: boolean;
  CreateTime: string;
  ExpirationTime?: string | null;
  CreateIndex: number;
  ModifyIndex: number;
}

export interface AclToken extends AclTokenStub {
  SecretID: string;
  /** Nanoseconds, or a Go duration, by version. */
  ExpirationTTL?: number | string;
}

export interface AclAuthMethod {
  Name: string;
  Type: string;
  TokenLocality: string;
  TokenNameFormat?: string;
  MaxTokenTTL: number | string;
  Default: boolean;
  Config: Record<string, unknown> | null;
  ModifyIndex: number;
}

export interface AclBindingRule {
  ID: string;
  Description: string;
  AuthMethod: string;
  Selector: string;
  BindType: string;
  BindName: string;
  CreateIndex: number;
  ModifyIndex: number;
}

export function listRoles(cluster: Cluster): Promise<AclRole[]> {
  return cluster.once("roles", () => cluster.client.list<AclRole>("/v1/acl/roles"));
}

export function listTokens(cluster: Cluster): Promise<AclTokenStub[]> {
  return cluster.once("tokens", () => listTokensAfresh(cluster.client));
}

export function readToken(client: Client, accessor: string): Promise<AclToken | undefined> {
  return client.find<AclToken>(`/v1/acl/token/${accessor}`);
}

export function listTokensAfresh(client: Client): Promise<AclTokenStub[]> {
  return client.list<AclTokenStub>("/v1/acl/tokens");
}

export function listPolicies(cluster: Cluster): Promise<AclPolicy[]> {
  return cluster.once("policies", () => cluster.client.list<AclPolicy>("/v1/acl/policies"));
}

export function readPolicy(client: Client, name: string): Promise<AclPolicy | undefined> {
  return client.find<AclPolicy>(`/v1/acl/policy/${segment(name)}`);
}

export async function putPolicy(client: Client, policy: Omit<AclPolicy, "ModifyIndex">): Promise<void> {
  const path = `/v1/acl/policy/${segment(policy.Name)}`;
  await client.write({ method: "POST", path, body: policy, repeatable: true });
}

export async function deletePolicy(client: Client, name: string): Promise<void> {
  await client.write({ method: "DELETE", path: `/v1/acl/policy/${segment(name)}`, repeatable: true });
}

export function readRoleByName(client: Client, name: string): Promise<AclRole | undefined> {
  return client.find<AclRole>(`/v1/acl/role/name/${segment(name)}`);
}

/** Updates the role that has `id`, or without one, creates a role. */
export async function putRole(client: Client, role: Omit<AclRole, "ID" | "ModifyIndex">, id?: string): Promise<void> {
  const path = id === undefined ? "/v1/acl/role" : `/v1/acl/role/${id}`;
  await client.write({ method: "POST", path, body: { ...role, ID: id }, repeatable: id !== undefined });
}

export async function deleteRole(client: Client, id: string): Promise<void> {
  await client.write({ method: "DELETE", path: `/v1/acl/role/${id}`, repeatable: true });
}

/** What a token may do, as a write names it. */
export interface TokenRights {
  Type: AclToken["Type"];
  Policies: string[];
  Roles: { Name: string }[];
}

/** It is never sent twice, since each request makes another token. */
export function createToken(
  client: Client,
  token: TokenRights & Pick<AclToken, "Name" | "Global" | "ExpirationTTL">,
): Promise<AclToken> {
  return client.write<AclToken>({ method: "POST", path: "/v1/acl/token", body: token, repeatable: false });
}

/** Keeps the secret. The rest of the token is sent back as it is stored, or Nomad would erase its expiry. */
export async function updateTokenRights(client: Client, accessor: string, rights: TokenRights): Promise<AclToken> {
  const path = `/v1/acl/token/${accessor}`;
  const stored = await client.get<AclToken>(path);
  return client.write<AclToken>({ method: "POST", path, body: { ...stored, ...rights }, repeatable: true });
}

export async function deleteToken(client: Client, accessor: string): Promise<void> {
  await client.write({ method: "DELETE", path: `/v1/acl/token/${accessor}`, repeatable: true });
}

/** Makes `secret` the cluster's first management token. */
export async function sendBootstrapSecret(client: Client, secret: string): Promise<void> {
  const body = { BootstrapSecret: secret };
  await client.write({ method: "POST", path: "/v1/acl/bootstrap", body, repeatable: true });
}
