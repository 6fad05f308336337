import { expect, test } from "bun:test";
import { deliver, itemsAt, policy, secretsOf, token } from "../support/acl.ts";
import { useCluster } from "../support/cluster.ts";
import { keyHolder } from "../support/encrypt.ts";
import { commitAll, git } from "../support/git.ts";
import { batch, dependsOn, periodic, service, variable } from "../support/jobs.ts";
import { project, runningAllocations } from "../support/project.ts";
import { edit, reader, release, runsOf, tagged } from "../support/releases.ts";
import { ledgerText, READ_ONLY_POLICY } from "../support/stored.ts";

const cluster = useCluster({ client: true, serverConfig: "limits { http_max_conns_per_client = 0 }" });
const me = await keyHolder();
const live = reader(cluster);

const ROLLBACK = ["rollback", "--yes"];
const versioned = (name, V, job = periodic) => job(name, { env: { V } });
/** An empty folder, from which the project is reached by its name alone. */
const nowhere = (app) => (args) => project(cluster).run([...args, "--project", app.name]);

test.concurrent("a bad deploy is taken back in order, and stays so until its files change", async () => {
  const reads = '{{ with nomadVar "nomad/jobs/shop" }}{{ .a }}{{ end }}';
  const app = project(cluster, {
    "web.nomad.hcl": service("shop", { template: reads }),
    "web.nv.hcl": variable("nomad/jobs/shop", { a: "1" }),
    "gone.nv.hcl": variable("shop/gone", { a: "1" }),
    "other.nv.hcl": variable("shop/other", { a: "1" }),
    "policy.hcl": policy("shop"),
  });
  await release(app);
  await release(app, {
    "web.nomad.hcl": service("shop", { template: reads, env: { V: "2" } }),
    "web.nv.hcl": variable("nomad/jobs/shop", { a: "2" }),
    "gone.nv.hcl": null,
    "new.nomad.hcl": service("shop-new"),
    "policy.hcl": policy("shop", undefined, 'description = "2"\n'),
  });

  const unasked = await app.run(["rollback"]);
  expect([unasked.code, unasked.stdout]).toEqual([1, expect.stringContaining("Rolling back to release 1")]);
  expect(await live.env("shop")).toEqual({ V: "2" });

  const { stderr } = await app.must(ROLLBACK);
  expect(stderr).toMatch(/nomad\/jobs\/shop updated[\s\S]*job\/default\/shop updated[\s\S]*shop-new purged/);
  const isRolledBack = async () => {
    expect(await live.env("shop")).toBeNull();
    expect([await live.items("nomad/jobs/shop"), await live.items("shop/gone")]).toEqual([{ a: "1" }, { a: "1" }]);
    expect(await live.job("shop-new")).toBeUndefined();
    expect((await cluster.get("/v1/acl/policy/shop")).Description).toBe("");
  };
  await isRolledBack();
  expect(await runningAllocations(cluster, "shop")).toHaveLength(1);
  expect(await git(app.dir, "status", "--porcelain")).toBe("");
  expect((await runsOf(app))[0]).toMatchObject({ release: 3, command: "rollback", restores: 1, result: "succeeded" });

  await cluster.api("DELETE", "/v1/var/shop/other");
  expect((await app.must(["reconcile"])).stdout).toBe("created variable/default/shop/other (drift)\n");
  await app.must(["reconcile", "--check"]);
  await isRolledBack();
  expect((await app.must(["status"])).stdout).toMatch(/job\/default\/shop +changed, rolled back/);
  expect((await app.must(["plan"])).stderr).toContain("that were rolled back");

  edit(app, { "web.nomad.hcl": service("shop", { template: reads, env: { V: "3" } }) });
  await commitAll(app.dir);
  expect((await app.must(["reconcile"])).stdout).toBe("updated job/default/shop (file)\n");
  await app.must(["resume", "variable/default/nomad/jobs/shop"]);
  expect((await app.must(["reconcile"])).stdout).toContain("updated variable/default/nomad/jobs/shop (file)");
  expect(await live.job("shop-new")).toBeUndefined();
  await app.must(["resume"]);
  await app.must(["reconcile"]);
  expect(await app.changes("--full")).toEqual([]);
}, 180_000);

test.concurrent("what a failed release held back is held after its rollback too", async () => {
  const app = project(cluster, {
    "db.nomad.hcl": service("half-db"),
    "web.nomad.hcl": versioned("half-web", "1"),
    "hlx.hcl": dependsOn("half-web", "half-db"),
  });
  await release(app);
  edit(app, { "db.nomad.hcl": service("half-db", { script: "exit 1" }), "web.nomad.hcl": versioned("half-web", "2") });
  await commitAll(app.dir);
  for (const _ of ["a try", "and another"]) expect((await app.run(["apply", "--yes"])).code).toBe(1);

  await app.must(ROLLBACK);
  expect(await runningAllocations(cluster, "half-db")).toHaveLength(1);
  expect((await app.must(["reconcile"])).output).toBe("");
  expect(await live.env("half-web")).toEqual({ V: "1" });
}, 180_000);

test.concurrent("a job that a bad value has killed runs again once the value is back", async () => {
  const template = '{{ with nomadVar "nomad/jobs/killed" }}{{ .a }}{{ end }}';
  const app = project(cluster, {
    "web.nomad.hcl": service("killed", { template, script: "grep -q good local/config && exec sleep 3600" }),
    "web.nv.hcl": variable("nomad/jobs/killed", { a: "good" }),
  });
  await release(app);
  edit(app, { "web.nv.hcl": variable("nomad/jobs/killed", { a: "bad" }) });
  expect((await app.run(["apply", "--yes"])).code).toBe(1);
  await app.must(ROLLBACK);
  expect(await runningAllocations(cluster, "killed")).toHaveLength(1);
}, 180_000);

test.concurrent("with no clone and no key, jobs come from Nomad, masked, and the rest is listed first", async () => {
  const job = (V) => `variable "word" {}\n${periodic("night", { env: { V }, job: "meta {\nword = var.word\n}" })}`;
  const files = async (V) => ({
    "job.nomad.hcl": job(V),
    "job.vars.yaml": await me.sops("a.yaml", `word: swordfish-${V}\n`),
    "v.nv.hcl": variable("night", { a: V }),
    "hlx.hcl": 'env "prod" {}\n',
  });
  const app = project({ env: { ...cluster.env, ...me.env } }, await files("1"));
  await release(app, {}, "--env", "prod");
  await release(app, { ...(await files("2")), "new.nv.hcl": variable("night-new", { a: "1" }) }, "--env", "prod");

  const refused = await nowhere(app)([...ROLLBACK, "--env", "prod"]);
  expect(refused.code).toBe(1);
  expect(refused.stderr).toMatch(/variable\/default\/night cannot be restored[\s\S]*--keep-going/);
  expect(await live.env("night")).toEqual({ V: "2" });

  const partial = await nowhere(app)([...ROLLBACK, "--env", "prod", "--keep-going"]);
  expect(partial.code).toBe(1);
  expect(partial.stderr).toContain("cannot be restored");
  expect(partial.stderr).not.toContain("pass --keep-going");
  expect(partial.stdout).toContain('"2" => "1"');
  expect(partial.output + (await ledgerText(cluster, app.name))).not.toContain("swordfish");
  expect([(await live.job("night")).Meta.word, await live.items("night-new")]).toEqual(["swordfish-1", undefined]);
  expect(await live.items("night")).toEqual({ a: "2" });
  expect((await app.must(["reconcile", "--env", "prod"])).output).toBe("");

  // In the morning, the same command finishes the job.
  await app.must([...ROLLBACK, "--env", "prod"]);
  expect([await live.env("night"), await live.items("night")]).toEqual([{ V: "1" }, { a: "1" }]);
  await git(app.dir, "revert", "--no-edit", "HEAD");
  const readOnly = { NOMAD_TOKEN: await cluster.tokenFor(READ_ONLY_POLICY) };
  const plan = await project(cluster).run(["plan", app.dir, "--env", "prod", "--detailed-exitcode"], { env: readOnly });
  expect(plan.code, plan.output).toBe(0);
});

test.concurrent("a release of uncommitted edits is never mistaken for its commit", async () => {
  const app = project(cluster, { "j.nomad.hcl": versioned("dirty", "0"), "v.nv.hcl": variable("dirty", { a: "0" }) });
  await commitAll(app.dir);
  edit(app, { "j.nomad.hcl": versioned("dirty", "1"), "v.nv.hcl": variable("dirty", { a: "1" }) });
  await app.apply();
  await release(app, { "j.nomad.hcl": versioned("dirty", "2"), "v.nv.hcl": variable("dirty", { a: "2" }) });

  const { code, stderr } = await app.run([...ROLLBACK, "--keep-going"]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("uncommitted edits")]);
  expect([await live.env("dirty"), await live.items("dirty")]).toEqual([{ V: "1" }, { a: "2" }]);
});

test.concurrent("an encrypted variable comes back with the key, and is listed without it", async () => {
  const sealed = async (a) => ({ "variables/sealed.sops.yaml": await me.sops("a.yaml", `a: ${a}\n`) });
  const app = project({ env: { ...cluster.env, ...me.env } }, await sealed("first-secret"));
  await release(app);
  await release(app, await sealed("second-secret"));
  expect((await project(cluster).run([...ROLLBACK, app.dir])).stderr).toContain("no key at hand");
  expect((await app.must(ROLLBACK)).output).not.toContain("-secret");
  expect(await live.items("sealed")).toEqual({ a: "first-secret" });
});

test.concurrent("a batch job runs again only when it is targeted, and pins go back", async () => {
  const app = project(cluster, { "m.nomad.hcl": tagged(batch, "once"), "w.nomad.hcl": tagged(periodic, "once-web") });
  await release(app, {}, "--var", "tag=v2", "--pin");
  await app.apply("--var", "tag=v3", "--pin");

  expect((await app.must(ROLLBACK)).stderr).toContain("would run it again");
  expect((await app.plan()).pins).toEqual([{ name: "tag", value: "v2", addresses: expect.any(Array) }]);
  await app.must(["reconcile"]);
  expect([await live.tag("once"), await live.tag("once-web")]).toEqual(["v3", "v2"]);

  await app.must([...ROLLBACK, "--to", "1", "--target", "job/default/once"]);
  expect(await live.tag("once")).toBe("v2");
  expect(await app.changes()).toEqual([]);
});

test.concurrent("a dropped pin comes back, and a rollback can itself be rolled back", async () => {
  const app = project(cluster, { "w.nomad.hcl": tagged(periodic, "forth") });
  await release(app, {}, "--var", "tag=v2", "--pin");
  await app.must(["unpin", "tag"]);
  await app.must(["reconcile"]);
  await app.must([...ROLLBACK, "--to", "1"]);
  expect([await live.tag("forth"), (await app.plan()).pins.length]).toEqual(["v2", 1]);

  await app.must(ROLLBACK);
  expect([await live.tag("forth"), (await app.plan()).pins]).toEqual(["v1", []]);
  expect((await app.must(["status"])).stdout).not.toContain("rolled back");
});

test.concurrent("a mark hides its input in a commit from before the mark", async () => {
  const job = (key) => `variable "word" {}\n${periodic("marked", { job: `meta {\n${key} = var.word\n}` })}`;
  const app = project(cluster, { "job.nomad.hcl": job("old"), "job.vars.yaml": "word: swordfish-1\n" });
  await release(app);
  await release(app, {
    "job.nomad.hcl": job("new"),
    "job.vars.yaml": "word: swordfish-2\n",
    "hlx.hcl": 'sensitive { inputs = ["word"] }\n',
  });
  expect((await app.must(ROLLBACK)).output).not.toContain("swordfish");
  expect((await live.job("marked")).Meta).toEqual({ old: "swordfish-1" });
});

test.concurrent("a purged token comes back with a new secret, and one that stayed keeps its own", async () => {
  const kept = (...more) => token("stays", { type: "management" }, deliver("tokens/stays"), ...more);
  const app = project(cluster, {
    "a.hcl": token("returns", { type: "management" }, deliver("tokens/returns")),
    "b.hcl": kept(),
  });
  await release(app);
  const [old] = await secretsOf(cluster, "returns");
  await release(app, { "a.hcl": null, "b.hcl": kept(deliver("tokens/stays", "copy")) });
  await app.must(["token", "rotate", "stays", "--yes", "--now"]);
  const [rotated] = await secretsOf(cluster, "stays");

  await app.must(ROLLBACK);
  const [fresh] = await secretsOf(cluster, "returns");
  expect(fresh).not.toBe(old);
  expect(await itemsAt(cluster, "tokens/returns")).toEqual({ token: fresh });
  expect(await itemsAt(cluster, "tokens/stays")).toEqual({ token: rotated });
  expect((await app.must(["reconcile"])).output).toBe("");
});

test.concurrent("it purges nothing that was adopted or is protected, and takes back nothing forgotten", async () => {
  const app = project(cluster, { "f.nv.hcl": variable("spared/forgotten", { a: "1" }) });
  await release(app);
  expect((await app.run(ROLLBACK)).stderr).toContain("nothing before release 1");
  await cluster.api("PUT", "/v1/var/spared/adopted", { Items: { a: "1" } });
  await release(app, {
    "a.nv.hcl": variable("spared/adopted", { a: "1" }),
    "p.nv.hcl": variable("spared/protected", { a: "1" }),
    "f.nv.hcl": variable("spared/forgotten", { a: "2" }),
    "hlx.hcl": 'resource "variable/default/spared/protected" {\n  protect = true\n}\n',
  });
  await app.must(["forget", "variable/default/spared/forgotten"]);

  await nowhere(app)(ROLLBACK);
  await app.must([...ROLLBACK, "--to", "1"]);
  const items = await Promise.all(["adopted", "protected", "forgotten"].map((name) => live.items(`spared/${name}`)));
  expect(items).toEqual([{ a: "1" }, { a: "1" }, { a: "2" }]);
});

test.concurrent("--target takes back only what it names, and a person's apply follows the files again", async () => {
  const both = (V) => ({ "a.nomad.hcl": versioned("part-a", V), "b.nomad.hcl": versioned("part-b", V) });
  const app = project(cluster, both("1"));
  await release(app);
  await release(app, both("2"));
  await release(app, both("3"));
  expect((await app.run([...ROLLBACK, "--target", "job/default/prat-a"])).stderr).toContain("Did you mean");
  await app.must([...ROLLBACK, "--to", "1", "--target", "job/default/part-a"]);
  expect([await live.env("part-a"), await live.env("part-b")]).toEqual([{ V: "1" }, { V: "3" }]);

  await app.apply();
  await cluster.api("DELETE", "/v1/job/part-a?purge=true");
  await app.must(["reconcile"]);
  expect(await live.env("part-a")).toEqual({ V: "3" });
});

test.concurrent("once the bad commit is reverted, reconcile repairs the object again", async () => {
  const app = project(cluster, { "v.nv.hcl": variable("reverted", { a: "1" }) });
  await release(app);
  await release(app, { "v.nv.hcl": variable("reverted", { a: "2" }) });
  await app.must(ROLLBACK);
  await git(app.dir, "revert", "--no-edit", "HEAD");
  await app.must(["reconcile"]);
  await git(app.dir, "revert", "--no-edit", "HEAD");
  await app.must(["reconcile"]);
  expect(await live.items("reverted")).toEqual({ a: "2" });
});

/** Two releases of a job and a variable, and a clone that was made between them. */
async function withClone(name: string, ...gitSettings: string[]) {
  const files = (V) => ({ "j.nomad.hcl": versioned(name, V), "v.nv.hcl": variable(name, { V }) });
  const app = project(cluster, { ...files("1"), "hlx.hcl": `name = "${name}"\n` });
  await release(app);
  const clone = project(cluster);
  await git(clone.dir, "clone", "--quiet", ...gitSettings, app.dir, ".");
  edit(app, files("2"));
  await commitAll(app.dir);
  return { app, clone, state: async () => [await live.env(name), await live.items(name)] };
}

test.concurrent("cron in a checkout that is behind does not take the old files for a revert", async () => {
  const { app, clone, state } = await withClone("behind");
  await app.apply();
  await app.must(ROLLBACK);
  await clone.must(["reconcile"]);
  await git(clone.dir, "pull", "--quiet");
  await clone.must(["reconcile"]);
  expect(await state()).toEqual([{ V: "1" }, { V: "1" }]);
});

test.concurrent("what a checkout with CRLF has applied is found in git, and held in any checkout", async () => {
  const { app, clone, state } = await withClone("crlf", "--config", "core.autocrlf=true");
  await git(clone.dir, "pull", "--quiet");
  await clone.apply();
  await clone.must(ROLLBACK);
  await app.must(["reconcile"]);
  expect(await state()).toEqual([{ V: "1" }, { V: "1" }]);

  await release(app, { "v.nv.hcl": variable("crlf", { V: "3" }) }, "--target", "variable/*");
  await git(clone.dir, "pull", "--quiet");
  await clone.must([...ROLLBACK, "--to", "2"]);
  expect(await state()).toEqual([{ V: "2" }, { V: "2" }]);
});

test.concurrent("a rollback warns when it undoes another, and only then", async () => {
  const { app } = await withClone("again");
  await app.apply();
  const first = await project(cluster).must([...ROLLBACK, "--project", "again", "--target", "job/*"]);
  expect(first.output).not.toMatch(/undoes it|Update/);
  expect((await app.run(["rollback", "--target", "variable/*"])).output).toMatch(/undoes it[\s\S]*--to 1/);
  expect((await app.must([...ROLLBACK, "--to", "1"])).output).not.toContain("undoes it");
});

test.concurrent("a rollback warns before it returns to a version whose canary was aborted", async () => {
  const web = (V) => ({ "j.nomad.hcl": service("aborted", { env: { V }, update: { canary: 1 } }) });
  const app = project(cluster, web("1"));
  await release(app);
  await release(app, web("2"));
  await app.must(["abort", "job/default/aborted", "--yes"]);
  await release(app, web("3"), "--detach");
  expect((await app.run(["rollback"])).output).toContain("had failed or been aborted");
  expect((await app.run(["rollback", "--to", "1"])).output).not.toContain("had failed or been aborted");
});

test.concurrent("an atomic apply that is undone leaves a rollback standing", async () => {
  const { app, state } = await withClone("stands");
  await app.apply();
  await app.must(ROLLBACK);
  app.write("bad.nomad.hcl", batch("stands-bad", { script: "exit 1" }));
  expect((await app.run(["apply", "--yes", "--atomic"])).output).toContain("Undone");
  app.remove("bad.nomad.hcl");
  await app.must(["reconcile"]);
  expect(await state()).toEqual([{ V: "1" }, { V: "1" }]);
});

test.concurrent("a job gets back the random values that it had, and keeps them afterwards", async () => {
  const template = (V) => ({ "j.nomad.tftpl": periodic("drawn", { env: { V, R: `\${uuid()}` } }) });
  const app = project(cluster, { ...template("1"), "hlx.hcl": 'instance "j" {\n  source = "j.nomad.tftpl"\n}\n' });
  await release(app);
  const first = await live.env("drawn");
  await release(app, template("2"));
  await app.must(ROLLBACK);
  expect(await live.env("drawn")).toEqual(first);
  await git(app.dir, "revert", "--no-edit", "HEAD");
  await cluster.api("DELETE", "/v1/job/drawn");
  await app.must(["reconcile"]);
  expect([(await live.job("drawn")).Stop, await live.env("drawn")]).toEqual([false, first]);
});

test.concurrent("a job that is redeployed for a secret waits until that secret can be restored", async () => {
  const template = '{{ with nomadVar "nomad/jobs/waits" }}{{ .a }}{{ end }}';
  const app = project(cluster, {
    "j.nomad.hcl": periodic("waits", { template }),
    "hlx.hcl": 'resource "job/default/waits" {\n  redeploy_on = ["variable/*"]\n}\n',
  });
  for (const a of ["good", "bad"]) {
    app.write("variables/nomad/jobs/waits.sops.yaml", await me.sops("a.yaml", `a: ${a}\n`));
    await commitAll(app.dir);
    await app.must(["apply", "--yes"], { env: me.env });
  }
  expect((await app.run([...ROLLBACK, "--keep-going"])).output).toContain("It is to be redeployed with");
  const { stderr } = await app.must(ROLLBACK, { env: me.env });
  expect(stderr).toMatch(/jobs\/waits updated[\s\S]*job\/default\/waits updated/);
});

test.concurrent("the read-only token rolls nothing back", async () => {
  const app = project(cluster, { "j.nomad.hcl": versioned("weak", "1") });
  await release(app);
  await release(app, { "j.nomad.hcl": versioned("weak", "2") });
  const { code } = await app.run(ROLLBACK, { env: { NOMAD_TOKEN: await cluster.tokenFor(READ_ONLY_POLICY) } });
  expect([code, await live.env("weak"), (await runsOf(app)).length]).toEqual([1, { V: "2" }, 2]);
});

test.concurrent("a job with redeploy_on gets back the very meta that it had", async () => {
  const app = project(cluster, {
    "j.nomad.hcl": versioned("follows", "1"),
    "v.nv.hcl": variable("follows", { a: "1" }),
    "hlx.hcl": 'resource "job/default/follows" {\n  redeploy_on = ["variable/default/follows"]\n}\n',
  });
  await release(app);
  const { Meta } = await live.job("follows");
  // More versions than Nomad keeps, so that the job must come from git.
  for (const a of "2345678") await release(app, { "v.nv.hcl": variable("follows", { a }) });
  await app.must([...ROLLBACK, "--to", "1"]);
  expect((await live.job("follows")).Meta).toEqual(Meta);
  expect((await app.must(["reconcile"])).output).toBe("");
  app.write("v.nv.hcl", variable("follows", { a: "1" }));
  expect(await app.changes("--full")).toEqual([]);
}, 180_000);
