import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { examples, PAGES, page, ROOT } from "../support/docs.ts";
import { folder } from "../support/folder.ts";
import { hlx } from "../support/hlx.ts";

const flagsIn = (text: string) => [...text.matchAll(/(?:`|^ {2}(?:-\w, )?)(--[a-z-]+)/gm)].map(([, flag]) => flag);
const rows = page("docs/commands.md")
  .split("\n")
  .map((line) => line.split(/ *\| */).slice(1));

/** The help of every command that has no subcommands, by its name. */
async function helps(words: string[] = []): Promise<[string, string][]> {
  const { stdout, code } = await hlx([...words, "--help"]);
  expect(code).toBe(0);
  expect(stdout, words.join(" ")).toMatch(/\nExamples:\n {2}.*hlx /);
  const below = [...stdout.split("\nExamples:")[0].matchAll(/^ {2}([a-z][a-z-]+) /gm)].map(([, name]) => name);
  if (!stdout.includes("[command]")) return [[words.join(" "), stdout]];
  return (await Promise.all(below.filter((name) => name !== "help").map((name) => helps([...words, name])))).flat();
}

test("the command reference lists exactly the commands and flags of --help, and each help has examples", async () => {
  const documented = rows
    .filter(([first]) => first?.startsWith("`hlx "))
    .map(([usage, , own, groups]) => {
      const shared = rows
        .filter(([group]) => groups.split(", ").includes(group))
        .flatMap(([, flag]) => flagsIn(flag ?? ""));
      return [/^`hlx ([a-z -]+[a-z])/.exec(usage)[1], [...flagsIn(own), ...shared].sort()];
    });
  const actual = (await helps()).map(([name, text]) => [
    name,
    flagsIn(text)
      .filter((flag) => flag !== "--help")
      .sort(),
  ]);
  expect(Object.fromEntries(documented)).toEqual(Object.fromEntries(actual));
});

test.each(PAGES.filter((path) => examples(path, "hcl").length > 0))("the HCL examples of %s load", async (path) => {
  const files = examples(path, "hcl").map((text) => [/^# (\S+)/.exec(text)[1], text]);
  const work = folder(Object.fromEntries(files));
  for (const [name, text] of files) {
    for (const [, included] of text.matchAll(/\bfile\("([^"$]+)"\)/g))
      work.write(join(dirname(name), included), 'node { policy = "read" }\n');
    for (const [, dir] of /^include *=.*/m.exec(text)?.[0].matchAll(/"([^"]+)"/g) ?? [])
      work.write(`${dir}/README`, "");
  }
  const result = await hlx(["validate", work.dir, "--format", "json", "--verbose"]);
  const errors = result
    .json()
    .findings.filter(({ severity, code }) => severity === "error" && code !== "unknown-dependency");
  expect(errors).toEqual([]);
  expect(result.stderr).not.toContain("not a kind of file");
});

test("every link between pages leads somewhere, and the index lists every page", () => {
  for (const path of PAGES) {
    for (const [, target] of page(path).matchAll(/\]\((?!https?:|#)([^)#\s]+)/g)) {
      expect(existsSync(join(ROOT, dirname(path), target)), `${target} in ${path}`).toBe(true);
    }
    if (!path.endsWith("README.md")) expect(page("docs/README.md")).toContain(`](${path.replace("docs/", "")})`);
  }
});

test("the page of codes has every code that a check gives, and no code that hlx lacks", () => {
  const source = (glob: string) =>
    [...new Bun.Glob(glob).scanSync(ROOT)].map((file) => readFileSync(join(ROOT, file), "utf8")).join("\n");
  const documented = page("docs/codes.md")
    .split("\n")
    .flatMap((line) => [...(line.split("|")[1] ?? "").matchAll(/`([a-z-]+)`/g)].map(([, code]) => code));
  const given = [...source("lib/checks/*.ts").matchAll(/(?:"(?:error|warning|note)",|warn\()\s*"([a-z-]+)"/g)].map(
    ([, code]) => code,
  );
  expect(given.length).toBeGreaterThan(15);
  expect(given.filter((code) => !documented.includes(code))).toEqual([]);
  const all = source("{cmd,lib}/**/*.ts");
  expect(documented.filter((code) => !all.includes(`"${code}"`))).toEqual([]);
});
