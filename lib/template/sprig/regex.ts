import { type Caller, type Functions, fn } from "../go/function.ts";
import { GoList } from "../go/value.ts";
import { Pattern } from "../re2.ts";
import { forgiving } from "./encoding.ts";

const mustRegexMatch = fn(["string", "string"], (source, text, caller) => {
  return patternOf(source, caller).findAll(text, 1).length > 0;
});

export const REGEX_FUNCTIONS: Functions = {
  mustRegexMatch,
  regexMatch: forgiving(mustRegexMatch, false),
  regexFind: fn(["string", "string"], (source, text, caller) => {
    return patternOf(source, caller).findAll(text, 1)[0]?.groups[0] ?? "";
  }),
  regexFindAll: fn(["string", "string", "int"], (source, text, limit, caller) => {
    const matches = patternOf(source, caller).findAll(text, limit);
    const found = matches.map(({ groups }) => groups[0]);
    return new GoList(found, "string", found.length === 0);
  }),
  regexReplaceAll: fn(["string", "string", "string"], (source, text, replacement, caller) =>
    patternOf(source, caller).replaceAll(text, replacement),
  ),
  regexReplaceAllLiteral: fn(["string", "string", "string"], (source, text, replacement, caller) =>
    patternOf(source, caller).replaceAll(text, replacement, true),
  ),
  regexSplit: fn(["string", "string", "int"], (source, text, limit, caller) => {
    const pattern = patternOf(source, caller);
    if (limit === 0) return new GoList([], "string", true);
    return new GoList(text === "" && source !== "" ? [""] : split(pattern, text, limit), "string");
  }),
  regexQuoteMeta: fn(["string"], (text) => text.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&")),
};

function patternOf(source: string, { host }: Caller): Pattern {
  return new Pattern(source, (steps) => host.budget.spend(steps));
}

/** An empty match at either end of the text splits nothing off. */
function split(pattern: Pattern, text: string, limit: number): string[] {
  const parts: string[] = [];
  let last = { start: 0, end: 0 };
  for (const match of pattern.findAll(text, limit)) {
    if (parts.length === limit - 1) break;
    if (match.end > 0) parts.push(text.slice(last.end, match.start));
    last = match;
  }
  return last.start === text.length ? parts : [...parts, text.slice(last.end)];
}
