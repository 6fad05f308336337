import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { AREAS } from "../../lib/core/codes/index.ts";
import { codesPage } from "../../scripts/codes.ts";
import { page, ROOT } from "../support/docs.ts";

const entries = AREAS.flatMap(({ codes }) => Object.entries(codes));

test("docs/codes.md is what `npm run codes` writes", () => {
  expect(page("docs/codes.md")).toBe(codesPage());
});

test("each code has one entry, whose meaning is one sentence", () => {
  const codes = entries.map(([code]) => code);
  expect(codes.filter((code, index) => codes.indexOf(code) !== index)).toEqual([]);
  for (const [code, { meaning }] of entries) {
    expect(code).toMatch(/^[a-z]+(-[a-z]+)*$/);
    expect(meaning, code).toEndWith(".");
    expect(meaning, code).not.toMatch(/\. |\|/);
  }
});

test("the catalogue has no code that hlx never gives", () => {
  const source = [...new Bun.Glob("{cmd,lib}/**/*.ts").scanSync(ROOT)]
    .filter((file) => !file.startsWith("lib/core/codes/"))
    .map((file) => readFileSync(join(ROOT, file), "utf8"))
    .join("\n");
  expect(entries.map(([code]) => code).filter((code) => !source.includes(`"${code}"`))).toEqual([]);
});
