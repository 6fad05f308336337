import { describe, expect, test } from "bun:test";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { useCluster } from "../support/cluster.ts";
import { keyHolder } from "../support/encrypt.ts";
import { folder } from "../support/folder.ts";
import { jobFile, template, workbench } from "../support/workbench.ts";

const cluster = useCluster();
const [me, stranger] = await Promise.all([keyHolder(), keyHolder()]);

const ITEMS = { pin: "007", name: "café ☕", lines: "one\ntwo\n" };
const YAML = 'pin: "007"\nname: café ☕\nlines: |\n  one\n  two\n';
const HCL = 'pin = "007"\nname = "café ☕"\nlines = "one\\ntwo\\n"\n';
const DOTENV = 'pin=007\nname=café ☕\nlines="one\\ntwo\\n"\n';

// ansible-vault is slow to start, so each ciphertext is made once.
const [vaulted, inline] = await Promise.all([me.vault(YAML), me.vaultValue("name", ITEMS.name)]);
const FORMATS: [format: string, ending: string, stored: string | Buffer][] = [
  ["SOPS YAML", "sops.yaml", await me.sops("a.yaml", `# a comment\n${YAML}`)],
  ["SOPS JSON", "sops.json", await me.sops("a.json", JSON.stringify(ITEMS))],
  ["SOPS dotenv", "sops.env", await me.sops("a.env", DOTENV)],
  ["SOPS binary", "hcl", await me.sops("a.hcl", HCL)],
  ["age", "yaml.age", await me.age(YAML)],
  ["armored age", "hcl.age", await me.age(HCL, ["--armor"])],
  ["ansible-vault", "yaml", vaulted],
  ["inline ansible-vault", "yml", YAML.replace("name: café ☕\n", "") + inline],
];
const variableFile = (ending: string) => `variables/app.${ending.replace("hcl", "nv.hcl")}`;

/** With the latin1 round trip, this works on binary files too. */
function tampered(stored: string | Buffer) {
  const text = Buffer.from(stored).toString("latin1");
  const at = text.includes("ENC[")
    ? text.lastIndexOf("data:", text.search(/^\s*"?sops/m)) + 6
    : text.trimEnd().length - 50;
  const place = /\s/.test(text[at]) ? text.slice(0, at).trimEnd().length - 1 : at;
  return Buffer.from(text.slice(0, place) + (text[place] === "1" ? "2" : "1") + text.slice(place + 1), "latin1");
}

describe.each(FORMATS)("%s", (format, ending, stored) => {
  const file = variableFile(ending);

  test("a variable file is deployed decrypted, and then needs no key", async () => {
    const work = await workbench(cluster, { [file]: stored });
    expect(await work.validate()).toMatchObject({ code: 0, findings: [] });
    await work.apply([], me.env);
    expect(await work.items("app")).toEqual(ITEMS);
    expect(await work.plan()).toMatchObject({ code: 0, actions: [], findings: [] });
    work.write("web.nomad", jobFile("web"));
    await work.apply();
    expect(await work.changes(["--full"], me.env)).toEqual([]);
  });

  test("a missing key, a wrong key, tampering and truncation each fail before any write", async () => {
    const work = await workbench(cluster, { "web.nomad": jobFile("web"), "variables/plain.yaml": "a: 1" });
    const cut = Buffer.from(stored).subarray(0, format.startsWith("inline") ? -40 : Math.floor(stored.length * 0.7));
    for (const [content, env, reason] of [
      [stored, {}, "No key at hand"],
      [stored, stranger.env, "No key at hand"],
      [tampered(stored), me.env, /damaged|No key at hand/],
      [cut, me.env, /damaged|No key at hand/],
    ] as const) {
      work.write(file, content);
      const { code, stderr } = await work.tryApply([], env);
      expect([code, stderr]).toEqual([1, expect.stringContaining(file)]);
      expect(stderr).toMatch(reason);
      if (format.startsWith("SOPS") && content === stored) expect(stderr).toContain(me.recipient);
    }
    expect(await work.job()).toBeUndefined();
    expect(await cluster.get(`/v1/vars?namespace=${work.namespace}`)).toEqual([]);
    expect(await cluster.get(`/v1/vars?prefix=hlx/${work.name}/`)).toEqual([]);
  });

  test("it serves as a job's inputs file, with a warning about read-job", async () => {
    const top = Object.keys(ITEMS).map((name) => `variable "${name}" {}`);
    const env = Object.fromEntries(Object.keys(ITEMS).map((name) => [name, `var.${name}`]));
    const work = await workbench(cluster, {
      "web.nomad.hcl": jobFile("web", { top: top.join("\n"), env }),
      [`web.vars.${ending}`]: stored,
    });
    expect(await work.validate()).toMatchObject({ code: 0, findings: [] });
    expect((await work.tryApply()).code).toBe(1);
    expect((await work.apply([], me.env)).stderr).toMatch(/secret-in-job[\s\S]*read-job/);
    expect((await work.task()).Env).toEqual(ITEMS);
    expect(await work.changes()).toEqual([]);
  });

  test("a job that includes it gets the plaintext", async () => {
    const work = await workbench(cluster, {
      "web.nomad": jobFile("web", { task: template(`file("app.${ending}")`) }),
      [`app.${ending}`]: stored,
    });
    expect((await work.tryApply()).code).toBe(1);
    await work.apply([], me.env);
    const [{ EmbeddedTmpl }] = (await work.task()).Templates;
    expect(EmbeddedTmpl).toContain(ITEMS.name);
    expect(EmbeddedTmpl).not.toMatch(/ENC\[|sops|vault/i);
    expect(await work.changes()).toEqual([]);
  });
});

describe("after an apply", () => {
  const FILE = "variables/app.sops.yaml";
  async function deployed() {
    const work = await workbench(cluster, { [FILE]: await me.sops("a.yaml", YAML) });
    await work.apply([], me.env);
    return { ...work, index: (await work.variable("app")).ModifyIndex };
  }

  test("encrypting the same values again, even in another scheme, writes nothing to the variable", async () => {
    const work = await deployed();
    for (const stored of [await me.sops("a.yaml", YAML), vaulted]) {
      work.write(FILE, stored);
      expect(await work.changes([], me.env)).toEqual([]);
      await work.apply([], me.env);
      expect((await work.variable("app")).ModifyIndex).toBe(work.index);
      expect(await work.changes()).toEqual([]);
    }
  });

  test("with no key, plan shows a changed file as an update and apply refuses it", async () => {
    const work = await deployed();
    work.write(FILE, await me.sops("a.yaml", `${YAML}extra: 1\n`));
    const { code, actions, changes } = await work.plan();
    expect([code, actions]).toEqual([0, ["update variable/app"]]);
    expect(changes[0].diff).toEqual([{ path: ["extra"], op: "add", sensitive: true }]);
    expect((await work.tryApply()).code).toBe(1);
    expect((await work.variable("app")).ModifyIndex).toBe(work.index);
  });

  test("drift is seen with no key, and repaired with one", async () => {
    const work = await deployed();
    await work.nomad(["var", "put", "-force", "app", "pin=1"]);
    expect((await work.plan()).changes).toMatchObject([{ action: "update", cause: "drift" }]);
    await work.apply([], me.env);
    expect(await work.items("app")).toEqual(ITEMS);
  });
});

test("a path inside the ciphertext is honoured, and remembered for runs with no key", async () => {
  const plain = "path: chosen/path\nitems:\n  a: b\n";
  const work = await workbench(cluster, { "variables/app.yaml": await me.sops("a.yaml", plain) });
  await work.apply([], me.env);
  expect(await work.items("chosen/path")).toEqual({ a: "b" });
  expect(await work.changes()).toEqual([]);
  work.write("variables/app.yaml", await me.sops("a.yaml", plain));
  expect(await work.changes()).toEqual(["update variable/chosen/path"]);
});

test("a partly encrypted file is deployed whole, and its readable part is covered by the MAC", async () => {
  const stored = await me.sops("a.yaml", "user: app\npassword: b\n", ["--encrypted-regex", "^password$"]);
  const work = await workbench(cluster, { "variables/app.yaml": stored.replace("user: app", "user: root") });
  expect((await work.plan([], me.env)).places).toEqual(["damaged-file variables/app.yaml"]);
  work.write("variables/app.yaml", stored);
  await work.apply([], me.env);
  expect(await work.items("app")).toEqual({ user: "app", password: "b" });
});

test("ciphertext is never deployed: not without its metadata, nor from under a second layer", async () => {
  const stored = await me.sops("a.yaml", YAML);
  const work = await workbench(cluster, {
    "variables/bare.yaml": stored.slice(0, stored.indexOf("sops:")),
    "web.nomad": jobFile("web", { task: template('file("twice.txt")') }),
    "twice.txt": await me.age(stored),
  });
  const { actions, places } = await work.plan(["--keep-going"], me.env);
  expect([actions, places]).toEqual([[], ["ciphertext twice.txt", "damaged-file variables/bare.yaml"]]);
});

test("an encrypted inputs file joins a plain one, and wins over its stand-ins", async () => {
  const top = 'variable "user" {}\nvariable "pin" {}';
  const work = await workbench(cluster, {
    "web.nomad.hcl": jobFile("web", { top, env: { USER: "var.user", PIN: "var.pin" } }),
    "web.vars.hcl": 'user = "app"\npin = "stand-in"',
    "web.vars.sops.yaml": await me.sops("a.yaml", 'pin: "007"'),
  });
  await work.apply([], me.env);
  expect((await work.task()).Env).toEqual({ USER: "app", PIN: "007" });
  expect(await work.changes()).toEqual([]);
  work.write("web.vars.hcl", 'user = "other"\npin = "stand-in"');
  expect(await work.changes()).toEqual(["update job/web"]);
});

test("keys are found in a key file, in SOPS's default place and through a vault ID's script", async () => {
  const home = folder({
    ".config/sops/age/keys.txt": `# mine\n${me.key}\n`,
    script: `#!/bin/sh\ncat ${me.password}\n`,
  });
  chmodSync(join(home.dir, "script"), 0o755);
  for (const [stored, env] of [
    [FORMATS[0][2], { SOPS_AGE_KEY_FILE: join(home.dir, ".config/sops/age/keys.txt") }],
    [FORMATS[0][2], { HOME: home.dir }],
    [await me.vault(YAML, "prod"), { ANSIBLE_VAULT_IDENTITY_LIST: `dev@${stranger.password},prod@${home.dir}/script` }],
  ] as const) {
    const work = await workbench(cluster, { "variables/app.yaml": stored });
    await work.apply([], env);
    expect(await work.items("app")).toEqual(ITEMS);
  }
});
