import { expect, test } from "bun:test";
import { atLeast, useCluster } from "../support/cluster.ts";
import { keyHolder } from "../support/encrypt.ts";
import { jobFile, template, workbench, workFolder } from "../support/workbench.ts";

const cluster = useCluster();
const me = await keyHolder();

const crlf = (text: string) => text.replaceAll("\n", "\r\n");
const utf16 = (text: string) => Buffer.from(`\uFEFF${text}`, "utf16le");
const FORMS: Record<string, (text: string) => string | Uint8Array> = {
  "a byte order mark": (text) => `\uFEFF${text}`,
  CRLF: crlf,
  "PowerShell's UTF-16": (text) => utf16(crlf(text)),
  "big-endian UTF-16": (text) => utf16(text).swap16(),
  "no final newline": (text) => text.trimEnd(),
  "blank lines around it": (text) => `\n\n${text}\n\n`,
};

const Tasks = [{ Name: "main", Driver: "raw_exec", Config: { command: "/bin/café" } }];
const CLEAN: Record<string, string> = {
  "hlx.hcl": 'vars = {\n  shared = "é"\n}\n',
  ".hlxignore": "ignored.nomad\nalso-ignored.nomad\n",
  "ignored.nomad": "job {\n",
  "also-ignored.nomad": "job {\n",
  "web.nomad.hcl": jobFile("web", {
    top: 'variable "shared" {}\nvariable "own" {}\nvariable "yaml" {}',
    env: { ALL: "jsonencode(var)" },
    task: template("<<EOF\ncafé\nsecond\nEOF"),
  }),
  "web.vars.hcl": "own = <<EOF\none\ntwo\nEOF\n",
  "web.vars.yaml": "yaml: é\n",
  "api.json": `${JSON.stringify({ Job: { ID: "api", Datacenters: ["dc1"], TaskGroups: [{ Name: "main", Tasks }] } }, null, 2)}\n`,
  "hcl.nv.hcl": 'items {\n  a = "é"\n  b = <<EOF\none\ntwo\nEOF\n}\n',
  "json.nv.json": '{\n  "Items": { "a": "é" }\n}\n',
  "variables/yaml.yaml": "b: |\n  one\n  two\na: é\n",
  "variables/dot.env": 'B="one\ntwo"\nA=é\n',
  "variables/sealed.sops.yaml": await me.sops("a.yaml", "a: é\n"),
  "variables/sealed-env.sops.env": await me.sops("a.env", "A=é\n"),
  "variables/armored.yaml.age": (await me.age("a: é\n", ["--armor"])).toString(),
  "variables/vaulted.yaml": await me.vault("a: é\n"),
  "team.namespace.hcl": 'name = "team"\ndescription = "é"\n',
  ...(atLeast("1.6") && { "pool.hcl": 'node_pool "edge" {\n  description = "é"\n}\n' }),
};

let applied: ReturnType<typeof workbench> | undefined;
/** The clean folder, applied once. Each test saves it again in its own way, and must find nothing to change. */
async function resaved(files) {
  applied ??= workbench(cluster, CLEAN).then(async (work) => {
    await work.apply([], me.env);
    return work;
  });
  const { name, namespace } = await applied;
  const work = workFolder(files, { cluster, env: { ...me.env, NOMAD_NAMESPACE: namespace } });
  return (await work.run(["plan", "--full", "--format", "json", "--project", name])).json();
}

const UNCHANGED = { changes: [], findings: [], unchanged: atLeast("1.6") ? 12 : 11 };
const mapFiles = (change) => Object.fromEntries(Object.entries(CLEAN).map(change));

test.each(Object.keys(FORMS))("every format means the same with %s", async (form) => {
  expect(await resaved(mapFiles(([file, text]) => [file, FORMS[form](text)]))).toMatchObject(UNCHANGED);
});

test("plain files may have old Mac line endings", async () => {
  const saved = (text: string) => (/ENC|VAULT/.test(text) ? text : text.replaceAll("\n", "\r"));
  expect(await resaved(mapFiles(([file, text]) => [file, saved(text)]))).toMatchObject(UNCHANGED);
});

test("endings may be in upper case", async () => {
  const upper = (file: string) =>
    file.startsWith(".") ? file : file.replace(/\..*/, (ending) => ending.toUpperCase());
  expect(await resaved(mapFiles(([file, text]) => [upper(file), text]))).toMatchObject(UNCHANGED);
});

test("names may hold spaces and accents", async () => {
  const moved = (file: string) => file.replace(/^(web|api|team|pool)\./, "mes tâches/le $1 été.");
  expect(await resaved(mapFiles(([file, text]) => [moved(file), text]))).toMatchObject(UNCHANGED);
});

test("spec files may use HCL1's quoted keys and commas", async () => {
  const files = {
    ...CLEAN,
    "hcl.nv.hcl": '"items" = { "a" = "é", "b" = "one\\ntwo\\n", }',
    "team.namespace.hcl": '"name" = "team",\n"description" = "é",\n',
  };
  expect(await resaved(files)).toMatchObject(UNCHANGED);
});

test("an accent in Windows-1252 is harmless in a comment, as it is to Nomad, and refused in a value", async () => {
  const legacy = (text: string) => Buffer.from(text, "latin1");
  const work = await workbench(cluster, { "web.nomad": legacy(jobFile("web", { top: "# café" })) });
  await work.nomad(["job", "run", "-detach", "web.nomad"]);
  expect(await work.changes()).toEqual(["adopt job/web"]);
  work.write("web.nomad", legacy(jobFile("web", { env: { A: '"café"' } })));
  work.write("variables/v.yaml", legacy("a: 1\nb: café\n"));
  expect((await work.validate()).places).toEqual(["encoding variables/v.yaml:2", "encoding web.nomad:10"]);
});

test("included files keep their bytes", async () => {
  const text = "\uFEFFone\r\ntwo";
  const work = await workbench(cluster, {
    "web.nomad": crlf(jobFile("web", { env: { TEXT: 'file("a.txt")', WIDE: 'filebase64("b.txt")' } })),
    "a.txt": text,
    "b.txt": utf16(text),
  });
  await work.apply();
  expect((await work.task()).Env).toEqual({ TEXT: text, WIDE: utf16(text).toString("base64") });
});
