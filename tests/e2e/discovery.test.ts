import { describe, expect, test } from "bun:test";
import { renameSync } from "node:fs";
import { join } from "node:path";
import { atLeast, useCluster } from "../support/cluster.ts";
import { folder } from "../support/folder.ts";
import { jobFile, workbench } from "../support/workbench.ts";

const cluster = useCluster();
const jobsAt = (...paths: string[]) =>
  Object.fromEntries(paths.map((path) => [path, jobFile(/([\w-]+)\.[^/]*$/.exec(path)[1])]));
const creating = (...ids: string[]) => ids.map((id) => `create job/${id}`);

describe("recognition", () => {
  test("jobs are found by content, at any depth and under any usual ending", async () => {
    const work = await workbench(cluster, {
      ...jobsAt("a.nomad", "x/b.hcl", "x/y/c.job", "d.nomad.hcl"),
      "e.hcl": jobFile("e", { top: '# job "not-this" {\nlocals {\n  a = 1\n}' }),
      ...jobsAt(".hidden/f.nomad", "node_modules/g.nomad", "h.nomad.bak"),
    });
    expect(await work.changes()).toEqual(creating("a", "b", "c", "d", "e"));
  });

  test("other tools' files are skipped in silence, and --verbose says why", async () => {
    const others = {
      "agent/server.hcl": 'data_dir = "/opt/nomad"\nserver {\n  enabled = true\n}\n',
      "agent/client.nomad.hcl": 'client {\n  node_pool = "edge"\n  options { "driver.raw_exec.enable" = "1" }\n}\n',
      "consul/web.hcl": 'service {\n  name = "web"\n  port = 80\n}\n',
      "image.pkr.hcl": 'variable "a" {}\nsource "qemu" "x" {}\nbuild {\n  sources = ["source.qemu.x"]\n}\n',
      "terragrunt.hcl": 'inputs = {\n  job = "web"\n}\n',
      "main.tf": 'resource "nomad_job" "web" {}\n',
      "vault/read.hcl": 'path "secret/*" {\n  capabilities = ["read"]\n}\n',
      "tsconfig.json": '{ // not JSON\n"job": "a", "task": "b", }',
      "targets.json": '[{"labels": {"job": "node"}}]',
      "compose.yaml": "services: {}\n",
    };
    const work = await workbench(cluster, { ...others, ...jobsAt("web.nomad") });
    expect(await work.plan()).toMatchObject({ actions: creating("web"), findings: [] });
    expect((await work.run(["plan"])).output).not.toContain("skipped");
    const { stderr } = await work.run(["plan", "--verbose"]);
    for (const file of Object.keys(others)) expect(stderr).toContain(`skipped ${file}: `);
    work.write("old.vars.hcl", "a = 1\n");
    expect((await work.run(["plan", "--verbose"])).stderr).toContain("old.vars.hcl: inputs for no job beside it");
  });

  test("a variable takes its path from its file or its place, and its scalars keep their spelling", async () => {
    const work = await workbench(cluster, {
      "variables/nomad/jobs/web.yaml": "pin: 007\nanswer: no\nversion: 1.10\nempty:\n",
      "variables/dot.env": '# note\nexport PIN=007\nURL=http://a/#b\nTEXT="two\\nlines"\n',
      "variables/wrapped.json": '{"Path": "chosen/path", "Items": {"version": 1.10}}',
      "anywhere/db.nv.json": '{"a": "1"}',
    });
    await work.apply();
    expect(await work.items("nomad/jobs/web")).toEqual({ pin: "007", answer: "no", version: "1.10", empty: "" });
    expect(await work.items("dot")).toEqual({ PIN: "007", URL: "http://a/#b", TEXT: "two\nlines" });
    expect(await work.items("chosen/path")).toEqual({ version: "1.10" });
    expect(await work.items("anywhere/db")).toEqual({ a: "1" });
  });

  test("a .nv.hcl file means what it does to nomad var put", async () => {
    const text = `path = "app"\nitems {\n  "a.b" = "\${kept}",\n  on = true\n  ratio = 1.50\n  text = <<EOF\n x\nEOF\n}\n`;
    const work = await workbench(cluster, { "app.nv.hcl": text });
    await work.nomad(["var", "put", "-in", "hcl", "@app.nv.hcl"]);
    expect(await work.changes()).toEqual(["adopt variable/app"]);
  });
});

describe("JSON jobs", () => {
  test("what the CLI prints for a job, wrapped or bare, is that job", async () => {
    const work = await workbench(cluster, { "web.txt": jobFile("web", { env: { A: '"1"' } }) });
    const output = (await work.nomad(["job", "run", "-output", "web.txt"])).stdout;
    await work.nomad(["job", "run", "-detach", "web.txt"]);
    const inspected = (await work.nomad(["job", "inspect", "web"])).stdout;
    for (const text of [output, JSON.stringify(JSON.parse(output).Job), inspected]) {
      work.write("web.json", text);
      expect(await work.changes()).toEqual(["adopt job/web"]);
    }
  });

  test("one is deployed, updated and then quiet", async () => {
    const text = (A: string) => {
      const Tasks = [{ Name: "main", Driver: "raw_exec", Config: { command: "/bin/true" }, Env: { A } }];
      return JSON.stringify({ Job: { ID: "web", Datacenters: ["dc1"], TaskGroups: [{ Name: "main", Tasks }] } });
    };
    const work = await workbench(cluster, { "web.json": text("1") });
    await work.apply();
    work.write("web.json", text("2"));
    await work.apply();
    expect((await work.task()).Env).toEqual({ A: "2" });
    expect(await work.changes(["--full"])).toEqual([]);
  });
});

describe("choosing files", () => {
  const FILES = jobsAt("jobs/a.nomad", "jobs/old/b.nomad", "jobs/c.draft.nomad", "jobs/d.draft.nomad", "lab/e.nomad");

  test(".hlxignore follows gitignore's rules", async () => {
    const work = await workbench(cluster, { ...FILES, ".hlxignore": "# note\nold/\n*.draft.nomad\n!d.*\n/lab\n" });
    expect(await work.changes()).toEqual(creating("a", "d"));
  });

  test("include and exclude take paths and globs, and an env replaces one and adds to the other", async () => {
    const config = `include = ["./jobs/"]
exclude = ["**/*.draft.nomad"]
env "lab" {
  include = ["lab", "jobs/**/*.nomad"]
  exclude = ["jobs/old"]
}`;
    const work = await workbench(cluster, { ...FILES, "hlx.hcl": config });
    expect(await work.changes()).toEqual(creating("a", "b"));
    expect(await work.changes(["--env", "lab"])).toEqual(creating("a", "e"));
    expect((await work.plan(["--env", "lap"])).findings[0].message).toContain('Did you mean "lab"?');
  });

  test("an env has a namespace and a ledger of its own", async () => {
    const config = 'env "a" { namespace = "env-a" }\nenv "b" { namespace = "env-b" }\n';
    const work = await workbench(cluster, { ...jobsAt("web.nomad"), "hlx.hcl": config });
    const unset = { NOMAD_NAMESPACE: undefined };
    await work.apply(["--env", "a"], unset);
    expect(await work.changes(["--env", "b"], unset)).toEqual(["create namespace/env-b", "create job/env-b/web"]);
    expect(await work.changes(["--env", "a"], unset)).toEqual([]);
  });

  test("links to files and folders are followed, and a second name for a file is no duplicate", async () => {
    const work = await workbench(cluster, jobsAt(".store/a.nomad", ".store/more/b.nomad", "c.nomad"));
    work.link("a.nomad", ".store/a.nomad");
    work.link("more", ".store/more");
    work.link("alias.nomad", "c.nomad");
    expect(await work.changes()).toEqual(creating("a", "b", "c"));
  });

  test("a link that leads outside the folder needs --allow-path", async () => {
    const outside = folder(jobsAt("web.nomad"));
    const work = await workbench(cluster);
    work.link("jobs", outside.dir);
    expect((await work.plan()).places).toEqual(["outside-folder jobs"]);
    expect(await work.changes(["--allow-path", outside.dir])).toEqual(creating("web"));
  });
});

describe("what a job needs and no file declares", () => {
  test("its namespace is created first and never purged", async () => {
    const work = await workbench(cluster, { "web.nomad": jobFile("web", { job: 'namespace = "implied"' }) });
    expect(await work.changes()).toEqual(["create namespace/implied", "create job/implied/web"]);
    await work.apply();
    expect(await work.changes(["--full"])).toEqual([]);
    work.remove("web.nomad");
    expect(await work.changes()).toEqual(["purge job/implied/web"]);
  });

  test.if(atLeast("1.6"))("so is its node pool", async () => {
    const work = await workbench(cluster, { "web.nomad": jobFile("web", { job: 'node_pool = "implied"' }) });
    expect(await work.changes()).toEqual(["create node_pool/implied", "create job/web"]);
    await work.apply();
    work.remove("web.nomad");
    expect(await work.changes()).toEqual(["purge job/web"]);
  });
});

describe("a mistake never becomes a purge", () => {
  async function deployed() {
    const work = await workbench(cluster, {
      ...jobsAt("jobs/web.hcl", "a.nomad", "b.nomad"),
      "variables/v.yaml": "a: 1",
    });
    await work.apply();
    return work;
  }

  test.each([
    ["a misspelt job block", "jobs/web.hcl", jobFile("web").replace("job ", "jbo "), "unrecognised jobs/web.hcl"],
    ["an emptied job file", "jobs/web.hcl", "", "unrecognised jobs/web.hcl"],
    ["an emptied variable file", "variables/v.yaml", "", "variable-empty variables/v.yaml"],
    ["a misspelt include", "hlx.hcl", 'include = ["job", "*.nomad", "variables"]', "include-unmatched hlx.hcl"],
  ])("%s is an error", async (_, file, text, place) => {
    const work = await deployed();
    work.write(file, text);
    expect(await work.plan(["--keep-going"])).toMatchObject({ code: 1, actions: [], places: [place] });
  });

  test("a linked folder whose target is gone is an error", async () => {
    const work = await deployed();
    renameSync(join(work.dir, "jobs"), join(work.dir, ".store"));
    work.link("jobs", ".store");
    expect(await work.changes()).toEqual([]);
    work.remove(".store");
    expect(await work.plan(["--keep-going"])).toMatchObject({ code: 1, actions: [], places: ["unreadable jobs"] });
  });

  test("a broken file stops everything; --keep-going applies the rest, purges nothing and exits 1", async () => {
    const work = await deployed();
    work.write("jobs/web.hcl", 'job "web" {');
    work.write("new.nomad", jobFile("new"));
    work.remove("a.nomad");
    expect((await work.tryApply()).code).toBe(1);
    expect(await work.job("new")).toBeUndefined();
    expect((await work.tryApply(["--keep-going"])).code).toBe(1);
    for (const id of ["new", "a", "web"]) expect((await work.job(id)).Stop).toBe(false);
  });

  test("neither copy of a duplicate is deployed, even under --keep-going", async () => {
    const work = await workbench(cluster, jobsAt("a/web.nomad", "b/web.nomad", "db.nomad"));
    const { actions, findings } = await work.plan(["--keep-going"]);
    expect(actions).toEqual(creating("db"));
    expect(findings[0].message).toMatch(/a\/web\.nomad.*b\/web\.nomad/);
  });
});
