import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "../../lib/nomad/client.ts";
import { readSettings } from "../../lib/nomad/settings.ts";
import { makeKey, sshHome, startSshd } from "../../tests/support/sshd.ts";
import { median, type Place, timed } from "./measure.ts";

export const DELAY_MS = 50;
/** `hlx unlock` makes one request: a round trip to open its channel, and one to ask. */
const ONE_REQUEST = 2;

/** How many round trips deep a quiet plan is after connecting, from how much a known delay slows it. */
export async function sshDepth(hlx: string, place: Place): Promise<number> {
  const key = await makeKey();
  const sshd = await startSshd({ keys: [key] });
  const through = { ...place, env: { ...place.env, ...sshHome([sshd], key).env } };
  const tripsOf = async (command: string): Promise<number> => {
    const times: number[] = [];
    for (const delayMs of [0, DELAY_MS]) {
      sshd.delayMs = delayMs;
      times.push((await median(5, () => timed([hlx, command, "--ssh", sshd.hop], through))).seconds);
    }
    return (((times[1] ?? 0) - (times[0] ?? 0)) * 1000) / DELAY_MS;
  };
  try {
    return (await tripsOf("plan")) - (await tripsOf("unlock")) + ONE_REQUEST;
  } finally {
    sshd.stop();
  }
}

/** Seconds from stopping a job by hand until `reconcile --watch` has submitted it again: the worst of five. */
export async function repairTime(hlx: string, place: Place): Promise<number> {
  const client = new Client(readSettings(place.env));
  const watcher = Bun.spawn([hlx, "reconcile", "--watch", "--detach"], {
    ...place,
    stdio: ["ignore", "ignore", "inherit"],
  });
  let worst = 0;
  try {
    for (let round = 1; round <= 5; round++) {
      await Bun.sleep(1500);
      const path = `/v1/job/app-${round}`;
      await client.write({ method: "DELETE", path, repeatable: true });
      const started = performance.now();
      while ((await client.get<{ Stop: boolean }>(path)).Stop && performance.now() - started < 30_000)
        await Bun.sleep(20);
      worst = Math.max(worst, (performance.now() - started) / 1000);
    }
  } finally {
    watcher.kill();
    await watcher.exited;
  }
  return worst;
}

/** Seconds for `hlx --version`, and for a compiled Bun program that does nothing. */
export async function startUp(
  hlx: string,
  compile: (entry: string, name: string) => Promise<string>,
  dir: string,
): Promise<{ hlx: number; empty: number }> {
  writeFileSync(join(dir, "empty.ts"), "");
  const empty = await compile(join(dir, "empty.ts"), "empty");
  const place = { cwd: dir, env: {} };
  return {
    hlx: (await median(51, () => timed([hlx, "--version"], place))).seconds,
    empty: (await median(51, () => timed([empty], place))).seconds,
  };
}
