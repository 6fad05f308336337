import { afterAll, beforeAll, expect, test } from "bun:test";
import { mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { useCluster } from "../support/cluster.ts";
import { keyHolder } from "../support/encrypt.ts";
import { folder } from "../support/folder.ts";
import { startProxy } from "../support/proxy.ts";
import { type Files, jobFile, template, workbench } from "../support/workbench.ts";

const cluster = useCluster();
const me = await keyHolder();
let proxy: Awaited<ReturnType<typeof startProxy>>;
beforeAll(async () => {
  proxy = await startProxy(cluster);
});
afterAll(() => proxy.stop());

// Every planted value holds this, under names that do not look secret, so only knowing the value can hide it.
const MARKER = "zq7marker";
const secret = (tag: string) => `${MARKER}-${tag}`;

function expectClean(text: string, where: string) {
  const base64 = [0, 1, 2].map((skip) => btoa(MARKER.slice(skip, skip + 6)));
  for (const form of [MARKER, MARKER.toUpperCase(), ...base64]) expect(text, where).not.toContain(form);
}

/** A project whose every run is searched for the marker. `sweep` searches the ledger and the disk. */
async function watched(files: Files) {
  const work = await workbench(cluster, files);
  const scratch = folder();
  const places = { HOME: scratch.dir, TMPDIR: scratch.dir, XDG_RUNTIME_DIR: scratch.dir };

  async function run(args: string[], code = 0, keys = me.env) {
    const result = await work.run(args, { ...places, ...proxy.env, ...keys });
    expectClean(result.output, args.join(" "));
    expect(result.code, result.output).toBe(code);
    return result;
  }

  return {
    ...work,
    run,
    apply: (code = 0) => run(["apply", "--yes", "--detach", "--debug", "--verbose"], code),
    /** Every command that only looks, in every format that its help lists. */
    async look() {
      for (const command of ["plan", "validate", "status", "graph", "history", "doctor"]) {
        const help = (await work.run([command, "--help"])).stdout;
        const formats = /--format[^(]*\(choices:([^)]*?)(?:default|\))/.exec(help)?.[1].match(/\w+/g) ?? [];
        expect(formats.length).toBeGreaterThan(1);
        for (const format of formats) {
          expectClean(
            (await work.run([command, "--format", format], { ...me.env, ...places })).output,
            `${command} ${format}`,
          );
        }
      }
      await run(["plan", "--full", "--debug", "--out", join(scratch.dir, "saved.plan")]);
      const check = ["reconcile", "--check", "--metrics-file", join(scratch.dir, "metrics.prom")];
      for (const args of [
        check,
        [...check, "--format", "json"],
        ["import", mkdtempSync(join(scratch.dir, "import-")), "--target", `variable/${work.namespace}/*`],
      ]) {
        expectClean((await work.run(args, { ...me.env, ...places })).output, args.join(" "));
      }
      await run(["plan"], 0, {});
    },
    async sweep() {
      const stubs = await cluster.get(`/v1/vars?prefix=hlx/${work.name}/`);
      let ledger = "";
      for (const { Path } of stubs) {
        const { Items } = await cluster.get(`/v1/var/${Path}`);
        ledger += JSON.stringify({ ...Items, data: "" });
        if (Items?.data) ledger += Buffer.from(Bun.gunzipSync(Buffer.from(Items.data, "base64")));
      }
      expect(ledger).toContain(work.namespace);
      expectClean(ledger, "the ledger");
      for (const dir of [work.dir, scratch.dir]) {
        for (const entry of readdirSync(dir, { recursive: true, withFileTypes: true })) {
          if (entry.isFile()) expectClean(readFileSync(join(entry.parentPath, entry.name), "latin1"), entry.name);
        }
      }
    },
  };
}

const variable = (tag: string) => me.sops("a.yaml", `colour: ${secret(tag)}\nnote: |\n  first\n  ${secret(tag)}\n`);

test("a variable's values show nowhere, through its creation, change, drift and purge", async () => {
  const work = await watched({ "variables/app.yaml": await variable("first") });
  await work.look();
  await work.apply();
  expect((await work.items("app")).colour).toBe(secret("first"));
  work.write("variables/app.yaml", await variable("second"));
  await work.look();
  await work.apply();
  await work.nomad(["var", "put", "-force", "app", `colour=${secret("drifted")}`]);
  await work.look();
  await work.apply();
  await work.sweep();
  await work.run(["destroy", "--yes", "--debug"]);
});

test("a conflict's reply holds the other writer's secret, and a refusal may quote ours: neither is shown", async () => {
  const work = await watched({ "variables/app.yaml": await variable("ours") });
  const isWrite = ({ method, path }) => method === "PUT" && path === "/v1/var/app";
  const before = () => work.nomad(["var", "put", "-force", "app", `colour=${secret("theirs")}`]);
  proxy.fault = (request) => (isWrite(request) ? { before } : undefined);
  await work.apply(1);
  expect(proxy.requests.filter(isWrite).at(-1).status).toBe(409);
  proxy.fault = (request) => (isWrite(request) ? { status: 400, body: `cannot store ${request.body}` } : undefined);
  await work.apply(1);
  proxy.reset();
  await work.sweep();
});

const TOP = 'variable "colour" {}';
async function jobFiles(tag: string) {
  const task = `${template('"first\\n${file("note.txt")}\\nlast"')}
meta { copy = "x-\${var.colour}" }
artifact { source = "https://example.invalid/\${var.colour}" }
service {
  name     = "web"
  provider = "nomad"
  tags     = ["plain", "colour=\${var.colour}"]
}
constraint {
  attribute = "\${meta.colour}"
  value     = var.colour
}`;
  const env = { COLOUR: "var.colour", UPPER: "upper(var.colour)", CODED: "base64encode(var.colour)" };
  return {
    "web.nomad.hcl": jobFile("web", { top: TOP, env, task }).replace(
      '"/bin/true"',
      '"/bin/true"\nargs = ["-c", var.colour]',
    ),
    "web.vars.yaml": await me.sops("a.yaml", `colour: ${secret(tag)}`),
    "note.txt": await me.age(`${secret(`${tag}-file`)}\n`),
  };
}

test("inside a job, neither the new value nor the old one shows, when it changes or is taken out", async () => {
  const work = await watched(await jobFiles("old"));
  await work.look();
  await work.apply();
  expect((await work.task()).Env.COLOUR).toBe(secret("old"));
  for (const [file, content] of Object.entries(await jobFiles("new"))) work.write(file, content);
  expect((await work.run(["plan"])).stdout).toContain("COLOUR");
  await work.look();
  await work.apply();
  await work.sweep();
  for (const file of ["web.vars.yaml", "note.txt"]) work.remove(file);
  work.write("web.nomad.hcl", jobFile("web", { env: { COLOUR: '"plain"' } }));
  await work.look();
  await work.apply();
});

test("nor does the old value show to a token that may not plan jobs, for which hlx compares them itself", async () => {
  const work = await watched(await jobFiles("old"));
  await work.apply();
  for (const [file, content] of Object.entries(await jobFiles("new"))) work.write(file, content);
  const NOMAD_TOKEN = await cluster.tokenFor(`namespace "*" {
  policy = "read"
  variables {
    path "*" { capabilities = ["list", "read"] }
  }
}`);
  expect((await work.run(["plan"], 0, { ...me.env, NOMAD_TOKEN })).stdout).toContain("may not plan");
});

test("taking over a job hides the old value that a decrypted one replaces", async () => {
  const work = await watched(await jobFiles("new"));
  const byHand = folder({ "web.nomad": work.read("web.nomad.hcl"), "note.txt": secret("old-file") });
  const args = ["job", "run", "-detach", "-var", `colour=${secret("old")}`, "web.nomad"];
  expect((await cluster.nomad(args, { cwd: byHand.dir, env: { NOMAD_NAMESPACE: work.namespace } })).code).toBe(0);
  await work.look();
});

test.each([
  ["Nomad's parser", { job: "update { stagger = var.colour }" }],
  ["Nomad's validation", { job: "type = var.colour" }],
  ["a function", { env: { A: "parseint(var.colour, 10)" } }],
  ["a missing file", { env: { A: "file(var.colour)" } }],
  ["an unknown region", { job: "region = var.colour" }],
])("an error from %s does not quote a decrypted input", async (_, parts) => {
  const work = await watched({
    "web.nomad.hcl": jobFile("web", { top: TOP, ...parts }),
    "web.vars.yaml": await me.sops("a.yaml", `colour: ${secret("input")}`),
  });
  for (const format of ["text", "json"]) await work.run(["plan", "--format", format], 1);
});

test("an error in a decrypted file does not quote it", async () => {
  const files = {
    "variables/a.yaml": `a: "${MARKER}\nb: [`,
    "variables/b.json": `{"a": ${MARKER}}`,
    "variables/c.env": `${MARKER}\n`,
    "variables/d.env": `KEY=-----BEGIN\n${MARKER}==\n${MARKER}==\n`,
    "e.nv.hcl": `items { a = ${MARKER} }`,
    "variables/f.yaml": `a: [${MARKER}]`,
    "web.vars.hcl": `colour = ${MARKER}`,
  };
  const work = await watched({ "web.nomad.hcl": jobFile("web", { top: TOP }) });
  for (const [file, plain] of Object.entries(files)) work.write(file, await me.age(plain));
  const { findings } = (await work.run(["plan", "--format", "json"], 1)).json();
  expect(findings.map(({ file }) => file).sort()).toEqual(Object.keys(files).sort());
  await work.apply(1);
});
