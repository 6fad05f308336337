// Which tests need root, and whether this run leaves them out.
import { readFileSync } from "node:fs";

export const IS_ROOT: boolean = process.getuid?.() === 0;

/** Starts the first line of a file whose tests all need root, and the line that a single such test prints. */
export const NEEDS_ROOT = "// Needs root: ";

/** CI sets this, so that a runner without root fails instead of passing with fewer tests. */
export function assertRootIfRequired(): void {
  if (IS_ROOT || !process.env.HLX_TEST_ALL) return;
  throw new Error("HLX_TEST_ALL asks for every test, and some need root. Run this as root.");
}

export function isLeftOut(path: string): boolean {
  return !IS_ROOT && readFileSync(path, "utf8").startsWith(NEEDS_ROOT);
}

/** The names of the tests that a file's output says were left out. */
export function leftOutIn(output: string): string[] {
  return output.split("\n").flatMap((line) => (line.startsWith(NEEDS_ROOT) ? line.slice(NEEDS_ROOT.length) : []));
}
