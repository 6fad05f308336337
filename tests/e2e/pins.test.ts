import { expect, test } from "bun:test";
import { useCluster } from "../support/cluster.ts";
import { keyHolder } from "../support/encrypt.ts";
import { folder } from "../support/folder.ts";
import { batch, periodic, service, variable } from "../support/jobs.ts";
import { project } from "../support/project.ts";
import { reader, tagged } from "../support/releases.ts";
import { ledgerText, READ_ONLY_POLICY } from "../support/stored.ts";

// So many runs at once, all from one address, would use up Nomad's connections.
const cluster = useCluster({ serverConfig: "limits { http_max_conns_per_client = 0 }", client: true });
const me = await keyHolder();

const { job: live, tag: tagOf } = reader(cluster);

test.concurrent("a pin holds through reconcile and apply, from any checkout, until it is dropped", async () => {
  const files = { "web.nomad.hcl": tagged(service, "held-web"), "migrate.nomad.hcl": tagged(batch, "held-migrate") };
  const app = project(cluster, files);
  await app.apply();
  const pinning = await app.apply("--var", "tag=v2", "--pin");
  expect(pinning.stdout).toContain("Pins tag = v2");

  const migration = await live("held-migrate");
  expect((await app.must(["reconcile"])).output).toBe("");
  await app.apply();
  expect(await tagOf("held-web")).toBe("v2");
  expect((await live("held-migrate")).Version).toBe(migration.Version);

  const pullRequest = project(
    { env: { ...cluster.env, NOMAD_TOKEN: await cluster.tokenFor(READ_ONLY_POLICY) } },
    files,
    app.name,
  );
  const plan = await pullRequest.plan();
  expect(plan.changes).toEqual([]);
  expect(plan.pins).toEqual([
    { name: "tag", value: "v2", addresses: expect.arrayContaining(["job/default/held-web"]) },
  ]);
  expect((await app.must(["plan", "--format", "markdown"])).stdout).toContain("Pinned: tag = v2");
  expect((await app.must(["status"])).stdout).toContain("Pinned: tag = v2");
  expect((await app.must(["status", "--format", "json"])).json().pins).toHaveLength(1);

  await app.must(["unpin", "tag"]);
  await app.must(["reconcile"]);
  expect(await tagOf("held-web")).toBe("v1");
  const again = await app.run(["unpin", "tag"]);
  expect([again.code, again.stderr]).toEqual([1, expect.stringContaining('No job has a pin for the input "tag"')]);
});

test.concurrent("a pin ranks below --var and above the files, and reaches only the jobs in scope", async () => {
  const app = project(cluster, {
    "a.nomad.hcl": tagged(periodic, "rank-a"),
    "a.vars.hcl": 'tag = "from-file"\n',
    "b.nomad.hcl": tagged(periodic, "rank-b"),
  });
  await app.apply();
  await app.apply("--var", "tag=pinned", "--pin", "--target", "job/default/rank-a");
  await app.apply();
  expect([await tagOf("rank-a"), await tagOf("rank-b")]).toEqual(["pinned", "v1"]);

  await app.apply("--var", "tag=once");
  expect(await tagOf("rank-a")).toBe("once");
  await app.apply();
  expect([await tagOf("rank-a"), await tagOf("rank-b")]).toEqual(["pinned", "v1"]);
});

test.concurrent("a job that needs its pin to load keeps it through a renamed file, and is repaired with it", async () => {
  const app = project(cluster, { "a.nomad.hcl": tagged(periodic, "needy", "type = string") });
  const inputs = folder({ "in.json": '{"tag": "v7"}' });
  await app.apply("--var-file", `${inputs.dir}/in.json`, "--pin");
  app.write("b.nomad.hcl", app.read("a.nomad.hcl"));
  app.remove("a.nomad.hcl");
  await cluster.api("DELETE", "/v1/job/needy?purge=true");
  await app.must(["reconcile"]);
  expect(await tagOf("needy")).toBe("v7");
  expect((await app.must(["token", "policy", "plan"])).stdout).toContain("namespace");
  expect((await app.run(["doctor"])).output).not.toContain("needs a value");
});

test.concurrent("pinning the value that is live already writes no job, and still holds", async () => {
  const app = project(cluster, { "a.nomad.hcl": tagged(periodic, "same") });
  await app.apply("--var", "tag=v2");
  await app.apply("--var", "tag=v2", "--pin");
  expect((await live("same")).Version).toBe(0);
  expect(await app.changes()).toEqual([]);
});

test.concurrent("a secret is never pinned or stored, whatever makes it one", async () => {
  const job = `variable "tag" {}\nvariable "db_password" { default = "" }\n${periodic("hush", { job: "meta {\ntag = var.tag\nx = var.db_password\n}" })}`;
  const app = project(cluster, { "a.nomad.hcl": job });
  const outside = folder({ "in.sops.yaml": await me.sops("in.yaml", "tag: hunter2-file\n") });
  const refused = async (...flags) => {
    const result = await app.run(["apply", "--yes", "--pin", ...flags], { env: me.env });
    expect([result.code, result.stderr]).toEqual([1, expect.stringContaining("cannot be pinned")]);
    expect(result.output).not.toContain("hunter2");
  };
  await refused("--var", "tag=v1", "--var", "db_password=hunter2-name");
  await refused("--var-file", `${outside.dir}/in.sops.yaml`);
  app.write("hlx.hcl", 'sensitive {\n  inputs = ["tag"]\n}\n');
  await refused("--var", "tag=hunter2-mark");
  expect(await live("hush")).toBeUndefined();

  await app.apply("--var", "tag=hunter2-mark", "--var", "db_password=hunter2-name");
  app.remove("hlx.hcl");
  await refused("--var", "tag=hunter2-remembered");
  expect(await ledgerText(cluster, app.name)).not.toContain("hunter2");
});

test.concurrent("--pin with nothing to pin is refused", async () => {
  const app = project(cluster, { "a.nomad.hcl": tagged(periodic, "nothing") });
  const result = await app.run(["apply", "--yes", "--pin"], { env: { NOMAD_VAR_tag: "v2" } });
  expect([result.code, result.stderr]).toEqual([1, expect.stringContaining("nothing to pin")]);
});

test.concurrent.each([
  ["--var", "flag", () => [["--var", "tag=v2"], {}]],
  ["NOMAD_VAR_", "env", () => [[], { NOMAD_VAR_tag: "v2" }]],
  ["--var-file", "file", () => [["--var-file", `${folder({ "in.hcl": 'tag = "v2"' }).dir}/in.hcl`], {}]],
])(
  "reconcile leaves a job that was last applied with %s, repairs the rest, and names --pin",
  async (_how, id, given) => {
    const name = `lacks-${id}`;
    const app = project(cluster, { "a.nomad.hcl": tagged(periodic, name), "v.nv.hcl": variable(name, { a: "1" }) });
    const [flags, env] = given();
    await app.must(["apply", "--yes", ...flags], { env });
    await cluster.api("DELETE", `/v1/var/${name}`);

    for (const mode of [["--check"], [], []]) {
      const { output } = await app.run(["reconcile", ...mode]);
      expect(output).toContain(`job/default/${name}`);
      expect(output).toContain("--pin");
    }
    expect(await tagOf(name)).toBe("v2");
    expect(await cluster.get(`/v1/var/${name}`)).toBeDefined();

    // A reconcile that has the override too lacks nothing.
    await app.must(["reconcile", "--var", "tag=v3"]);
    expect(await tagOf(name)).toBe("v3");
    await app.apply();
    expect(await tagOf(name)).toBe("v1");
    expect((await app.must(["reconcile"])).output).toBe("");
  },
);

test.concurrent("reconcile takes a job back once its files say what the override said", async () => {
  const app = project(cluster, { "a.nomad.hcl": tagged(periodic, "caught-up") });
  await app.apply("--var", "tag=v2");
  app.write("a.vars.hcl", 'tag = "v2"\n');
  expect((await app.must(["reconcile"])).output).toBe("");
  app.write("a.vars.hcl", 'tag = "v3"\n');
  await app.must(["reconcile"]);
  expect(await tagOf("caught-up")).toBe("v3");
});

test.concurrent("a job that is encrypted whole follows its inputs and pins, and stays quiet without the key", async () => {
  const app = project(cluster, { "a.nomad.hcl.age": await me.age(tagged(periodic, "sealed")) });
  const withKey = (...args) => app.must(args, { env: me.env });
  await withKey("apply", "--yes");
  app.write("hlx.hcl", 'vars = { tag = "v2" }\n');
  await withKey("apply", "--yes");
  expect(await tagOf("sealed")).toBe("v2");

  await withKey("apply", "--yes", "--var", "tag=v3", "--pin");
  expect(await app.changes()).toEqual([]);
  await app.must(["reconcile"]);
  await withKey("reconcile");
  expect(await tagOf("sealed")).toBe("v3");
});
