// The catalogue of every code that an error, a finding or a result can have. Codes are public: never rename one.
// To add one, give it an entry in the file of its area, and run `npm run codes` to update docs/codes.md.

import { COMMAND_CODES } from "./commands.ts";
import { CONNECTION_CODES } from "./connection.ts";
import { DOCTOR_CODES } from "./doctor.ts";
import type { CodeEntry } from "./entry.ts";
import { FOLDER_CODES } from "./folder.ts";
import { OBJECT_CODES } from "./objects.ts";
import { PURGE_CODES } from "./purges.ts";
import { RUN_CODES } from "./runs.ts";
import { SECRET_CODES } from "./secrets.ts";
import { SSH_CODES } from "./ssh.ts";
import { STORAGE_CODES } from "./storage.ts";
import { TEMPLATE_CODES } from "./templates.ts";

/** In the order of the manual. */
export const AREAS = [
  FOLDER_CODES,
  TEMPLATE_CODES,
  OBJECT_CODES,
  STORAGE_CODES,
  RUN_CODES,
  PURGE_CODES,
  CONNECTION_CODES,
  SSH_CODES,
  SECRET_CODES,
  COMMAND_CODES,
  DOCTOR_CODES,
] as const;

type CodesOf<Area> = Area extends { codes: infer Codes } ? keyof Codes : never;

export type Code = CodesOf<(typeof AREAS)[number]>;

/** The code of a failure that is not hlx's own, such as `ENOENT`. Unlike a `Code`, it starts with a capital. */
export type SystemCode = Capitalize<string>;

const ENTRIES = new Map<string, CodeEntry>(AREAS.flatMap(({ codes }) => Object.entries(codes)));

export function isRetryable(code: Code | SystemCode): boolean {
  return ENTRIES.get(code)?.retryable === true;
}

/** What input a message with this code may quote, if any. */
export function quotedInput(code: Code): CodeEntry["quotes"] {
  return ENTRIES.get(code)?.quotes;
}

export function isMultiline(code: Code): boolean {
  return ENTRIES.get(code)?.multiline === true;
}
