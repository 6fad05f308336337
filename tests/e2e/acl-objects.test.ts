import { afterAll, describe, expect, test } from "bun:test";
import { generateKeyPairSync } from "node:crypto";
import { block, deleteLedger, deliver, NODE_READ, policy, putPolicy, READ, role, token } from "../support/acl.ts";
import { atLeast, useCluster } from "../support/cluster.ts";
import { keyHolder } from "../support/encrypt.ts";
import { nodePool, periodic } from "../support/jobs.ts";
import { project } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";

const cluster = useCluster();
const PURGE = "--allow-mass-purge";
const PUBLIC_KEY = generateKeyPairSync("ec", { namedCurve: "P-256" }).publicKey.export({ type: "spki", format: "pem" });

const method = (name: string, values = {}, config = {}) =>
  block(
    `acl_auth_method "${name}"`,
    { type: "JWT", max_token_ttl: "60m", ...values },
    block("config", { jwt_validation_pub_keys: [PUBLIC_KEY], ...config }),
  );
const rule = (name: string, auth_method: string, values = {}) =>
  block(`acl_binding_rule "${name}"`, { auth_method, bind_type: "management", ...values });

async function rulesOf(name: string) {
  const stubs = (await cluster.get("/v1/acl/binding-rules")).filter(({ AuthMethod }) => AuthMethod === name);
  return Promise.all(stubs.map(({ ID }) => cluster.get(`/v1/acl/binding-rule/${ID}`)));
}

async function expectSettled(app: ReturnType<typeof project>) {
  expect(await app.changes()).toEqual([]);
  expect(await app.changes("--full")).toEqual([]);
}

async function errorsOf(app: ReturnType<typeof project>, command = "plan") {
  const result = await app.run([command, "--format", "json"]);
  expect(result.code, result.output).toBe(1);
  return result.json().findings.filter(({ severity }) => severity === "error");
}

describe("policies and roles", () => {
  test("are created in order, updated, repaired, and purged in reverse", async () => {
    const app = project(cluster, { "acl.hcl": role("life", "life") + policy("life") });
    expect(await app.changes()).toEqual(["create acl_policy/life", "create acl_role/life"]);
    await app.apply();
    await expectSettled(app);
    const { ID } = await cluster.get("/v1/acl/role/name/life");

    app.write("acl.hcl", role("life", "life-b", "life") + policy("life") + policy("life-b"));
    expect(await app.changes()).toEqual(["create acl_policy/life-b", "update acl_role/life"]);
    await app.apply();
    await expectSettled(app);

    await putPolicy(cluster, "life", NODE_READ);
    await cluster.api("POST", `/v1/acl/role/${ID}`, { ID, Name: "life", Policies: [{ Name: "life" }] });
    await cluster.api("DELETE", "/v1/acl/policy/life-b");
    expect(await app.changes()).toEqual([
      "update acl_policy/life (drift)",
      "create acl_policy/life-b (drift)",
      "update acl_role/life (drift)",
    ]);
    await app.apply();
    await expectSettled(app);
    expect((await cluster.get("/v1/acl/policy/life")).Rules).toBe(READ);
    expect(await cluster.get("/v1/acl/role/name/life")).toMatchObject({ ID, Policies: [{}, {}] });

    app.remove("acl.hcl");
    expect(await app.changes()).toEqual(["purge acl_role/life", "purge acl_policy/life", "purge acl_policy/life-b"]);
    await app.apply(PURGE);
    await expectSettled(app);
    expect(await cluster.get("/v1/acl/policy/life")).toBeUndefined();
    expect(await cluster.get("/v1/acl/role/name/life")).toBeUndefined();
  });

  test("are adopted unwritten when their rules differ only in layout, order or syntax", async () => {
    const variables = { path: { "app/*": { capabilities: ["read", "list"] } } };
    const json = {
      node: { policy: "read" },
      namespace: { default: { capabilities: ["read-job", "list-jobs"], variables } },
    };
    await putPolicy(cluster, "same", JSON.stringify(json));
    await cluster.api("POST", "/v1/acl/role", { Name: "same", Policies: [{ Name: "same" }] });
    const before = await cluster.get("/v1/acl/policy/same");
    const rules = `# A comment
namespace {
  capabilities = ["list-jobs", "read-job"]
  variables {
    path "app/*" { capabilities = ["list", "read"] }
  }
}
node = { policy = "read" }
`;
    const app = project(cluster, { "acl.hcl": policy("same", rules) + role("same", "same") });
    expect(await app.changes()).toEqual(["adopt acl_policy/same", "adopt acl_role/same"]);
    await app.apply();
    await expectSettled(app);
    expect(await cluster.get("/v1/acl/policy/same")).toEqual(before);

    app.write("acl.hcl", policy("same", rules.replace("app/*", "app/a")) + role("same", "same"));
    expect(await app.changes()).toEqual(["update acl_policy/same"]);
  });

  test("changed rules show as a line diff", async () => {
    const app = project(cluster, { "lines.policy.hcl": READ + NODE_READ });
    await app.apply();
    app.write("lines.policy.hcl", READ + NODE_READ.replace("read", "write"));
    const { stdout } = await app.must(["plan"]);
    expect(stdout).toMatch(/ node \{\n +- {2}policy = "read"\n +\+ {2}policy = "write"\n/);
    expect(stdout).not.toContain("namespace");
  });

  test("bare rule files are policies; Vault's, Consul's, included rules and node pools are not", async () => {
    const app = project(cluster, {
      "bare-a.policy.hcl": READ,
      "acl/bare-b.hcl": NODE_READ,
      "policies/bare-c.hcl": `node_pool "gpu" {\n  policy = "read"\n}\n${NODE_READ}`,
      "acl/blocks.hcl": 'acl_policy "bare-d" {\n  rules = file("bare-d.rules.hcl")\n}\n',
      "acl/bare-d.rules.hcl": READ,
      "elsewhere/rules.hcl": READ,
      "policies/vault.hcl": 'path "secret/*" {\n  capabilities = ["read"]\n}\n',
      "policies/consul.hcl": 'node "web" {\n  policy = "write"\n}\nagent "web" {\n  policy = "read"\n}\n',
      "consul.policy.hcl":
        'namespace "team" {\n  policy = "write"\n  service_prefix "" {\n    policy = "read"\n  }\n}\n',
      "acl/agent.hcl": 'acl {\n  enabled = true\n}\nplugin "raw_exec" {\n  config {\n    enabled = true\n  }\n}\n',
      ...(atLeast("1.6") && { "policies/pool.hcl": nodePool("bare") }),
    });
    expect(await app.changes()).toEqual([
      ...(atLeast("1.6") ? ["create node_pool/bare"] : []),
      ...["a", "b", "c", "d"].map((each) => `create acl_policy/bare-${each}`),
    ]);
    await app.apply();
    await expectSettled(app);
  });

  test("a bare file keeps the description and the job that the policy has", async () => {
    const JobACL = { Namespace: "default", JobID: "web" };
    await putPolicy(cluster, "kept", NODE_READ, { Description: "Ours", JobACL });
    const app = project(cluster, { "kept.policy.hcl": READ });
    await app.apply();
    expect(await cluster.get("/v1/acl/policy/kept")).toMatchObject({ Rules: READ, Description: "Ours", JobACL });
  });

  test("a policy with job_acl comes before its job, and lets go of it when the block is removed", async () => {
    const app = project(cluster, {
      "acl.hcl": policy("granted", READ, block("job_acl", { job_id: "granted", group: "main" })),
      "job.nomad.hcl": periodic("granted"),
    });
    expect((await app.plan()).changes[1]).toMatchObject({ depends_on: ["acl_policy/granted"] });
    await app.submit();
    await expectSettled(app);
    const attached = async () => (await cluster.get("/v1/acl/policy/granted")).JobACL;
    expect(await attached()).toEqual({ Namespace: "default", JobID: "granted", Group: "main", Task: "" });
    app.write("acl.hcl", policy("granted"));
    await app.submit();
    await expectSettled(app);
    expect((await attached())?.JobID ?? "").toBe("");
  });

  test("job_acl for a whole namespace works, or names the version that it needs", async () => {
    const app = project(cluster, { "acl.hcl": policy("whole", READ, block("job_acl", { namespace: "default" })) });
    if (!atLeast("1.10.2")) return expect((await errorsOf(app))[0].message).toContain("need Nomad 1.10.2");
    await app.apply();
    await expectSettled(app);
  });

  test("a slip in the rules is an error, not a policy that grants nothing", async () => {
    const app = project(cluster, {
      "a.policy.hcl": 'namespace "default" {\n  polcy = "read"\n}\n',
      "acl/b.hcl": `${NODE_READ}namespce "default" {\n  policy = "read"\n}\n`,
      "c.hcl": policy("c", 'namespace "default" {\n  policy = "reed"\n}\n'),
      "d.policy.hcl": 'namespace "default" {\n  variables {\n    path "a" {\n      policy = "read"\n    }\n  }\n}\n',
    });
    const errors = await errorsOf(app, "validate");
    expect(errors.map(({ file, line }) => `${file}:${line}`).sort()).toEqual([
      "a.policy.hcl:2",
      "acl/b.hcl:4",
      "c.hcl:2",
      "d.policy.hcl:4",
    ]);
  });

  test("a reference must be to something in the folder or the cluster, and not to what is being purged", async () => {
    await putPolicy(cluster, "outside");
    const app = project(cluster, {
      "acl.hcl": role("refs", "outside", "inside") + token("refs", { roles: ["refs"] }),
      "inside.policy.hcl": READ,
    });
    await app.apply();
    app.remove("inside.policy.hcl");
    expect(await errorsOf(app)).toMatchObject([
      { code: "missing-reference", message: expect.stringContaining("purge") },
    ]);

    app.write("inside.policy.hcl", READ);
    app.write("acl.hcl", role("refs", "outsde") + token("refs", { roles: ["nowhere"] }));
    expect(await errorsOf(app)).toMatchObject([
      { code: "missing-reference", line: 2, message: expect.stringContaining('Did you mean "acl_policy/outside"') },
      { code: "missing-reference", line: 5, message: expect.stringContaining("acl_role/nowhere") },
    ]);
  });
});

describe.if(atLeast("1.5"))("auth methods and binding rules", () => {
  // Nomad contacts an issuer only at a login, and no test logs in. It is served here all the same.
  const issuer = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("", { status: 404 }) });
  afterAll(() => issuer.stop());
  const oidc = (name: string, more: string) =>
    block(
      `acl_auth_method "${name}"`,
      { type: "OIDC", max_token_ttl: "1h" },
      block(
        "config",
        { oidc_discovery_url: issuer.url, oidc_client_id: "id", allowed_redirect_uris: [issuer.url] },
        more,
      ),
    );

  test("are created in order, adopted, updated, repaired, and purged in reverse", async () => {
    const files = (ttl: string, selector: string) =>
      rule("ci", "ci", { bind_type: "role", bind_name: "ci", selector }) +
      method("ci", { max_token_ttl: ttl }, { clock_skew_leeway: "90s", bound_audiences: ["nomad"] }) +
      role("ci", "ci") +
      policy("ci");
    const all = ["acl_policy/ci", "acl_role/ci", "acl_auth_method/ci", "acl_binding_rule/ci"];
    const app = project(cluster, { "acl.hcl": files("60m", "ops in list.groups") });
    expect(await app.changes()).toEqual(all.map((address) => `create ${address}`));
    await app.apply();
    await expectSettled(app);
    const [{ ID }] = await rulesOf("ci");

    await deleteLedger(cluster, app.name);
    expect(await app.changes()).toEqual(all.map((address) => `adopt ${address}`));
    await app.apply();

    app.write("acl.hcl", files("2h", ""));
    expect(await app.changes()).toEqual(["update acl_auth_method/ci", "update acl_binding_rule/ci"]);
    await app.apply();
    await expectSettled(app);

    await cluster.api("POST", "/v1/acl/auth-method/ci", { Name: "ci", MaxTokenTTL: "5m" });
    await cluster.api("POST", `/v1/acl/binding-rule/${ID}`, { ID, BindName: "admin" });
    expect(await app.changes()).toEqual(["update acl_auth_method/ci (drift)", "update acl_binding_rule/ci (drift)"]);
    await app.apply();
    await expectSettled(app);
    expect(await rulesOf("ci")).toMatchObject([{ ID, BindName: "ci", Selector: "" }]);

    app.remove("acl.hcl");
    expect(await app.changes()).toEqual(all.toReversed().map((address) => `purge ${address}`));
    await app.apply(PURGE);
    expect(await rulesOf("ci")).toEqual([]);
    expect(await cluster.get("/v1/acl/auth-method/ci")).toBeUndefined();
  });

  test("a deleted method comes back with exactly its rules", async () => {
    const app = project(cluster, { "acl.hcl": method("back") + rule("back", "back") });
    await app.apply();
    await cluster.api("DELETE", "/v1/acl/auth-method/back");
    await app.apply();
    await expectSettled(app);
    expect(await rulesOf("back")).toHaveLength(1);
  });

  test("a rule that Nomad cannot update is made anew, and never twice after a lost reply", async () => {
    const methods = method("move-a") + method("move-b");
    const app = project(cluster, {
      "acl.hcl": methods + rule("move", "move-a", { bind_type: "policy", bind_name: "$${value.team}" }),
    });
    const proxy = await startProxy(cluster);
    proxy.fault = ({ method, path }) =>
      method === "POST" && path === "/v1/acl/binding-rule" ? "lose-reply" : undefined;
    await app.must(["apply", "--yes"], { cluster: proxy });
    expect(await rulesOf("move-a")).toMatchObject([{ BindName: "${value.team}" }]);

    app.write("acl.hcl", methods + rule("move", "move-b"));
    await app.run(["apply", "--yes"], { cluster: proxy }).finally(proxy.stop);
    await app.apply();
    await expectSettled(app);
    expect(await rulesOf("move-a")).toEqual([]);
    expect(await rulesOf("move-b")).toMatchObject([{ BindType: "management" }]);
  });

  test("a renamed rule stays in the cluster, even if its description changes too", async () => {
    const app = project(cluster, { "acl.hcl": method("rename") + rule("before", "rename") });
    await app.apply();
    const [{ ID }] = await rulesOf("rename");
    app.write("acl.hcl", method("rename") + rule("after", "rename", { description: "New" }));
    expect(await app.changes()).toEqual(["update acl_binding_rule/after", "forget acl_binding_rule/before"]);
    await app.apply();
    await expectSettled(app);
    expect(await rulesOf("rename")).toMatchObject([{ ID, Description: "New" }]);
  });

  test("two blocks never share one rule", async () => {
    const [x, y] = [{ selector: "x in list.groups" }, { selector: "y in list.groups" }];
    const app = project(cluster, { "acl.hcl": method("share") + rule("one", "share", x) });
    await app.apply();
    app.write("acl.hcl", method("share") + rule("one", "share", y) + rule("two", "share", x));
    await app.apply();
    await expectSettled(app);
    expect((await rulesOf("share")).map(({ Selector }) => Selector).sort()).toEqual([x.selector, y.selector]);

    app.write("acl.hcl", method("share") + rule("one", "share", y) + rule("two", "share", y));
    expect(await errorsOf(app)).toMatchObject([{ code: "duplicate" }]);
  });

  test("a client secret is sent again when either side changes, and is never shown", async () => {
    const keys = await keyHolder();
    const app = project({ env: { ...cluster.env, ...keys.env } });
    app.write("acl.hcl", oidc("sso", 'oidc_client_secret = file("secret.age")\n'));
    app.write("secret.age", await keys.age("first-s3cret"));
    let output = (await app.apply()).output;
    await expectSettled(app);
    expect((await app.must(["plan"], { cluster })).stdout).toContain("No changes.");

    app.write("secret.age", await keys.age("second-s3cret"));
    expect(await app.changes()).toEqual(["update acl_auth_method/sso"]);
    output += (await app.apply()).output;
    await expectSettled(app);

    const stored = await cluster.get("/v1/acl/auth-method/sso");
    const Config = { ...stored.Config, OIDCClientSecret: "third-s3cret" };
    await cluster.api("POST", "/v1/acl/auth-method/sso", { Name: "sso", Config });
    expect(await app.changes()).toEqual(["update acl_auth_method/sso (drift)"]);
    output += (await app.apply()).output;
    await expectSettled(app);
    expect(output).not.toContain("s3cret");
  });

  test("a client assertion can be added and removed, or names the version that it needs", async () => {
    const app = project(cluster, {
      "acl.hcl": oidc("assert", block("oidc_client_assertion", { key_source: "nomad" })),
    });
    if (!atLeast("1.10")) return expect((await errorsOf(app))[0].message).toContain("need Nomad 1.10");
    await app.apply();
    await expectSettled(app);
    app.write("acl.hcl", oidc("assert", ""));
    await app.apply();
    await expectSettled(app);
    expect((await cluster.get("/v1/acl/auth-method/assert")).Config.OIDCClientAssertion).toBeNull();
  });
});

test.if(!atLeast("1.5"))("auth methods name the version that they need", async () => {
  const app = project(cluster, { "acl.hcl": method("old") + rule("old", "old") });
  expect(await errorsOf(app)).toMatchObject([{ message: expect.stringContaining("need Nomad 1.5") }]);
});

describe("with ACLs off", () => {
  const open = useCluster({ acl: false });

  test("a folder of ACL objects gets one error, and so does each token command", async () => {
    const app = project(open, {
      "off.policy.hcl": READ,
      "role.hcl": role("off", "off", "other"),
      "token.hcl": token("off", { roles: ["off"] }, deliver("off")),
      "login.hcl": method("off") + rule("off", "off"),
    });
    expect(await errorsOf(app)).toMatchObject([{ code: "acls-disabled" }]);
    const { env } = await keyHolder();
    for (const command of [["list"], ["show", "off"], ["bootstrap"]]) {
      const { code, stderr } = await app.run(["token", ...command], { env });
      expect([code, stderr]).toEqual([1, expect.stringContaining("ACLs turned off")]);
    }
    expect(() => app.read("bootstrap.sops.env")).toThrow();
  });
});
