// A write counts once it reads back.

import { afterAll, beforeAll, beforeEach, describe, expect, test } from "bun:test";
import { generateKeyPairSync } from "node:crypto";
import { block, NODE_READ, policy, READ, role, token } from "../support/acl.ts";
import { atLeast, useCluster } from "../support/cluster.ts";
import { namespace, nodePool, parameterized, service, variable } from "../support/jobs.ts";
import { project, runJob } from "../support/project.ts";
import { type ProxiedRequest, startProxy } from "../support/proxy.ts";
import { placesIn } from "../support/workbench.ts";

const cluster = useCluster();
let proxy: Awaited<ReturnType<typeof startProxy>>;
beforeAll(async () => {
  proxy = await startProxy(cluster);
});
beforeEach(() => proxy.reset());
afterAll(() => proxy.stop());

const APPLY = ["apply", "--yes", "--detach"];
const { publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const KEY = publicKey.export({ type: "spki", format: "pem" });

const method = (name: string, config: Record<string, unknown> = {}, max_token_ttl = "1h") =>
  block(
    `acl_auth_method "${name}"`,
    { type: "JWT", max_token_ttl },
    block("config", { jwt_validation_pub_keys: [KEY], ...config }),
  );

test("a meta key with an empty value is added, renamed and removed", async () => {
  const app = project(cluster);
  for (const meta of [{}, { frozen: "" }, { thawed: "" }, {}]) {
    app.write("flags.namespace.hcl", namespace("flags") + block("meta", meta));
    await app.apply();
    expect((await cluster.get("/v1/namespace/flags")).Meta ?? {}).toEqual(meta);
    expect(await app.changes("--full")).toEqual([]);
  }
});

// Nomad skips a write whose hash is the stored one, and hashes the fields with nothing between them.
describe("an edit that Nomad's hash does not tell from the old object", () => {
  async function applyEdit(before: string, after: string) {
    const app = project(cluster, { "acl.hcl": before });
    await app.apply();
    app.write("acl.hcl", after);
    await app.apply();
    expect(await app.changes("--full")).toEqual([]);
  }

  test.skipIf(!atLeast("1.5"))("lands on an auth method", async () => {
    const groups = { groups: "groups" };
    await applyEdit(method("claims", { claim_mappings: groups }), method("claims", { list_claim_mappings: groups }));
    const { Config } = await cluster.get("/v1/acl/auth-method/claims");
    expect([Config.ClaimMappings ?? {}, Config.ListClaimMappings]).toEqual([{}, groups]);
  });

  test("lands on a role", async () => {
    const policies = ["a", "ab", "bc", "c"].map((name) => policy(name)).join("");
    await applyEdit(policies + role("split", "a", "bc"), policies + role("split", "ab", "c"));
    expect(await cluster.get("/v1/acl/role/name/split")).toMatchObject({
      Description: "",
      Policies: [{ Name: "ab" }, { Name: "c" }],
    });
  });
});

describe("a write that is acknowledged but not stored", () => {
  interface Kind {
    path: RegExp;
    /** The folder, in two versions. */
    files(version: "one" | "two"): Record<string, string>;
    since?: string;
  }
  const rule = (description: string) =>
    block('acl_binding_rule "lost"', { auth_method: "ruled", bind_type: "management", description });
  const KINDS: Record<string, Kind> = {
    "job/default/lost": {
      path: /^\/v1\/job\/lost$/,
      files: (VERSION) => ({ "a.nomad": service("lost", { env: { VERSION } }) }),
    },
    "variable/default/lost": {
      path: /^\/v1\/var\/lost$/,
      files: (version) => ({ "a.nv.hcl": variable("lost", { version }) }),
    },
    "namespace/lost": {
      path: /^\/v1\/namespace\//,
      files: (version) => ({ "a.namespace.hcl": namespace("lost", version) }),
    },
    "node_pool/lost": {
      path: /^\/v1\/node\/pool/,
      files: (version) => ({ "pool.hcl": nodePool("lost", version) }),
      since: "1.6",
    },
    "acl_policy/lost": {
      path: /^\/v1\/acl\/policy\//,
      files: (version) => ({ "acl.hcl": policy("lost", version === "one" ? READ : NODE_READ) }),
    },
    "acl_role/lost": {
      path: /^\/v1\/acl\/role/,
      files: (version) => ({ "acl.hcl": policy("one") + policy("two") + role("lost", version) }),
    },
    "acl_token/lost": {
      path: /^\/v1\/acl\/token/,
      files: (version) => ({
        "acl.hcl": policy("t-one") + policy("t-two") + token("lost", { policies: [`t-${version}`] }),
      }),
    },
    "acl_auth_method/lost": {
      path: /^\/v1\/acl\/auth-method/,
      files: (version) => ({ "acl.hcl": method("lost", { bound_audiences: [version] }) }),
      since: "1.5",
    },
    "acl_binding_rule/lost": {
      path: /^\/v1\/acl\/binding-rule/,
      files: (version) => ({ "acl.hcl": method("ruled") + rule(version) }),
      since: "1.5",
    },
  };

  /** Echoes each such write, as Nomad does, with an index that no object has. */
  function swallow(path: RegExp, methods: string[]) {
    proxy.fault = (request: ProxiedRequest) => {
      if (!methods.includes(request.method) || !path.test(request.path)) return undefined;
      const reply = { ...JSON.parse(request.body || "{}"), ModifyIndex: 1e9, JobModifyIndex: 1e9 };
      return { status: 200, body: JSON.stringify(reply) };
    };
  }

  for (const [address, { path, files, since = "1.4" }] of Object.entries(KINDS)) {
    test.skipIf(!atLeast(since))(`fails for ${address}, and the next run mends it`, async () => {
      const app = project(proxy, files("one"));
      await app.submit();
      for (const [file, text] of Object.entries(files("two"))) app.write(file, text);

      swallow(path, ["POST", "PUT"]);
      const lost = await app.run(APPLY);
      expect(lost.code, lost.output).toBe(1);
      expect(lost.output).toContain(`Nomad accepted the write to ${address}, but`);

      proxy.reset();
      expect(await app.changes()).toEqual([`update ${address}`]);
      await app.submit();
      expect(await app.changes("--full")).toEqual([]);

      if (address.startsWith("job/")) return;
      swallow(path, ["DELETE"]);
      const kept = await app.run(["destroy", "--yes"]);
      expect(kept.code, kept.output).toBe(1);
      expect(kept.output).toContain("but still has it");
    });
  }
});

describe("a name that collides with an endpoint", () => {
  const volume = (id: string) =>
    `type = "csi"\nid = "${id}"\nplugin_id = "p"\ncapability {\naccess_mode = "single-node-writer"\nattachment_mode = "file-system"\n}\n`;

  test("is refused before anything is written, by validate too", async () => {
    await runJob(cluster, parameterized("backup"));
    const app = project(cluster, {
      "a.nomad": parameterized("backup/dispatch"),
      "b.nomad": service("backup/versions"),
      "c.nomad": service(".."),
      "d.hcl": policy("self"),
      "e.volume.hcl": volume("data/create"),
    });
    for (const command of ["validate", "plan"]) {
      const places = placesIn((await app.run([command, "--format", "json"])).json());
      expect(places.filter((place: string) => !place.startsWith("plugin-missing"))).toEqual(
        ["a.nomad", "b.nomad", "c.nomad", "d.hcl", "e.volume.hcl"].map((file) => `name-reserved ${file}:1`),
      );
    }
    expect((await app.run([...APPLY, "--keep-going"])).code).toBe(1);
    expect((await cluster.get("/v1/jobs?prefix=backup")).map(({ ID }) => ID)).toEqual(["backup"]);
  });

  test("is left out of an import", async () => {
    await runJob(cluster, service("odd/plan"));
    const { output } = await project(cluster).run(["import", "out", "--target", "job/default/odd/plan"]);
    expect(output).toContain('takes this ID for "plan" on the job "odd"');
  });

  test("does not stop names that only look like one", async () => {
    const ids = ["dispatch", "team/web", "team/redispatch", "plan/web", "a?b#c%d"];
    const app = project(cluster, {
      ...Object.fromEntries(ids.map((id, at) => [`${at}.nomad`, service(id)])),
      "acl.hcl": policy("myself") + role("name", "myself") + token("self", { policies: ["myself"] }),
      ...(atLeast("1.6") && { "pool.hcl": nodePool("nodes") + nodePool("jobs") }),
    });
    await app.submit();
    expect(await app.changes("--full")).toEqual([]);
    await app.must(["destroy", "--yes"]);
  });
});
