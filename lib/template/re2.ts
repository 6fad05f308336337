// Go's regular expressions, by a port of its engine. It takes linear time, so no pattern can stall a plan.
import type { RE2JS } from "re2js";
import { invalid } from "../hcl/fault.ts";
import { checkSize } from "./budget.ts";

export interface Match {
  start: number;
  end: number;
  /** The whole match comes first. A group that took no part is null. */
  groups: (string | null)[];
}

const MAX_PATTERN = 10_000;
const MAX_CACHED = 200;
const compiled = new Map<string, RE2JS>();

export class Pattern {
  readonly #program: RE2JS;

  constructor(
    source: string,
    private readonly spend: (steps: number) => void,
  ) {
    const known = compiled.get(source);
    this.#program = known ?? compile(source);
    spend(this.#program.programSize());
    if (compiled.size < MAX_CACHED) compiled.set(source, this.#program);
  }

  /** The number of each named group. */
  get names(): Record<string, number> {
    return this.#program.namedGroups();
  }

  get groupCount(): number {
    return this.#program.groupCount();
  }

  /** At most `limit` matches, or all if that is negative. */
  findAll(text: string, limit = -1): Match[] {
    this.spend((text.length * this.#program.programSize()) / 16);
    const matcher = this.#program.matcher(text);
    const matches: Match[] = [];
    while (matches.length !== limit && matcher.find()) {
      // Each search may read on to the end of the text before it settles for a short match.
      this.spend(4 + this.groupCount + ((text.length - matcher.end()) >> 8));
      const [start, end] = [matcher.start(), matcher.end()];
      // Go skips an empty match that touches the one before it.
      if (start === end && matches.at(-1)?.end === start) continue;
      matches.push({ start, end, groups: Array.from({ length: this.groupCount + 1 }, (_, at) => matcher.group(at)) });
    }
    return matches;
  }

  /** Unless `isLiteral`, `$1` and `${name}` in the replacement stand for groups. */
  replaceAll(text: string, replacement: string, isLiteral = false): string {
    let result = "";
    let end = 0;
    for (const match of this.findAll(text)) {
      this.spend(replacement.length >> 4);
      result += text.slice(end, match.start) + (isLiteral ? replacement : this.#expand(replacement, match));
      checkSize(result.length);
      end = match.end;
    }
    return result + text.slice(end);
  }

  #expand(replacement: string, { groups }: Match): string {
    let length = 0;
    return replacement.replace(/\$(?:\$|(\w+)|\{(\w+)\})/g, (_, bare?: string, braced?: string) => {
      const name = bare ?? braced;
      if (name === undefined) return "$";
      const group = groups[/^\d+$/.test(name) ? Number(name) : (this.names[name] ?? -1)] ?? "";
      length += group.length;
      checkSize(length);
      return group;
    });
  }
}

function compile(source: string): RE2JS {
  if (source.length > MAX_PATTERN) invalid(`The pattern is longer than ${MAX_PATTERN} characters`);
  const { RE2JS } = require("re2js") as typeof import("re2js");
  try {
    return RE2JS.compile(source);
  } catch (error) {
    return invalid(error instanceof Error ? error.message : "The pattern is not valid");
  }
}
