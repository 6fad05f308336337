import { describe, expect, test } from "bun:test";
import { block, policy, READ } from "../support/acl.ts";
import { type Cluster, useCluster } from "../support/cluster.ts";
import { namespace, nodePool, service, variable } from "../support/jobs.ts";
import { project } from "../support/project.ts";

type Feature = [what: string, since: string, file: string, text: string];

const JWT = block("config", { jwks_url: "https://example.com/jwks" });
const CLAIMS = namespace("apps") + block("required_extra_claims", { team: "a" });

/** The apply ends before any write, even that of the sound file beside the other. */
async function expectRefusal(cluster: Cluster, [, since, file, text]: Feature) {
  const app = project(cluster, { [file]: text, "sound.nv.hcl": variable("sound", { a: "b" }) });
  const { code, output } = await app.run(["apply", "--yes", "--detach"]);
  expect(output).toContain(`need Nomad ${since} or later; this cluster runs ${cluster.version}.`);
  expect(output).toContain(file);
  expect(code).toBe(1);
  expect(await cluster.get("/v1/var/sound")).toBeUndefined();
}

describe("on Nomad 1.4.9", () => {
  const cluster = useCluster({ version: "1.4.9" });
  const features: Feature[] = [
    ["a node pool", "1.6", "pool.hcl", nodePool("edge")],
    ["a job in a node pool", "1.6", "web.nomad.hcl", service("web", { pool: "edge" })],
    ["a job that names the default pool", "1.6", "web.nomad.hcl", service("web", { pool: "default" })],
    ["a host volume", "1.10", "data.volume.hcl", 'type = "host"\nname = "data"\nplugin_id = "mkdir"\n'],
    ["an auth method", "1.5", "acl.hcl", block('acl_auth_method "ci"', { type: "JWT", max_token_ttl: "5m" }, JWT)],
    [
      "a binding rule",
      "1.5",
      "acl.hcl",
      block('acl_binding_rule "ci"', { auth_method: "ci", bind_type: "management" }),
    ],
    ["a variable over 16 KiB", "1.5", "big.nv.hcl", variable("big", { a: "x".repeat(16_384) })],
    [
      "a policy for a whole namespace",
      "1.10.2",
      "acl.hcl",
      policy("all", READ, block("job_acl", { namespace: "default" })),
    ],
    [
      "a namespace that limits network modes",
      "1.8.4",
      "apps.namespace.hcl",
      namespace("apps") + block("capabilities", { disabled_network_modes: ["host"] }),
    ],
    ["a namespace with extra claims", "2.0.3", "apps.namespace.hcl", CLAIMS],
  ];
  for (const feature of features)
    test(`${feature[0]} is an error that names Nomad ${feature[1]}`, () => expectRefusal(cluster, feature));

  test("a variable of exactly 16 KiB is applied", async () => {
    await project(cluster, { "full.nv.hcl": variable("full", { a: "x".repeat(16_383) }) }).submit();
    expect((await cluster.get("/v1/var/full")).Items.a).toHaveLength(16_383);
  });
});

describe("on Nomad 1.9.7", () => {
  const cluster = useCluster({ version: "1.9.7" });

  test("a pool's node_identity_ttl is an error that names Nomad 1.11", () =>
    expectRefusal(cluster, ["", "1.11", "pool.hcl", block('node_pool "edge"', { node_identity_ttl: "1h" })]));
});
