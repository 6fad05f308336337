import type { Client } from "../client.ts";
import type { AclBindingRule } from "./acl.ts";

export type BindingRuleSpec = Pick<AclBindingRule, "Description" | "AuthMethod" | "Selector" | "BindType" | "BindName">;

/** The list leaves out what each rule binds. */
export function listBindingRules(client: Client): Promise<AclBindingRule[]> {
  return client.list<AclBindingRule>("/v1/acl/binding-rules");
}

export function readBindingRule(client: Client, id: string): Promise<AclBindingRule | undefined> {
  return client.find<AclBindingRule>(`/v1/acl/binding-rule/${id}`);
}

/** It is never sent twice, since each request makes another rule. */
export async function createBindingRule(client: Client, spec: BindingRuleSpec): Promise<void> {
  await client.write({ method: "POST", path: "/v1/acl/binding-rule", body: spec, repeatable: false });
}

export async function updateBindingRule(client: Client, id: string, spec: BindingRuleSpec): Promise<void> {
  const body = { ...spec, ID: id };
  await client.write({ method: "POST", path: `/v1/acl/binding-rule/${id}`, body, repeatable: true });
}

export async function deleteBindingRule(client: Client, id: string): Promise<void> {
  await client.write({ method: "DELETE", path: `/v1/acl/binding-rule/${id}`, repeatable: true });
}
