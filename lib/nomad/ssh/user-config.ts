import { readFileSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { codeOf } from "../../core/error.ts";
import { sshFailure } from "./failure.ts";
import { matchesPatterns } from "./patterns.ts";

/** What ssh_config says about one host. Keywords are in lower case. */
export interface HostSettings {
  /** The first value of each keyword, as in ssh. */
  first: Map<string, { words: string[]; place: string }>;
  identityFiles: string[];
  /** What ssh would have done here and hlx does not. */
  notes: string[];
}

export interface ConfigQuery {
  host: string;
  user?: string;
  localUser: string;
  home: string;
}

/** The keywords that matter to hlx. Skipping a block is worth a note only if it has one of them. */
const USED =
  /^(hostname|user|port|identit(yfile|yagent|iesonly)|proxy(jump|command)|(user|global)knownhostsfile|hostkeyalias|include)$/;
const NEVER_RUN: Record<string, string> = { localcommand: "LocalCommand", knownhostscommand: "KnownHostsCommand" };
const PROXY_KEYWORDS = ["proxyjump", "proxycommand"];
const MAX_INCLUDE_DEPTH = 16;

/** Reads the files in order. This only ever reads: no line of them can start a program. */
export function settingsFor(files: string[], query: ConfigQuery): HostSettings {
  const settings: HostSettings = { first: new Map(), identityFiles: [], notes: [] };
  for (const file of files) read(file, dirname(file), 0, query, settings);
  return settings;
}

function read(file: string, base: string, depth: number, query: ConfigQuery, settings: HostSettings): void {
  if (depth > MAX_INCLUDE_DEPTH) {
    throw sshFailure("ssh-config", `${file} is included without end.`, "Remove the Include that leads back to it.");
  }
  // A string says why hlx cannot tell whether the block applies.
  let applies: boolean | string = true;
  for (const [index, line] of readOptional(file).split("\n").entries()) {
    const [, name, rest = ""] = /^\s*(\w+)\s*=?\s*(.*)/.exec(line) ?? [];
    if (!name) continue;
    const [keyword, words, place] = [name.toLowerCase(), wordsOf(rest), `${file}:${index + 1}`];
    if (keyword === "host") applies = matchesPatterns(words, query.host);
    else if (keyword === "match") applies = matches(words, place, query, settings);
    else if (applies !== true) {
      if (applies && USED.test(keyword) && !settings.notes.includes(applies)) settings.notes.push(applies);
    } else if (keyword === "include") {
      for (const each of words.flatMap((word) => included(word, base, query.home)))
        read(each, base, depth + 1, query, settings);
    } else if (keyword === "identityfile") settings.identityFiles.push(...words);
    else if (Object.hasOwn(NEVER_RUN, keyword)) {
      if (words[0] !== "none") settings.notes.push(`hlx never runs the ${NEVER_RUN[keyword]} at ${place}.`);
    } else {
      // ProxyJump and ProxyCommand count as one keyword: whichever comes first shuts the other out.
      const sameSetting = PROXY_KEYWORDS.includes(keyword) ? PROXY_KEYWORDS : [keyword];
      if (!sameSetting.some((each) => settings.first.has(each))) settings.first.set(keyword, { words, place });
    }
  }
}

function matches(words: string[], place: string, query: ConfigQuery, { first }: HostSettings): boolean | string {
  const subjects = new Map([
    ["host", first.get("hostname")?.words[0]?.replaceAll("%h", query.host) ?? query.host],
    ["originalhost", query.host],
    ["user", query.user ?? first.get("user")?.words[0] ?? query.localUser],
    ["localuser", query.localUser],
  ]);
  let unknown: string | undefined;
  const rest = words.flatMap((word) => /^(!?\w+)=(.*)/.exec(word)?.slice(1) ?? word);
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const criterion = word.replace(/^!/, "").toLowerCase();
    const argument = /^(all|final|canonical)$/.test(criterion) ? "" : (rest.shift() ?? "");
    const subject = subjects.get(criterion);
    if (subject === undefined && criterion !== "all") {
      unknown ??= criterion;
      continue;
    }
    const isMatch = subject === undefined || matchesPatterns(argument.split(","), subject);
    const isNegated = word.startsWith("!");
    if (isMatch === isNegated) return false;
  }
  if (!unknown) return true;
  return `hlx never ${unknown === "exec" ? "runs" : "evaluates"} \`Match ${unknown}\`, so it skipped the block at ${place}.`;
}

function wordsOf(text: string): string[] {
  const words = text.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  const comment = words.findIndex((word) => word.startsWith("#"));
  return words.slice(0, comment < 0 ? undefined : comment).map((word) => word.replace(/(["'])(.*?)\1/g, "$2"));
}

function included(pattern: string, base: string, home: string): string[] {
  const path = withHome(pattern, home);
  const whole = isAbsolute(path) ? path : join(base, path);
  if (!/[*?[]/.test(whole)) return [whole];
  try {
    return [...new Bun.Glob(whole).scanSync({ absolute: true, onlyFiles: false, followSymlinks: true })].sort();
  } catch {
    // To ssh, a folder that is not there is a pattern with no match.
    return [];
  }
}

export function withHome(path: string, home: string): string {
  return /^~(\/|$)/.test(path) ? join(home, path.slice(1)) : path;
}

/** Empty when the file is absent. One that is there and cannot be read may hold a revocation, so that is an error. */
export function readOptional(file: string): string {
  try {
    return readFileSync(file, "utf8");
  } catch (error) {
    if (/^(ENOENT|ENOTDIR|EISDIR)$/.test(codeOf(error) ?? "")) return "";
    throw sshFailure("ssh-config", `Cannot read ${file} (${codeOf(error)}).`, "Check its owner and permissions.");
  }
}
