import { describe, expect, test } from "bun:test";
import { useCluster } from "../support/cluster.ts";
import { folder } from "../support/folder.ts";
import { service } from "../support/jobs.ts";
import { project, runJob, runningAllocations } from "../support/project.ts";
import { ENGINES, instance, pack, showing } from "../support/templates.ts";
import { until } from "../support/until.ts";
import { jobFile, template, workbench, workFolder } from "../support/workbench.ts";

const cluster = useCluster({ client: true });

const LEVANT = instance("web", { source: '"web.nomad"', engine: '"levant"' });
const TERRAFORM = instance("web", { source: '"web.tftpl"' });
/** The action is on line 10. */
const levant = (action: string) => ({ "hlx.hcl": LEVANT, "web.nomad": jobFile("web", { env: { A: `"${action}"` } }) });
const terraform = (text: string) => ({
  "hlx.hcl": TERRAFORM,
  "web.tftpl": jobFile("web", { env: { A: `"${text}"` } }),
});

describe("errors give the template's own file and line", () => {
  const PADDING = {
    levant: "[[ range until 9 ]]# padding\n[[ end ]]",
    terraform: "%{ for n in range(9) }# padding\n%{ endfor }",
  };

  test.concurrent.each([...ENGINES])("%s: Nomad's parser, its validator, and hlx's own checks", async (engine) => {
    const padding = { ...PADDING, nomad: "", pack: PADDING.levant }[engine];
    const { settings, file } = showing(engine);
    const work = await workbench(cluster, { "hlx.hcl": instance("web", { ...settings, vars: '{ tier = "x" }' }) });
    const placeOf = async (task: string, marker: string) => {
      const { files } = showing(engine, "tier", { task });
      for (const [path, text] of Object.entries(files)) work.write(path, path === file ? padding + text : text);
      const line =
        work
          .read(file)
          .split("\n")
          .findIndex((each) => each.includes(marker)) + 1;
      const { findings } = await work.plan();
      expect(findings).toMatchObject([{ file, line }]);
      return findings[0];
    };
    expect((await placeOf("no_such_thing = 1", "no_such_thing")).code).toBe("job-invalid");
    expect((await work.run(["plan"])).output).toContain("| no_such_thing = 1");
    expect((await placeOf("resources {\nmemory = 1\n}", 'job "web"')).message).toMatch(/MemoryMB.*instance "web"/);
    expect((await placeOf("user = = 1", "user =")).code).toBe("syntax");
    expect((await placeOf('user = file("gone.txt")', "user =")).code).toBe("file-missing");
    const read = template('<<EOT\n{{ with nomadVar "nomad/jobs/web" }}{{ end }}\nEOT');
    expect((await placeOf(read, "data =")).code).toBe("variable-missing");
  });

  test("an error in a pack's helper is the helper's, once for all instances", async () => {
    const helper = '\n\n[[ define "bad" ]]no_such_thing = 1[[ end ]]\n[[ define "worse" ]][[ fail "stop" ]][[ end ]]';
    const files = (name: string) => ({
      ...pack("p", {}, { "_h.tpl": helper, "a.nomad.tpl": jobFile("a", { task: `[[ template "${name}" . ]]` }) }),
      "hlx.hcl": instance("p", {
        source: '"p"',
        for_each: name === "bad" ? '["a"]' : '["a", "b"]',
        job_id: "each.key",
      }),
    });
    expect((await (await workbench(cluster, files("bad"))).plan()).places).toEqual([
      "job-invalid p/templates/_h.tpl:3",
    ]);
    expect((await workFolder(files("worse")).validate()).places).toEqual(["template p/templates/_h.tpl:4"]);
  });
});

describe("a template from a pull request", () => {
  test.concurrent.each([
    ['[[ consulKey "a/b" ]]', "template-unsupported", "consulKey"],
    ['[[ getHostByName "localhost" ]]', "template-unsupported", "getHostByName"],
    ["[[ noSuchFunction 1 ]]", "template", "noSuchFunction"],
    ['[[ fileContents "../outside.txt" ]]', "outside-folder", "outside"],
    ['[[ env "HOME" ]]', "env-not-allowed", "HOME"],
    ['[[ expandenv "$NOT_SET_ANYWHERE" ]]', "env-not-allowed", "NOT_SET_ANYWHERE"],
    ["[[ range until 9999 ]][[ range until 9999 ]][[ end ]][[ end ]]", "template-limit", "steps"],
    ['[[ repeat 999999999 "ab" ]]', "template-limit", "limit"],
    ["[[ until 999999999999 ]]", "template-limit", "limit"],
    ['[[ block "again" . ]][[ template "again" . ]][[ end ]]', "template-limit", "deeper"],
  ])("%s is refused at once", async (action, code, text) => {
    const many = instance("web", {
      source: '"web.nomad"',
      engine: '"levant"',
      for_each: "range(999)",
      job_id: "each.key",
    });
    const started = performance.now();
    const { findings } = await workFolder({ ...levant(action), "hlx.hcl": many }).validate();
    expect(findings).toMatchObject([{ file: "web.nomad", line: 10, message: expect.stringContaining(text) }]);
    expect(findings[0].code).toStartWith(code);
    expect(performance.now() - started).toBeLessThan(20_000);
  });

  test.concurrent.each([
    ["[[ nomadRegions ]]", "nomadRegions"],
    ["[[ .my.tier ]]", "old pack syntax"],
    ["[[ .p.tier ]]", "old pack syntax"],
  ])("%s in a pack is an error that names it", async (action, text) => {
    const files = pack("p", {}, { "a.nomad.tpl": jobFile("a", { env: { A: `"${action}"` } }) });
    const { findings } = await workFolder({ ...files, "hlx.hcl": instance("p", { source: '"p"' }) }).validate();
    expect(findings).toMatchObject([
      { code: "template-unsupported", line: 10, message: expect.stringContaining(text) },
    ]);
  });

  test("reads files inside the repository only, through symlinks too", async () => {
    const outside = folder({ "note.txt": "outside", "web.nomad": jobFile("web") });
    for (const files of [levant('[[ fileContents "note.txt" ]]'), terraform('${file("note.txt")}')]) {
      const work = workFolder(files);
      work.link("note.txt", `${outside.dir}/note.txt`);
      expect((await work.validate()).places).toEqual([expect.stringMatching(/^outside-folder web\.\w+:10$/)]);
      expect((await work.run(["render", "--allow-path", outside.dir])).stdout).toContain('A = "outside"');
    }
    for (const source of ["web.nomad", "*.nomad"]) {
      const work = workFolder({ "hlx.hcl": instance("web", { source: `"lib/${source}"` }), ".hlxignore": "lib" });
      work.link("lib/web.nomad", `${outside.dir}/web.nomad`);
      expect((await work.validate()).findings).toMatchObject([{ code: "outside-folder" }]);
    }
  });

  test("sees the variables that --allow-env admits, and a change to one or to a file is a change", async () => {
    const work = await workbench(cluster, {
      ...levant('[[ env "APP_TAG" ]] [[ expandenv "$APP_UNSET" ]][[ fileContents "note.txt" ]]'),
      "note.txt": "one",
    });
    const allow = ["--allow-env", "APP_*"];
    await work.apply(allow, { APP_TAG: "v1" });
    expect((await work.task()).Env.A).toBe("v1 one");
    expect(await work.changes(allow, { APP_TAG: "v1", APP_OTHER: "x" })).toEqual([]);
    expect(await work.changes(allow, { APP_TAG: "v2" })).toEqual(["update job/web"]);
    expect(await work.plan([], { APP_TAG: "v1" })).toMatchObject({ code: 1, actions: [] });
    work.write("note.txt", "two");
    expect(await work.changes(allow, { APP_TAG: "v1" })).toEqual(["update job/web"]);
  });

  test("cannot make more jobs, or spend more in all, than the limits", async () => {
    const block = (for_each: string) =>
      instance("web", { source: '"web.nomad"', engine: '"levant"', for_each, job_id: "each.key" });
    const endless = block('flatten([for a in range(101) : [for b in range(100) : "j${a}-${b}"]])');
    const costly = levant("[[ range until 500 ]][[ range until 500 ]][[ end ]][[ end ]]");
    for (const files of [
      { ...levant(""), "hlx.hcl": endless },
      { ...costly, "hlx.hcl": block("range(999)") },
    ]) {
      expect((await workFolder(files).validate()).findings).toMatchObject([{ code: "template-limit" }]);
    }
  });
});

test.concurrent.each([
  ["a Terraform template", "web.tftpl", (costly: string) => `"\${${costly}}"`, "{}"],
  ["a job in HCL", "web.nomad", (costly: string) => costly, "{}"],
  ["the block itself", "web.nomad", () => '"x"', "{ n = COSTLY }"],
])("costly expressions in %s are refused once, and not once for each instance", async (_, source, write, vars) => {
  const costly = "length([for a in range(700) : [for b in range(700) : 1]])";
  const settings = { source: `"${source}"`, for_each: "range(999)", job_id: "each.key" };
  const work = workFolder({
    [source]: jobFile("web", { env: { A: write(costly) } }),
    "hlx.hcl": instance("web", { ...settings, vars: vars.replace("COSTLY", costly) }),
  });
  const { code, findings } = await work.validate();
  expect(code).toBe(1);
  expect(findings.length).toBeLessThan(3);
  expect(findings[0].message).toContain("steps");
});

test("an error in a variable file does not show its line", async () => {
  const block = instance("web", { source: '"web.nomad"', engine: '"levant"', var_files: '["common.yaml"]' });
  const work = workFolder({ ...levant(""), "hlx.hcl": block, "common.yaml": "a: 1\nb: zebra: [\n" });
  const { output } = await work.run(["validate"]);
  expect(output).toContain("common.yaml:2");
  expect(output).not.toContain("zebra");
});

describe("random and time functions", () => {
  test("redeploy_on still redeploys, once", async () => {
    const files = levant("[[ randAlphaNum 12 ]]");
    const rule = 'resource "job/*/web" {\n  redeploy_on = ["variable/*"]\n}\n';
    const work = await workbench(cluster, { ...files, "hlx.hcl": LEVANT + rule, "variables/app.yaml": "a: one\n" });
    await work.apply();
    work.write("variables/app.yaml", "a: two\n");
    expect(await work.changes()).toEqual(["update variable/app", "update job/web"]);
    await work.apply();
    expect((await work.job()).Version).toBe(1);
    expect(await work.changes(["--full"])).toEqual([]);
  });

  test.concurrent.each([
    ["levant", levant("[[ randAlphaNum 12 | upper ]] [[ now | unixEpoch ]] [[ randInt 0 9 ]] [[ timeNow ]]")],
    ["terraform", terraform("${sha1(uuid())} ${timestamp()}")],
  ])("%s: they cause no redeploy, and repairing drift keeps their values", async (_, files) => {
    const work = await workbench(cluster, files);
    await work.apply();
    const { A } = (await work.task()).Env;
    expect(await work.changes()).toEqual([]);
    expect(await work.changes(["--full"])).toEqual([]);
    work.write("hlx.hcl", `# A comment, and an input for another job.\nvars = { other = 1 }\n${files["hlx.hcl"]}`);
    expect(await work.changes()).toEqual([]);

    const job = await work.job();
    job.TaskGroups[0].Tasks[0].Env.A = "by hand";
    await cluster.api("POST", `/v1/jobs?namespace=${work.namespace}`, { Job: job });
    expect(await work.changes()).toEqual(["update job/web"]);
    await work.apply();
    expect((await work.task()).Env.A).toBe(A);
    expect(await work.changes(["--full"])).toEqual([]);
  });

  test("they cannot name a job", async () => {
    const work = workFolder({ "hlx.hcl": LEVANT, "web.nomad": jobFile("web-[[ randAlpha 4 ]]") });
    expect((await work.validate()).places).toEqual(["template web.nomad:1"]);
    work.write("hlx.hcl", instance("web", { source: '"web.nomad"', engine: '"levant"', job_id: '"web"' }));
    expect((await work.validate()).places).toEqual([]);
  });
});

test("taking a job over from nomad-pack restarts nothing, then or when it is scaled", async () => {
  const job = (meta: string, env: string, count: string) =>
    service("packed", { job: `meta = {\nowner = "ops"\n${meta}}`, env: { SALT_FREE: env }, group: `count = ${count}` });
  const keys = ["path", "name", "registry", "deployment_name", "job", "version"];
  await runJob(cluster, job(keys.map((key) => `"pack.${key}" = "some ${key}"\n`).join(""), "id-AbCdEfGh", "1"));
  await until(async () => (await runningAllocations(cluster, "packed")).length === 1);
  await until(async () => (await cluster.get("/v1/job/packed/deployment"))?.Status === "successful");
  const before = await runningAllocations(cluster, "packed");

  const app = project(cluster, {
    ...pack("p", { count: "default = 1" }, { "a.nomad.tpl": job("", "id-[[ randAlpha 8 ]]", '[[ var "count" . ]]') }),
    "hlx.hcl": instance("p", { source: '"p"' }),
  });
  expect(await app.changes()).toEqual(["adopt job/default/packed"]);
  await app.apply();
  expect(await app.changes("--full")).toEqual([]);
  expect((await cluster.get("/v1/job/packed")).Version).toBe(0);

  app.write("p/templates/a.nomad.tpl", job("", "id-AbCdEfGh", '[[ var "count" . ]]'));
  await app.apply("--var", "count=2");
  expect(await runningAllocations(cluster, "packed")).toEqual([expect.any(String), expect.any(String)]);
  expect(await runningAllocations(cluster, "packed")).toContain(before[0]);
});
