import { beforeAll, expect, test } from "bun:test";
import { cpSync, existsSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { version } from "../../package.json";
import { useCluster } from "../support/cluster.ts";
import { ROOT } from "../support/docs.ts";
import { folder } from "../support/folder.ts";
import { commitAll, git } from "../support/git.ts";
import { service } from "../support/jobs.ts";
import { run, start } from "../support/process.ts";
import { tool } from "../support/tools.ts";

const cluster = useCluster();
const SLOW = 400_000;
/** A copy of the work tree as a repository, with no node_modules. */
const source = folder();
/** Node, npm and git, without the Bun that runs this test. */
const bin = folder();
const PATH = `${bin.dir}:/usr/bin:/bin`;

beforeAll(async () => {
  for (const file of (await git(ROOT, "ls-files", "--cached", "--others", "--exclude-standard")).split("\n")) {
    if (existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(source.dir, file));
  }
  await commitAll(source.dir);
  for (const name of ["node", "npm", "git"]) symlinkSync(await tool(name), join(bin.dir, name));
});

async function npm(args: string[], cwd: string) {
  // The user's own npm settings say where packages come from.
  const inherited = Object.entries(process.env).filter(([name]) =>
    /^(https?_proxy|no_proxy|NODE_EXTRA_CA_CERTS)$/i.test(name),
  );
  const result = await run([join(bin.dir, "npm"), ...args], {
    cwd,
    env: { ...Object.fromEntries(inherited), HOME: homedir(), PATH },
  });
  expect(result.code, result.output).toBe(0);
  return result.stdout;
}

async function installAndUse(what: string, name: string, ...flags: string[]) {
  const prefix = folder().dir;
  await npm(["install", "--global", "--prefix", prefix, ...flags, what], prefix);
  const marker = join(prefix, "ran");
  const work = folder({
    "a.nomad": service(name),
    "hook.js": `require("fs").writeFileSync(${JSON.stringify(marker)}, "")`,
    "bunfig.toml": 'preload = ["./hook.js"]\n',
    "tsconfig.json": '{"compilerOptions": {"paths": {"commander": ["./hook.js"]}}}',
    ".env": "NOMAD_NAMESPACE=from-dotenv\n",
  });
  const options = { cwd: work.dir, env: { ...cluster.env, PATH, HOME: folder().dir } };
  const hlx = (...args: string[]) => start([join(prefix, "bin/hlx"), ...args], options);
  expect((await hlx("--version").done).output).toBe(`hlx ${version}\n`);
  expect((await hlx("init", "starter").done).code).toBe(0);
  work.remove("starter");
  expect((await hlx("plan", "--detailed-exitcode").done).code).toBe(2);
  expect((await hlx("apply", "--yes", "--detach").done).code).toBe(0);
  expect((await cluster.get(`/v1/job/${name}`)).Namespace).toBe("default");
  expect(existsSync(marker)).toBe(false);

  await cluster.api("DELETE", `/v1/job/${name}`);
  const watcher = hlx("reconcile", "--watch", "--detach");
  await watcher.waitFor(/updated/);
  watcher.kill("SIGTERM");
  expect((await watcher.done).code).toBe(0);
}

test(
  "npm installs a working hlx from the packed tarball, even with install scripts off",
  async () => {
    const out = folder().dir;
    const tarball = join(out, (await npm(["pack", "--pack-destination", out], source.dir)).trim());
    await installAndUse(tarball, "from-tarball");
    await installAndUse(tarball, "without-scripts", "--ignore-scripts");
  },
  SLOW,
);

test("npm installs a working hlx from a git URL", () => installAndUse(`git+file://${source.dir}`, "from-git"), SLOW);
