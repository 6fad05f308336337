// Applies the example to a throwaway Nomad, repairs drift, undoes a bad deploy, and cleans up.
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { $, chalk } from "zx";
import { messageOf } from "../lib/core/error.ts";
import { Client } from "../lib/nomad/client.ts";
import { readSettings } from "../lib/nomad/settings.ts";
import { findNomad } from "../lib/sandbox/find.ts";
import { startSandbox } from "../lib/sandbox/sandbox.ts";
import { build, ROOT } from "./build.ts";

/** The example's host volume needs Nomad 1.10 or later, which a `nomad` on PATH may not be. */
const NOMAD_VERSION = "1.11.3";

function step(text: string): void {
  console.log(`\n${chalk.bold.cyan(`== ${text}`)}`);
}

async function demo(): Promise<void> {
  step("Building hlx");
  const hlxPath = await build();
  step("Starting a throwaway Nomad, with ACLs on");
  const binary = await findNomad({ version: NOMAD_VERSION, onProgress: console.log });
  const sandbox = await startSandbox({ binary, client: true });
  // The bad deploy edits a file, so the demo works on a copy.
  const folder = mkdtempSync(join(tmpdir(), "hlx-demo-"));
  try {
    for (const name of ["hlx.hcl", "jobs", "variables"])
      cpSync(join(ROOT, name), join(folder, name), { recursive: true });
    const connection = { NOMAD_ADDR: sandbox.address, NOMAD_TOKEN: sandbox.token };
    const inherited = Object.entries(process.env).filter(([name]) => !/^(NOMAD_|SOPS_|HLX_SSH)/.test(name));
    const env = {
      ...Object.fromEntries(inherited),
      ...connection,
      NOMAD_VAR_runtime: process.execPath,
      SOPS_AGE_KEY_FILE: join(ROOT, "variables/DEMO-ONLY.agekey"),
    };
    const run = async (program: string, args: string[], expected = 0): Promise<void> => {
      console.log(chalk.dim(`$ ${program === binary ? "nomad" : "hlx"} ${args.join(" ")}`));
      const { exitCode } = await $({
        cwd: folder,
        env,
        stdio: ["ignore", "inherit", "inherit"],
        nothrow: true,
      })`${program} ${args}`;
      if (exitCode !== expected) throw new Error(`That should have exited with ${expected}, not ${exitCode}.`);
    };
    const client = new Client(readSettings(connection));
    const askApp = async (): Promise<void> => {
      const [web] = await client.list<{ Address: string; Port: number }>("/v1/service/web");
      const url = `http://${web?.Address}:${web?.Port}/`;
      const reply = await fetch(url, { proxy: false } as unknown as RequestInit);
      console.log(`${chalk.dim(`$ curl ${url}`)}\n${(await reply.text()).trimEnd()}`);
      if (!reply.ok) throw new Error(`The app answered ${reply.status}.`);
    };

    step("Applying jobs/ and variables/");
    await run(hlxPath, ["apply", "--yes"]);
    step("The app answers");
    await askApp();
    step("Someone changes things by hand");
    await run(binary, ["var", "put", "-force", "-out=none", "nomad/jobs/web/app", "greeting=Edited by hand."]);
    await run(binary, ["job", "stop", "-detach", "web"]);
    step("The plan shows the drift");
    await run(hlxPath, ["plan", "--detailed-exitcode"], 2);
    step("Reconcile repairs it");
    await run(hlxPath, ["reconcile"]);
    await askApp();
    await run(hlxPath, ["plan", "--detailed-exitcode"]);
    step("A bad deploy passes its health check");
    const server = join(folder, "jobs/web.server.mjs");
    writeFileSync(server, readFileSync(server, "utf8").replace("My API key has", "Oops:"));
    await run(hlxPath, ["apply", "--yes"]);
    await askApp();
    step("Rollback undoes it, and reconcile leaves it so");
    await run(hlxPath, ["rollback", "--yes"]);
    await run(hlxPath, ["reconcile"]);
    await askApp();
    await run(hlxPath, ["history", "--limit", "2"]);
    step("Cleaning up");
    await run(hlxPath, ["destroy", "--yes", "--delete-volumes"]);
  } finally {
    await sandbox.stop();
    rmSync(folder, { recursive: true });
  }
}

await demo().catch((error: unknown) => {
  console.error(`The demo failed: ${messageOf(error)}`);
  process.exitCode = 1;
});
