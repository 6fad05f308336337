import { HlxError } from "../core/error.ts";

// Reasons are always our own words: a parser's message would quote the source, which may be plaintext.

export function damaged(file: string, reason: string): HlxError {
  return new HlxError("damaged-file", `${file} is damaged or was changed without its key: ${reason}.`, {
    file,
    hint: "Restore it from version control, then make changes with `hlx secret edit`.",
  });
}

export function noKey(file: string, reason: string, problems: string[], hint: string): HlxError {
  return new HlxError("no-key", [`No key at hand opens ${file}: ${reason}`, ...problems, ""].join(". ").trim(), {
    file,
    hint,
  });
}

export function unreadable(file: string, reason: string, line?: number): HlxError {
  return new HlxError("invalid-secret-file", `${file} ${reason}.`, { file, line, hint: "Correct it and try again." });
}
