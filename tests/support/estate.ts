import { expect } from "bun:test";
import { block, deliver, itemsAt, policy, role, secretsOf, token } from "./acl.ts";
import { atLeast, type Cluster } from "./cluster.ts";
import { namespace, nodePool, service, variable } from "./jobs.ts";
import { project } from "./project.ts";

/** It verifies nothing: nobody holds its private half. */
const PUBLIC_KEY = `-----BEGIN PUBLIC KEY-----
MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAExIeDtHzEQTkd/6WBhHZ8+DR2cN2V
GFajS3pY4a8esTHhwF9NEG4s5G3m9o4so4LlYZ3vZgAax7Td6horKzKzHg==
-----END PUBLIC KEY-----
`;

export const SUBMIT = ["apply", "--yes", "--detach", "--allow-mass-purge"];
export const DESTROY = ["destroy", "--yes"];

/**
 * One object of every kind that needs no client, each with `name` in its own. Revision 2 changes them all,
 * moves the binding rule to another method, and delivers the token under one more key.
 */
export function everyKind(name: string, revision = 1): Record<string, string> {
  const note = `r${revision}`;
  const deliveries = [deliver(`${name}/token`), ...(revision > 1 ? [deliver(`${name}/token`, "copy")] : [])];
  const rights = { roles: [name], grace: "0s", ...(revision > 1 && { policies: [name] }) };
  const method = block(
    `acl_auth_method "${name}"`,
    { type: "JWT", max_token_ttl: `${revision}h` },
    block("config", { jwt_validation_pub_keys: [PUBLIC_KEY] }),
  );
  // Deleting a method deletes its rules, which would hide an orphan. So the rule's method is not the project's.
  const rule = block(`acl_binding_rule "${name}"`, {
    auth_method: `standing-${revision}`,
    bind_type: "role",
    bind_name: name,
    description: name,
  });
  return {
    "space.namespace.hcl": namespace(name, note),
    "job.nomad.hcl": service(name, { namespace: name, datacenter: "nowhere", env: { NOTE: note } }),
    "settings.nv.hcl": variable(`${name}/settings`, { note }, name),
    "policy.hcl": policy(name, undefined, `description = "${note}"\n`),
    "role.hcl": revision > 1 ? block(`acl_role "${name}"`, { policies: [name], description: note }) : role(name, name),
    "token.hcl": token(name, rights, ...deliveries),
    ...(atLeast("1.5") && { "method.hcl": method, "rule.hcl": rule }),
    ...(atLeast("1.6") && { "pool.hcl": nodePool(name, note) }),
  };
}

/** The auth methods that the rules of `everyKind` belong to. */
export async function addStandingMethods(cluster: Cluster) {
  for (const Name of atLeast("1.5") ? ["standing-1", "standing-2"] : []) {
    const Config = { JWTValidationPubKeys: [PUBLIC_KEY] };
    await cluster.api("POST", "/v1/acl/auth-method", {
      Name,
      Type: "JWT",
      TokenLocality: "local",
      MaxTokenTTL: "1h",
      Config,
    });
  }
}

export type Estate = ReturnType<typeof estate>;

/** A project whose objects all carry its name, so that what it left in a shared cluster can be found without hlx. */
export function estate(
  cluster: Cluster,
  filesOf: (name: string, revision: number) => Record<string, string> = everyKind,
) {
  const name = `e${crypto.randomUUID().slice(0, 8)}`;
  const app = project(cluster, filesOf(name, 1), name);
  const stubs = async (path: string) =>
    ((await cluster.get(path)) ?? []).filter((stub: object) => JSON.stringify(stub).includes(name));

  /** What the cluster holds of it, as one line for each object, the ledger's variables included. */
  async function remains(): Promise<string[]> {
    const lists = {
      job: "/v1/jobs?namespace=*",
      variable: "/v1/vars?namespace=*",
      namespace: "/v1/namespaces",
      acl_policy: "/v1/acl/policies",
      acl_role: "/v1/acl/roles",
      acl_token: "/v1/acl/tokens",
      csi_volume: "/v1/volumes?type=csi&namespace=*",
      ...(atLeast("1.5") && { acl_auth_method: "/v1/acl/auth-methods", acl_binding_rule: "/v1/acl/binding-rules" }),
      ...(atLeast("1.6") && { node_pool: "/v1/node/pools" }),
      ...(atLeast("1.10") && { host_volume: "/v1/volumes?type=host&namespace=*" }),
    };
    const found = Object.entries(lists).map(async ([kind, path]) =>
      (await stubs(path)).map(({ Path }) => (Path ? `${kind} ${Path.replaceAll(name, "NAME")}` : kind)),
    );
    return (await Promise.all(found)).flat().sort();
  }
  const objects = async () => (await remains()).filter((line) => !line.startsWith("variable hlx/"));

  return {
    ...app,
    remains,
    objects,
    revise(revision = 2) {
      for (const [file, text] of Object.entries(filesOf(name, revision))) app.write(file, text);
    },
    /** The cluster holds `expected` once each, a full comparison finds nothing, and the one token is delivered. */
    async expectSettled(expected: string[]) {
      expect(await objects()).toEqual(expected);
      expect(await app.changes("--full")).toEqual([]);
      if (!expected.includes("acl_token")) return;
      const delivered = new Set(Object.values<string>(await itemsAt(cluster, `${name}/token`)));
      expect(await secretsOf(cluster, name)).toEqual([...delivered]);
    },
    async expectDestroyed(...flags: string[]) {
      await app.must([...DESTROY, ...flags]);
      expect(await remains()).toEqual([]);
    },
  };
}

/** What `objects` gives once `everyKind` is applied. */
export const ALL_OBJECTS = [
  ...["acl_policy", "acl_role", "acl_token", "job", "namespace", "variable NAME/settings", "variable NAME/token"],
  ...(atLeast("1.5") ? ["acl_auth_method", "acl_binding_rule"] : []),
  ...(atLeast("1.6") ? ["node_pool"] : []),
].sort();
