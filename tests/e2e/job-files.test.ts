import { describe, expect, test } from "bun:test";
import { cpSync, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { useCluster } from "../support/cluster.ts";
import { folder } from "../support/folder.ts";
import { jobFile, template, workbench, workFolder } from "../support/workbench.ts";

const cluster = useCluster();
const FIXTURES = join(import.meta.dir, "../fixtures/jobs");
const fixtures = readdirSync(FIXTURES, { withFileTypes: true }).flatMap((each) =>
  each.isDirectory() ? each.name : [],
);

async function fixture(name: string) {
  const work = await workbench(cluster);
  cpSync(join(FIXTURES, name), work.dir, { recursive: true });
  const inputs = existsSync(join(work.dir, `${name}.vars.hcl`)) ? [`-var-file=${name}.vars.hcl`] : [];
  return { ...work, runWithCli: () => work.nomad(["job", "run", "-detach", ...inputs, `${name}.nomad.hcl`]) };
}

describe("a job is the same through hlx and through the Nomad CLI", () => {
  test.each(fixtures)("%s: hlx only adopts what the CLI registered", async (name) => {
    const work = await fixture(name);
    await work.runWithCli();
    expect(await work.changes()).toEqual([`adopt job/${name}`]);
  });

  test.each(fixtures)("%s: the CLI finds nothing to change in what hlx registered", async (name) => {
    const work = await fixture(name);
    await work.apply();
    expect(await work.changes(["--full"])).toEqual([]);
    const ours = await work.job(name);
    await work.runWithCli();
    // The CLI keeps a heredoc's Windows line endings, which hlx drops on purpose.
    const groups = ({ TaskGroups }) =>
      JSON.parse(JSON.stringify(TaskGroups).replaceAll("\\r\\n", name === "windows-text" ? "\\n" : "$&"));
    expect(groups(ours)).toEqual(groups(await work.job(name)));
  });
});

describe("included files", () => {
  const reading = (expression: string) => jobFile("web", { env: { TEXT: expression } });

  test("editing only an included file changes its job, and no other", async () => {
    const work = await workbench(cluster, {
      "jobs/web.nomad": jobFile("web", { task: template('file("app.conf")') }),
      "jobs/other.nomad": jobFile("other"),
      "jobs/app.conf": "port 80\n",
    });
    await work.apply();
    work.write("jobs/app.conf", "port 81\n");
    const { actions, changes } = await work.plan();
    expect(actions).toEqual(["update job/web"]);
    expect(changes[0]).toMatchObject({ cause: "file", diff: [{ lines: ["@@ line 1 @@", "-port 80", "+port 81"] }] });
  });

  test("a new file changes the jobs whose fileset or fileexists sees it", async () => {
    const work = await workbench(cluster, {
      "set.nomad": jobFile("set", { env: { A: 'join(",", fileset("conf", "**/*.yml"))' } }),
      "exists.nomad": jobFile("exists", { env: { A: 'fileexists("conf/sub/b.yml")' } }),
      "conf/a.yml": "",
    });
    await work.apply();
    work.write("conf/unrelated.txt", "");
    expect(await work.changes()).toEqual([]);
    work.write("conf/sub/b.yml", "");
    expect(await work.changes()).toEqual(["update job/exists", "update job/set"]);
  });

  test("a path is relative to the job, or else to the top folder", async () => {
    const work = await workbench(cluster, {
      "jobs/web.nomad": jobFile("web", { env: { A: 'file("a.txt")', B: 'file("shared/b.txt")' } }),
      "jobs/a.txt": "beside",
      "a.txt": "top",
      "shared/b.txt": "top",
    });
    await work.apply();
    expect((await work.task()).Env).toEqual({ A: "beside", B: "top" });
  });

  test("a job file that another includes is not deployed", async () => {
    const work = await workbench(cluster, {
      "web.nomad": jobFile("web", { task: template('file("child.nomad")') }),
      "child.nomad": jobFile("child"),
    });
    expect(await work.changes()).toEqual(["create job/web"]);
  });

  const outside = folder({ "key.txt": "OUTSIDE-TEXT" });
  test.each([
    ["an absolute path", `file("${outside.dir}/key.txt")`],
    ["..", `file("../../${outside.dir.split("/").slice(-2).join("/")}/key.txt")`],
    ["~", 'file("~/key.txt")'],
    ["pathexpand", 'filebase64(pathexpand("~/key.txt"))'],
    ["a linked file", 'file("link.txt")'],
    ["a linked folder", 'file(".linked/key.txt")'],
    ["fileset", 'join(",", fileset(".linked", "*"))'],
    ["fileexists", `fileexists("${outside.dir}/key.txt")`],
    ["try", 'try(file("link.txt"), "fallback")'],
  ])("%s reaches outside the folder only under --allow-path", async (_, expression) => {
    const work = workFolder({ "web.nomad": reading(expression) }, { env: { HOME: outside.dir } });
    work.link("link.txt", join(outside.dir, "key.txt"));
    work.link(".linked", outside.dir);
    const { places, findings } = await work.validate();
    expect(places).toEqual(["outside-folder web.nomad:10"]);
    expect(findings[0].hint).toContain("--allow-path");
    expect((await work.validate(["--allow-path", outside.dir])).places).toEqual([]);
  });

  test("the rest of the git repository can be read, but not .git", async () => {
    const work = workFolder({
      ".git/HEAD": "ref: refs/heads/main\n",
      ".git/config": "",
      "common/a.txt": "",
      "cluster/web.nomad": reading('file("../common/a.txt")'),
    });
    expect((await work.validate(["cluster"])).places).toEqual([]);
    work.link("cluster/innocent.txt", "../.git/config");
    for (const path of ["../.git/config", "innocent.txt"]) {
      work.write("cluster/web.nomad", reading(`file("${path}")`));
      expect((await work.validate(["cluster"])).places).toEqual(["outside-folder web.nomad:10"]);
    }
  });

  test("fileset is not troubled by bad links that its pattern does not take", async () => {
    const work = await workbench(cluster, {
      "web.nomad": reading('join(",", fileset(".", "*.conf"))'),
      "a.conf": "",
    });
    work.link(".venv/python", join(outside.dir, "key.txt"));
    work.link(".cache", outside.dir);
    work.link("stale.txt", "nowhere");
    await work.apply();
    expect((await work.task()).Env).toEqual({ TEXT: "a.conf" });
  });
});

describe("Nomad's own errors", () => {
  test("come with the user's file, line and source, whatever was spliced in above", async () => {
    const text = jobFile("web", {
      top: 'variable "a" {}\nvariable "b" {\n  default = <<EOF\nx\nEOF\n}',
      env: { A: 'file(\n"long.txt"\n)' },
      task: '      drivr = "docker"',
    });
    const work = await workbench(cluster, { "jobs/web.nomad": text, "jobs/long.txt": "line\n".repeat(50) });
    const line = text.split("\n").findIndex((each) => each.includes("drivr")) + 1;
    const { code, stderr } = await work.run(["plan", "--var", "a=1\n2", "--var", "b=3"]);
    expect(code).toBe(1);
    expect(stderr).toContain(`jobs/web.nomad:${line}\n`);
    expect(stderr).toContain("Unsupported argument");
    expect(stderr).toContain(`${line} |       drivr = "docker"`);
    expect(stderr).not.toContain("input.hcl");
  });

  test("are listed for every job before anything is written", async () => {
    const work = await workbench(cluster, {
      "a.nomad": jobFile("a", { job: "nonsense = 1" }),
      "b.nomad": jobFile("b", { job: "priority = 5000" }),
      "web.nomad": jobFile("web"),
    });
    expect((await work.plan()).places).toEqual(["job-invalid a.nomad:13", "job-invalid b.nomad:1"]);
    expect((await work.tryApply()).code).toBe(1);
    expect(await work.job()).toBeUndefined();
  });
});

test("a job that uses uuidv4() is redeployed only when its inputs change", async () => {
  const text = jobFile("web", { top: 'variable "tag" {}', env: { RUN: "uuidv4()", TAG: "var.tag" } });
  const work = await workbench(cluster, { "web.nomad": text });
  await work.apply(["--var", "tag=1"]);
  const { RUN } = (await work.task()).Env;
  expect(await work.changes(["--var", "tag=1"])).toEqual([]);
  expect(await work.changes(["--var", "tag=1", "--full"])).toEqual([]);
  await work.apply(["--var", "tag=2"]);
  expect((await work.task()).Env.RUN).not.toBe(RUN);
});

test("a UUID that is written out beside uuidv4() is compared like any other value", async () => {
  const tenant = (digit: string) => `${digit.repeat(8)}-1111-4111-8111-111111111111`;
  const text = (digit: string) => jobFile("web", { env: { RUN: `"${tenant(digit)}/\${uuidv4()}"` } });
  const work = await workbench(cluster, { "web.nomad": text("a") });
  await work.nomad(["job", "run", "-detach", "web.nomad"]);
  expect(await work.changes()).toEqual(["adopt job/web"]);
  work.write("web.nomad", text("b"));
  await work.apply();
  expect((await work.task()).Env.RUN).toStartWith(tenant("b"));

  const byHand = JSON.parse(JSON.stringify(await work.job()).replace(tenant("b"), tenant("c")));
  await cluster.api("POST", `/v1/jobs?namespace=${work.namespace}`, { Job: byHand });
  expect(await work.changes()).toEqual(["update job/web"]);
});
