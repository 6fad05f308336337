// Keeps `reconcile --watch` busy with steady drift, to see whether its memory levels off.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { $ } from "zx";
import { Client } from "../lib/nomad/client.ts";
import { readSettings } from "../lib/nomad/settings.ts";
import { jobFile, jobText, writeFiles, writeFixture } from "./bench/fixture.ts";
import type { Place } from "./bench/measure.ts";
import { withServer } from "./bench/server.ts";

const JOBS = 20;
/** Any more often, and hlx would take it for a fight and back off. */
const DRIFT_EVERY_MS = 7000;
/** Each save of a file starts a pass, so a minute has the passes of hours of real use. */
const SAVE_EVERY_MS = 400;
const PERIODS = 6;
/** The heap and the compiled code grow at first, so a shorter run proves nothing. */
export const MIN_MINUTES = 6;
const ALLOWED_GROWTH = 1.05;

/** Prints the memory of each sixth of the run. True if the sixth is little higher than the fourth. */
export async function watchLevelsOff(programs: { hlx: string; nomad: string }, minutes: number): Promise<boolean> {
  const dir = mkdtempSync(join(tmpdir(), "hlx-soak-"));
  try {
    const fixture = await writeFixture(join(dir, "watched"), JOBS);
    const medians = await withServer(programs, fixture, (place) => sampleWatcher(programs.hlx, place, minutes));
    const levelsOff = (medians.at(-1) ?? 0) <= (medians.at(-3) ?? 0) * ALLOWED_GROWTH;
    const figures = medians.map((megabytes) => megabytes.toFixed(0)).join(", ");
    console.log(`reconcile --watch over ${minutes} minutes: ${figures} MB. It ${levelsOff ? "levels off" : "grows"}.`);
    return levelsOff;
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

/** The median of resident memory in each period, in megabytes. */
async function sampleWatcher(hlx: string, place: Place, minutes: number): Promise<number[]> {
  const client = new Client(readSettings(place.env));
  const watcher = Bun.spawn([hlx, "reconcile", "--watch", "--detach"], { ...place, stdio: ["ignore", "pipe", "pipe"] });
  const output = Promise.all([watcher.stdout.text(), watcher.stderr.text()]);
  const medians: number[] = [];
  let drifts = 0;
  let nextDrift = Date.now() + DRIFT_EVERY_MS;
  try {
    while (medians.length < PERIODS) {
      const samples: number[] = [];
      for (const end = Date.now() + (minutes * 60_000) / PERIODS; Date.now() < end; await Bun.sleep(SAVE_EVERY_MS)) {
        if (watcher.exitCode !== null) throw new Error(`The watcher ended:\n${(await output).join("")}`);
        samples.push(Number(await $`ps -o rss= -p ${watcher.pid}`.text()) / 1024);
        writeFiles(place.cwd, { [jobFile("app-0")]: jobText({ id: "app-0" }) });
        if (Date.now() < nextDrift) continue;
        nextDrift += DRIFT_EVERY_MS;
        const path = drifts % 2 === 0 ? `/v1/job/app-${drifts % JOBS}` : `/v1/var/nomad/jobs/app-${drifts % JOBS}`;
        await client.write({ method: "DELETE", path, repeatable: true });
        drifts++;
      }
      medians.push(samples.sort((a, b) => a - b)[samples.length >> 1] ?? 0);
    }
  } finally {
    watcher.kill();
    await watcher.exited;
  }
  // A watcher that has stopped working would level off too.
  const repairs = (await output).join("").match(/drift/g)?.length ?? 0;
  if (repairs < drifts - 1)
    throw new Error(`The watcher repaired ${repairs} of ${drifts} drifts:\n${(await output).join("").slice(-1500)}`);
  return medians;
}
