import { describe, expect, test } from "bun:test";
import { atLeast, useCluster } from "../support/cluster.ts";
import { jobFile, template, workbench, workFolder } from "../support/workbench.ts";

const cluster = useCluster();

/** A job whose environment shows each of its inputs as JSON. */
function echoing(declarations: Record<string, string>, id = "web") {
  const names = Object.keys(declarations);
  return jobFile(id, {
    top: names.map((name) => `variable "${name}" { ${declarations[name]} }`).join("\n"),
    env: Object.fromEntries(names.map((name) => [name, `jsonencode(var.${name})`])),
  });
}

const valuesIn = ({ Env }) => Object.fromEntries(Object.entries(Env).map(([name, json]) => [name, JSON.parse(json)]));

test("--var beats --var-file, NOMAD_VAR_*, the job's own file, the env, hlx.hcl and the default, in that order", async () => {
  const names = [..."abcdefgh"];
  const setting = (count: number, value: string) =>
    names
      .slice(0, count)
      .map((name) => `${name} = "${value}"\n`)
      .join("");
  const work = await workbench(cluster, {
    "web.nomad.hcl": echoing(Object.fromEntries(names.map((name) => [name, 'default = "default"']))),
    "hlx.hcl": `vars = {\n${setting(7, "config")}}\nenv "staging" {\n  vars = {\n${setting(6, "env")}}\n}\n`,
    "web.vars.hcl": setting(5, "own"),
    "first.hcl": setting(3, "first file"),
    "last.json": '{"a": "last file", "b": "last file"}',
  });
  const flags = ["--env", "staging", "--var", "a=early", "--var", "a=flag=1"];
  const env = Object.fromEntries(names.slice(0, 4).map((name) => [`NOMAD_VAR_${name}`, "environment"]));
  await work.apply([...flags, "--var-file", "first.hcl", "--var-file", "last.json"], env);
  expect(valuesIn(await work.task())).toEqual({
    a: "flag=1",
    b: "last file",
    c: "first file",
    d: "environment",
    e: "own",
    f: "env",
    g: "config",
    h: "default",
  });
});

test.each(["--var", "NOMAD_VAR_*"])("%s values are typed as the CLI types them", async (source) => {
  const work = await workbench(cluster, {
    "web.nomad": echoing({
      text: "type = string",
      number: "type = number",
      flag: "type = bool",
      list: "type = list(string)",
      map: "type = map(number)",
      untyped: "",
      inferred: "default = 1",
    }),
  });
  const values = Object.entries({
    text: '007 "quoted" ${not} %{evaluated}\\n',
    number: "1.50",
    flag: "true",
    list: '["a", 2]',
    map: '{ a = "1" }',
    untyped: "[1]",
    inferred: "12",
  });
  const flags = (flag: string) => (source === "--var" ? values.flatMap((pair) => [flag, pair.join("=")]) : []);
  const env = source === "--var" ? {} : Object.fromEntries(values.map(([name, text]) => [`NOMAD_VAR_${name}`, text]));
  await work.nomad(["job", "run", "-detach", ...flags("-var"), "web.nomad"], env);
  expect(await work.changes(flags("--var"), env)).toEqual(["adopt job/web"]);
});

test("a shared input reaches, and changes, only the jobs that declare it", async () => {
  const work = await workbench(cluster, {
    "web.nomad": echoing({ domain: "" }),
    "db.nomad": jobFile("db"),
    "hlx.hcl": 'vars = { domain = "a.example" }',
  });
  await work.apply();
  expect(await work.plan()).toMatchObject({ actions: [], findings: [] });
  expect(await work.changes(["--var", "domain=b.example"])).toEqual(["update job/web"]);
  work.write("hlx.hcl", 'vars = { domain = "c.example" }');
  expect(await work.changes()).toEqual(["update job/web"]);
});

describe("a job's own inputs file", () => {
  const job = echoing({ a: 'default = "unset"', b: 'default = "unset"' });

  test("serves that job alone", async () => {
    const work = await workbench(cluster, {
      "web.nomad.hcl": job,
      "web.vars.hcl": 'a = "own"',
      "db.nomad.hcl": echoing({ a: 'default = "unset"' }, "db"),
    });
    await work.apply();
    expect([valuesIn(await work.task()).a, valuesIn(await work.task("db")).a]).toEqual(["own", "unset"]);
  });

  test("comes along when include names only the job", async () => {
    const work = await workbench(cluster, {
      "jobs/web.nomad.hcl": job,
      "jobs/web.vars.hcl": 'a = "own"',
      "hlx.hcl": 'include = ["jobs/*.nomad.hcl"]',
    });
    await work.apply();
    expect(valuesIn(await work.task()).a).toBe("own");
  });

  test("may be several, and YAML numbers keep their spelling", async () => {
    const work = await workbench(cluster, {
      "web.nomad.hcl": echoing({
        a: "",
        version: "type = string",
        pins: "type = list(string)",
        ratio: "type = number",
      }),
      "web.vars.hcl": 'a = "hcl"',
      "web.vars.yaml": "version: 1.10\npins: [007]\nratio: 0.50\n",
    });
    await work.apply();
    expect(valuesIn(await work.task())).toEqual({ a: "hcl", version: "1.10", pins: ["007"], ratio: 0.5 });
  });

  test("is named, with the line but not its text, when it does not load", async () => {
    const work = workFolder({ "web.nomad.hcl": job, "web.vars.hcl": 'a = "fine"\nb = "hunter2\n' });
    expect((await work.validate()).places).toEqual(["syntax web.vars.hcl:2"]);
    expect((await work.run(["validate"])).output).not.toContain("hunter2");
  });
});

test("an input that no job declares is a warning that names its source", async () => {
  const work = workFolder({
    "web.nomad": echoing({ domain: 'default = ""' }),
    "web.vars.hcl": "own = 1",
    "hlx.hcl": "vars = { shared = 1 }",
  });
  const { code, findings } = await work.validate(["--var", "domian=x"], { NOMAD_VAR_stray: "1" });
  expect(code).toBe(0);
  expect(findings.map(({ message }) => message)).toEqual([
    'No job declares the input "domian", set by --var. Did you mean "domain"?',
    'No job declares the input "stray", set by NOMAD_VAR_*.',
    'No job declares the input "shared", set by hlx.hcl.',
    'No job declares the input "own", set by web.vars.hcl.',
  ]);
});

test("each missing input is an error that names the job and the ways to set it", async () => {
  const { code, places, findings } = await workFolder({ "jobs/web.nomad.hcl": echoing({ a: "", b: "" }) }).validate();
  expect([code, places]).toEqual([1, ["missing-input jobs/web.nomad.hcl:1", "missing-input jobs/web.nomad.hcl:2"]]);
  expect(findings[1].message).toBe('Job "web" needs a value for its input "b".');
  expect(findings[1].hint).toMatch(/jobs\/web\.vars\.hcl.*hlx\.hcl.*--var b=.*NOMAD_VAR_b/);
});

test("a value of the wrong type, a malformed --var and an absent --var-file are refused", async () => {
  const work = workFolder({ "web.nomad": echoing({ count: "type = number" }) });
  const refusal = async (args: string[]) => (await work.validate(args)).findings.map(({ message }) => message).join();
  expect(await refusal(["--var", "count=many"])).toMatch(/^The value of "count" from --var does not fit: .*\.$/);
  expect(await refusal(["--var", "count"])).toBe("--var takes NAME=VALUE.");
  expect(await refusal(["--var-file", "nope.hcl"])).toBe("--var-file names nope.hcl, which does not exist.");
});

test("a job's validation block judges the supplied value", async () => {
  const top = `variable "size" {
  type = number
  validation {
    condition     = var.size < 10
    error_message = "The size is too large."
  }
}`;
  const work = await workbench(cluster, { "web.nomad": jobFile("web", { top, env: { SIZE: "var.size" } }) });
  const { code, findings } = await work.plan(["--var", "size=11"]);
  expect([code, findings[0].message]).toEqual([1, expect.stringContaining("The size is too large.")]);
  expect(await work.changes(["--var", "size=9"])).toEqual(["create job/web"]);
});

describe("the source that Nomad stores", () => {
  async function rerun(work) {
    const { Source, Format, ...rest } = await cluster.get(
      `/v1/job/web/submission?version=0&namespace=${work.namespace}`,
    );
    const elsewhere = await workbench(cluster, { stored: Source });
    await elsewhere.nomad(["job", "run", "-detach", ...(Format === "json" ? ["-json"] : []), "stored"], {
      NOMAD_NAMESPACE: work.namespace,
    });
    expect((await work.job()).Version).toBe(0);
    return { Format, text: Source + JSON.stringify(rest) };
  }

  test.if(atLeast("1.6"))("runs again with no files and no inputs", async () => {
    const text = jobFile("web", { top: 'variable "a" {}', env: { A: "var.a" }, task: template('file("app.conf")') });
    const work = await workbench(cluster, { "web.nomad": text, "app.conf": "port ${PORT}\n" });
    await work.apply(["--var", "a=1"]);
    expect((await rerun(work)).Format).toBe("hcl2");
  });

  test.if(atLeast("1.6")).each([
    ["an input that it only hashes", "sha256(var.a)", "UNSEEN-1"],
    ["the other entries of a map", 'var.b["used"]', "x"],
    ["the rest of a file", 'jsondecode(file("all.txt")).used', "x"],
  ])("leaves out %s", async (_, expression, a) => {
    const top = 'variable "a" {}\nvariable "b" { default = { used = "", other = "" } }';
    const all = '{"used": "x", "other": "UNSEEN-2"}';
    const work = await workbench(cluster, {
      "web.nomad": jobFile("web", { top, env: { A: expression } }),
      "all.txt": all,
    });
    await work.apply([
      "--var",
      `a=${a}`,
      "--var",
      "undeclared=UNSEEN-3",
      ...(expression.includes("var.b") ? ["--var", `b=${all}`] : []),
    ]);
    expect((await rerun(work)).text).not.toContain("UNSEEN");
  });
});
