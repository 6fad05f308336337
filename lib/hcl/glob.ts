import { posix } from "node:path";
import type Picomatch from "picomatch";
import type { Evaluation } from "./evaluation.ts";
import { Fault, invalid } from "./fault.ts";
import type { FileHost } from "./files.ts";

const MAX_ALTERNATIVES = 1024;
const MAX_PATTERN_LENGTH = 4096;
const WILDCARD = /[*?[\\]/;
const COMPILE_COST = 500;

/** Lets `relative` compare paths that climb with `..`, whatever the working directory. */
const ANCHOR = "/.anchor".repeat(64);

const LIKE_DOUBLESTAR: Picomatch.PicomatchOptions = {
  dot: true,
  fastpaths: false,
  literalBrackets: false,
  nobrace: true,
  noextglob: true,
  nonegate: true,
  strictSlashes: true,
  windows: false,
};

/** The files that match `pattern`, relative to `base`, by the rules of Go's doublestar. */
export function glob(run: Evaluation, files: FileHost, base: string, pattern: string): string[] {
  const picomatch: typeof Picomatch = require("picomatch");
  const whole = posix.join(base || ".", pattern);
  if (whole.length > MAX_PATTERN_LENGTH) throw new Fault("limit", `A pattern is over ${MAX_PATTERN_LENGTH} characters`);
  const from = posix.resolve(ANCHOR, base);
  const listings = new Map<string, string[]>();
  const matches: string[] = [];
  for (const alternative of expandBraces(whole)) {
    const segments = alternative.replace(/\/$/, "").split("/");
    const firstWild = segments.findIndex((segment) => WILDCARD.test(segment));
    const rest = segments.splice(firstWild);
    if (rest.join("") === "") continue;
    const dir = segments.length === 0 ? "." : segments.join("/") || "/";
    const depth = rest.includes("**") ? Infinity : rest.length;
    const listing = listings.get(`${depth} ${dir}`) ?? files.list(dir, depth);
    listings.set(`${depth} ${dir}`, listing);
    run.charge(COMPILE_COST + listing.length);
    const matcher = picomatch.makeRe(rest.map(translate).join("/"), LIKE_DOUBLESTAR);
    for (const name of listing) {
      if (run.timed(() => matcher.test(name))) matches.push(posix.relative(from, posix.resolve(ANCHOR, dir, name)));
    }
  }
  return matches;
}

/** Expanded here because picomatch reads `{a}` as literal text and `{a..c}` as a range; doublestar does neither. */
function expandBraces(pattern: string): string[] {
  const expanded: string[] = [];
  const pending = [pattern];
  for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
    const alternatives = splitFirstBraces(next);
    if (alternatives) pending.push(...alternatives);
    else expanded.push(next);
    if (expanded.length + pending.length > MAX_ALTERNATIVES) {
      throw new Fault("limit", `A pattern has more than ${MAX_ALTERNATIVES} alternatives`);
    }
  }
  return expanded;
}

/** `a{b,c}d` gives `abd` and `acd`. Undefined if the pattern has no braces. */
function splitFirstBraces(pattern: string): string[] | undefined {
  const cuts: number[] = [];
  let depth = 0;
  for (const { 0: token, index } of pattern.matchAll(/\\.|\[(?:\\.|[^\]\\])*\]|[{},]/g)) {
    if (token === "{") depth++;
    if (depth === 1 && (token === "{" || token === ",")) cuts.push(index);
    if (depth === 1 && token === "}") {
      const [head, tail] = [pattern.slice(0, cuts[0]), pattern.slice(index + 1)];
      return cuts.map((cut, at) => head + pattern.slice(cut + 1, cuts[at + 1] ?? index) + tail);
    }
    if (depth > 1 && token === "}") depth--;
  }
  return depth > 0 ? invalid("The pattern has a { that is never closed") : undefined;
}

/** Turns off what picomatch would read as regular expression syntax. `**` is special only as a whole segment. */
function translate(segment: string): string {
  if (segment === "**") return segment;
  return segment.replace(/\\.|\[(?:\\.|[^\]\\])+\]|\*+|[[\]()|+"!@$^{}]/g, (token) => {
    if (token === "[") invalid("The pattern has a [ that is never closed");
    if (token.startsWith("*")) return "*";
    if (token.startsWith("[!")) return `[\\!${token.slice(2)}`;
    if (token.startsWith("\\")) return /\w/.test(token) ? token.slice(1) : token;
    return token.length === 1 ? `\\${token}` : token;
  });
}
