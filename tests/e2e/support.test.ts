import { afterAll, afterEach, beforeEach, describe, expect, test } from "bun:test";
import { chmodSync, copyFileSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { deflateRawSync } from "node:zlib";
import { findNomad } from "../../lib/sandbox/find.ts";
import { reservePorts } from "../../lib/sandbox/ports.ts";
import { startSandbox } from "../../lib/sandbox/sandbox.ts";
import { request } from "../support/api.ts";
import { NOMAD_VERSION, until } from "../support/cluster.ts";
import { folder } from "../support/folder.ts";
import { run } from "../support/process.ts";
import { asRoot } from "../support/root.ts";
import { tool } from "../support/tools.ts";

const binary = await findNomad({ version: NOMAD_VERSION });

const fakeNomad = (version: string) => `#!/bin/sh\necho "Nomad v${version}"\n`;

/** A zip archive with as many fields filled in as a reader needs. */
function zip(files: Record<string, string>) {
  let body = Buffer.alloc(0);
  let directory = Buffer.alloc(0);
  for (const [name, text] of Object.entries(files)) {
    const [data, header, entry] = [deflateRawSync(text), Buffer.alloc(30), Buffer.alloc(46)];
    header.writeUInt16LE(name.length, 26);
    entry.writeUInt16LE(8, 10);
    entry.writeUInt32LE(data.length, 20);
    entry.writeUInt16LE(name.length, 28);
    entry.writeUInt32LE(body.length, 42);
    body = Buffer.concat([body, header, Buffer.from(name), data]);
    directory = Buffer.concat([directory, entry, Buffer.from(name)]);
  }
  const end = Buffer.alloc(22);
  end.write("PK\x05\x06");
  end.writeUInt16LE(Object.keys(files).length, 10);
  end.writeUInt32LE(body.length, 16);
  return Buffer.concat([body, directory, end]);
}

describe("finding Nomad", () => {
  const original = { ...process.env };
  const archive = zip({ "LICENSE.txt": "licence", nomad: fakeNomad("1.11.3") });
  const archiveName = `nomad_1.11.3_${process.platform}_${process.arch.replace("x64", "amd64")}.zip`;
  let published = "";
  let downloads = 0;
  let machine = folder();

  const mirror = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    routes: {
      "/1.11.3/nomad_1.11.3_SHA256SUMS": () => new Response(`abc  other.zip\n${published}  ${archiveName}\n`),
      [`/1.11.3/${archiveName}`]: () => {
        downloads++;
        return new Response(archive);
      },
    },
    fetch: () => new Response("not found", { status: 404 }),
  });

  function program(path: string, text: string) {
    machine.write(path, text);
    chmodSync(join(machine.dir, path), 0o755);
    return join(machine.dir, path);
  }
  const cached = () => join(machine.dir, "cache/hlx/nomad/1.11.3");

  beforeEach(() => {
    machine = folder();
    published = Bun.CryptoHasher.hash("sha256", archive, "hex");
    downloads = 0;
    process.env.HLX_NOMAD_BIN = "";
    process.env.PATH = join(machine.dir, "bin");
    process.env.XDG_CACHE_HOME = join(machine.dir, "cache");
    process.env.HLX_NOMAD_RELEASES = mirror.url.href;
  });
  afterEach(() => {
    for (const name of ["HLX_NOMAD_BIN", "XDG_CACHE_HOME", "HLX_NOMAD_RELEASES"]) delete process.env[name];
    Object.assign(process.env, original);
  });
  afterAll(() => mirror.stop(true));

  test("HLX_NOMAD_BIN beats PATH, which beats the cache, which beats a download", async () => {
    const inCache = program("cache/hlx/nomad/1.11.3/nomad", fakeNomad("1.11.3"));
    expect(await findNomad()).toBe(inCache);
    const onPath = program("bin/nomad", fakeNomad("1.9.7"));
    expect(await findNomad()).toBe(onPath);
    process.env.HLX_NOMAD_BIN = program("mine/nomad", fakeNomad("1.7.7"));
    expect(await findNomad()).toBe(process.env.HLX_NOMAD_BIN);

    expect(await findNomad({ version: "1.9.7" })).toBe(onPath);
    expect(await findNomad({ version: "1.11.3" })).toBe(inCache);
    expect(downloads).toBe(0);
  });

  test("a wrong HLX_NOMAD_BIN is an error, not a reason to use another Nomad", async () => {
    program("bin/nomad", fakeNomad("1.9.7"));
    process.env.HLX_NOMAD_BIN = join(machine.dir, "typo");
    await expect(findNomad()).rejects.toMatchObject({ code: "sandbox-binary" });
  });

  test("a release is downloaded once, and replaces a damaged copy", async () => {
    program("cache/hlx/nomad/1.11.3/nomad", "damaged");
    const messages: string[] = [];
    const path = await findNomad({ onProgress: (message) => messages.push(message) });
    expect(readFileSync(path, "utf8")).toBe(fakeNomad("1.11.3"));
    expect(await findNomad()).toBe(path);
    expect(downloads).toBe(1);
    expect(messages).toEqual([expect.stringContaining("Installing Nomad 1.11.3")]);
  });

  test("installs at the same time all succeed and leave one file", async () => {
    const paths = await Promise.all(Array.from({ length: 6 }, () => findNomad()));
    expect(new Set(paths)).toEqual(new Set([join(cached(), "nomad")]));
    expect(readdirSync(cached())).toEqual(["nomad"]);
  });

  test("a download with the wrong checksum installs nothing", async () => {
    published = "0".repeat(64);
    await expect(findNomad()).rejects.toMatchObject({ code: "sandbox-checksum" });
    expect(readdirSync(cached())).toEqual([]);
  });

  test("a version that does not exist, or is not a version, is a clear error", async () => {
    await expect(findNomad({ version: "0.0.1" })).rejects.toThrow(/nomad_0.0.1_SHA256SUMS: HTTP 404/);
    await expect(findNomad({ version: "../1.11" })).rejects.toMatchObject({ code: "sandbox-version" });
  });

  test("with micromamba and no mirror, Nomad comes from conda-forge alone", async () => {
    const source = program("package/nomad", fakeNomad("1.11.3"));
    program(
      "bin/micromamba",
      `#!/bin/sh
      echo "$@" >${machine.dir}/arguments
      while [ "$1" != --prefix ]; do shift; done
      /bin/mkdir -p "$2/bin" && /bin/cp ${source} "$2/bin"`,
    );
    process.env.HLX_NOMAD_RELEASES = "";
    expect(await findNomad()).toBe(join(cached(), "nomad"));
    expect(machine.read("arguments")).toContain("--override-channels -c conda-forge nomad==1.11.3");
  });

  test.each([
    // The real one says nothing at all under --quiet.
    ['case "$*" in *--quiet*) ;; *) echo "no such package" >&2 ;; esac; exit 1', "(exit code 1):\nno such package"],
    ['echo "Resolving ✔ Done"; echo "the disk is full"; exit 2', "(exit code 2):\nthe disk is full"],
    ["kill -KILL $$", "(SIGKILL):\nIt printed nothing."],
  ])("a micromamba that fails gives its reason: %s", async (script, reason) => {
    program("bin/micromamba", `#!/bin/sh\n${script}`);
    process.env.HLX_NOMAD_RELEASES = "";
    await expect(findNomad()).rejects.toThrow(`micromamba could not install nomad==1.11.3 ${reason}`);
  });
});

describe("a sandbox", () => {
  test("never shares ports with another", async () => {
    const blocks = await Promise.all(Array.from({ length: 12 }, reservePorts));
    for (const block of blocks) block.release();
    const ranges = blocks.map((block) => [block.nextAgent().http, block.dynamic.max]).sort();
    expect(ranges.flat()).toEqual([...new Set(ranges.flat())].sort());
  });

  test("is a lone server with ACLs on, empty and ready for writes", async () => {
    const sandbox = await startSandbox({ binary });
    try {
      expect(sandbox.address).toStartWith("http://127.0.0.1:");
      expect(await request(sandbox, "GET", "/v1/nodes")).toEqual([]);
      expect(await request(sandbox, "GET", "/v1/vars")).toEqual([]);
      await request(sandbox, "PUT", "/v1/var/a", { Items: { b: "c" } });
      await expect(request({ address: sandbox.address }, "GET", "/v1/jobs")).rejects.toMatchObject({ status: 403 });
    } finally {
      await sandbox.stop();
    }
    expect(existsSync(sandbox.dir)).toBe(false);
  });

  test("that cannot start says why in Nomad's words", async () => {
    await expect(startSandbox({ binary, serverConfig: "no_such_setting = 1" })).rejects.toThrow(/no_such_setting/);
  });
});

// Root's tasks end with their PID namespace. Anyone else's have to be found, so root tests both ways.
const NOBODY = 65534;
describe("run by this user", () => testEndings());
asRoot(describe, "run by nobody", () => testEndings(NOBODY));

function testEndings(uid?: number) {
  // The project and the cache may be under a home folder that another user cannot enter.
  const open = mkdtempSync("/tmp/hlx-open-");
  afterAll(() => rmSync(open, { recursive: true }));

  async function ownerCommand() {
    const script = join(import.meta.dir, "../support/sandbox-owner.ts");
    if (!uid) return [process.execPath, script, binary];
    if (!existsSync(join(open, "bun"))) {
      chmodSync(open, 0o755);
      copyFileSync(process.execPath, join(open, "bun"));
      copyFileSync(binary, join(open, "nomad"));
      await Bun.build({ entrypoints: [script], target: "bun", outdir: open });
    }
    return ["bun", "sandbox-owner.js", "nomad"].map((name) => join(open, name));
  }

  async function processTable() {
    const { stdout } = await run([await tool("ps"), "-A", "-ww", "-o", "pid=,ppid=,stat=,args="]);
    const rows = stdout.split("\n").map((line) => line.trim().split(/\s+/));
    return rows.filter(([, , state]) => state && !state.startsWith("Z"));
  }

  test.each(["stop()", "SIGINT", "SIGTERM", "SIGKILL"] as const)("nothing is left after %s", async (ending) => {
    const marker = `600.${Math.floor(Math.random() * 1e9)}`;
    const owner = Bun.spawn([...(await ownerCommand()), marker], {
      uid,
      gid: uid,
      cwd: "/",
      detached: true,
      env: { PATH: "/usr/bin:/bin" },
      stdin: "pipe",
    });
    const dir = new TextDecoder().decode((await owner.stdout.getReader().read()).value).trim();
    expect(dir).toMatch(/^\/.*hlx-/);

    const sleeps = (table: string[][]) => table.filter((row) => row.slice(3).join(" ") === `sleep ${marker}`);
    await until(async () => sleeps(await processTable()).length === 3, "the task's processes");
    const table = await processTable();
    const ours = new Set([String(owner.pid), ...sleeps(table).map(([pid]) => pid)]);
    for (const parent of ours) for (const [pid] of table.filter((row) => row[1] === parent)) ours.add(pid);
    const left = async () => (await processTable()).filter(([pid]) => ours.has(pid));

    // To the whole group, as a terminal would send it.
    if (ending !== "stop()") process.kill(-owner.pid, ending);
    else await owner.stdin.end();
    await owner.exited;
    if (ending !== "stop()") await until(() => !existsSync(dir), "the folder to go");

    expect(existsSync(dir)).toBe(false);
    await until(async () => (await left()).length === 0, "the processes to end", 5000).catch(() => {});
    expect(await left()).toEqual([]);
    if (process.platform === "linux") expect(readFileSync("/proc/mounts", "utf8")).not.toContain(dir);
  });
}
