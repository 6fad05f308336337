import { expect, test } from "bun:test";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { useCluster } from "../support/cluster.ts";
import { keyHolder } from "../support/encrypt.ts";
import { folder } from "../support/folder.ts";
import { ENGINES, instance, showing } from "../support/templates.ts";
import { jobFile, template, workbench, workFolder } from "../support/workbench.ts";

const cluster = useCluster();
const me = await keyHolder();

const filesIn = (dir: string) => [...new Bun.Glob("**/*").scanSync(dir)].sort();

test("nomad job run takes what render writes, and hlx then finds the same jobs", async () => {
  const work = await workbench(cluster, {
    ...Object.assign({}, ...ENGINES.map((engine) => showing(engine).files)),
    "hlx.hcl": ENGINES.map((engine) =>
      instance(engine, { ...showing(engine).settings, job_id: `"${engine}"`, vars: '{ tier = "gold" }' }),
    ).join(""),
    "plain.nomad.hcl": jobFile("plain", {
      top: 'variable "n" {}',
      env: { N: "var.n" },
      task: template('file("a.conf")'),
    }),
    "plain.vars.hcl": "n = 3\n",
    "a.conf": "line ${not} %{interpolated}\n",
  });
  const out = folder().dir;
  const result = await work.run(["render", "--out", out], { NOMAD_ADDR: `unix://${out}/none.sock` });
  expect([result.code, result.stdout]).toEqual([0, ""]);
  const ids = [...ENGINES, "plain"].sort();
  expect(filesIn(out)).toEqual(ids.map((id) => `${work.namespace}/${id}.nomad.hcl`));
  for (const file of filesIn(out))
    expect((await cluster.nomad(["job", "run", "-detach", file], { cwd: out })).code).toBe(0);
  expect(await work.changes()).toEqual(ids.map((id) => `adopt job/${id}`));

  const one = await work.run(["render", "--target", "job/*/pack"]);
  expect(one.stdout).toBe(
    `# job/${work.namespace}/pack\n${await Bun.file(join(out, work.namespace, "pack.nomad.hcl")).text()}`,
  );
  expect((await work.run(["render", "--target", "pack"])).stderr).toContain(`job/${work.namespace}/pack`);
});

test("the secrets of a plain job are hidden unless they are asked for, and then the files are private", async () => {
  const top = 'variable "word" {}\nvariable "db" {\n  default = { host = "db1", password = "in-default" }\n}';
  const env = {
    A: "upper(var.word)",
    B: "var.db.password",
    C: 'filebase64("note.txt.age")',
    API_TOKEN: '"written-out"',
  };
  const work = workFolder({
    "web.nomad.hcl": jobFile("web", { top, env }),
    "web.vars.yaml": await me.sops("a.yaml", "word: abc\n"),
    "note.txt.age": await me.age("xyz"),
    "whole.nomad.hcl.age": await me.age(jobFile("whole", { env: { A: '"in-whole"' } })),
  });
  const secrets = ["abc", "in-default", btoa("xyz"), "written-out", "in-whole"];
  const masked = await work.run(["render"], me.env);
  expect(masked.stdout).toContain('"host" = "db1"');
  expect(masked.stderr).toContain("--show-secrets");
  for (const secret of secrets) expect(masked.output).not.toContain(secret);
  const shown = await work.run(["render", "--show-secrets"], me.env);
  for (const secret of secrets) expect(shown.stdout).toContain(secret);

  const out = folder().dir;
  await work.run(["render", "--show-secrets", "--out", out], me.env);
  expect(statSync(join(out, "default/web.nomad.hcl")).mode & 0o777).toBe(0o600);
  expect(await work.run(["render"])).toMatchObject({ code: 1, stdout: "" });
});

test("an error leaves no output, and neither a job's name nor a symlink chooses where a file goes", async () => {
  const json = { Job: { ID: "api", TaskGroups: [{ Name: "g", Tasks: [{ Name: "t", Driver: "exec" }] }] } };
  const work = workFolder({ "a.nomad": jobFile("../../up"), "b.nomad.json": JSON.stringify(json), "c.nomad": "job {" });
  const out = folder();
  expect(await work.run(["render", "--out", out.dir])).toMatchObject({ code: 1, stdout: "" });
  expect(readdirSync(out.dir)).toEqual([]);
  work.remove("c.nomad");
  await work.run(["render", "--out", out.dir]);
  expect(readdirSync(join(out.dir, "default")).sort()).toEqual(["..%2F..%2Fup.nomad.hcl", "api.nomad.json"]);

  const elsewhere = folder().dir;
  work.link(".out/default", elsewhere);
  expect((await work.run(["render", "--out", ".out"])).code).toBe(1);
  expect(readdirSync(elsewhere)).toEqual([]);
});
