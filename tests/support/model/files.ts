// Writes the model's objects as the files that a user would.
import { generateKeyPairSync } from "node:crypto";
import { block, deliver, READ, token } from "../acl.ts";
import { csiVolume } from "../csi-volumes.ts";
import type { keyHolder } from "../encrypt.ts";
import { namespace, nodePool, service, variable } from "../jobs.ts";
import { isScaled, type Thing } from "./model.ts";

/** Every secret value starts with this, so that one search finds any leak. */
export const MARKER = "marker-5f3c9a-";

export const PUBLIC_KEY = generateKeyPairSync("ec", { namedCurve: "P-256" })
  .publicKey.export({ type: "spki", format: "pem" })
  .toString();

/** How a file is kept. None of it may change what the file means. */
export interface Form {
  dir: string;
  comment: number;
  cipher?: "age" | "sops";
}

export const nameIn = (address: string) => address.split("/").at(-1) as string;

export function namesOf({ refers }: Thing, kind: string) {
  return refers.filter((address) => address.startsWith(`${kind}/`)).map(nameIn);
}

export function hclOf(thing: Thing): string {
  const { name, value } = thing;
  switch (thing.kind) {
    case "namespace":
      return namespace(name, value);
    case "node_pool":
      return nodePool(name, value);
    case "acl_policy":
      return block(`acl_policy "${name}"`, { rules: READ.replace("default", `n${value}`) });
    case "acl_role":
      return block(`acl_role "${name}"`, { description: value, policies: namesOf(thing, "acl_policy") });
    case "acl_token": {
      const rights = { policies: namesOf(thing, "acl_policy"), roles: namesOf(thing, "acl_role") };
      return token(name, rights, deliver(`${name}-delivered`));
    }
    case "delivery":
      throw new Error("A delivery is declared by its token's file");
    case "acl_auth_method": {
      const config = block("config", { jwt_validation_pub_keys: [PUBLIC_KEY], bound_audiences: [value] });
      return block(`acl_auth_method "${name}"`, { type: "JWT", max_token_ttl: "5m" }, config);
    }
    case "acl_binding_rule": {
      const [auth_method] = namesOf(thing, "acl_auth_method");
      return block(`acl_binding_rule "${name}"`, { auth_method, bind_type: "management", description: value });
    }
    case "variable":
      return variable(name, { password: MARKER + value }, thing.namespace);
    case "csi_volume":
      return csiVolume(name, { more: block("mount_options", { fs_type: value }) + block("secrets", { key: MARKER }) });
    case "host_volume":
      return `type = "host"\nname = "${name}"\nplugin_id = "mkdir"\n${block("parameters", { mode: `07${value}0` })}`;
    case "job":
      // With no node and no deployment, a job starts no task and can be scaled at any moment.
      return service(name, {
        namespace: thing.namespace,
        pool: namesOf(thing, "node_pool")[0],
        datacenter: "nowhere",
        count: 1,
        update: { max_parallel: 0 },
        env: { VALUE: value, DB_PASSWORD: MARKER + value },
        group: isScaled(thing) ? block("scaling", { ...(name.endsWith("2") && { min: 1 }), max: 9 }) : undefined,
      });
  }
}

const ENDINGS: Record<string, string> = { namespace: "namespace.hcl", variable: "nv.hcl", job: "nomad.hcl" };

export async function fileOf(thing: Thing, form: Form, keys: Awaited<ReturnType<typeof keyHolder>>) {
  const stem = `${form.dir}/${thing.namespace}-${thing.name}`;
  if (form.cipher === "sops") {
    const plain = { Path: thing.name, Namespace: thing.namespace, Items: { password: MARKER + thing.value } };
    return { path: `${stem}.nv.json`, content: await keys.sops("plain.json", JSON.stringify(plain)) };
  }
  const path = `${stem}.${ENDINGS[thing.kind] ?? "hcl"}`;
  const text = `# Comment ${form.comment}\n${hclOf(thing)}`;
  return form.cipher === "age" ? { path: `${path}.age`, content: await keys.age(text) } : { path, content: text };
}
