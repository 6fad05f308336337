import { isMultiline } from "../core/codes/index.ts";
import type { Finding } from "../core/finding.ts";
import { count } from "../core/words.ts";
import { printable, prose, type Style } from "./style.ts";

export function placeOf({ file, line }: Pick<Finding, "file" | "line">): string {
  return file ? `${file}${line ? `:${line}` : ""}` : "";
}

export function renderFinding(finding: Finding, style: Style): string[] {
  const { severity, code, message, hint, line, excerpt } = finding;
  const paint = { error: style.red, warning: style.yellow, note: style.cyan }[severity];
  const label = style.bold(paint(`${severity}:`));
  const place = printable(placeOf(finding));
  // The code of an error is of no use on a screen: only warnings and notes can be silenced by it.
  const tag = severity === "error" ? "" : ` ${style.dim(`[${code}]`)}`;
  // In most findings a line break is part of a name, and must not start a line of output.
  const paragraphs = (text: string): string[] => (isMultiline(code) ? text.split("\n") : [text]);
  const head =
    place || tag
      ? [`${label}${place && ` ${style.bold(place)}`}${tag}`, ...prose(paragraphs(message), "  ", style)]
      : prose(paragraphs(message), `${label} `, style, "  ");
  return [
    ...head,
    ...(excerpt?.trim() ? [style.dim(`  ${String(line).padStart(4)} | `) + printable(excerpt)] : []),
    ...(hint ? prose(paragraphs(hint), `  ${style.cyan("→")} `, style) : []),
  ];
}

/** Each finding, with an empty line after it. */
export function renderFindings(findings: Finding[], style: Style): string[] {
  return findings.flatMap((finding) => [...renderFinding(finding, style), ""]);
}

/** `2 errors, 1 warning`, or nothing. */
export function countFindings(findings: Finding[]): string {
  const groups = Map.groupBy(findings, ({ severity }) => severity);
  return [...groups].map(([severity, { length }]) => count(length, severity)).join(", ");
}
