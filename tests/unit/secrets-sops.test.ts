import { describe, expect, test } from "bun:test";
import { generateX25519Identity, identityToRecipient } from "age-encryption";
import { parse, parseAllDocuments } from "yaml";
import { parseDotenv } from "../../lib/folder/dotenv.ts";
import { decrypt } from "../../lib/secrets/decrypt.ts";
import { encryptSops } from "../../lib/secrets/encrypt.ts";
import { openKeyring } from "../../lib/secrets/keyring.ts";
import { ruleFor } from "../../lib/secrets/rules.ts";
import { folder } from "../support/folder.ts";
import { cleanEnv, run } from "../support/process.ts";
import { tool } from "../support/tools.ts";

const SOPS = await tool("sops");
const [key, otherKey] = [await generateX25519Identity(), await generateX25519Identity()];
const [recipient, otherRecipient] = [await identityToRecipient(key), await identityToRecipient(otherKey)];
const keyring = (env = { SOPS_AGE_KEY: key }) => openKeyring(cleanEnv(env));
const config = (setting = "") => `creation_rules:\n  - age: ${otherRecipient},${recipient}\n    ${setting}\n`;

function sops(verb: string, name: string, content: string | Uint8Array, setting = "") {
  const { dir } = folder({ [name]: content, ".sops.yaml": config(setting) });
  const result = Bun.spawnSync([SOPS, verb, name], { cwd: dir, env: cleanEnv({ SOPS_AGE_KEY: key }) });
  expect(result.stderr.toString().includes("ENC[") ? result.stderr.toString() : result.exitCode).toBe(0);
  return result.stdout;
}

async function seal(name: string, content: string | Uint8Array, setting = "") {
  const rule = await ruleFor(`${folder({ ".sops.yaml": config(setting) }).dir}/${name}`, keyring());
  return Buffer.from(await encryptSops(Buffer.from(content), name, rule));
}

const open = async (name: string, content: string | Uint8Array, keys = keyring()) =>
  Buffer.from(await decrypt(Buffer.from(content), name, keys));

/** What hlx would deploy: every scalar with its spelling. */
const spelled = (yaml: string | Buffer) =>
  parseAllDocuments(yaml.toString(), { schema: "failsafe" }).map((document) => document.toJS());

const YAML = `# MARKER top
path: nomad/jobs/web # MARKER inline

items:
  # MARKER nested
  password: MARKER päss 密码 🔑
  quoted: "a: b # c"
  empty: ""
  nothing: null
  port: 5432
  ratio: 1.5
  enabled: true
  pem: |
    MARKER one
      two

    three

  chomped: |- # MARKER header
    one
    two
  list:
    # MARKER in list
    - one
    - name: two # MARKER item
      flow: [1, MARKER, {deep: x}]
  # MARKER closing

note_unencrypted: visible
# MARKER end
`;
const JSON_FILE = `{\n  "2": "MARKER é",\n  "1": [1, 2.5, true, null, {}, ""],\n  "nested": { "pem": "a\\nb\\n" }\n}\n`;
const DOTENV = `# MARKER\nA=007\nB="MARKER é # x"\nexport C=a\\nb\nEMPTY=\nD=a=b==\n`;
const BINARY = Buffer.from(Array.from({ length: 70_000 }, (_, index) => (index * 7) % 256));

describe("round trips with sops", () => {
  const settings = [
    "",
    "encrypted_regex: ^(password|pem)$",
    "unencrypted_regex: (?i)^(PATH|port|ratio|enabled)$",
    "unencrypted_suffix: o",
    "encrypted_suffix: word",
    "mac_only_encrypted: true",
    "encrypted_comment_regex: nested",
    "unencrypted_comment_regex: MARKER (nested|item)",
  ];
  test.each(settings)("YAML with %p", async (setting) => {
    const ours = await seal("a.yaml", YAML, setting);
    expect((await open("a.yaml", ours)).toString()).toBe(YAML);
    const theirReading = sops("decrypt", "a.yaml", ours).toString();
    expect(parse(theirReading)).toEqual(parse(YAML));
    expect(theirReading).not.toContain("ENC[");

    const ourReading = (await open("a.yaml", sops("encrypt", "a.yaml", YAML, setting))).toString();
    expect(parse(ourReading)).toEqual(parse(YAML));
    expect(ourReading).not.toContain("ENC[");
  });

  test("no value or comment stays readable", async () => {
    for (const [name, text] of Object.entries({ "a.yaml": YAML, "a.json": JSON_FILE, "a.env": DOTENV })) {
      expect((await seal(name, text)).toString()).not.toContain("MARKER");
    }
  });

  test.each(["", "unencrypted_regex: ^1$"])("JSON with %p", async (setting) => {
    const ours = await seal("a.json", JSON_FILE, setting);
    expect((await open("a.json", ours)).toString()).toBe(JSON_FILE);
    expect(JSON.parse(sops("decrypt", "a.json", ours).toString())).toEqual(JSON.parse(JSON_FILE));
    const theirs = sops("encrypt", "a.json", JSON_FILE, setting);
    expect((await open("a.json", theirs)).toString()).toBe(sops("decrypt", "a.json", theirs).toString());
  });

  test.each([
    ["a.env", DOTENV, ""],
    ["a.env", DOTENV, "mac_only_encrypted: true\n    encrypted_regex: ^B$"],
    ["a.bin", BINARY, ""],
    ["a.nv.hcl", 'items {\r\n  a = "é"\r\n}', ""],
    ["empty.txt", "", ""],
  ])("%s comes back byte for byte (%#)", async (name, content, setting) => {
    const ours = await seal(name, content, setting);
    expect(await open(name, ours)).toEqual(Buffer.from(content));
    expect(sops("decrypt", name, ours)).toEqual(Buffer.from(content));
    expect(await open(name, sops("encrypt", name, content, setting))).toEqual(Buffer.from(content));
  });

  test("every recipient can open the file", async () => {
    const other = keyring({ SOPS_AGE_KEY: otherKey });
    expect((await open("a.env", await seal("a.env", DOTENV), other)).toString()).toBe(DOTENV);
  });

  test("several YAML documents", async () => {
    const text = "a: x\n---\nb: z\n";
    expect(sops("decrypt", "a.yaml", await seal("a.yaml", text)).toString()).toBe(text);
    expect((await open("a.yaml", sops("encrypt", "a.yaml", text))).toString()).toBe(text);
  });

  test.each(["", "encrypted_regex: ^z$"])("values that sops has typed, with %p", async (setting) => {
    const text = "a: 007\nb: 1e30\nc: 2024-01-01\nd: .inf\ne: 1.0e-7\nf: -0x10\ng: !!binary /w==\nz: x\n";
    const theirs = sops("encrypt", "a.yaml", text, setting);
    expect(parse((await open("a.yaml", theirs)).toString())).toEqual(
      parse(sops("decrypt", "a.yaml", theirs).toString()),
    );
  });
});

describe("encrypting keeps the value that is deployed", () => {
  const scalars = `007 no 1.10 2024-01-01 0x1F 1_000 +1 -0 1e3 .5 1. True 12345678901234567890 1234567.5 0.00001 .inf
    1:30 0o17 089 42 2024-01-01T10:00:00+02:00`.split(/\s+/);
  const strings = ["a\n\n", "\na", " a\nb", "a\r\nb", "a \n \nb ", "a\n\tb", "\u0085\u2028\0", "a:", "~", "#", "a\n "];

  test.each(["", "encrypted_regex: ^80$"])("YAML with %p", async (setting) => {
    const values = [...scalars, ...strings.map((text) => JSON.stringify(text).replace("\u0085\u2028", "\\N\\L"))];
    const text = `80: x\n${values.map((value, index) => `k${index}: ${value}\n`).join("")}z: "a\\nb"\n    # deep\n`;
    const ours = await seal("a.yaml", text, setting);
    expect(spelled(await open("a.yaml", ours))).toEqual(spelled(text));
    expect(spelled(sops("decrypt", "a.yaml", ours))).toEqual(spelled(text));
  });

  test("YAML aliases", async () => {
    const text = "a: &base\n  pin: 007\n  list: [x, 1]\nb: *base\nc: &one z\nd: *one";
    const ours = await seal("a.yaml", text);
    expect(spelled(await open("a.yaml", ours))).toEqual(spelled(text));
    expect(spelled(sops("decrypt", "a.yaml", ours))).toEqual(spelled(text));
  });

  test("JSON numbers", async () => {
    const text = '{"a":1.10,"b":9007199254740993,"c":1e3,"d":-0}';
    const ours = await seal("a.json", text);
    expect((await open("a.json", ours)).toString()).toBe(text);
    sops("decrypt", "a.json", ours);
  });

  test("a dotenv value of several lines leaves no line in the clear", async () => {
    const ours = await seal("a.env", '  # note\nA="one\nMARKER==\n"\n');
    expect(ours.toString()).not.toContain("MARKER");
    expect(sops("decrypt", "a.env", ours).toString()).toBe('# note\nA="one\\nMARKER==\\n"\n');
  });

  test("dotenv values of several lines", async () => {
    const text = `A="one\\\ntwo \\" \\\\\n"\nB='a\\n"\nb'\nC=a\\nb\n`;
    expect(parseDotenv((await open("a.env", await seal("a.env", text))).toString())).toEqual(parseDotenv(text));
  });

  test("a file of some megabytes", async () => {
    const big = Buffer.alloc(8_000_000, "x");
    expect((await open("a.bin", await seal("a.bin", big))).equals(big)).toBe(true);
  });
});

describe("a damaged file is refused", async () => {
  const good = (await seal("a.yaml", "a: MARKER\nb: two\nl:\n  - x\n  - z\nc_unencrypted: three\n")).toString();
  const [a = "", b = "", , x = "", z = ""] = good.split("\n");
  const damage = {
    "a changed ciphertext": good.replace(/data:(.)/, (_, first) => `data:${first === "A" ? "B" : "A"}`),
    "a changed type": good.replace("type:str", "type:comment"),
    "a changed plain value": good.replace("three", "four"),
    "a removed value": good.replace(`${b}\n`, ""),
    "an added value": `evil: x\n${good}`,
    "an added plain value": `evil_unencrypted: x\n${good}`,
    "an added alias": good.replace("a: ", "a: &x ").replace("sops:", "d: *x\nsops:"),
    "a renamed key": good.replace("a: ", "d: "),
    "a repeated key": `${a}\n${good}`,
    "a reordered list": good.replace(`${x}\n${z}`, `${z}\n${x}`),
    "a changed date": good.replace('lastmodified: "2', 'lastmodified: "1'),
    "a removed MAC": good.replace(/ +mac: .*\n/, ""),
    "a narrowed MAC": `${good}  mac_only_encrypted: true\n`,
    "lost metadata": good.slice(0, good.indexOf("sops:")),
    "a merge conflict": `<<<<<<< HEAD\n${a}\n=======\n${good}>>>>>>> theirs\n`,
  };
  test.each(Object.entries(damage))("%s", async (_, text) => {
    const error = await open("a.yaml", text).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "damaged-file", message: expect.stringContaining("a.yaml") });
    expect(Bun.inspect(error.message)).not.toContain("MARKER");
  });

  test.each([
    ["a.yaml", YAML],
    ["a.json", JSON_FILE],
    ["a.env", DOTENV],
    ["a.nv.hcl", "items {}"],
  ])("%s cut off anywhere", async (name, text) => {
    const whole = (await seal(name, text)).toString();
    const keys = keyring();
    for (let end = whole.indexOf("GCM,") + 4; end < whole.lastIndexOf("version"); end += 7) {
      const outcome = await open(name, whole.slice(0, end), keys).catch((error) => error.code);
      expect([end, outcome]).toEqual([end, "damaged-file"]);
    }
  });
});

test("a BOM, CRLF or UTF-16 does no harm", async () => {
  for (const [name, text] of Object.entries({ "a.yaml": YAML, "a.json": JSON_FILE, "a.env": DOTENV })) {
    const windows = `\uFEFF${(await seal(name, text)).toString().replaceAll("\n", "\r\n")}`;
    for (const bytes of [
      Buffer.from(windows),
      Buffer.from(windows, "utf16le"),
      Buffer.from(windows, "utf16le").swap16(),
    ]) {
      expect((await open(name, bytes)).toString()).toBe(text);
    }
  }
});

test("without the key, the error names the file and its recipients", async () => {
  const sealed = await seal("a.yaml", YAML);
  for (const wrong of ["", await generateX25519Identity(), key.slice(0, -2)]) {
    const error = await open("a.yaml", sealed, keyring({ SOPS_AGE_KEY: wrong })).catch((thrown) => thrown);
    expect(error.code).toBe("no-key");
    for (const part of ["a.yaml", recipient, otherRecipient]) expect(error.message).toContain(part);
    expect(error.message).not.toContain("AGE-SECRET");
  }
});

test("SOPS's INI format is refused by name", async () => {
  const theirs = sops("encrypt", "a.ini", "[db]\npassword = x\n");
  await expect(open("a.ini", theirs)).rejects.toMatchObject({ code: "unsupported-encryption" });
});

describe("keys that only sops can use", async () => {
  const home = folder();
  await run([await tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", `${home.dir}/id`]);
  const sshRecipient = home.read("id.pub").split(" ").slice(0, 2).join(" ");
  home.write("bin/sops", `#!/bin/sh\n/usr/bin/env >${home.dir}/env\nexec ${SOPS} "$@"\n`);
  await run(["chmod", "+x", `${home.dir}/bin/sops`]);
  const env = { PATH: `${home.dir}/bin`, SOPS_AGE_SSH_PRIVATE_KEY_FILE: `${home.dir}/id`, NOMAD_TOKEN: "MARKER" };
  const toSsh = async (name: string, text: string) =>
    (await run([SOPS, "encrypt", "--age", sshRecipient, name], { cwd: folder({ [name]: text }).dir })).stdout;
  const yaml = await toSsh("a.yaml", "a: x\nb_unencrypted: z\n");

  test("go to sops, which never sees the Nomad token", async () => {
    expect((await open("a.yaml", yaml, keyring(env))).toString()).toBe("a: x\nb_unencrypted: z\n");
    expect((await open("a.env", await toSsh("a.env", DOTENV), keyring(env))).toString()).toBe(DOTENV);
    expect((await open("a.hcl", await toSsh("a.hcl", "a = 1"), keyring(env))).toString()).toBe("a = 1");
    expect(home.read("env")).not.toContain("MARKER");
  });

  test("are still checked for damage", async () => {
    const changed = yaml.replace("b_unencrypted: z", "b_unencrypted: w");
    await expect(open("a.yaml", changed, keyring(env))).rejects.toMatchObject({ code: "damaged-file" });
  });

  test("say so when sops is missing or lacks the key", async () => {
    const missing = { code: "no-key", message: expect.stringContaining("not installed") };
    await expect(open("a.yaml", yaml, keyring({ PATH: "" }))).rejects.toMatchObject(missing);
    await expect(open("a.yaml", yaml, keyring({ PATH: env.PATH }))).rejects.toMatchObject({ code: "no-key" });
  });

  test("Shamir shares", async () => {
    const rules = `creation_rules:\n  - key_groups:\n      - age: [${recipient}]\n      - age: [${otherRecipient}]\n`;
    const cwd = folder({ ".sops.yaml": rules, "a.yaml": "a: x\n" }).dir;
    const { stdout } = await run([SOPS, "encrypt", "a.yaml"], { cwd });
    const both = keyring({ PATH: env.PATH, SOPS_AGE_KEY: `${key}\n${otherKey}` });
    expect((await open("a.yaml", stdout, both)).toString()).toBe("a: x\n");
  });

  test("a Vault address chosen by the file never reaches sops", async () => {
    // This stand-in only prints the file that it is given.
    const stub = folder({ sops: '#!/bin/sh\nfor last; do :; done\n/bin/cat "$last"\n' });
    await run(["chmod", "+x", `${stub.dir}/sops`]);
    const hostile = yaml.replace("sops:\n", "sops:\n    hc_vault:\n        - vault_address: https://vault.invalid\n");
    expect((await open("a.yaml", hostile, keyring({ PATH: stub.dir }))).toString()).not.toContain("vault.invalid");
    const trusting = keyring({ PATH: stub.dir, VAULT_ADDR: "https://vault.invalid/" });
    expect((await open("a.yaml", hostile, trusting)).toString()).toContain("vault.invalid");
  });
});

describe("rules", () => {
  const rule = (rules: string, path = "a.yaml", env = { SOPS_AGE_KEY: key }) =>
    ruleFor(`${folder({ ".sops.yaml": rules }).dir}/${path}`, keyring(env));

  test("the first rule that matches the path below .sops.yaml wins", async () => {
    const rules = `keys: [&ops ${otherRecipient}]
creation_rules:
  - path_regex: ^prod/.*\\.yaml$
    key_groups: [{age: [*ops]}]
  - age: >-
      ${recipient},
      ${otherRecipient}
`;
    expect((await rule(rules, "prod/new/a.yaml")).recipients).toEqual([otherRecipient]);
    expect((await rule(rules)).recipients).toEqual([recipient, otherRecipient]);
  });

  test("then SOPS_AGE_RECIPIENTS, then the user's key, then advice", async () => {
    expect((await rule("", "a", { SOPS_AGE_RECIPIENTS: otherRecipient })).recipients).toEqual([otherRecipient]);
    expect((await rule("")).recipients).toEqual([recipient]);
    await expect(rule("", "a", {})).rejects.toMatchObject({ hint: expect.stringContaining("hlx secret keygen") });
  });

  test.each([
    config("pgp: ABCD"),
    config("a_future_kms: x"),
    `creation_rules: [{age: "${recipient},ssh-ed25519 AAAA"}]`,
    `creation_rules: [{key_groups: [{age: [${recipient}], kms: [{arn: x}]}]}]`,
    `creation_rules: [{key_groups: [{age: [${recipient}]}, {age: [${otherRecipient}]}]}]`,
  ])("a recipient is never dropped (%#)", async (rules) => {
    await expect(rule(rules)).rejects.toMatchObject({ code: "unsupported-recipient" });
  });

  test("a rule for some keys never leaves a whole file in the clear", async () => {
    expect((await seal("a.nv.hcl", "MARKER", "encrypted_regex: ^x$")).toString()).not.toContain("MARKER");
    await expect(seal("a.yaml", "a: b\n", "encrypted_regex: ^x$")).rejects.toMatchObject({ code: "nothing-encrypted" });
  });
});
