import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { FEATURES } from "../../lib/nomad/versions.ts";
import { page, ROOT } from "../support/docs.ts";

const COMMENT = /^\s*(\/\/|\/?\*)/;
const FILES = [...new Bun.Glob("{cmd,lib}/**/*.ts").scanSync(ROOT)].sort();

/** Where a line of code outside lib/nomad/ and the `exempt` paths matches. It must match inside, or it proves nothing. */
function outsideNomad(pattern: RegExp, exempt: string[] = []) {
  const places = FILES.flatMap((file) =>
    readFileSync(join(ROOT, file), "utf8")
      .split("\n")
      .flatMap((line, index) => (pattern.test(line) && !COMMENT.test(line) ? [`${file}:${index + 1}`] : [])),
  );
  expect(places.some((place) => place.startsWith("lib/nomad/"))).toBe(true);
  return places.filter((place) => !["lib/nomad/", ...exempt].some((path) => place.startsWith(path)));
}

test("only lib/nomad/ spells or builds the path of an endpoint", () => {
  // A help text may show a request that the user makes, with `curl $NOMAD_ADDR/v1/…`.
  expect(outsideNomad(/(?<!\$NOMAD_ADDR)\/v1\/|(?<![.\w])(jobPath|csiVolumePath|segment)\(/)).toEqual([]);
});

test("only lib/nomad/ sends requests of its own making", () => {
  expect(outsideNomad(/\bclient\.(get|find|list|ask|send|write)[<(]/)).toEqual([]);
});

test("only lib/nomad/ compares versions of Nomad", () => {
  // Sprig's functions compare whatever versions a template gives them.
  expect(outsideNomad(/\batLeast\(|\bsemver\./, ["lib/core/version.ts", "lib/template/sprig/"])).toEqual([]);
  // SOPS and YAML have versions of their own.
  expect(outsideNomad(/"[12]\.\d+(\.\d+)?"/, ["lib/secrets/"])).toEqual([]);
});

test("docs/versions.md has a row for each version that brings a feature", () => {
  const cells = page("docs/versions.md").split(/\s*\|\s*/);
  expect(Object.values(FEATURES).filter(({ since }) => !cells.includes(since))).toEqual([]);
});
