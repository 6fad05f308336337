import { formatTime } from "../core/duration.ts";
import type { Verb } from "../engine/events.ts";
import type { HistoryRecord } from "../ledger/history.ts";
import type { Release } from "../ledger/releases.ts";
import { PAST } from "./progress.ts";
import { printable, type Style } from "./style.ts";

export function renderHistory(records: HistoryRecord[], style: Style): string[] {
  if (records.length === 0) return ["No run has changed anything yet."];
  return records.flatMap((record, index) => [...(index > 0 ? [""] : []), ...renderRun(record, style)]);
}

export function renderRelease(release: Release, style: Style): string[] {
  const section = (title: string, lines: string[]): string[] =>
    lines.length > 0 ? ["", style.bold(title), ...lines.map((line) => printable(`  ${line}`))] : [];
  const inputs = Object.entries(release.inputs).map(([name, value]) => `${name} = ${value}`);
  const versions = Object.entries(release.versions).map(([address, version]) => `${address}: version ${version}`);
  const wasFinishedLater = release.isComplete && release.result !== "succeeded";
  return [
    ...renderRun(release, style),
    ...(wasFinishedLater ? ["A later run finished it."] : []),
    ...section("Inputs", inputs.sort()),
    ...section("Jobs", versions.sort()),
  ];
}

function renderRun(record: HistoryRecord, style: Style): string[] {
  const { time, who, command, commit, uncommitted, result, total, changes, release, restores, undone } = record;
  const when = style.bold(formatTime(time));
  const what = printable(restores === undefined ? command : `${command} to ${restores}`);
  const ending = (result === "succeeded" ? style.green : style.red)(undone ? `${result}, and was undone` : result);
  const origin = [
    `by ${who}`,
    ...(release === undefined ? [] : [`as release ${release}`]),
    ...(commit ? [`at commit ${commit.slice(0, 10)}${uncommitted ? " with uncommitted edits" : ""}`] : []),
  ];
  return [
    `${when}  ${what} ${ending}`,
    style.dim(printable(origin.join(", "))),
    ...changes.map(({ address, action, result: ended }) =>
      printable(`  ${ended === "done" ? PAST[action as Verb] : `${action} ${ended}:`} ${address}`),
    ),
    ...(total > changes.length ? [style.dim(`  and ${total - changes.length} more`)] : []),
  ];
}

export function runJson(record: HistoryRecord): object {
  const { time, who, command, commit, uncommitted, result, total, changes, release = null, restores, undone } = record;
  return { release, time, who, command, commit, uncommitted, result, total, changes, restores, undone };
}

export function releaseJson(release: Release): object {
  return { ...runJson(release), inputs: release.inputs, job_versions: release.versions };
}
