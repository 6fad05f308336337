import { type Client, segment } from "../client.ts";

export interface NamespaceAccess {
  Default?: string;
  Allowed?: string[];
  Denied?: string[];
}

export interface NamespaceSpec {
  Name: string;
  Description?: string;
  Quota?: string;
  Meta?: Record<string, string>;
  Capabilities?: Record<string, string[] | undefined>;
  NodePoolConfiguration?: NamespaceAccess;
  VaultConfiguration?: NamespaceAccess;
  ConsulConfiguration?: NamespaceAccess;
  RequiredExtraClaims?: Record<string, string>;
  OptionalExtraClaims?: Record<string, string>;
}

export interface Namespace extends NamespaceSpec {
  ModifyIndex: number;
}

export function listNamespaces(client: Client): Promise<Namespace[]> {
  return client.list<Namespace>("/v1/namespaces");
}

export function readNamespace(client: Client, name: string): Promise<Namespace | undefined> {
  return client.find<Namespace>(namespacePath(name));
}

export async function putNamespace(client: Client, spec: NamespaceSpec): Promise<void> {
  await client.write({ method: "POST", path: namespacePath(spec.Name), body: spec, repeatable: true });
}

export async function deleteNamespace(client: Client, name: string): Promise<void> {
  await client.write({ method: "DELETE", path: namespacePath(name), repeatable: true });
}

function namespacePath(name: string): string {
  return `/v1/namespace/${segment(name)}`;
}
