import { formatTime } from "../core/duration.ts";
import { count, listOf } from "../core/words.ts";
import type { Outcome } from "../engine/events.ts";
import type { Rollback } from "../release/rollback.ts";
import type { Target } from "../release/target.ts";
import { PAST } from "./progress.ts";
import { printable, prose, type Style } from "./style.ts";

export function describeTarget({ number, release }: Target): string {
  if (!release) return "Rolling back to the state before release 1.";
  const commit = release.commit ? `, commit ${release.commit.slice(0, 10)}` : "";
  return printable(`Rolling back to release ${number} (${formatTime(release.time)}${commit}).`);
}

/** What a person must know once a rollback has run. */
export function renderRollback({ holds }: Rollback, style: Style): string[] {
  const held = Object.keys(holds.rolledBack).length;
  if (held === 0) return [];
  const text = `Reconcile leaves ${count(held, "rolled-back object")} alone until the files change, or \`hlx resume\` is run.`;
  return prose(text, "", style);
}

/** What `--atomic` took back, and what it could not. */
export function renderUndoing({ results, ok }: Outcome, style: Style): string[] {
  const undone = results.filter(({ type, verb }) => type === "done" && verb !== "check");
  const done = [...Map.groupBy(undone, ({ verb }) => verb)].map(
    ([verb, each]) =>
      `${PAST[verb]} ${listOf(
        each.map(({ address }) => address),
        10,
      )}`,
  );
  const troubled = [...new Set(results.filter(({ type }) => type !== "done").map(({ address }) => address))];
  const sentences = [
    ...(done.length > 0 ? [`${done.join("; ")}.`] : []),
    ...(troubled.length > 0 ? [`Look at ${listOf(troubled, 10)}.`] : []),
  ];
  const head = ok ? style.yellow("Undone:") : style.red("Not wholly undone:");
  return prose(sentences.join(" ") || "nothing had been written.", `${style.bold(head)} `, style);
}
