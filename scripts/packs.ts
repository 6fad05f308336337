// Compares hlx with Go on a checkout of a pack registry: `npm run packs -- DIR [VARS_DIR]`.
// Each pack in DIR/packs must give the jobs that Go gives, and apply to a server with no client.
// VARS_DIR/NAME.hcl holds the inputs of a pack that needs any. Paths in it are from DIR.
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { $, type ProcessOutput } from "zx";
import { canonical } from "../lib/core/digest.ts";
import { messageOf } from "../lib/core/error.ts";
import { parseHcl } from "../lib/nomad/api/jobs.ts";
import { Client } from "../lib/nomad/client.ts";
import { readSettings } from "../lib/nomad/settings.ts";
import { DEFAULT_NOMAD_VERSION, findNomad } from "../lib/sandbox/find.ts";
import { startSandbox } from "../lib/sandbox/sandbox.ts";
import { build } from "./build.ts";
import { buildGoOracle } from "./go-oracle.ts";

const [registry, varsDir] = Bun.argv.slice(2).map((path) => resolve(process.env.INIT_CWD ?? ".", path));
if (!registry) throw new Error("Usage: npm run packs -- DIR [VARS_DIR]");

const hlx = await build();
const nomad = await findNomad({ version: DEFAULT_NOMAD_VERSION, onProgress: console.error });
const sandbox = await startSandbox({ binary: nomad });
const oracle = await buildGoOracle("pack", sandbox.dir);
const env = { PATH: process.env.PATH, HOME: sandbox.dir, NOMAD_ADDR: sandbox.address, NOMAD_TOKEN: sandbox.token };
const client = new Client(readSettings(env));

/** Runs a program in a pack's project, and returns what it prints. */
async function run(cwd: string, ...command: string[]): Promise<string> {
  const result: ProcessOutput = await $({ cwd, env, quiet: true, nothrow: true })`${command}`;
  if (!result.ok) throw new Error(`${command.slice(1).join(" ")}:\n${result.stdall.trim()}`);
  return result.stdout;
}

/** A project that holds one pack, at the path that it has in the registry. */
function writeProject(name: string, registry: string): { dir: string; varFiles: string[] } {
  const dir = join(sandbox.dir, "projects", name);
  cpSync(join(registry, "packs", name), join(dir, "packs", name), { recursive: true });
  const given = varsDir && join(varsDir, `${name}.hcl`);
  const varFiles = given && existsSync(given) ? ["inputs.hcl"] : [];
  if (given && varFiles.length > 0) cpSync(given, join(dir, "inputs.hcl"));
  const block = `instance "pack" {\n  source = "packs/${name}"\n  var_files = ${JSON.stringify(varFiles)}\n}\n`;
  writeFileSync(join(dir, "hlx.hcl"), block);
  return { dir, varFiles };
}

/** Without what differs between two runs of Go itself: UUIDs, and the order of lists that come from a map. */
function comparable(json: string): string {
  const withoutUuids = json.replace(/[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g, "UUID");
  const sortLists = (_key: string, value: unknown): unknown =>
    Array.isArray(value) ? value.toSorted((a, b) => (canonical(a) < canonical(b) ? -1 : 1)) : value;
  return canonical(JSON.parse(withoutUuids, sortLists));
}

/** Nomad's CLI parses these, since its server would refuse `file()`. */
async function parseWithCli(dir: string, texts: string[]): Promise<string[]> {
  const jobs: string[] = [];
  for (const text of texts) {
    writeFileSync(join(dir, ".job.nomad.hcl"), text);
    jobs.push(comparable(await run(dir, nomad, "job", "run", "-output", ".job.nomad.hcl")));
  }
  return jobs.sort();
}

/** Returns how many jobs the pack has. */
async function compareWithGo(name: string, dir: string, varFiles: string[]): Promise<number> {
  const outputs: Record<string, string | null> = JSON.parse(await run(dir, oracle, `packs/${name}`, ...varFiles));
  if (Object.values(outputs).includes(null)) throw new Error("Go cannot render it.");
  const fromGo = Object.values(outputs).map((output) => Buffer.from(output ?? "", "base64").toString());
  const expected = await parseWithCli(
    dir,
    fromGo.filter((text) => text.trim() !== ""),
  );

  const out = join(dir, ".out");
  mkdirSync(out);
  await run(dir, hlx, "render", "--show-secrets", "--out", out);
  const fromHlx = [...new Bun.Glob("*/*").scanSync(out)].map((file) => readFileSync(join(out, file), "utf8"));
  for (const text of fromHlx) await parseHcl(client, text, "default", false);
  if (canonical(await parseWithCli(dir, fromHlx)) !== canonical(expected))
    throw new Error("Its jobs differ from Go's.");
  rmSync(out, { recursive: true });
  return expected.length;
}

async function applyAndDestroy(dir: string): Promise<void> {
  try {
    await run(dir, hlx, "apply", "--yes", "--detach");
    await run(dir, hlx, "plan", "--full", "--detailed-exitcode");
  } finally {
    await run(dir, hlx, "destroy", "--yes");
  }
}

try {
  const names = readdirSync(join(registry, "packs")).sort();
  const tally = { same: 0, jobs: 0, applied: 0 };
  for (const name of names) {
    try {
      const { dir, varFiles } = writeProject(name, registry);
      tally.jobs += await compareWithGo(name, dir, varFiles);
      tally.same++;
      await applyAndDestroy(dir);
      tally.applied++;
    } catch (error) {
      console.log(`${name}: ${messageOf(error)}\n`);
    }
  }
  console.log(`Of ${names.length} packs, ${tally.same} give Go's ${tally.jobs} jobs, and ${tally.applied} apply.`);
  if (tally.same < names.length) process.exitCode = 1;
} finally {
  client.close();
  await sandbox.stop();
}
