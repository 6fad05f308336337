import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

export const ROOT = join(import.meta.dir, "../..");

export const PAGES = [
  "README.md",
  ...readdirSync(join(ROOT, "docs")).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : [])),
];

export const page = (path: string) => readFileSync(join(ROOT, path), "utf8");

/** The fenced examples of one language on a page. */
export function examples(path: string, language: string) {
  return [...page(path).matchAll(/^```(\w*)\n([\s\S]*?)^```$/gm)].flatMap(([, found, text]) =>
    found === language ? text : [],
  );
}
