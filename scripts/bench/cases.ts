// The timed work on a folder of job files. Whatever writes the whole folder gets a server of its own.
import { mapLimited } from "../../lib/core/concurrency.ts";
import { type Fixture, idsOf, jobFile, jobText, writeFiles } from "./fixture.ts";
import { inTurns, type Place, requestsIn, type Sample, timed } from "./measure.ts";
import { onFreshRunner, type Programs, withServer } from "./server.ts";
import { DOMAIN, itemsOf } from "./values.ts";

export const APPLY = ["apply", "--yes", "--detach"];
export const PLAN = ["plan", "--detailed-exitcode"];

/** The CLI loop is timed on this many jobs and their variables, and scaled up. */
const CLI_SAMPLE = 50;
const CLI_WIDTH = 4;

export type Quiet = Record<"floor" | "reconcile" | "plan" | "oneChange", Sample> & { requests: number };

/** For a folder that hlx has applied from `place`. */
export async function measureQuiet({ hlx, floor }: Programs, place: Place, runs: number): Promise<Quiet> {
  let revision = 1;
  const applyRevision = (next: number): Promise<Sample> => {
    writeFiles(place.cwd, { [jobFile("app-0")]: jobText({ id: "app-0", revision: next }) });
    return timed([hlx, ...APPLY], place);
  };
  const samples = await inTurns(runs, {
    floor: () => timed([floor, "quiet"], place),
    // With no client, no job ever becomes healthy, and a run without --detach would wait for that.
    reconcile: () => timed([hlx, "reconcile", "--detach"], place),
    plan: () => timed([hlx, ...PLAN], onFreshRunner(place)),
    oneChange: () => applyRevision(++revision),
  });
  await applyRevision(1);
  return { ...samples, requests: requestsIn(await timed([hlx, ...PLAN, "--debug"], place)) };
}

export type Pair = Record<"floor" | "hlx", Sample>;

export function measureFull({ hlx, floor }: Programs, place: Place, runs: number): Promise<Pair> {
  return inTurns(runs, {
    floor: () => timed([floor, "full"], place),
    hlx: () => timed([hlx, ...PLAN, "--full"], place),
  });
}

export function measureFirstApply(programs: Programs, fixture: Fixture, runs: number): Promise<Pair> {
  const fresh = (command: string[]): Promise<Sample> => withServer(programs, fixture, (place) => timed(command, place));
  return inTurns(runs, { floor: () => fresh([programs.floor, "apply"]), hlx: () => fresh([programs.hlx, ...APPLY]) });
}

/** Seconds that the `nomad` CLI takes to apply each file, and then to plan each. */
export function measureCliLoop(programs: Programs, fixture: Fixture): Promise<{ apply: number; plan: number }> {
  return withServer(programs, fixture, async (place) => {
    const loop = async (commands: (id: string) => string[][]): Promise<number> => {
      const started = performance.now();
      // `nomad job plan` exits 1 when it would place something.
      await mapLimited(idsOf(CLI_SAMPLE).flatMap(commands), CLI_WIDTH, (args) =>
        timed([programs.nomad, ...args], place, args[1] === "plan" ? [0, 1] : [0]),
      );
      return ((performance.now() - started) / 1000) * (fixture.size / CLI_SAMPLE);
    };
    const input = `-var=domain=${DOMAIN}`;
    const apply = await loop((id) => [
      ["var", "put", "-force", `nomad/jobs/${id}`, ...Object.entries(itemsOf(id)).map((item) => item.join("="))],
      ["job", "run", "-detach", input, jobFile(id)],
    ]);
    const plan = await loop((id) => [
      ["var", "get", `nomad/jobs/${id}`],
      ["job", "plan", input, jobFile(id)],
    ]);
    return { apply, plan };
  });
}
