import { describe, expect, test } from "bun:test";
import { join } from "node:path";
import { atLeast, useCluster } from "../support/cluster.ts";
import { keyHolder } from "../support/encrypt.ts";
import { folder } from "../support/folder.ts";
import { jobFile, workbench, workFolder } from "../support/workbench.ts";

const cluster = useCluster();

/** A job whose task has each input in its environment. */
function taking(id: string, ...inputs: string[]) {
  const top = inputs.map((name) => `variable "${name}" {}`).join("\n");
  return jobFile(id, { top, env: Object.fromEntries(inputs.map((name) => [name, `var.${name}`])) });
}

describe("a reference to a variable that is not declared", () => {
  const TOP = 'variable "image" {\n  default = "a"\n}';

  test.each([
    ["var.imgae", TOP, 1],
    ['"repo/${var.imgae}"', TOP, 1],
    ["var.imgae", "", 1],
    ["local.a", `${TOP}\nlocals {\n  a = upper(var.imgae)\n}`, 1],
    ["file(var.imgae)", TOP, 1],
    ['try(var.imgae, "b")', TOP, 0],
    ['true ? "b" : var.imgae', TOP, 0],
    ['"$${var.imgae}"', TOP, 0],
    ['[for var in [{ imgae = "b" }] : var.imgae][0]', TOP, 0],
  ])("%s is judged as Nomad judges it", async (expression, top, expected) => {
    const work = workFolder({ "web.nomad": jobFile("web", { top, env: { A: expression } }) });
    const byNomad = await cluster.nomad(["job", "run", "-output", "web.nomad"], { cwd: work.dir });
    const { code, findings } = await work.validate();
    expect([code, byNomad.code]).toEqual([expected, expected]);
    if (expected === 1) expect(findings).toMatchObject([{ code: "undeclared-input", file: "web.nomad" }]);
    if (expected === 1 && top) expect(findings[0].message).toContain('Did you mean "image"?');
  });
});

test("an input that 40 jobs lack is one error, and one that a single job lacks is another", async () => {
  const files = Array.from({ length: 40 }, (_, at) => [`j${at + 10}.nomad`, taking(`j${at + 10}`, "domain")]);
  const work = await workbench(cluster, { ...Object.fromEntries(files), "z.nomad": taking("z", "own") });
  for (const { findings } of [await work.validate(), await work.plan()]) {
    expect(findings).toMatchObject([
      { code: "missing-input", file: "j10.nomad", message: expect.stringMatching(/^40 jobs .*"domain".*35 more/) },
      { code: "missing-input", file: "z.nomad", message: 'Job "z" needs a value for its input "own".' },
    ]);
  }
  expect((await work.run(["validate"])).output.split("\n").length).toBeLessThan(20);
});

describe("var_files", () => {
  const CONFIG = `vars = { a = "top vars", b = "top vars", c = "top vars" }
var_files = ["inputs/first.yaml", "./inputs/second.json"]
env "prod" {
  vars = { a = "env vars" }
  var_files = ["inputs/prod.vars.hcl"]
}
env "lab" {
  var_files = ["variables/lab.env", "web.lab.vars.hcl"]
}`;
  const FILES = {
    "hlx.hcl": CONFIG,
    "web.nomad": taking("web", "a", "b", "c", "d", "e"),
    "inputs/first.yaml": "c: first\nd: first\ne: first\n",
    "inputs/second.json": '{"d": "second"}',
    "inputs/prod.vars.hcl": 'a = "env file"\nb = "env file"\n',
    "variables/lab.env": "a=lab\n",
    "web.lab.vars.hcl": 'b = "lab"\n',
  };

  test("rank just below the vars of their level, and are no objects in any env", async () => {
    const work = await workbench(cluster, FILES);
    expect(await work.plan(["--env", "prod"])).toMatchObject({ actions: ["create job/web"], findings: [] });
    await work.apply(["--env", "prod"]);
    expect((await work.task()).Env).toEqual({ a: "env vars", b: "env file", c: "top vars", d: "second", e: "first" });
    work.write("inputs/first.yaml", "c: edited\ne: first\n");
    expect(await work.changes(["--env", "prod"])).toEqual([]);
    work.write("inputs/first.yaml", "e: edited\n");
    expect(await work.changes(["--env", "prod"])).toEqual(["update job/web"]);
  });

  test("may be encrypted, and then a quiet plan needs no key", async () => {
    const me = await keyHolder();
    const work = await workbench(cluster, {
      "hlx.hcl": 'var_files = ["shared.sops.yaml"]',
      "web.nomad": taking("web", "pw"),
      "shared.sops.yaml": await me.sops("shared.yaml", "pw: hunter2-hunter2\n"),
    });
    expect((await work.apply([], me.env)).output).not.toContain("hunter2");
    expect((await work.task()).Env).toEqual({ pw: "hunter2-hunter2" });
    expect(await work.changes()).toEqual([]);
  });

  test("must exist, inside the repository", async () => {
    const outside = join(folder({ "a.yaml": "a: 1" }).dir, "a.yaml");
    for (const [path, said] of [
      ["missing.yaml", '"missing.yaml", which does not exist'],
      [outside, "will not read it"],
    ]) {
      const { code, output } = await workFolder({ "hlx.hcl": `var_files = ["${path}"]` }).run(["validate"]);
      expect([code, output.replace(/\s+/g, " ")]).toEqual([1, expect.stringContaining(said)]);
    }
  });
});

describe("warnings", () => {
  test("an inputs file that no job takes, unless its job is left out too", async () => {
    const work = workFolder({
      "hlx.hcl": 'exclude = ["old.nomad"]',
      "web.nomad": taking("web", "a"),
      "web.vars.hcl": "a = 1",
      "web.staging.vars.hcl": "a = 2",
      "old.nomad": taking("old", "a"),
      "old.vars.hcl": "a = 1",
      "off.nomad.disabled": taking("off", "a"),
      "off.vars.hcl": "a = 1",
    });
    expect(await work.validate()).toMatchObject({ code: 0, places: ["unused-inputs-file web.staging.vars.hcl"] });
    expect((await work.validate(["--var-file", "web.staging.vars.hcl"])).places).toEqual([]);
  });

  test("an env's input that a job's own file overrides, but not a top-level one", async () => {
    const me = await keyHolder();
    const work = workFolder({
      "hlx.hcl": 'vars = { a = 1 }\nenv "prod" {\n  vars = { b = 1 }\n  var_files = ["prod.sops.yaml"]\n}',
      "prod.sops.yaml": await me.sops("prod.yaml", "c: secret\n"),
      "web.nomad": taking("web", "a", "b", "c"),
      "web.vars.hcl": "a = 2\nb = 2\nc = 2",
    });
    expect((await work.validate()).places).toEqual([]);
    expect((await work.validate(["--env", "prod"])).findings).toMatchObject(
      ["b", "c"].map((name) => ({
        code: "env-input-overridden",
        file: "web.vars.hcl",
        message: expect.stringContaining(`"${name}"`),
      })),
    );
  });

  test("an input in a variable file, but not other text in braces", async () => {
    const work = workFolder({
      "variables/app.yaml": "url: https://${var.domain}/\n",
      "variables/other.yaml": "home: ${HOME}\nescaped: $${var.domain}\n",
    });
    expect((await work.validate()).findings).toMatchObject([
      { code: "literal-input", file: "variables/app.yaml", message: expect.stringContaining("${var.domain}") },
    ]);
  });
});

describe.if(atLeast("1.6"))("a node pool in JSON", () => {
  test("means what it does to nomad node pool apply -json, as does the CLI's own output", async () => {
    const pool = { Name: "gpu", Description: "Fast", Meta: { team: "ml" }, NodeIdentityTTL: 7200e9 };
    const text = JSON.stringify({ ...pool, NodeIdentityTTL: atLeast("1.11") ? pool.NodeIdentityTTL : undefined });
    const work = await workbench(cluster, { "node_pools/gpu.json": text, "package.json": '{"name": "other"}' });
    await work.nomad(["node", "pool", "apply", "-json", "node_pools/gpu.json"]);
    expect(await work.changes()).toEqual(["adopt node_pool/gpu"]);
    work.write("node_pools/gpu.json", (await work.nomad(["node", "pool", "info", "-json", "gpu"])).stdout);
    expect(await work.changes()).toEqual(["adopt node_pool/gpu"]);
  });

  test("is created, and a misspelt key is an error", async () => {
    const work = await workbench(cluster, { "node_pools/edge.json": '{"Name": "edge"}' });
    await work.apply();
    expect(await cluster.get("/v1/node/pool/edge")).toMatchObject({ Name: "edge" });
    expect(await work.changes(["--full"])).toEqual([]);
    work.write("node_pools/edge.json", '{"Name": "edge", "Descripton": "a"}');
    expect((await work.plan()).findings).toMatchObject([{ code: "unknown-key" }]);
  });
});

test("SOPS_CONFIG beats the nearest .sops.yaml, and must exist", async () => {
  const [near, chosen] = [await keyHolder(), await keyHolder()];
  const work = workFolder({
    ".sops.yaml": `creation_rules:\n  - age: ${near.recipient}\n`,
    "team.yaml": `creation_rules:\n  - path_regex: ^variables/\n    age: ${chosen.recipient}\n`,
    "variables/a.yaml": "a: 1\n",
  });
  const encrypt = (SOPS_CONFIG: string, file = "variables/a.yaml") =>
    work.run(["secret", "encrypt", file], { SOPS_CONFIG });
  expect(await encrypt("nope.yaml")).toMatchObject({ code: 1, stderr: expect.stringContaining("SOPS_CONFIG") });
  expect((await encrypt("team.yaml", "team.yaml")).stderr).toContain("SOPS's configuration");
  expect((await encrypt("team.yaml")).code).toBe(0);
  expect(work.read("variables/a.yaml")).toContain(chosen.recipient);
  expect(work.read("variables/a.yaml")).not.toContain(near.recipient);
});
