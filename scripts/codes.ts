// Writes docs/codes.md from the catalogue in lib/core/codes/.
import { join } from "node:path";
import type { Area, CodeEntry } from "../lib/core/codes/entry.ts";
import { AREAS } from "../lib/core/codes/index.ts";

const INTRODUCTION = `# Codes

<!-- Generated from lib/core/codes/ by \`npm run codes\`. Do not edit. -->

Every error, [finding](findings.md), failed step and \`doctor\` problem has a stable code, which \`--format json\` prints.

- **Retried:** the cause may pass by itself, so \`reconcile --watch\` tries again soon.
- **Masked:** the message may quote input, so secrets in it are [masked](masking.md).
`;

function row(code: string, { meaning, severity, retryable, quotes }: CodeEntry): string {
  const traits: string[] = [severity ?? "error"];
  if (retryable) traits.push("retried");
  if (quotes) traits.push("masked");
  return `| \`${code}\` | ${traits.join(", ")} | ${meaning} |`;
}

// The columns are not padded, so that a new code changes one line.
function section({ title, codes }: Area): string {
  const rows = Object.entries(codes).map(([code, entry]) => row(code, entry));
  return [`## ${title}`, "", "| Code | Kind | Meaning |", "| --- | --- | --- |", ...rows, ""].join("\n");
}

export function codesPage(): string {
  return [INTRODUCTION, ...AREAS.map(section)].join("\n");
}

if (import.meta.main) await Bun.write(join(import.meta.dir, "../docs/codes.md"), codesPage());
