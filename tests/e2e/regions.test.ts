import { afterAll, beforeAll, expect, test } from "bun:test";
import { deliver, itemsAt, policy, secretsOf, token } from "../support/acl.ts";
import { atLeast, type Cluster, startCluster, until } from "../support/cluster.ts";
import { namespace, nodePool, periodic, variable } from "../support/jobs.ts";
import { project } from "../support/project.ts";
import { edit } from "../support/releases.ts";
import { instance } from "../support/templates.ts";

let us: Cluster;
let eu: Cluster;

beforeAll(async () => {
  us = await startCluster({ serverConfig: 'region = "us"\nlimits { http_max_conns_per_client = 0 }' });
  // The second region's Raft index must be the lower one.
  for (let at = 0; at < 300; at++) await us.api("PUT", "/v1/var/filler", { Items: { at: String(at) } });
  const joining = `server {\nauthoritative_region = "us"\nserver_join {\nretry_join = ["${us.serf}"]\nretry_interval = "1s"\n}\n}`;
  const serverConfig = `region = "eu"\n${joining}\nacl {\nreplication_token = "${us.token}"\n}`;
  eu = await startCluster({ token: us.token, serverConfig });
}, 300_000);
afterAll(() => Promise.all([us?.stop(), eu?.stop()]), 60_000);

const envs = (regions: Record<string, string>, more = "") =>
  Object.entries(regions)
    .map(([name, region]) => `env "${name}" {\nregion = "${region}"\n${name === "eu" ? more : ""}\n}\n`)
    .join("");
const federated = (files) => project(us, { "hlx.hcl": envs({ us: "us", eu: "eu" }), ...files });
const described = (name, text) => policy(name, undefined, `description = "${text}"\n`);
const descriptionOf = async (name) => (await us.get(`/v1/acl/policy/${name}`))?.Description;
const BOTH = ["--env", "us,eu"];

test.concurrent("what two regions share is purged only by the last to drop it", async () => {
  const app = federated({
    "p.hcl": described("both", "1"),
    "n.namespace.hcl": namespace("both"),
    "v.nv.hcl": variable("regional", { a: "1" }, "both"),
  });
  await app.apply("--env", "eu,us");
  expect((await app.must(["destroy", "--yes", "--env", "eu"])).stdout).toContain("(env us) in region us still owns it");
  expect(await eu.get("/v1/var/regional?namespace=both")).toBeUndefined();
  expect(await app.changes("--env", "us", "--full")).toEqual([]);

  await app.must(["destroy", "--yes", "--env", "us"]);
  expect([await descriptionOf("both"), await us.get("/v1/namespace/both")]).toEqual([undefined, undefined]);
});

test.concurrent("an edit to a shared file rolls out env by env, and an older checkout does not flip it back", async () => {
  const app = federated({ "p.hcl": described("edited", "1") });
  await app.apply(...BOTH);
  const older = project(us, { "hlx.hcl": app.read("hlx.hcl"), "p.hcl": app.read("p.hcl") }, app.name);
  app.write("p.hcl", described("edited", "2"));
  await app.must(["reconcile", "--env", "us"]);
  await until(async () => (await eu.get("/v1/acl/policy/edited")).Description === "2", "replication");

  expect((await older.must(["reconcile", "--env", "eu"])).stdout).toContain("shared with env us");
  expect(await descriptionOf("edited")).toBe("2");
  expect((await app.must(["reconcile", ...BOTH])).output).toBe("");

  await us.api("POST", "/v1/acl/policy/edited", { ...(await us.get("/v1/acl/policy/edited")), Description: "drift" });
  await app.must(["reconcile", "--env", "us"]);
  expect(await descriptionOf("edited")).toBe("2");
});

test.concurrent("declaring a shared object differently is an error, and a mere comment is no difference", async () => {
  const app = federated({
    "hlx.hcl": envs({ us: "us", eu: "eu" }, 'overlay = "eu"'),
    "p.hcl": described("split", "1"),
    "eu/p.hcl": `# Europe\n${described("split", "1")}`,
  });
  await app.apply(...BOTH);
  app.write("eu/p.hcl", described("split", "2"));
  const { code, stderr } = await app.run(["reconcile", ...BOTH]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/eu\/p\.hcl[\s\S]*declares it differently/)]);
  expect(await descriptionOf("split")).toBe("1");

  app.write("p.hcl", `# both\n${described("split", "2")}`);
  await app.apply(...BOTH);
  expect(await descriptionOf("split")).toBe("2");
});

test.concurrent("two envs in one region share a file's object, and each has its own token", async () => {
  const inOwnNamespace = (name) => `env "${name}" {\nnamespace = "near-${name}"\n}\n`;
  const shared = atLeast("1.6") ? ["node/pool/near", nodePool("near")] : ["acl/policy/near", policy("near")];
  const app = project(us, {
    "hlx.hcl": inOwnNamespace("a") + inOwnNamespace("b"),
    "shared.hcl": shared[1],
    "t.hcl": token("near", { type: "management" }, deliver("near")),
  });
  await app.apply("--env", "a,b");
  expect(await secretsOf(us, "near")).toHaveLength(2);
  edit(app, { "shared.hcl": null });
  await app.apply("--env", "a");
  expect(await us.get(`/v1/${shared[0]}`)).toBeDefined();
  await app.apply("--env", "b");
  expect(await us.get(`/v1/${shared[0]}`)).toBeUndefined();
  await app.must(["destroy", "--yes", "--env", "a"]);
  expect(await secretsOf(us, "near")).toHaveLength(1);
});

test.concurrent("envs whose checkouts do not know of each other do not flip an object, and still repair drift", async () => {
  const files = (name, a) => ({ "hlx.hcl": `env "${name}" {}\n`, "v.nv.hcl": variable("apart", { a }) });
  const first = project(us, files("a", "1"));
  const second = project(us, files("b", "2"), first.name);
  await first.apply("--env", "a");
  await second.apply("--env", "b");
  expect((await first.must(["reconcile", "--env", "a"])).stdout).toContain("shared with env b");
  expect(await itemsAt(us, "apart")).toEqual({ a: "2" });

  await us.api("PUT", "/v1/var/apart", { Items: { a: "drift" } });
  await first.must(["reconcile", "--env", "a"]);
  expect(await itemsAt(us, "apart")).toEqual({ a: "1" });
});

test.concurrent("a variable that two files declare alike can be edited and repaired", async () => {
  const both = (a, b = a) => ({ "variables/alike.yaml": `a: ${a}\n`, "b/variables/alike.yaml": `# Too\na: ${b}\n` });
  const app = project(us, { "hlx.hcl": 'env "a" {}\nenv "b" {\noverlay = "b"\n}\n', ...both("one") });
  await app.apply("--env", "a,b");
  edit(app, both("two"));
  await app.apply("--env", "a,b");
  await us.api("PUT", "/v1/var/alike", { Items: { a: "drift" } });
  await app.must(["reconcile", "--env", "a"]);
  expect(await itemsAt(us, "alike")).toEqual({ a: "two" });

  edit(app, both("three", "four"));
  expect((await app.run(["plan", "--env", "a"])).stderr).toContain("declares it differently");
});

test.concurrent("a plan of several envs shows the purge that the last of them will make", async () => {
  const app = federated({ "p.hcl": policy("last"), "q.hcl": policy("last-stays") });
  await app.apply(...BOTH);
  app.remove("p.hcl");
  const { stdout } = await app.must(["plan", "--format", "json", ...BOTH]);
  const plans = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(plans.map(({ changes }) => changes.map(({ action }) => action))).toEqual([["forget"], ["purge"]]);
  expect(await app.changes("--env", "eu")).toEqual(["forget acl_policy/last"]);
});

test.concurrent("a policy is not purged while a token that only another region knows holds it", async () => {
  const app = federated({ "p.hcl": policy("held-abroad") });
  await app.apply("--env", "eu");
  const { AccessorID } = await eu.api("POST", "/v1/acl/token", {
    Name: "abroad",
    Type: "client",
    Policies: ["held-abroad"],
  });
  await app.apply("--env", "us");
  await app.must(["destroy", "--yes", "--env", "eu"]);
  const { code, stdout } = await app.run(["destroy", "--yes", "--env", "us"]);
  expect([code, stdout]).toEqual([1, expect.stringContaining("acl_token/abroad")]);
  expect(await descriptionOf("held-abroad")).toBe("");

  await eu.api("DELETE", `/v1/acl/token/${AccessorID}`);
  await app.must(["destroy", "--yes", "--env", "us"]);
  expect(await descriptionOf("held-abroad")).toBeUndefined();
});

test.concurrent("one instance may give each region a job of the same name", async () => {
  const settings = { source: '"t.nomad"', engine: '"levant"', for_each: '["us", "eu"]', vars: "{ r = each.key }" };
  const app = federated({
    "t.nomad": periodic("twin", { job: 'region = "[[ .r ]]"' }),
    "i.hlx.hcl": instance("twin", settings),
  });
  await app.apply(...BOTH);
  expect([(await us.get("/v1/job/twin")).Region, (await eu.get("/v1/job/twin")).Region]).toEqual(["us", "eu"]);
  app.write("i.hlx.hcl", instance("twin", { ...settings, vars: '{ r = "us" }' }));
  expect((await app.run(["plan", "--env", "us"])).stderr).toContain("declared twice");
});

test.concurrent("another project cannot take a replicated object from a second region", async () => {
  await federated({ "p.hcl": policy("theirs") }).apply("--env", "us");
  const { code, stderr } = await federated({ "p.hcl": policy("theirs") }).run(["apply", "--yes", "--env", "eu"]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("belongs to project")]);
});

test.concurrent("a job that names a region goes there alone, and may take inputs that only that env sets", async () => {
  const inRegion = (name, region, more = "") => periodic(name, { job: `region = "${region}"\n${more}` });
  const app = federated({
    "hlx.hcl": `${envs({ us: "us", eu: "eu" }, 'vars = { law = "gdpr" }')}resource "job/default/only-eu" {\nprotect = false\n}\n`,
    "eu.nomad.hcl": `variable "law" {}\n${inRegion("only-eu", "eu", "meta {\nlaw = var.law\n}")}`,
    "all.nomad.hcl": periodic("everywhere"),
  });
  expect((await app.apply(...BOTH)).stderr).not.toContain("resource-unmatched");
  const jobsIn = async (cluster) =>
    Promise.all(["only-eu", "everywhere"].map(async (id) => (await cluster.get(`/v1/job/${id}`))?.Region));
  expect([await jobsIn(us), await jobsIn(eu)]).toEqual([
    [undefined, "us"],
    ["eu", "eu"],
  ]);

  app.write("all.nomad.hcl", inRegion("everywhere", "uk"));
  expect((await app.run(["reconcile", "--env", "us", "--allow-mass-purge"])).code).toBe(1);
  expect(await jobsIn(us)).toEqual([undefined, "us"]);
});

test.concurrent("a second region uses a new namespace, policy and global token at once, and then has nothing to do", async () => {
  const app = federated({
    "n.namespace.hcl": namespace("fresh"),
    "j.nomad.hcl": periodic("fresh", { namespace: "fresh" }),
    "p.hcl": policy("fresh"),
    "t.hcl":
      token("fresh", { policies: ["fresh"], global: true }, deliver("fresh")) +
      token("fresh-local", { policies: ["fresh"] }),
  });
  await app.apply("--env", "eu");
  expect(await app.changes("--env", "eu", "--full")).toEqual([]);
  await app.must(["token", "rotate", "fresh", "--yes", "--now", "--env", "eu"]);
  expect(await app.changes("--env", "eu")).toEqual([]);
  expect(await secretsOf(us, "fresh")).toEqual([(await itemsAt(eu, "fresh")).token]);
});

test.concurrent("a changed region is told of, and the old copies can be destroyed without what is shared", async () => {
  const files = { "p.hcl": policy("moving"), "j.nomad.hcl": periodic("moving") };
  const app = project(us, { "hlx.hcl": envs({ prod: "us" }), ...files });
  await app.apply("--env", "prod");
  app.write("hlx.hcl", envs({ prod: "eu" }));
  expect((await app.must(["reconcile", "--env", "prod"])).stderr).toContain("still owns 2 objects in region us");

  app.write("hlx.hcl", envs({ prod: "us" }));
  await app.must(["destroy", "--yes", "--env", "prod"]);
  expect([await us.get("/v1/job/moving"), await descriptionOf("moving")]).toEqual([undefined, ""]);
  expect(await eu.get("/v1/job/moving")).toBeDefined();
});

test.concurrent("deleting the region from hlx.hcl is told of too", async () => {
  const app = project(us, { "hlx.hcl": 'region = "eu"\n', "j.nomad.hcl": periodic("homing") });
  expect((await app.apply()).stderr).not.toContain("still owns");
  app.write("hlx.hcl", "");
  expect((await app.must(["plan"])).stderr).toContain("still owns 1 object in region eu");
});

test("while a region is down, a replicated object is not purged, and a regional one is", async () => {
  const app = federated({ "p.hcl": policy("dark"), "v.nv.hcl": variable("dark", { a: "1" }) });
  await app.apply(...BOTH);
  await eu.stop();
  const destroy = async () => {
    const { code, output } = await app.run(["destroy", "--yes", "--env", "us"]);
    expect([code, output]).toEqual([1, expect.stringContaining("region eu cannot be read")]);
    expect([await descriptionOf("dark"), await us.get("/v1/var/dark")]).toEqual(["", undefined]);
  };
  await destroy();
  await until(async () => (await us.get("/v1/regions")).length === 1, "Nomad to drop the region", 120_000);
  await destroy();
}, 240_000);
