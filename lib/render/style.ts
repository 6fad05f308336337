import type { Environment } from "../core/environment.ts";
import { printable } from "../core/printable.ts";

export { printable };

type Paint = (text: string) => string;

/** How text looks on one output stream. */
export interface Style {
  red: Paint;
  green: Paint;
  yellow: Paint;
  cyan: Paint;
  dim: Paint;
  bold: Paint;
  /** Undefined in a pipe, where long lines are left whole for grep. */
  width: number | undefined;
}

const same: Paint = (text) => text;

export const PLAIN: Style = {
  red: same,
  green: same,
  yellow: same,
  cyan: same,
  dim: same,
  bold: same,
  width: undefined,
};

export function styleFor(stream: { isTTY?: boolean; columns?: number }, env: Environment = process.env): Style {
  const width = stream.isTTY ? Math.min(stream.columns || 80, 110) : undefined;
  const forced = Boolean(env.FORCE_COLOR) && env.FORCE_COLOR !== "0";
  const showsColor = stream.isTTY && env.TERM !== "dumb";
  if (env.NO_COLOR || !(forced || showsColor)) return { ...PLAIN, width };
  const colors = require("ansi-colors") as typeof import("ansi-colors");
  // Left alone, it decides without looking at the stream or at NO_COLOR.
  colors.enabled = true;
  const { red, green, yellow, cyan, dim, bold } = colors;
  return { red, green, yellow, cyan, dim, bold, width };
}

/**
 * Prose as lines, broken between words to fit. `first` starts the first line, and the rest line up after it.
 * A line break inside a text is escaped, since it may be part of a name. Give several texts for several paragraphs.
 */
export function prose(
  text: string | string[],
  first: string,
  { width }: Style,
  indent: string = " ".repeat(Bun.stringWidth(first)),
): string[] {
  const lines: string[] = [];
  for (const paragraph of [text].flat().map(printable)) {
    const inset = /^ */.exec(paragraph)?.[0] ?? "";
    let line = (lines.length === 0 ? first : indent) + inset;
    let isEmpty = true;
    // A command in backticks stays on one line, so that it can be copied.
    for (const word of paragraph.slice(inset.length).match(/(?:`[^`]{1,64}`|\S)+\s*/g) ?? []) {
      if (width && !isEmpty && Bun.stringWidth(line + word.trimEnd()) > width) {
        lines.push(line.trimEnd());
        line = indent + inset;
      }
      line += word;
      isEmpty = false;
    }
    lines.push(line.trimEnd());
  }
  return lines;
}

/** Rows with their columns lined up. The last column is left ragged. */
export function table(rows: string[][]): string[] {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((most, row) => Math.max(most, Bun.stringWidth(row[column] ?? "")), 0),
  );
  const padded = (cell: string, column: number): string =>
    cell + " ".repeat((widths[column] ?? 0) - Bun.stringWidth(cell));
  return rows.map((row) => row.map(padded).join("  ").trimEnd());
}
