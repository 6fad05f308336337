import { afterAll, beforeAll, expect, test } from "bun:test";
import { chmodSync, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse } from "yaml";
import { writeRelease } from "../../scripts/package.ts";
import { ROOT } from "../support/docs.ts";
import { folder } from "../support/folder.ts";
import { HLX_BIN } from "../support/hlx.ts";
import { run } from "../support/process.ts";
import { tool } from "../support/tools.ts";

const NAME = `hlx-${process.platform}-${process.arch}`;
const files = folder();
/** It serves the release as v1.0.0, and as v6.6.6 with a binary that is not the one in SHA256SUMS. */
const server = Bun.serve({
  hostname: "127.0.0.1",
  port: 0,
  fetch(request) {
    const [, tag, name] =
      /^\/ops\/hlx\/releases\/download\/(v[\d.]+)\/([\w.-]+)$/.exec(new URL(request.url).pathname) ?? [];
    if (tag === "v6.6.6" && name.endsWith(".gz")) return new Response(Bun.gzipSync("#!/bin/sh\necho hlx 6.6.6\n"));
    if (tag === "v5.0.0") return new Response("", { status: 403 });
    const isThere = ["v1.0.0", "v6.6.6"].includes(tag) && existsSync(join(files.dir, name));
    return isThere ? new Response(Bun.file(join(files.dir, name))) : new Response("", { status: 404 });
  },
});
const urlOf = (tag) => `${server.url.origin}/ops/hlx/releases/download/${tag}`;
let PATH: string;

beforeAll(async () => {
  PATH = `${dirname(await tool("curl"))}:/usr/bin:/bin`;
  writeRelease(files.dir, { [NAME]: HLX_BIN }, urlOf("v1.0.0"));
}, 120_000);
afterAll(() => server.stop(true));

const install = (dir, env = {}) => run(["sh", "-s", dir], { stdin: files.read("install.sh"), env: { PATH, ...env } });

test("the install script puts a verified binary in place, from a compressed one", async () => {
  const { dir } = folder({ hlx: "the old one" });
  const { code, output } = await install(dir);
  expect([code, output]).toEqual([0, expect.stringContaining("Installed hlx")]);
  expect(readdirSync(dir)).toEqual(["hlx"]);
  expect((await run([join(dir, "hlx"), "--help"])).stdout).toContain("rollback");
  expect(statSync(join(files.dir, `${NAME}.gz`)).size).toBeLessThan(statSync(HLX_BIN).size / 2);
  expect((await run(["sha256sum", "--check", "SHA256SUMS"], { cwd: files.dir })).code).toBe(0);
});

test("the install script does not put the binary into a folder named hlx", async () => {
  const { dir } = folder({ "hlx/README.md": "" });
  const { code, stderr } = await install(dir);
  expect([code, stderr]).toEqual([1, expect.stringContaining("is a folder")]);
  expect(readdirSync(join(dir, "hlx"))).toEqual(["README.md"]);
});

test.each([
  ["fails its checksum", "v6.6.6", 1, "does not match its checksum"],
  ["does not exist", "v2.0.0", 44, "There is no"],
  ["is refused", "v5.0.0", 1, "answered 403"],
])("a release that %s leaves the installed binary as it is", async (_how, tag, code, message) => {
  const target = folder({ hlx: "the old one" });
  const result = await install(target.dir, { HLX_RELEASE_URL: urlOf(tag) });
  expect([result.code, result.stderr]).toEqual([code, expect.stringContaining(message)]);
  expect([readdirSync(target.dir), target.read("hlx")]).toEqual([["hlx"], "the old one"]);
});

test.each([
  ["fetches its release at a tag", "v1.0.0", 0, ["hlx"]],
  ["builds at a tag that has no release", "v2.0.0", 0, ["built"]],
  ["builds at a branch", "main", 0, ["built"]],
  ["fails, and does not build, when the checksum is wrong", "v6.6.6", 1, []],
])("the action %s", async (_what, ref, code, made) => {
  const step = parse(readFileSync(join(ROOT, "action.yml"), "utf8")).runs.steps.find(({ id }) => id === "get");
  // A real build is tested elsewhere. This npm only shows that one was asked for.
  const action = folder({
    "scripts/install.sh": readFileSync(join(ROOT, "scripts/install.sh")),
    "bin/npm": '#!/bin/sh\n[ "$*" = "run build" ] && mkdir -p dist && touch dist/built\n',
  });
  chmodSync(join(action.dir, "bin/npm"), 0o755);
  const env = {
    PATH: `${action.dir}/bin:${PATH}`,
    GITHUB_ACTION_PATH: action.dir,
    GITHUB_SERVER_URL: server.url.origin,
    HLX_REPOSITORY: "ops/hlx",
    HLX_REF: ref,
  };
  const result = await run(["bash", "-eo", "pipefail", "-c", step.run], { cwd: folder().dir, env });
  expect([result.code, readdirSync(join(action.dir, "dist"))]).toEqual([code, made]);
});
