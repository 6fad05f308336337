import { positionOf } from "../hcl/position.ts";
import { checkSize } from "./budget.ts";

/** Flags that say where a value comes from. They pass through every function, variable and condition. */
export type Taint = number;
export const CLEAN: Taint = 0;
/** From a secret, or from an encrypted file that is not open. */
export const SECRET: Taint = 1;
/** From the clock or from chance, so different on every run. */
export const VOLATILE: Taint = 2;

export interface TemplateFile {
  /** From the folder's top. */
  file: string;
  text: string;
}

export interface TemplatePlace {
  file: string;
  line: number;
  column: number;
}

export interface Range {
  start: number;
  end: number;
}

/** A stretch of the output, and the part of a template that wrote it. */
interface Segment extends Range {
  origin: TemplateFile;
  offset: number;
  /** It is the template's own text, so each character has a place. An action's output has only the action's. */
  isCopy: boolean;
  taint: Taint;
}

/** A template's output, which knows where each part of it came from. */
export class Rendered {
  text = "";
  /** Every taint that occurs in it. */
  taint: Taint = CLEAN;
  /** What actions made of secrets. */
  readonly secretTexts = new Set<string>();
  readonly #segments: Segment[] = [];

  write(text: string, origin: TemplateFile, offset: number, isCopy: boolean, taint: Taint): void {
    if (text === "" && taint === CLEAN) return;
    const start = this.text.length;
    checkSize(start + text.length);
    this.text += text;
    this.taint |= taint;
    this.#segments.push({ start, end: start + text.length, origin, offset, isCopy, taint });
  }

  /** The stretches with this taint, in order. An empty one is where a tainted action or branch wrote nothing. */
  rangesOf(taint: Taint): Range[] {
    const ranges: Range[] = [];
    for (const { start, end } of this.#segments.filter((segment) => segment.taint & taint)) {
      const last = ranges.at(-1);
      if (last?.end === start) last.end = end;
      else ranges.push({ start, end });
    }
    return ranges;
  }

  /** The pieces of the template's own text that have this taint, from a condition or a loop around them. */
  copiesOf(taint: Taint): Range[] {
    return this.#segments.filter((segment) => segment.isCopy && segment.taint & taint);
  }

  /** The place in a template that wrote this place of the output. With no column, the line's first word counts. */
  placeOf(line: number, column?: number): TemplatePlace | undefined {
    const offset = this.#offsetOf(line, column);
    const segment = this.#segments.findLast(({ start, end }) => start <= offset && start < end);
    if (!segment) return undefined;
    const within = segment.isCopy ? Math.min(offset, segment.end - 1) - segment.start : 0;
    return { file: segment.origin.file, ...positionOf(segment.origin.text, segment.offset + within) };
  }

  #offsetOf(line: number, column: number | undefined): number {
    const lines = this.text.split("\n");
    const before = lines.slice(0, line - 1).reduce((length, each) => length + each.length + 1, 0);
    const own = lines[line - 1] ?? "";
    return before + (column === undefined ? Math.max(own.search(/\S/), 0) : Math.min(column - 1, own.length));
  }
}
