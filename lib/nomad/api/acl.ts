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
