import { HlxError } from "../core/error.ts";
import { type HistoryRecord, readHistory } from "../ledger/history.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { type Release, readRelease, releaseNumbers } from "../ledger/releases.ts";
import type { Client } from "../nomad/client.ts";
import { pinsIn } from "../project/pins.ts";
import type { Session } from "../project/session.ts";
import { marksOfInput, mergeMarks } from "../secrets/marks.ts";

/** Every run on record, newest first: the latest runs, and each release that they have outlived or that was killed. */
export async function listRuns(client: Client, ledger: Ledger): Promise<HistoryRecord[]> {
  const { records } = await readHistory(client, ledger);
  const unlisted = releaseNumbers(ledger).filter((number) => !records.some(({ release }) => release === number));
  const runs = [...records];
  for (const release of await Promise.all(unlisted.map((number) => readRelease(client, ledger, number)))) {
    if (release) runs.splice(positionOf(release, runs), 0, summaryOf(release));
  }
  return runs;
}

/** Releases go by their numbers. Clocks, which differ between machines, only place one among the other runs. */
function positionOf({ release: number, time }: Release, runs: HistoryRecord[]): number {
  const earliest = runs.findLastIndex(({ release }) => release !== undefined && release > number) + 1;
  const position = runs.findIndex((run, at) => at >= earliest && (run.release !== undefined || run.time < time));
  return position < 0 ? runs.length : position;
}

function summaryOf(release: Release): HistoryRecord {
  const { time, who, command, commit, uncommitted, result, total, changes, restores, undone } = release;
  return {
    release: release.release,
    time,
    who,
    command,
    commit,
    uncommitted,
    result,
    total,
    changes,
    restores,
    undone,
  };
}

/** One release, without the inputs that have been marked as sensitive since. */
export async function showRelease({ client, config }: Session, ledger: Ledger, number: number): Promise<Release> {
  const release = await readRelease(client, ledger, number);
  if (!release) throw noSuchRelease(ledger, number);
  const marks = mergeMarks(config.sensitive, pinsIn(ledger).marks);
  const inputs = Object.entries(release.inputs).filter(([name]) => marksOfInput(marks, name).length === 0);
  return { ...release, inputs: Object.fromEntries(inputs) };
}

export function noSuchRelease(ledger: Ledger, number: number): HlxError {
  const numbers = releaseNumbers(ledger);
  const hint = "`hlx history` lists the releases.";
  if (numbers.includes(number))
    return new HlxError("no-release", `The record of release ${number} is damaged.`, { hint });
  const kept = numbers.length > 1 ? `releases ${numbers.at(-1)} to ${numbers[0]}` : `only release ${numbers[0]}`;
  const has = numbers.length > 0 ? kept : "no release yet";
  return new HlxError("no-release", `There is no release ${number}: project ${ledger.id.project} has ${has}.`, {
    hint,
  });
}
