import type { Verb } from "../engine/events.ts";
import type { HistoryRecord } from "../ledger/history.ts";
import { PAST } from "./progress.ts";
import { printable, type Style } from "./style.ts";

export function renderHistory(records: HistoryRecord[], style: Style): string[] {
  if (records.length === 0) return ["No run has changed anything yet."];
  return records.flatMap(({ time, who, command, commit, result, total, changes }, index) => [
    ...(index > 0 ? [""] : []),
    `${style.bold(`${time.slice(0, 19).replace("T", " ")} UTC`)}  ${printable(command)} ${(result === "succeeded" ? style.green : style.red)(result)}`,
    style.dim(printable(`by ${who}${commit ? `, at commit ${commit.slice(0, 10)}` : ""}`)),
    ...changes.map(({ address, action, result: ended }) =>
      printable(`  ${ended === "done" ? PAST[action as Verb] : `${action} ${ended}:`} ${address}`),
    ),
    ...(total > changes.length ? [style.dim(`  and ${total - changes.length} more`)] : []),
  ]);
}
