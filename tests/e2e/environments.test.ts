import { expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { useCluster } from "../support/cluster.ts";
import { folder } from "../support/folder.ts";
import { commitAll, git } from "../support/git.ts";
import { batch, periodic, service, variable } from "../support/jobs.ts";
import { project } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";
import { edit, reader, runsOf, tagged } from "../support/releases.ts";

const [one, two] = [useCluster({ client: true }), useCluster()];
const [staging, prod] = [reader(one), reader(two)];

const settings = (prodAddress = two.env.NOMAD_ADDR, more = "") => `env "staging" {
  address = "${one.env.NOMAD_ADDR}"
}
env "prod" {
  address = "${prodAddress}"
  overlay = "envs/prod"
  ${more}
}
`;
const runner = () => ({
  NOMAD_ADDR_STAGING: one.env.NOMAD_ADDR,
  NOMAD_TOKEN_STAGING: one.env.NOMAD_TOKEN,
  NOMAD_ADDR_PROD: two.env.NOMAD_ADDR,
  NOMAD_TOKEN_PROD: two.env.NOMAD_TOKEN,
});
const twoEnvs = (files) => project({ env: runner() }, { "hlx.hcl": settings(), "envs/prod/.gitkeep": "", ...files });
const BOTH = ["--env", "staging,prod"];

test.concurrent("an overlay replaces and adds files for its env alone", async () => {
  const app = twoEnvs({
    "variables/laid.yaml": "a: base\n",
    "variables/plain.yaml": "a: base\n",
    "jobs/web.nomad.hcl": tagged(periodic, "laid"),
    "jobs/note.txt": "base",
    "envs/prod/variables/laid.yaml": "a: prod\n",
    "envs/prod/jobs/web.vars.hcl": 'tag = "prod"\n',
    "envs/prod/jobs/more.nomad.hcl": periodic("laid-more", { job: 'meta {\ntag = file("note.txt")\n}' }),
  });
  await commitAll(app.dir);
  expect((await app.must(["plan", "--env", "prod"])).stdout).toContain("(envs/prod/variables/laid.yaml)");
  await app.apply(...BOTH);
  expect([await staging.items("laid"), await staging.tag("laid"), await staging.job("laid-more")]).toEqual([
    { a: "base" },
    "v1",
    undefined,
  ]);
  expect([await prod.items("laid"), await prod.items("plain")]).toEqual([{ a: "prod" }, { a: "base" }]);
  expect([await prod.tag("laid"), await prod.tag("laid-more")]).toEqual(["prod", "base"]);
  expect((await app.must(["validate"])).stdout).toContain("Checked 3 objects: no problems");
  expect((await runsOf(app, "--env", "prod"))[0].uncommitted).toBe(false);

  app.write("envs/prod/variables/laid.yaml", "a: newer\n");
  await app.apply("--env", "prod");
  expect((await runsOf(app, "--env", "prod"))[0].uncommitted).toBe(true);
  await app.must(["rollback", "--yes", "--env", "prod"]);
  expect(await prod.items("laid")).toEqual({ a: "prod" });

  app.write("envs/prod/jobs/more.nomad.hcl", 'job "x" {\n');
  expect((await app.run(["validate", "--env", "prod"])).stdout).toContain("envs/prod/jobs/more.nomad.hcl:");
  await app.must(["validate", "--env", "staging"]);
});

test.concurrent("a misspelt or missing overlay is an error, never a purge", async () => {
  const app = twoEnvs({
    "a.nv.hcl": variable("lost/a", { a: "1" }),
    "envs/prod/b.nv.hcl": variable("lost/b", { a: "1" }),
  });
  app.write("envs/prod/deep/c.nv.hcl", variable("lost/c", { a: "1" }));
  await commitAll(app.dir);
  await app.apply(...BOTH);
  app.write("hlx.hcl", settings().replace("envs/prod", "envs/prd"));
  for (const env of ["prod", "staging"]) {
    const { code, stderr } = await app.run(["reconcile", "--env", env, "--allow-mass-purge"]);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/hlx\.hcl:6[\s\S]*is not a folder/)]);
  }

  app.write("hlx.hcl", settings());
  await git(app.dir, "sparse-checkout", "set", "--no-cone", "/*", "!/envs/prod/deep/");
  expect((await app.run(["reconcile", "--env", "prod", "--allow-mass-purge"])).code).toBe(1);
  await app.must(["reconcile", "--env", "staging"]);
  expect([await prod.items("lost/b"), await prod.items("lost/c")]).toEqual([{ a: "1" }, { a: "1" }]);
});

test.concurrent("an overlay is no way out of the repository", async () => {
  const outside = folder({ "a.nv.hcl": variable("outside", { a: "1" }) });
  const app = twoEnvs({ "envs/prod/linked/.gitkeep": "" });
  symlinkSync(outside.dir, join(app.dir, "linked"));
  expect((await app.run(["validate", "--env", "prod"])).stdout).toContain("leads outside");
  app.write("hlx.hcl", settings().replace("envs/prod", outside.dir));
  expect((await app.run(["validate", "--env", "prod"])).stderr).toContain("leads outside");
});

test.concurrent("a rollout stops at the first env that fails, and reports each env", async () => {
  const app = twoEnvs({
    "v.nv.hcl": variable("rollout", { a: "1" }),
    "m.nomad.hcl": batch("rollout", { script: "exit 1" }),
  });
  const plans = await app.run(["plan", "--env", "*", "--format", "json", "--detailed-exitcode"]);
  expect([
    plans.code,
    plans.stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).env),
  ]).toEqual([2, ["staging", "prod"]]);
  expect((await app.run(["apply", "--yes", "--env", "staging,prd"])).stderr).toContain('Did you mean "prod"');
  expect(await staging.items("rollout")).toBeUndefined();

  for (const command of ["apply", "reconcile"]) {
    const { code, stderr } = await app.run([command, "--yes", ...BOTH]);
    expect([code, stderr]).toEqual([1, expect.stringContaining("Not run: prod")]);
  }
  expect(await prod.items("rollout")).toBeUndefined();

  app.remove("m.nomad.hcl");
  const metrics = folder();
  const { stdout } = await app.must(["reconcile", ...BOTH, "--metrics-file", join(metrics.dir, "hlx.prom")]);
  expect(stdout).toContain("prod: created variable/default/rollout");
  expect(metrics.read("hlx.prod.prom")).toContain('env="prod"');
  expect((await app.must(["reconcile", "--env", "*"])).output).toBe("");
  await app.must(["status", "--check", ...BOTH]);
  await app.must(["validate", ...BOTH]);
  expect((await app.run(["destroy", "--yes", ...BOTH])).stderr).toContain("one env at a time");
});

test.concurrent("a change that staging has rolled back, or not yet promoted, does not reach prod", async () => {
  const web = (V) => service("unproven", { env: { V }, update: { canary: 1 } });
  const app = twoEnvs({ "v.nv.hcl": variable("unproven", { a: "1" }), "w.nomad.hcl": web("1") });
  await commitAll(app.dir);
  await app.apply("--env", "staging");
  await app.submit("--env", "prod");
  edit(app, { "v.nv.hcl": variable("unproven", { a: "2" }) });
  await app.apply("--env", "staging");
  await app.must(["rollback", "--yes", "--env", "staging"]);
  expect((await app.run(["reconcile", ...BOTH])).stderr).toContain("has been rolled back");

  edit(app, { "w.nomad.hcl": web("2") });
  expect((await app.run(["apply", "--yes", ...BOTH])).stderr).toContain("waits for a person");
  expect([await prod.items("unproven"), await prod.env("unproven")]).toEqual([{ a: "1" }, { V: "1" }]);
}, 120_000);

test.concurrent("a branch cannot send an env's token to an address of its own", async () => {
  const elsewhere = await startProxy(one);
  try {
    const app = twoEnvs({ "hlx.hcl": settings(elsewhere.env.NOMAD_ADDR), "v.nv.hcl": variable("bound", { a: "1" }) });
    expect((await app.must(["plan", "--env", "prod"])).stderr).toContain("NOMAD_ADDR_PROD sends this run");
    for (const command of ["plan", "doctor"]) {
      const unbound = await app.run([command, "--env", "prod"], { env: { NOMAD_ADDR_PROD: "" } });
      expect([unbound.code, unbound.output]).toEqual([1, expect.stringContaining("NOMAD_ADDR_PROD")]);
    }
    app.write("hlx.hcl", settings(undefined, `ssh {\nhops = ["${new URL(elsewhere.env.NOMAD_ADDR).host}"]\n}`));
    expect((await app.run(["plan", "--env", "prod"])).stderr).toContain("HLX_SSH_PROD");
    expect(elsewhere.totalConnections).toBe(0);
  } finally {
    await elsewhere.stop();
  }
});
