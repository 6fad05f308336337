import { distance } from "fastest-levenshtein";

const READ_BY_HLX = ["hcl", "nomad", "job", "json", "volume", "yaml", "yml", "env", "dotenv"];
/** Real endings that happen to be one letter from one of those. */
const LOOKALIKES = /^(tcl|xml|cml|eml|mml|sml|kml|haml|saml|xaml|raml|json[5cl]|[bc]son|envrc|venv|hcl2)$/;
/** What people end a name in to switch a file off, or to keep a copy or a template of it. */
const SET_ASIDE =
  /[._-](disabled?|off|inactive|skip|ignored?|unused|bak|backup|old|orig|save|archived?|draft|example|sample|dist|txt|md|tpl|tmpl|tftpl|template|j2|in)$/i;
/** What editors, downloads and copies call a file while they are at work on it, or after they were interrupted. */
const LEFTOVER = /^(#.*#|.*(~|\.(tmp|temp|swp|part|partial|crdownload)|___jb_(tmp|old)___))$/i;

/** Whether a name ends as a file's does. Folders go by names such as `apps`, `apps.d` and `jobs.v2`. */
export function hasFileEnding(path: string): boolean {
  return /\.(?!d$|v?\d+$)[^./]+$/i.test(path);
}

export function isLeftover(name: string): boolean {
  return LEFTOVER.test(name);
}

export function isSetAside(path: string): boolean {
  return SET_ASIDE.test(path);
}

/** Whether a file's ending is one typo away from one that hlx reads. */
export function hasMisspeltEnding(path: string): boolean {
  const ending = /\.([^./]*)$/.exec(path)?.[1]?.toLowerCase();
  if (ending === undefined || READ_BY_HLX.includes(ending) || LOOKALIKES.test(ending)) return false;
  return READ_BY_HLX.some((known) => isTypo(ending, known));
}

/** Whether two texts differ by one character, or only in the order of two. */
export function isTypo(written: string, meant: string): boolean {
  const edits = distance(written, meant);
  if (edits === 2) return [...written].sort().join("") === [...meant].sort().join("");
  return edits === 1;
}
