import { describe, expect, test } from "bun:test";
import { existsSync, readdirSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { generateX25519Identity, identityToRecipient } from "age-encryption";
import { parse } from "yaml";
import { parseDotenv } from "../../lib/folder/dotenv.ts";
import { parseHcl1 } from "../../lib/hcl/hcl1.ts";
import { folder } from "../support/folder.ts";
import { hlx, inTerminal, spawnHlx } from "../support/hlx.ts";
import { run } from "../support/process.ts";
import { tool } from "../support/tools.ts";

const [SOPS, AGE] = [await tool("sops"), await tool("age")];
const [alice, bob, carol] = await Promise.all(
  [1, 2, 3].map(async () => {
    const key = await generateX25519Identity();
    return { key, recipient: await identityToRecipient(key) };
  }),
);
const rules = (...people) => `creation_rules:\n  - age: ${people.map(({ recipient }) => recipient).join(",")}\n`;
const WEB = "variables/web.sops.yaml";
const PLAIN = "# database\nitems:\n  user: app # shared\n  pin: 007\n\n  password: MARKER\n";

function project(files = {}) {
  const work = folder({ ".sops.yaml": rules(alice, bob), ...files });
  const options = ({ as = alice, env = {}, stdin = undefined } = {}) => ({
    cwd: work.dir,
    env: { SOPS_AGE_KEY: as.key, ...env },
    stdin,
  });
  return {
    ...work,
    options,
    secret: (args: string[], more = {}) => hlx(["secret", ...args], options(more)),
    sops: (args: string[], more = {}) => run([SOPS, ...args], options(more)),
  };
}

async function encrypted() {
  const work = project({ [WEB]: PLAIN });
  expect((await work.secret(["encrypt", WEB])).code).toBe(0);
  return work;
}

/** The keys of the lines that a diff would show as added. */
const changedKeys = (before: string, after: string) =>
  after
    .split("\n")
    .filter((line) => !before.split("\n").includes(line) && !line.includes("lastmodified"))
    .map((line) => /\w+/.exec(line)?.[0]);

test("keygen makes a private key once, which sops then finds", async () => {
  const home = folder({ "a.yaml": "a: x\n" });
  const options = { cwd: home.dir, env: { HOME: home.dir, XDG_CONFIG_HOME: `${home.dir}/config` } };
  expect((await hlx(["secret", "encrypt", "a.yaml"], options)).stderr).toContain("hlx secret keygen");
  const made = await hlx(["secret", "keygen"], options);
  expect(made.stdout).toMatch(/^age1\w+\n$/);
  expect(made.output).not.toContain("AGE-SECRET-KEY");
  expect(statSync(`${home.dir}/config/sops/age/keys.txt`).mode & 0o777).toBe(0o600);
  expect((await hlx(["secret", "keygen"], options)).stdout).toBe(made.stdout);
  expect((await hlx(["secret", "keygen", "--output", "a.yaml"], options)).code).toBe(1);
  expect((await hlx(["secret", "encrypt", "config/sops/age/keys.txt"], options)).stderr).toContain("your own key");
  await hlx(["secret", "encrypt", "a.yaml"], options);
  expect((await run([SOPS, "decrypt", "a.yaml"], options)).stdout).toBe("a: x\n");
});

describe("encrypt and decrypt", () => {
  test("work in place, once, for every recipient", async () => {
    const work = await encrypted();
    const sealed = work.read(WEB);
    expect(sealed).not.toContain("MARKER");
    expect((await work.secret(["encrypt", WEB])).code).toBe(0);
    expect(work.read(WEB)).toBe(sealed);
    expect((await work.secret(["decrypt", WEB], { as: bob })).stdout).toBe(PLAIN.replace("007", '"007"'));
    expect(readdirSync(`${work.dir}/variables`)).toEqual(["web.sops.yaml"]);
    const refused = await work.secret(["decrypt", WEB], { as: carol });
    expect(refused).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining(bob.recipient) });
  });

  test("one bad file stops them all, and is not quoted", async () => {
    const work = project({ "a.yaml": PLAIN, "b.yaml": 'a: "MARKER\n', "c.json": '{"a": MARKER}', "d.env": "MARKER\n" });
    for (const bad of ["b.yaml", "c.json", "d.env", "absent.yaml"]) {
      const result = await work.secret(["encrypt", "a.yaml", bad]);
      expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining(bad) });
      expect(result.output).not.toContain("MARKER");
    }
    expect(work.read("a.yaml")).toBe(PLAIN);
  });

  test("a large file reaches a pipe whole", async () => {
    const work = project({ big: "x".repeat(2_000_000) });
    await work.secret(["encrypt", "big"]);
    expect((await work.secret(["decrypt", "big"])).stdout.length).toBe(2_000_000);
  });
});

describe("set", () => {
  test.each([
    [WEB, "items:\n  when: 2024-01-01\n  big: 1234567.5\n  password: old\n  z: 1\n"],
    ["variables/web.json", '{"items": {"a": "1", "password": "old", "z": "2"}}'],
    ["variables/web.env", "# note\nA=1\npassword=old\n"],
  ])("changes one value's line in a %s that sops wrote", async (name, text) => {
    const work = project({ [name]: text });
    await work.sops(["encrypt", "--in-place", name]);
    const before = work.read(name);
    const result = await work.secret(["set", name, "password"], { stdin: "MARKER\n" });
    expect(result).toMatchObject({ code: 0, stdout: "" });
    expect(changedKeys(before, work.read(name))).toEqual(["password", expect.stringMatching(/mac$/)]);
    expect((await work.sops(["decrypt", name], { as: bob })).stdout).toMatch(/password"?[:=] ?"?MARKER"?,?\n/);
  });

  test("creates files, and keeps awkward values exact", async () => {
    const work = project();
    const value = 'é "q" \\n ${x} %{y} $${z}\nsecond\n';
    const readers = {
      "variables/new/a.yaml": (text: string) => parse(text),
      "variables/d.env": parseDotenv,
      "variables/b.nv.json": (text: string) => JSON.parse(text).Items,
      "variables/c.nv.hcl": (text: string) => parseHcl1(text).blocks[0]?.attributes,
    };
    for (const [name, read] of Object.entries(readers)) {
      await work.secret(["set", name, "pin"], { stdin: "007\n" });
      await work.secret(["set", name, "tls.key"], { stdin: value });
      expect(read((await work.sops(["decrypt", name])).stdout)).toEqual({ pin: "007", "tls.key": value });
    }
  });

  test("refuses an empty value, a value in the key and a plain file", async () => {
    const work = await encrypted();
    const before = work.read(WEB);
    work.write("variables/plain.yaml", "a: b\n");
    expect((await work.secret(["set", WEB, "password"], { stdin: "" })).stderr).toContain("--raw");
    expect((await work.secret(["set", WEB, "a=MARKER"], { stdin: "x" })).output).not.toContain("MARKER");
    expect((await work.secret(["set", "variables/plain.yaml", "a"], { stdin: "x" })).stderr).toContain("not encrypted");
    expect(work.read(WEB)).toBe(before);
  });

  test("hides what is typed, and Ctrl-C or Ctrl-D writes nothing", async () => {
    const work = project();
    for (const keys of ["MARKER\x03", "\x04", "MARKERé!\x7f\r"]) {
      const terminal = inTerminal(["secret", "set", WEB, "password"], work.options());
      await terminal.waitFor(/Value for password/);
      terminal.type(keys);
      const { code, raw } = await terminal.done;
      expect(raw).not.toContain("MARKER");
      expect([code === 0, existsSync(`${work.dir}/${WEB}`)]).toEqual([keys.endsWith("\r"), keys.endsWith("\r")]);
    }
    expect((await work.sops(["decrypt", WEB])).stdout).toBe("password: MARKERé\n");
  });

  test("keeps an age file's recipients, or refuses if they are unknown", async () => {
    const work = project({ plain: "a: x\n", "bob.key": bob.key });
    await run([AGE, "-r", alice.recipient, "-r", bob.recipient, "-o", "a.yaml.age", "plain"], work.options());
    await work.secret(["set", "a.yaml.age", "b"], { stdin: "z" });
    expect((await run([AGE, "-d", "-i", "bob.key", "a.yaml.age"], work.options())).stdout).toBe('a: x\nb: "z"\n');
    work.remove(".sops.yaml");
    expect((await work.secret(["set", "a.yaml.age", "c"], { stdin: "z" })).stderr).toContain("2 age recipients");
  });
});

describe("edit", () => {
  /** An editor that notes its file and that file's permissions, then runs `script`. */
  function editor(script: string) {
    const notes = folder({
      editor: `cd "$(dirname "$0")"\necho "$1" >>runs\nls -ld "\${1%/*}" "$1" >modes\n${script}\n`,
    });
    const runs = () => notes.read("runs").trim().split("\n");
    return { env: { EDITOR: `sh ${notes.dir}/editor` }, notes, runs, isGone: () => !existsSync(dirname(runs()[0])) };
  }
  const replace = (from: string, to: string) => `text=$(sed 's/${from}/${to}/' "$1"); echo "$text" >"$1"`;

  test("changes only the edited line, through a private file that is then removed", async () => {
    const work = await encrypted();
    const before = work.read(WEB);
    const { env, notes, isGone } = editor(replace("MARKER", "fresh"));
    expect((await work.secret(["edit", WEB], { env })).code).toBe(0);
    expect(changedKeys(before, work.read(WEB))).toEqual(["password", "mac"]);
    expect(notes.read("modes")).toMatch(/^drwx------.*\n-rw-------/);
    expect(isGone()).toBe(true);
  });

  test("writes nothing without a change, and creates a new file with one", async () => {
    const work = await encrypted();
    const before = work.read(WEB);
    await work.secret(["edit", WEB], editor(""));
    expect(work.read(WEB)).toBe(before);
    await work.secret(["edit", "variables/new.env"], editor('echo A=1 >"$1"'));
    expect((await work.sops(["decrypt", "variables/new.env"])).stdout).toBe("A=1\n");
  });

  test("reopens until the file loads as a variable", async () => {
    const work = await encrypted();
    const scripted = editor(`[ -e again ] && echo 'a: fixed' >"$1" || echo 'items: [MARKER]' >"$1"; touch again`);
    const terminal = inTerminal(["secret", "edit", WEB], work.options(scripted));
    await terminal.waitFor(/Not saved[\s\S]*edit again/);
    terminal.type("\r");
    expect(await terminal.done).toMatchObject({ code: 0, raw: expect.not.stringContaining("MARKER") });
    expect((await work.sops(["decrypt", WEB])).stdout).toBe("a: fixed\n");
  });

  test.each([`echo 'a: "MARKER' >"$1"`, `echo 'a: b' >"$1"; exit 1`])("gives up after %s", async (script) => {
    const work = await encrypted();
    const before = work.read(WEB);
    const scripted = editor(script);
    expect(await work.secret(["edit", WEB], scripted)).toMatchObject({
      code: 1,
      output: expect.not.stringContaining("MARKER"),
    });
    expect([work.read(WEB), scripted.isGone()]).toEqual([before, true]);
  });

  test("does not overwrite a change made meanwhile", async () => {
    const work = await encrypted();
    const result = await work.secret(
      ["edit", WEB],
      editor(`${replace("app", "x")}; echo '# new' >>${work.dir}/${WEB}`),
    );
    expect([result.code, work.read(WEB).endsWith("# new\n")]).toEqual([1, true]);
  });

  test.each(["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])("removes the plaintext on %s", async (signal) => {
    const work = await encrypted();
    const scripted = editor('echo open; while [ -e "$1" ]; do sleep 0.05; done');
    const child = spawnHlx(["secret", "edit", WEB], work.options(scripted));
    await child.waitFor(/open/);
    child.kill(signal);
    expect((await child.done).code).not.toBe(0);
    for (let tries = 0; tries < 100 && !scripted.isGone(); tries++) await Bun.sleep(20);
    expect(scripted.isGone()).toBe(true);
  });
});

describe("rekey", () => {
  test("lets a new teammate in and an old one out, under a new data key", async () => {
    const work = project({ [WEB]: PLAIN, "variables/db.nv.hcl": 'items { a = "b" }\n', "plain.yaml": "a: b\n" });
    await work.secret(["encrypt", WEB, "variables/db.nv.hcl"]);
    const before = work.read(WEB);
    work.write(".sops.yaml", rules(alice, carol));
    const result = await work.secret(["rekey", "."]);
    expect(result.stderr).toContain(`+ ${carol.recipient}\n  - ${bob.recipient}`);
    for (const name of [WEB, "variables/db.nv.hcl"]) {
      expect((await work.sops(["decrypt", name], { as: carol })).code).toBe(0);
      expect((await work.sops(["decrypt", name], { as: bob })).code).not.toBe(0);
    }
    expect(work.read("plain.yaml")).toBe("a: b\n");
    const metadata = /^sops:[\s\S]*/m;
    work.write(WEB, work.read(WEB).replace(metadata, metadata.exec(before)[0]));
    expect((await work.secret(["decrypt", WEB], { as: bob })).stderr).toContain("does not decrypt");
  });

  test("keeps the recipients when no rule names any", async () => {
    const work = await encrypted();
    work.remove(".sops.yaml");
    expect((await work.secret(["rekey", WEB])).code).toBe(0);
    expect((await work.sops(["decrypt", WEB], { as: bob })).code).toBe(0);
  });

  test("writes nothing unless every file opens", async () => {
    const work = await encrypted();
    const before = work.read(WEB);
    work.write("z.yaml", before.replace("user:", "other:"));
    expect((await work.secret(["rekey", "."])).code).toBe(1);
    expect(work.read(WEB)).toBe(before);
  });
});
