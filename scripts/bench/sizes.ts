import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { mapLimited } from "../../lib/core/concurrency.ts";
import { Client } from "../../lib/nomad/client.ts";
import { readSettings } from "../../lib/nomad/settings.ts";
import { startSandbox } from "../../lib/sandbox/sandbox.ts";
import { idsOf, jobFile, jobText, variableFile, writeFixture } from "./fixture.ts";
import { median, type Place, requestsIn, timed } from "./measure.ts";

export interface Programs {
  hlx: string;
  nomad: string;
  floor: string;
}

/** Seconds. */
export interface Row {
  cli: number;
  floor: number;
  hlx: number;
}

export interface SizeResult {
  size: number;
  quiet: Row;
  full: Row;
  apply: Row;
  oneChange: number;
  quietRequests: number;
  megabytes: number;
}

/** The CLI loop is timed on at most this many jobs and their variables, and scaled up. */
export const CLI_SAMPLE = 200;
const CLI_WIDTH = 4;

/** All three contenders against one fresh server. `whileLoaded` runs once hlx has applied the folder. */
export async function measureSize(
  size: number,
  { hlx, nomad, floor }: Programs,
  whileLoaded?: (place: Place) => Promise<void>,
): Promise<SizeResult> {
  const sandbox = await startSandbox({ binary: nomad });
  try {
    const cwd = join(sandbox.dir, "bench");
    mkdirSync(cwd);
    writeFixture(cwd, size);
    const env = { PATH: process.env.PATH, HOME: sandbox.dir, NOMAD_ADDR: sandbox.address, NOMAD_TOKEN: sandbox.token };
    const place = { cwd, env };
    const client = new Client(readSettings(env));
    const settle = async (): Promise<void> => {
      const pending = { namespace: "*", status: "pending", per_page: 1 };
      for (let tries = 0; tries < 1200 && (await client.list("/v1/evaluations", pending)).length > 0; tries++)
        await Bun.sleep(250);
      await Bun.sleep(1000);
    };
    const inNamespace = async (Name: string): Promise<Place> => {
      await client.write({ method: "POST", path: "/v1/namespace", body: { Name }, repeatable: true });
      await settle();
      return { cwd, env: { ...env, NOMAD_NAMESPACE: Name } };
    };
    const sample = idsOf(Math.min(size, CLI_SAMPLE));
    const loop = async (where: Place, commands: (id: string) => string[][]): Promise<number> => {
      const started = performance.now();
      // `nomad job plan` exits 1 when it would place something.
      await mapLimited(sample.flatMap(commands), CLI_WIDTH, (args) =>
        timed([nomad, ...args], where, args[1] === "plan" ? [0, 1] : [0]),
      );
      return ((performance.now() - started) / 1000) * (size / sample.length);
    };

    const apply = await timed([hlx, "apply", "--yes", "--detach"], place);
    await settle();
    const plan = [hlx, "plan", "--detailed-exitcode"];
    const fullRuns = size > 1000 ? 1 : 3;
    const quiet = await median(11, () => timed(plan, place));
    const quietFloor = await median(11, () => timed([floor, "quiet"], place));
    const full = await median(fullRuns, () => timed([...plan, "--full"], place));
    const fullFloor = await median(fullRuns, () => timed([floor, "full"], place));
    const planLoop = await loop(place, (id) => [
      ["var", "get", `nomad/jobs/${id}`],
      ["job", "plan", jobFile(id)],
    ]);
    const oneChange = await median(5, (index) => {
      writeFileSync(join(cwd, jobFile("app-0")), jobText("app-0", index + 2));
      return timed([hlx, "apply", "--yes", "--detach"], place);
    });
    const quietRequests = requestsIn(await timed([...plan, "--debug"], place));
    await whileLoaded?.(place);

    const applyLoop = await loop(await inNamespace("cli"), (id) => [
      ["var", "put", "-force", `@${variableFile(id)}`],
      ["job", "run", "-detach", jobFile(id)],
    ]);
    const applyFloor = await timed([floor, "apply"], await inNamespace("floor"));
    return {
      size,
      quiet: { cli: planLoop, floor: quietFloor.seconds, hlx: quiet.seconds },
      full: { cli: planLoop, floor: fullFloor.seconds, hlx: full.seconds },
      apply: { cli: applyLoop, floor: applyFloor.seconds, hlx: apply.seconds },
      oneChange: oneChange.seconds,
      quietRequests,
      megabytes: Math.max(...[apply, quiet, full, oneChange].map(({ megabytes }) => megabytes)),
    };
  } finally {
    await sandbox.stop();
  }
}
