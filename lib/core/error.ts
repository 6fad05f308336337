import type { Code, SystemCode } from "./codes/index.ts";
/** Where in the user's files something is. `file` is relative to the folder's top. */
export interface Place {
  file?: string;
  line?: number;
  column?: number;
  /** The source line. Never set for a file that holds secrets. */
  excerpt?: string;
  /** The job input that it is about. */
  input?: string;
}

export interface ErrorDetails extends Place {
  /** What to do next. */
  hint?: string;
  cause?: unknown;
}

/** Every failure that hlx expects: a stable code, what happened, where, and what to do next. */
export class HlxError extends Error {
  readonly code: Code;
  readonly place: Place;
  readonly hint: string | undefined;

  constructor(code: Code, message: string, { hint, cause, ...place }: ErrorDetails = {}) {
    super(message, { cause });
    this.code = code;
    this.place = place;
    this.hint = hint;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The code of a failure, whether hlx's own or the system's (`ENOENT`). */
export function codeOf(error: unknown): Code | SystemCode | undefined {
  if (!(error instanceof Error) || !("code" in error) || typeof error.code !== "string") return undefined;
  return error.code as Code | SystemCode;
}
