import { describe, expect, test } from "bun:test";
import { chmodSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { generateX25519Identity, identityToRecipient } from "age-encryption";
import { parse } from "yaml";
import { writeAtomically } from "../../lib/core/atomic-write.ts";
import { encryptAge } from "../../lib/secrets/age.ts";
import { openDraft } from "../../lib/secrets/change/draft.ts";
import { withItem } from "../../lib/secrets/change/set.ts";
import { decrypt } from "../../lib/secrets/decrypt.ts";
import { detectEncryption } from "../../lib/secrets/detect.ts";
import { defaultKeyFile, openKeyring } from "../../lib/secrets/keyring.ts";
import { folder } from "../support/folder.ts";
import { cleanEnv, run } from "../support/process.ts";
import { tool } from "../support/tools.ts";

const BINARY = Buffer.from(Array.from({ length: 70_000 }, (_, index) => (index * 7) % 256));
const open = async (content: string | Uint8Array, env = {}) =>
  Buffer.from(await decrypt(Buffer.from(content), "file", openKeyring(cleanEnv(env))));

describe("detection", () => {
  const ENC = "ENC[AES256_GCM,data:kGo=,iv:wJEDsFXwER/dp/oJfGjn8cShZ6DK7DqSk/h1OWwIxNo=,tag:Kz16XXRKIH2Pz2OM,type:str]";
  const detect = (text: string, name = "file") => detectEncryption(Buffer.from(text), name);

  test.each([
    "",
    "a: 1\nsops: is a tool\n",
    "creation_rules:\n  - age: age1abc\n",
    "Values look like ENC[AES256_GCM,data:...] and files start with $ANSIBLE_VAULT;1.1;AES256.\n",
    "example: ENC[AES256_GCM,data:...,iv:...]\n",
    "See age-encryption.org/v1 and -----BEGIN AGE ENCRYPTED FILE-----\n",
    `# Secrets\n\nNote: like this\n\n\`\`\`yaml\na: ${ENC}\n\`\`\`\n`,
    `job "a" {\n  data = <<EOF\na: ${ENC}\nEOF\n}\n`,
    `a: 1\n# b: ${ENC}\n`,
  ])("%j is not encrypted", (text) => expect(detect(text)).toBeUndefined());

  test.each([
    [`a: ${ENC}\n`, "x.json", "yaml"],
    [`A=${ENC}\n`, "x.yaml", "dotenv"],
    [`{"a": "${ENC}"}`, "x", "json"],
    [`{"data": "${ENC}", "sops": {}}`, "x.nv.hcl", "binary"],
    [`{"data": "${ENC}", "sops": {}}`, "x.json", "json"],
  ])("content decides the SOPS format (%#)", (text, name, format) => {
    expect(detect(text, name)).toEqual({ scheme: "sops", format });
  });

  test("ciphertext pasted into a plain file is not taken for a value", async () => {
    await expect(open(`items {\n  a = "${ENC}"\n}\n`)).rejects.toMatchObject({ code: "damaged-file" });
  });
});

describe("age", async () => {
  const AGE = await tool("age");
  const key = await generateX25519Identity();
  const recipient = await identityToRecipient(key);
  const keys = folder({ key: `# comment\r\n${await generateX25519Identity()}\r\n${key}\r\n` });
  const env = { SOPS_AGE_KEY_FILE: `${keys.dir}/key` };
  const age = (args: string[], stdin: Uint8Array) => Bun.spawnSync([AGE, ...args], { stdin }).stdout;

  test.each([true, false])("round trips, armored: %p", async (armored) => {
    const theirs = age(["-r", recipient, ...(armored ? ["-a"] : [])], BINARY);
    expect(await open(theirs, env)).toEqual(BINARY);
    expect(age(["-d", "-i", env.SOPS_AGE_KEY_FILE], await encryptAge(BINARY, [recipient], armored))).toEqual(BINARY);
    await expect(open(theirs)).rejects.toMatchObject({ code: "no-key" });
    for (const end of [40, 150, 184, 200, 184 + 65_552, theirs.length - 5]) {
      await expect(open(theirs.subarray(0, end), env)).rejects.toMatchObject({ code: "damaged-file" });
    }
    theirs[5000] = theirs[5000] === 65 ? 66 : 65;
    await expect(open(theirs, env)).rejects.toMatchObject({ code: "damaged-file" });
  });

  test("armor survives Windows", async () => {
    const windows = `\uFEFF${age(["-r", recipient, "-a"], BINARY).toString().replaceAll("\n", "\r\n")}`;
    expect(await open(Buffer.from(windows, "utf16le"), env)).toEqual(BINARY);
  });

  test("SOPS's default key file is used", async () => {
    const home = folder();
    home.write(defaultKeyFile({ HOME: home.dir }).slice(home.dir.length), key);
    expect(await open(age(["-r", recipient], BINARY), { HOME: home.dir })).toEqual(BINARY);
  });
});

describe("ansible-vault", async () => {
  const VAULT = await tool("ansible-vault");
  const work = folder({
    password: " pässword \n",
    wrong: "wrong",
    prod: "other\n",
    "script.sh": '#!/bin/sh\necho ran >>"$0.log"\necho pässword\n',
    "keys-client.sh": '#!/bin/sh\n[ "$*" = "--vault-id prod" ] && echo other || exit 2\n',
    "old.bin": BINARY,
    "new.yaml": "a: é\n",
  });
  const at = (name: string) => `${work.dir}/${name}`;
  for (const script of ["script.sh", "keys-client.sh"]) chmodSync(at(script), 0o755);
  async function vault(...args: string[]) {
    // Ansible refuses the non-blocking pipes that it would otherwise inherit.
    const result = await run(["sh", "-c", '"$@" 2>&1 | cat', "sh", VAULT, ...args], { cwd: work.dir });
    expect(result.stdout).not.toContain("ERROR");
    return result.stdout;
  }
  const [, , first, second] = await Promise.all([
    vault("encrypt", "--vault-password-file", "password", "old.bin"),
    vault("encrypt", "--vault-id", "prod@prod", "new.yaml"),
    vault("encrypt_string", "--vault-password-file", "password", "--name", "pin", "007"),
    vault("encrypt_string", "--vault-id", "prod@prod", "--name", "pem", 'é "x"\nz\n'),
  ]);
  const inline = `# note\nplain: 1.10\n${[first, second].map((text) => text.replace(/Encryption successful\n?/, "").trim()).join("\n")}\n`;
  const old = work.read("old.bin");
  const env = { ANSIBLE_VAULT_PASSWORD_FILE: at("password"), ANSIBLE_VAULT_IDENTITY_LIST: `prod@${at("prod")}` };

  test("reads 1.1 and 1.2", async () => {
    expect(await open(old, env)).toEqual(BINARY);
    expect((await open(work.read("new.yaml").replaceAll("\n", "\r\n"), env)).toString()).toBe("a: é\n");
  });

  test("inline values become quoted strings", async () => {
    expect((await open(inline, env)).toString()).toBe('# note\nplain: 1.10\npin: "007"\npem: "é \\"x\\"\\nz\\n"\n');
  });

  test("a script runs when first needed, and once", async () => {
    const keyring = openKeyring(cleanEnv({ ANSIBLE_VAULT_PASSWORD_FILE: at("script.sh") }));
    expect(readdirSync(work.dir)).not.toContain("script.sh.log");
    await Promise.all([1, 2, 3].map(() => decrypt(Buffer.from(old), "file", keyring)));
    expect(work.read("script.sh.log")).toBe("ran\n");
  });

  test("a client script is told the vault ID", async () => {
    const list = `dev@${at("keys-client.sh")}, prod@${at("keys-client.sh")}`;
    expect((await open(work.read("new.yaml"), { ANSIBLE_VAULT_IDENTITY_LIST: list })).toString()).toBe("a: é\n");
  });

  test("a missing or wrong password names the vault ID", async () => {
    for (const file of [undefined, at("wrong"), at("absent")]) {
      const failure = { code: "no-key", message: expect.stringContaining('"prod"') };
      await expect(open(work.read("new.yaml"), { ANSIBLE_VAULT_PASSWORD_FILE: file })).rejects.toMatchObject(failure);
    }
  });

  test("a cut or changed file is refused", async () => {
    const inlines = [inline.slice(0, -9), inline.slice(0, inline.indexOf("$ANS")), inline.replaceAll("!vault ", "")];
    for (const text of [old.slice(0, 20), old.slice(0, 100), old.slice(0, -9), ...inlines]) {
      await expect(open(text, env)).rejects.toMatchObject({ code: "damaged-file" });
    }
    const changed = old.replace(/....\n$/, (end) => (end === "3030\n" ? "3131\n" : "3030\n"));
    await expect(open(changed, env)).rejects.toThrow("the file was altered");
  });

  test("a change keeps the format, the vault ID and the other values' lines", async () => {
    work.write("whole.yaml", work.read("new.yaml"));
    work.write("inline.yaml", inline);
    for (const name of ["whole.yaml", "inline.yaml"]) {
      const draft = await openDraft(at(name), openKeyring(cleanEnv(env)), () => {});
      await draft.save(withItem(draft, name, "added", "MARKER"));
      expect(work.read(name)).not.toContain("MARKER");
    }
    expect(work.read("whole.yaml")).toStartWith("$ANSIBLE_VAULT;1.2;AES256;prod\n");
    expect(await vault("view", "--vault-id", "prod@prod", "whole.yaml")).toStartWith('a: é\nadded: "MARKER"\n');
    expect(work.read("inline.yaml")).toStartWith(inline);
    work.write("value", parse(work.read("inline.yaml"), { logLevel: "error" }).added);
    expect(await vault("view", "--vault-password-file", "password", "value")).toStartWith("MARKER");
  });
});

test.each([
  ["yaml", "path: a\nitems:\n    a: 1 # c\n\n# end\n", 'path: a\nitems:\n    a: 1 # c\n    k: "v"\n\n# end\n'],
  ["yaml", "items:\n  k: |\n    a\n    b\nz: 1\n", 'items:\n  k: "v"\nz: 1\n'],
  ["yaml", "items:\n  a: |\n    b\npath: p\n", 'items:\n  a: |\n    b\n  k: "v"\npath: p\n'],
  ["yaml", "items:\npath: p\n", 'items:\n  k: "v"\npath: p\n'],
  ["yaml", "items: {a: 1}\n", 'items: {a: 1, k: "v"}\n'],
  ["yaml", "k:\nz: 1", 'k: "v"\nz: 1\n'],
  ["yaml", "k: # c\n", 'k: "v" # c\n'],
  ["json", '{"Path": "p", "Items": {"a": "1"}}', '{"Path": "p", "Items": {"a": "1","k": "v"}}'],
  ["json", "", '{\n  "Items": {\n    "k": "v"\n  }\n}\n'],
  ["dotenv", 'export k="a # b" # c\nkk=1\n', "export k='v' # c\nkk=1\n"],
  ["dotenv", "k=old #part of it\n", "k=v\n"],
  ["hcl", "a = 1\n", 'a = 1\nk = "v"\n'],
  ["hcl", "", 'items {\n  k = "v"\n}\n'],
  ["hcl", 'items = { a = "}", "k" = 1, z = 2 }\n', 'items = { a = "}", "k" = "v", z = 2 }\n'],
  ["hcl", "items {\n  k = <<E\n}\nE\n  # k = 1\n}\n", 'items {\n  k = "v"\n  # k = 1\n}\n'],
  ["hcl", 'k = 1\nitems {\n\ta = "${"k"}"\n}\n', 'k = 1\nitems {\n\ta = "${"k"}"\n\tk = "v"\n}\n'],
])("set in %s %j", (syntax, before, after) => {
  const result = withItem({ syntax, plaintext: Buffer.from(before) }, `a.nv.${syntax}`, "k", "v");
  expect(Buffer.from(result).toString()).toBe(after);
});

test("an atomic write keeps the mode, follows a link, and leaves nothing behind", async () => {
  const { dir } = folder({ file: "old" });
  chmodSync(`${dir}/file`, 0o640);
  symlinkSync("file", `${dir}/link`);
  await writeAtomically(`${dir}/link`, "new");
  await expect(writeAtomically(`${dir}/file`, "x", { exclusive: true })).rejects.toMatchObject({ code: "file-exists" });
  expect(readFileSync(`${dir}/file`, "utf8")).toBe("new");
  expect(statSync(`${dir}/file`).mode & 0o777).toBe(0o640);
  expect(lstatSync(`${dir}/link`).isSymbolicLink()).toBe(true);
  expect(readdirSync(dir).sort()).toEqual(["file", "link"]);
});
