import type { Cluster } from "./cluster.ts";

export const READ = 'namespace "default" {\n  policy = "read"\n}\n';
export const NODE_READ = 'node {\n  policy = "read"\n}\n';

/** A block whose settings are plain values. `more` is HCL, written as it is. */
export function block(head: string, values: Record<string, unknown>, more = "") {
  const lines = Object.entries(values).map(([name, value]) => `  ${name} = ${JSON.stringify(value)}\n`);
  return `${head} {\n${lines.join("")}${more}}\n`;
}

export const policy = (name: string, rules = READ, more = "") => block(`acl_policy "${name}"`, { rules }, more);
export const role = (name: string, ...policies: string[]) => block(`acl_role "${name}"`, { policies });
export const deliver = (path: string, key = "token") => block("deliver", { path, key });
export const token = (name: string, values: Record<string, unknown>, ...deliveries: string[]) =>
  block(`acl_token "${name}"`, values, deliveries.join(""));

export function putPolicy(cluster: Cluster, Name: string, Rules = READ, more = {}) {
  return cluster.api("POST", `/v1/acl/policy/${Name}`, { Name, Rules, ...more });
}

/** Every token whose name starts with this word, oldest first, with its secret. */
export async function tokensNamed(cluster: Cluster, name: string) {
  const stubs: { Name: string; AccessorID: string; CreateIndex: number }[] = await cluster.get("/v1/acl/tokens");
  const named = stubs.filter(({ Name }) => Name.split(" ")[0] === name).sort((a, b) => a.CreateIndex - b.CreateIndex);
  return Promise.all(named.map(({ AccessorID }) => cluster.get(`/v1/acl/token/${AccessorID}`)));
}

export async function secretsOf(cluster: Cluster, name: string): Promise<string[]> {
  return (await tokensNamed(cluster, name)).map(({ SecretID }) => SecretID);
}

export async function itemsAt(cluster: Cluster, path: string) {
  return (await cluster.get(`/v1/var/${path}`))?.Items;
}

export async function ledgerPaths(cluster: Cluster, project: string): Promise<string[]> {
  return (await cluster.get(`/v1/vars?prefix=hlx/${project}/`)).map(({ Path }) => Path);
}

export async function deleteLedger(cluster: Cluster, project: string) {
  for (const path of await ledgerPaths(cluster, project)) await cluster.api("DELETE", `/v1/var/${path}`);
}
