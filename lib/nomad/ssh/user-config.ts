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
  /** What ssh would have done here and the built-in client does not. */
  notes: string[];
  /** The same, where to connect without it would be unsafe. */
  blockers: string[];
}

export interface ConfigQuery {
  host: string;
  user?: string;
  localUser: string;
  home: string;
}

/** The keywords that the built-in client follows. */
const HONOURED =
  /^(hostname|user|port|identit(yfile|yagent|iesonly)|proxyjump|(user|global)knownhostsfile|hostkeyalias|include)$/;
/** Those that it follows when the value is a plain number, and not a time such as `1m`. */
const NUMERIC = /^(connecttimeout|serveralive(interval|countmax))$/;
/**
 * Those that change neither which host is reached nor whether it is trusted. If a login needs one of them, that login
 * fails and the system's ssh gets its turn. Any keyword outside these three lists is left to ssh from the start.
 */
const HARMLESS = [
  /^(forward(agent|x11\w*)|(local|remote|dynamic)forward|exitonforwardfailure|control(master|path|persist))$/,
  /^(se(nd|t)env|requesttty|(remote|local|permitlocal)command|escapechar|loglevel|visualhostkey|ignoreunknown)$/,
  /^(stricthostkeychecking|hashknownhosts|updatehostkeys|checkhostip|verifyhostkeydns)$/,
  /^(gssapi\w+|(password|kbdinteractive|challengeresponse)authentication|preferredauthentications|batchmode)$/,
  /^(addkeystoagent|compression|tcpkeepalive|ciphers|kexalgorithms|macs)$/,
];
const PROXY_KEYWORDS = ["proxyjump", "proxycommand"];
const MAX_INCLUDE_DEPTH = 16;

/** Reads the files in order. This only ever reads: no line of them can start a program. */
export function settingsFor(files: string[], query: ConfigQuery): HostSettings {
  const settings: HostSettings = { first: new Map(), identityFiles: [], notes: [], blockers: [] };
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
    if (applies && keyword === "revokedhostkeys" && !isNone(words[0]))
      settings.blockers.push(`The built-in client cannot check the RevokedHostKeys at ${place}.`);
    if (keyword === "host") applies = matchesPatterns(words, query.host);
    else if (keyword === "match") applies = matches(words, place, query, settings);
    else if (applies && keyword === "include") {
      for (const each of words.flatMap((word) => included(word, base, query.home)))
        read(each, base, depth + 1, query, applies === true ? settings : withOnlyBlockers(settings));
      if (applies !== true && !settings.notes.includes(applies)) settings.notes.push(applies);
    } else if (applies !== true) {
      if (applies && !isHarmless(keyword) && !settings.notes.includes(applies)) settings.notes.push(applies);
    } else if (keyword === "identityfile") settings.identityFiles.push(...words);
    else {
      // ProxyJump and ProxyCommand count as one keyword: whichever comes first shuts the other out.
      const sameSetting = PROXY_KEYWORDS.includes(keyword) ? PROXY_KEYWORDS : [keyword];
      if (sameSetting.some((each) => settings.first.has(each))) continue;
      settings.first.set(keyword, { words, place });
      if (isPassedOver(keyword, words)) settings.notes.push(`The built-in client passes over the ${name} at ${place}.`);
    }
  }
}

/** For a file that may or may not apply: a revocation in it counts, and nothing else does. */
function withOnlyBlockers({ first, blockers }: HostSettings): HostSettings {
  return { first: new Map(first), identityFiles: [], notes: [], blockers };
}

export function isNone(word: string | undefined): boolean {
  return word?.toLowerCase() === "none";
}

function isHarmless(keyword: string): boolean {
  return HARMLESS.some((pattern) => pattern.test(keyword));
}

function isPassedOver(keyword: string, [value = ""]: string[]): boolean {
  if (isNone(value) || HONOURED.test(keyword) || isHarmless(keyword)) return false;
  if (NUMERIC.test(keyword)) return !/^\d+$/.test(value);
  // These two stop the built-in client instead.
  return keyword !== "proxycommand" && keyword !== "revokedhostkeys";
}

function matches(words: string[], place: string, query: ConfigQuery, settings: HostSettings): boolean | string {
  const { first } = settings;
  // Wherever it stands, this makes ssh read all of its configuration again, under the host's real name.
  if (words.some((word) => /^!?final$/i.test(word)))
    settings.notes.push(`The built-in client makes no second pass for the \`Match final\` at ${place}.`);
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
    const inCase = (text: string): string => (criterion.endsWith("host") ? text.toLowerCase() : text);
    const isMatch = subject === undefined || matchesPatterns(inCase(argument).split(","), inCase(subject));
    const isNegated = word.startsWith("!");
    if (isMatch === isNegated) return false;
  }
  if (!unknown) return true;
  return `The built-in client never ${unknown === "exec" ? "runs" : "evaluates"} \`Match ${unknown}\`, so it skipped the block at ${place}.`;
}

function wordsOf(text: string): string[] {
  const words = text.match(/(?:"[^"]*"|'[^']*'|\\ |\S)+/g) ?? [];
  const comment = words.findIndex((word) => word.startsWith("#"));
  const unquoted = (word: string): string => word.replace(/(["'])(.*?)\1|\\( )/g, "$2$3");
  return words.slice(0, comment < 0 ? undefined : comment).map(unquoted);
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
