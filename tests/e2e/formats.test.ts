// hlx wrote these fixtures on Nomad 1.11.3; only the machine's name and path were replaced, and the key of the
// encrypted file was thrown away. Never regenerate them: a failure here means that users' ledgers would break.
import { describe, expect, test } from "bun:test";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { itemsAt, NODE_READ, putPolicy, READ, secretsOf } from "../support/acl.ts";
import { atLeast, type Cluster, useCluster } from "../support/cluster.ts";
import { project } from "../support/project.ts";

const FIXTURES = join(import.meta.dir, "../fixtures/format-1");

function checkOut(cluster: Cluster) {
  const app = project(cluster);
  cpSync(join(FIXTURES, "folder"), app.dir, { recursive: true });
  return app;
}

describe("a ledger of format 1", () => {
  const cluster = useCluster();
  const FINISHED_BATCH = "job/default/once";
  const OWNED = [
    "acl_policy/fixture",
    "acl_role/fixture",
    "acl_token/fixture",
    "csi_volume/default/fixture",
    "job/default/inputs",
    "job/fixture/fixture",
    "namespace/fixture",
    "variable/default/fixture/sealed",
    "variable/default/fixture/token",
    "variable/fixture/fixture/settings",
    ...(atLeast("1.5") ? ["acl_auth_method/fixture", "acl_binding_rule/fixture"] : []),
    ...(atLeast("1.6") ? ["node_pool/fixture"] : []),
    ...(atLeast("1.10") ? ["host_volume/default/fixture"] : []),
  ].sort();
  const SCOPE = atLeast("1.10") ? [] : [...OWNED, FINISHED_BATCH].flatMap((address) => ["--target", address]);

  async function restored() {
    const stored = JSON.parse(readFileSync(join(FIXTURES, "ledger.json"), "utf8"));
    for (const [path, Items] of Object.entries(stored)) await cluster.api("PUT", `/v1/var/${path}`, { Items });
    return checkOut(cluster);
  }

  // The cluster is empty, so all is to be created. The cause is drift only where the recorded digest matches.
  test("still matches its folder, so nothing is purged, adopted or taken for edited", async () => {
    const app = await restored();
    expect((await app.changes(...SCOPE)).sort()).toEqual(OWNED.map((address) => `create ${address} (drift)`));
    app.write("note.txt", "edited");
    expect(await app.changes(...SCOPE)).toContain("create job/default/inputs");
  });

  test("still protects what it protected", async () => {
    const app = await restored();
    app.remove("csi.volume.hcl");
    app.write("hlx.hcl", 'name = "fixture"\nvars = { domain = "example.com" }\n');
    expect((await app.plan(...SCOPE)).findings).toContainEqual(
      expect.objectContaining({ code: "protected", file: "csi.volume.hcl" }),
    );
  });

  test("keeps its history and its suspension", async () => {
    const app = await restored();
    const history = (await app.must(["history"])).stdout;
    expect(history.match(/ada@laptop/g)).toHaveLength(2);
    expect((await app.run(["status", ...SCOPE])).stdout).toContain("kept for the fixture");
  });
});

describe("a saved plan of format 1", () => {
  const cluster = useCluster();

  test("is applied to the cluster that it was made for, and to no other", async () => {
    const app = checkOut(cluster);
    const apply = ["apply", "--plan", join(FIXTURES, "saved.plan"), "--detach"];
    expect(await app.run(apply)).toMatchObject({ code: 1, stderr: expect.stringContaining("acl_policy/fixture") });

    await putPolicy(cluster, "fixture", NODE_READ);
    await app.must(apply);
    expect((await cluster.get("/v1/acl/policy/fixture")).Rules).toBe(READ);
    expect(await cluster.get("/v1/job/inputs")).toBeDefined();
    expect(await secretsOf(cluster, "fixture")).toEqual([(await itemsAt(cluster, "fixture/token")).token]);
    expect(await cluster.get("/v1/job/once")).toBeUndefined();
  });
});
