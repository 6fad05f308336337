import { join } from "node:path";
import type { Ignore } from "ignore";
import { HlxError } from "../core/error.ts";
import { type Finding, findingOf } from "../core/finding.ts";
import { CONFIG_FILE, type Config } from "./config.ts";
import type { LoadableKind } from "./desired.ts";
import { hasMisspeltEnding } from "./endings.ts";
import { gapError } from "./gaps.ts";
import { INPUTS_FILE } from "./inputs.ts";
import { plainName, Source } from "./source.ts";
import { exists } from "./tree/file-tree.ts";
import { walk } from "./walk.ts";

export interface Selection {
  /** Files that may declare something. */
  files: string[];
  /** Inputs files. A job that `include` names brings its own along. */
  inputs: string[];
  /** Those of them that were chosen for themselves, and that some job should therefore take. */
  expectedInputs: string[];
  /** Why each of the others was passed over. */
  skipped: Map<string, string>;
  findings: Finding[];
}

export const OTHER_ENDING = "its ending is not one of a Nomad file";
const HIDDEN = "hidden";
export const IGNORE_FILE = ".hlxignore";
/** The part of a name that says that the file is meant for hlx, whatever its ending. */
const NOMAD_MARK = /\.(nomad|vars|nv|namespace|volume|policy)\.[^.]*$/i;

const OUTSIDE_HINT = "List it in .hlxignore, or pass --allow-path with the folder that it leads to.";

/** Chooses the files to look at, by `include`, `exclude`, .hlxignore and ending. */
export function selectFiles(config: Config, kinds: readonly LoadableKind[]): Selection {
  const selection: Selection = { files: [], inputs: [], expectedInputs: [], skipped: new Map(), findings: [] };
  const ignored = readIgnoreFile(config);
  const includes = config.include?.map(pathPattern);
  const excludes = config.exclude.map(pathPattern);

  const isIncluded = (file: string, isDirectory: boolean): boolean =>
    includes?.some((each) => each.matches(file) || (isDirectory && each.mayHold(file))) ?? true;
  const isInputs = (file: string): boolean => /\.vars\./i.test(file) && INPUTS_FILE.test(plainName(file));
  const hasKnownEnding = endingTest(kinds);

  const whySkip = (file: string, isDirectory: boolean): string | undefined => {
    const name = file.slice(file.lastIndexOf("/") + 1);
    if (name.startsWith(".") || name === "node_modules") return HIDDEN;
    if (!isIncluded(file, isDirectory) && (isDirectory || !isInputs(file))) return "not in `include`";
    if (excludes.some((each) => each.matches(file))) return "in `exclude`";
    if (ignored?.ignores(isDirectory ? `${file}/` : file)) return "in .hlxignore";
    if (isDirectory) return undefined;
    if (name.toLowerCase() === CONFIG_FILE) return "hlx's own settings";
    if (isInputs(file)) return undefined;
    if (config.allVarFiles.includes(file)) return "in `var_files`";
    return hasKnownEnding(file.slice(0, -name.length) + plainName(name)) ? undefined : OTHER_ENDING;
  };

  const found = walk(config.dir, {
    boundary: config.boundary,
    accept(file, isDirectory) {
      const reason = whySkip(file, isDirectory);
      if (reason) selection.skipped.set(isDirectory ? `${file}/` : file, reason);
      return reason === undefined;
    },
    onFault(file, error) {
      const hint = error.code === "outside-folder" ? OUTSIDE_HINT : error.hint;
      selection.findings.push({ ...findingOf(error, { file }), hint });
    },
  });
  selection.inputs = found.filter(isInputs);
  selection.expectedInputs = selection.inputs.filter(
    (file) => isIncluded(file, false) && !config.allVarFiles.includes(file),
  );
  selection.files = found.filter((file) => !isInputs(file));
  for (const file of selection.inputs) selection.skipped.set(file, "inputs for no job beside it");

  // A misspelt path would otherwise turn all that it was meant to hold into purges.
  for (const { text, base, matches } of includes ?? []) {
    const isMatched = text === base ? exists(config.boundary.tree, join(config.dir, base)) : found.some(matches);
    if (isMatched) continue;
    const error = new HlxError("include-unmatched", `include lists "${text}", which matches nothing.`, {
      hint: "Correct it or remove it.",
    });
    selection.findings.push(findingOf(error, { file: CONFIG_FILE }));
  }
  selection.findings.push(
    ...settingsLeftOut(config),
    ...unmatchedExcludes(excludes, selection, config),
    ...misspeltEndings(selection),
  );
  return selection;
}

/** Whether a path may be a file of any kind. Neighbours are alike, so the pattern that matched last is tried first. */
function endingTest(kinds: readonly LoadableKind[]): (path: string) => boolean {
  let latest: RegExp | undefined;
  return (path) => {
    if (latest?.test(path)) return true;
    latest = kinds.find(({ loader }) => loader.files.test(path))?.loader.files;
    return latest !== undefined;
  };
}

/** Without its settings, the folder would be read as another project, with other files. */
function settingsLeftOut({ dir, boundary }: Config): Finding[] {
  return [CONFIG_FILE, IGNORE_FILE].flatMap((file) => {
    const gap = boundary.gaps().find(({ path }) => path === join(dir, file));
    return gap ? findingOf(gapError(gap, file), { file }) : [];
  });
}

function unmatchedExcludes(excludes: PathPattern[], { skipped }: Selection, { dir, boundary }: Config): Finding[] {
  const matchesSomething = ({ text, base, matches, mayHold }: PathPattern): boolean => {
    if (text === base && exists(boundary.tree, join(dir, base))) return true;
    return [...skipped].some(([path, reason]) => {
      if (matches(path.replace(/\/$/, ""))) return true;
      // A skipped folder was not entered, so a glob may well match something in it.
      return text !== base && path.endsWith("/") && reason !== HIDDEN && mayHold(path.slice(0, -1));
    });
  };
  return excludes
    .filter((pattern) => !matchesSomething(pattern))
    .map(({ text }) => ({
      severity: "warning",
      code: "exclude-unmatched",
      file: CONFIG_FILE,
      message: `exclude lists "${text}", which matches nothing.`,
      hint: "Correct it or remove it.",
    }));
}

function misspeltEndings({ skipped }: Selection): Finding[] {
  return [...skipped]
    .filter(([file, reason]) => reason === OTHER_ENDING && NOMAD_MARK.test(file) && hasMisspeltEnding(file))
    .map(([file]) => ({
      severity: "warning",
      code: "misspelt-ending",
      file,
      message: "This file is skipped, because its ending looks misspelt.",
      hint: "Correct its name. To leave it out on purpose, end its name in .disabled.",
    }));
}

function readIgnoreFile({ dir, boundary }: Config): Ignore | undefined {
  const path = join(dir, IGNORE_FILE);
  if (!exists(boundary.tree, path)) return undefined;
  const ignore = require("ignore") as () => Ignore;
  try {
    return ignore().add(Source.read(boundary.tree, IGNORE_FILE, boundary.check(path, IGNORE_FILE)).text());
  } catch (error) {
    if (error instanceof HlxError) error.place.file ??= IGNORE_FILE;
    throw error;
  }
}

interface PathPattern {
  text: string;
  /** The part before any wildcard. */
  base: string;
  matches(file: string): boolean;
  mayHold(dir: string): boolean;
}

/** A path or glob from the folder's top. Matching a folder matches all that is in it. */
function pathPattern(written: string): PathPattern {
  const text = written.replace(/^(\.?\/)+|\/+$/g, "").replace(/^\.$/, "");
  const wildcard = text.search(/[*?[{]/);
  const base = wildcard < 0 ? text : text.slice(0, Math.max(0, text.lastIndexOf("/", wildcard)));
  const within = (file: string, dir: string): boolean => dir === "" || file === dir || file.startsWith(`${dir}/`);
  if (wildcard < 0) return { text, base, matches: (file) => within(file, base), mayHold: (dir) => within(base, dir) };
  const matches = (require("picomatch") as typeof import("picomatch"))([text, `${text}/**`]);
  return { text, base, matches: (file) => matches(file), mayHold: (dir) => within(base, dir) || within(dir, base) };
}
