import { describe, expect, test } from "bun:test";
import { renameSync } from "node:fs";
import { join } from "node:path";
import { atLeast, until, useCluster } from "../support/cluster.ts";
import { keyHolder } from "../support/encrypt.ts";
import { commitAll, git } from "../support/git.ts";
import { periodic, variable } from "../support/jobs.ts";
import { runLastRelease } from "../support/last-release.ts";
import type { Env } from "../support/process.ts";
import { project } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";

const cluster = useCluster({ acl: false });
const other = useCluster({ acl: false });
const guarded = useCluster();
const SUBMIT = ["apply", "--yes", "--detach", "--allow-mass-purge"];
const unique = () => `u${crypto.randomUUID().slice(0, 8)}`;
type App = ReturnType<typeof project>;

async function expectRefusal(app: App, args: string[], words: string, env: Env = {}) {
  const { code, output } = await app.run(args, { env });
  expect([code, output.replace(/\s+/g, " ")]).toEqual([1, expect.stringContaining(words)]);
}

/** Files for a project that has a variable `NAME/ID` for each ID. */
function filesOf(name: string, ids: string[], value = "1") {
  const variables = ids.map((id) => [`${id}.nv.hcl`, variable(`${name}/${id}`, { a: value })]);
  return { "hlx.hcl": `name = "${name}"\n`, ...Object.fromEntries(variables) };
}

const idsOn = async (where: typeof cluster, name: string) =>
  (await where.get(`/v1/vars?prefix=${name}/`)).map(({ Path }) => Path.slice(name.length + 1));

describe("two repositories with one name", () => {
  const remote = (app: App, url: string) => git(app.dir, "config", "remote.origin.url", `git@example.invalid:${url}`);

  async function repository(files: Record<string, string>, url: string) {
    const app = project(cluster, files);
    await commitAll(app.dir);
    await remote(app, url);
    return app;
  }

  async function cloneAs(source: App, url: string, ...flags: string[]) {
    const clone = project(cluster);
    await git(clone.dir, "clone", "--quiet", ...flags, `file://${source.dir}`, ".");
    await remote(clone, url);
    return clone;
  }

  test("are kept apart, however much they have in common, and whoever applied in between", async () => {
    const name = unique();
    await (await repository(filesOf(name, ["a", "b", "c"]), "ops/first")).submit();
    await project(cluster, filesOf(name, ["a", "b", "c"], "from a copy with no git")).submit();
    for (const ids of [["x"], ["a", "b", "d"], ["a", "b", "c"]]) {
      const second = await repository(filesOf(name, ids, "2"), "ops/second");
      for (const args of [SUBMIT, ["reconcile"], ["destroy", "--yes"]]) await expectRefusal(second, args, "ops/first");
    }
    expect(await idsOn(cluster, name)).toEqual(["a", "b", "c"]);
  });

  test("neither may forget, suspend or unlock what is the other's", async () => {
    const name = unique();
    const first = await repository(filesOf(name, ["a", "b"]), "ops/first");
    await first.submit();
    const second = await repository(filesOf(name, ["x"]), "ops/second");
    const address = `variable/default/${name}/a`;
    for (const args of [["forget", address], ["suspend", address], ["resume"], ["unlock"], ["repair-ledger"]])
      await expectRefusal(second, args, "ops/first");
    expect(await first.changes()).toEqual([]);

    await second.must(["suspend", address, "--project", name]);
    first.remove("a.nv.hcl");
    await first.must(["forget", address]);
    expect(await first.changes()).toEqual([]);
  });

  test("so are a fork that has gone its own way, and two folders of one repository", async () => {
    const name = unique();
    const first = await repository(filesOf(name, ["a", "b", "c"]), "ops/first");
    const fork = await cloneAs(first, "ops/fork");
    first.write("d.nv.hcl", variable(`${name}/d`, { a: "1" }));
    await commitAll(first.dir);
    await first.submit();
    await commitAll(fork.dir);
    await expectRefusal(fork, SUBMIT, "ops/first");

    for (const [file, text] of Object.entries(filesOf(name, ["a", "b", "c"]))) first.write(`.second/${file}`, text);
    await expectRefusal(first, [...SUBMIT, ".second"], "ops/first");
  });

  test("so is one that only adds to the other, and a second unnamed folder of a repository", async () => {
    const name = unique();
    await (await repository(filesOf(name, ["a"]), "ops/first")).submit();
    await expectRefusal(await repository(filesOf(name, ["a", "b"]), "ops/second"), SUBMIT, "ops/first");

    const folderName = unique();
    const at = (place: string, id: string) => [
      `${place}/${folderName}/${id}.nv.hcl`,
      variable(`${folderName}/${id}`, { a: "1" }),
    ];
    const both = await repository(Object.fromEntries([at("x", "a"), at("x", "b"), at("y", "a")]), "ops/both");
    await runLastRelease([...SUBMIT, `x/${folderName}`], { cwd: both.dir, env: cluster.env });
    await expectRefusal(both, [...SUBMIT, `y/${folderName}`], "ops/both/x");
    await git(both.dir, "mv", "x", "z");
    expect(await both.changes(`z/${folderName}`)).toEqual([]);
  });

  test("one repository may be reached through two hosts", async () => {
    const name = unique();
    const app = await repository(filesOf(name, ["a", "b", "c"]), "ops/infra");
    await app.submit();
    await commitAll(app.dir);
    app.remove("c.nv.hcl");
    await commitAll(app.dir);
    const ci = await cloneAs(app, "ops/other", "--depth=1");
    await expectRefusal(ci, ["reconcile"], "ops/infra");
    await git(ci.dir, "config", "remote.origin.url", "https://mirror.invalid/ops/infra.git");
    await ci.must(["reconcile"]);
    expect(await idsOn(cluster, name)).toEqual(["a", "b"]);
  });

  test("one that has moved keeps working, with changes, and later from a shallow clone", async () => {
    const name = unique();
    const app = await repository(filesOf(name, ["a", "b", "c", "d"]), "ops/old");
    await app.submit();
    await remote(app, "ops/new");
    app.remove("d.nv.hcl");
    await commitAll(app.dir);
    await app.must(["reconcile"]);

    await commitAll(app.dir);
    expect((await (await cloneAs(app, "ops/newer", "--depth=1")).must(["reconcile"])).output).toBe("");
    await commitAll(app.dir);
    await commitAll(app.dir);
    app.remove("c.nv.hcl");
    await commitAll(app.dir);
    await (await cloneAs(app, "ops/newer", "--depth=1")).must(["reconcile"]);
    expect(await idsOn(cluster, name)).toEqual(["a", "b"]);
  });

  test("so does one that moved after the last release applied it", async () => {
    const name = unique();
    const app = await repository(filesOf(name, ["a", "b", "c"]), "ops/old");
    await runLastRelease(SUBMIT, { cwd: app.dir, env: cluster.env });
    await expectRefusal(await repository(filesOf(name, ["a", "b"]), "ops/second"), SUBMIT, "ops/old");
    await remote(app, "ops/new");
    app.remove("c.nv.hcl");
    await commitAll(app.dir);
    expect(await app.changes()).toEqual([`purge variable/default/${name}/c`]);
  });
});

describe("NOMAD_NAMESPACE", () => {
  const TEAM = { NOMAD_NAMESPACE: "team" };
  const moves = async (app: App, env: Env) =>
    (await app.must(["plan", "--format", "json"], { env }))
      .json()
      .changes.map(({ action, address }) => `${action} ${address.replace(app.name, "X")}`)
      .filter((change: string) => change.includes("job/"));

  function withJob() {
    const app = project(cluster);
    app.write("a.nomad", periodic(app.name));
    return app;
  }
  const appliers = {
    "this release": (app: App, env: Env) => app.must(SUBMIT, { env }),
    "the last release": (app: App, env: Env) =>
      runLastRelease(SUBMIT, { cwd: app.dir, env: { ...cluster.env, ...env } }),
  };

  describe.each(Object.entries(appliers))("after an apply by %s", (_, apply) => {
    test("a stray one is refused, and hlx.hcl or the file moves an object on purpose", async () => {
      const app = withJob();
      await apply(app, {});
      for (const args of [["plan"], [...SUBMIT, "--keep-going"], ["reconcile"]])
        await expectRefusal(app, args, 'NOMAD_NAMESPACE is "team"', TEAM);
      await expectRefusal(app, SUBMIT, 'put namespace = "team" in hlx.hcl', TEAM);
      expect(await moves(app, { NOMAD_NAMESPACE: "default" })).toEqual([]);

      const moved = ["create job/team/X", "purge job/default/X"];
      app.write("hlx.hcl", 'namespace = "team"');
      expect([await moves(app, {}), await moves(app, TEAM)]).toEqual([moved, moved]);
      app.remove("hlx.hcl");
      app.write("a.nomad", periodic(app.name, { namespace: "team" }));
      expect(await moves(app, TEAM)).toEqual(moved);
    });

    test("so is a forgotten one, while a steady one is not", async () => {
      const app = withJob();
      await apply(app, TEAM);
      await expectRefusal(app, SUBMIT, "NOMAD_NAMESPACE=team");
      app.remove("a.nomad");
      expect(await moves(app, TEAM)).toEqual(["purge job/team/X"]);
    });

    test("a file may drop its own namespace", async () => {
      const app = project(cluster);
      app.write("a.nomad", periodic(app.name, { namespace: "team" }));
      await apply(app, {});
      expect(await moves(app, { NOMAD_NAMESPACE: "elsewhere" })).toEqual([]);
      app.write("a.nomad", periodic(app.name));
      expect(await moves(app, {})).toEqual(["create job/default/X", "purge job/team/X"]);
    });
  });

  test("a run that could not load the file does not make a stray one the rule", async () => {
    const app = withJob();
    await app.submit();
    app.write("a.nomad", "job {");
    app.write("b.nv.hcl", variable(app.name, { a: "1" }, "default"));
    expect((await app.run([...SUBMIT, "--keep-going"], { env: TEAM })).stdout).toContain("1 created");
    app.write("a.nomad", periodic(app.name));
    await expectRefusal(app, SUBMIT, "NOMAD_NAMESPACE", TEAM);
  });

  test("it cannot move a variable whose address is encrypted", async () => {
    const me = await keyHolder();
    const app = project(cluster);
    app.write("variables/a.yaml.age", await me.age(`path: ${app.name}\nitems:\n  a: b\n`));
    await app.must(SUBMIT, { env: me.env });
    await expectRefusal(app, SUBMIT, "NOMAD_NAMESPACE", { ...me.env, ...TEAM });
  });
});

describe("envs", () => {
  const NO_ADDRESS = { NOMAD_ADDR: undefined };
  const withEnvs = (text: string) => {
    const app = project(cluster, { "hlx.hcl": text });
    app.write("a.nv.hcl", variable(`${app.name}/a`, { a: "1" }));
    return app;
  };
  const apart = () =>
    withEnvs(`env "prod" { address = "${other.address}" }\nenv "staging" { address = "${cluster.address}" }`);

  test("NOMAD_ADDR may not lead to another env's cluster, however it is spelt", async () => {
    const app = apart();
    const respelt = { NOMAD_ADDR: `${cluster.address.replace("127.0.0.1", "localhost")}/` };
    await expectRefusal(app, [...SUBMIT, "--env", "prod"], 'the address of env "staging"');
    for (const command of ["reconcile", "destroy", "unlock"])
      await expectRefusal(app, [command, "--env", "prod"], "NOMAD_ADDR", respelt);
    expect(await cluster.get(`/v1/vars?prefix=hlx/${app.name}`)).toEqual([]);
    expect((await app.plan("--env", "staging")).findings).toEqual([]);
  });

  test("any other override is a warning", async () => {
    const proxy = await startProxy(other);
    const { findings } = (await apart().must(["plan", "--env", "prod", "--format", "json"], { cluster: proxy })).json();
    expect(findings).toMatchObject([{ severity: "warning", code: "env-overridden" }]);
    await proxy.stop();
  });

  test("nor may NOMAD_REGION, and the plan's header names the region", async () => {
    const app = withEnvs('env "prod" { region = "eu" }\nenv "staging" { region = "global" }');
    await expectRefusal(app, [...SUBMIT, "--env", "prod"], "NOMAD_REGION is global", { NOMAD_REGION: "global" });
    for (const flags of [[], ["--env", "staging"]])
      expect((await app.must(["plan", ...flags])).stdout.split("\n")[0]).toContain("region global");
  });

  test("envs may share a cluster, and one that names none stays where it has been applied", async () => {
    const app = withEnvs(`env "a" {}\nenv "b" {}`);
    await app.submit("--env", "a");
    app.write("hlx.hcl", `env "a" {}\nenv "b" { address = "${cluster.address}" }\nenv "c" {}`);
    expect((await app.plan("--env", "a")).findings).toEqual([]);
    await expectRefusal(app, ["plan", "--env", "c"], 'env "b"');
    app.write("hlx.hcl", `address = "${cluster.address}"\nenv "a" {}\nenv "b" {}`);
    expect((await app.plan("--env", "a")).findings).toEqual([]);
  });

  test("every command that lacks --env says to pass it", async () => {
    const app = withEnvs('env "prod" {}\nenv "staging" {}');
    await app.submit("--env", "prod");
    const commands = ["plan", "apply --yes", "reconcile", "status", "history", "destroy --yes", "suspend", "resume"];
    for (const command of [...commands, "unlock", "repair-ledger", "doctor", "forget *"]) {
      const output = (await app.run(command.split(" "))).output.replace(/\s+/g, " ");
      expect(output, command).toContain("pass `--env prod`");
      expect(output, command).not.toMatch(/hlx forget|No run has changed|staging/);
    }
    expect(await idsOn(cluster, app.name)).toEqual(["a"]);
  });

  test("a project may be applied both with and without one", async () => {
    const app = withEnvs('env "prod" { namespace = "prod" }');
    await app.submit("--env", "prod");
    await expectRefusal(app, ["reconcile"], "--env prod");
    await app.submit();
    expect((await app.must(["history"])).stderr).toBe("");
    expect((await app.must(["reconcile"])).output).toBe("");
  });

  test("--watch follows hlx.hcl to another cluster", async () => {
    const app = withEnvs(`address = "${cluster.address}"`);
    const watcher = app.spawn(["reconcile", "--watch", "--interval", "1s"], { env: NO_ADDRESS });
    await watcher.waitFor(/created variable/);
    app.write(".new", `address = "${other.address}"`);
    renameSync(join(app.dir, ".new"), join(app.dir, "hlx.hcl"));
    app.write("b.nv.hcl", variable(`${app.name}/b`, { a: "1" }));
    await until(async () => (await idsOn(other, app.name)).length === 2, "the other cluster to get both");
    watcher.kill("SIGTERM");
    expect([(await watcher.done).code, await idsOn(cluster, app.name)]).toEqual([0, ["a"]]);
  });
});

test("a saved plan applies to its own cluster by any address, and to no other", async () => {
  const name = unique();
  const app = project(guarded, filesOf(name, ["a"]));
  const NOMAD_TOKEN = await guarded.tokenFor((await app.must(["token", "policy", "plan"])).stdout);
  await app.must(["plan", "--out", "saved.plan"], { env: { NOMAD_TOKEN } });
  const apply = ["apply", "--plan", "saved.plan"];
  const elsewhere = await app.run(apply, { cluster: other });
  expect([elsewhere.code, elsewhere.stderr]).toEqual([1, expect.stringContaining("another cluster")]);
  expect(await other.get(`/v1/vars?prefix=hlx/${name}`)).toEqual([]);

  if (atLeast("1.7")) await guarded.api("PUT", "/v1/operator/keyring/rotate");
  const proxy = await startProxy(guarded);
  await app.must(apply, { cluster: proxy });
  expect(await idsOn(guarded, name)).toEqual(["a"]);
  await proxy.stop();
});
