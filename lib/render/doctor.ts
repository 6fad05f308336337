import { count } from "../core/words.ts";
import type { Result } from "../doctor/index.ts";
import { prose, type Style } from "./style.ts";

const TITLE_WIDTH = 10;
const INDENT = " ".repeat(TITLE_WIDTH + 2);

export function renderResult({ status, title, message, fix }: Result, style: Style): string[] {
  const mark = { ok: style.green("✓"), warning: style.yellow("!"), failed: style.red("✗"), skipped: style.dim("-") };
  // A checklist gets pasted into chats and tickets, so it is wrapped in a pipe too.
  const wrapped = { ...style, width: style.width ?? 80 };
  const text = status === "skipped" ? `Skipped: ${message}` : message;
  const [first = "", ...rest] = (fix ?? "").split("\n");
  return [
    ...prose(text, `${mark[status]} ${title.padEnd(TITLE_WIDTH)}`, wrapped, INDENT),
    ...(fix ? prose(first, `${INDENT}${style.cyan("Fix:")} `, wrapped) : []),
    // Further lines are for copying, and stay whole.
    ...rest.flatMap((line) => prose(line, `${INDENT}     `, { ...style, width: undefined })),
  ];
}

export function summarise(results: Result[]): string {
  const number = (wanted: Result["status"]): number => results.filter(({ status }) => status === wanted).length;
  const [failures, warnings, skips] = [number("failed"), number("warning"), number("skipped")];
  const problems = [failures > 0 && count(failures, "failure"), warnings > 0 && count(warnings, "warning")];
  return `${problems.filter(Boolean).join(", ") || "No problems found"}${skips > 0 ? `; ${count(skips, "check")} skipped` : ""}.`;
}
