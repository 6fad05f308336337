import { matchesGlob } from "../core/address.ts";

/** The `sensitive` block of hlx.hcl: globs for the inputs and files that are secret although they arrive in the clear. */
export interface Marks {
  inputs: string[];
  files: string[];
}

export const NO_MARKS: Marks = { inputs: [], files: [] };

export function mergeMarks(...all: (Partial<Marks> | undefined)[]): Marks {
  const merged = (kind: keyof Marks): string[] => [...new Set(all.flatMap((marks) => marks?.[kind] ?? []))].sort();
  return { inputs: merged("inputs"), files: merged("files") };
}

/** The globs that mark an input. Case is ignored, because a mark that misses lets a secret through. */
export function marksOfInput({ inputs }: Marks, name: string): string[] {
  return inputs.filter((glob) => matchesGlob(glob.toLowerCase(), name.toLowerCase()));
}

/** The globs that mark a file, given by its path from the folder's top. Marking a folder marks all that is in it. */
export function marksOfFile({ files }: Marks, file: string): string[] {
  return files.filter((written) => {
    const glob = written.replace(/^(\.?\/)+|\/+$/g, "");
    if (glob === "" || glob === ".") return true;
    // Here `*` crosses slashes, so `*.env` marks such files in every folder.
    if (matchesGlob(glob.toLowerCase(), file.toLowerCase())) return true;
    const picomatch = require("picomatch") as typeof import("picomatch");
    return picomatch.isMatch(file, [glob, `${glob}/**`], { dot: true, nocase: true });
  });
}
