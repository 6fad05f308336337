import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { KINDS } from "../../lib/kinds/index.ts";
import { ROOT } from "../support/docs.ts";

const names = KINDS.map(({ name }) => name).join("|");
const IMPORT_OF_A_KIND = /["/]kinds\//;
/** A kind's name that starts an address, is compared with something, or is the first argument of a function. */
const NAME_OF_A_KIND = new RegExp(`["\`](${names})/|([!=]== |case |(?<!fields\\.\\w+)\\()"(${names})"`);
const COMMENT = /^\s*(\/\/|\/?\*)/;

function placesOf(pattern: RegExp, folders: string) {
  return [...new Bun.Glob(`lib/${folders}/**/*.ts`).scanSync(ROOT)].flatMap((file) =>
    readFileSync(join(ROOT, file), "utf8")
      .split("\n")
      .flatMap((line, index) => (pattern.test(line) && !COMMENT.test(line) ? [`${file}:${index + 1}`] : [])),
  );
}

test.each([
  ["import", IMPORT_OF_A_KIND],
  ["name", NAME_OF_A_KIND],
])("the engine, the ledger and the loader %s no kind", (_, pattern) => {
  // The checks are about particular kinds, so a pattern that finds nothing there proves nothing.
  expect(placesOf(pattern, "checks")).not.toEqual([]);
  expect(placesOf(pattern, "{engine,ledger,folder}")).toEqual([]);
});
