import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments, stringify } from "yaml";
import { parseSimpleYaml } from "../../lib/core/simple-yaml.ts";
import { seeded } from "../support/seeded.ts";

const SOPS_FILE = readFileSync(join(import.meta.dir, "../../variables/nomad/jobs/web.sops.yaml"), "utf8");
const PIECES = [
  ..." \n\t#:-|>\"'[]{},&*!%@?\\aé",
  "  ",
  "- ",
  ": ",
  " #",
  "a: ",
  "\n  ",
  "---",
  "<<",
  "__proto__",
  "|-",
];

function byLibrary(text: string) {
  const documents = parseAllDocuments(text, { schema: "failsafe", merge: true, logLevel: "silent" });
  return documents.length === 1 && documents[0].errors.length === 0 ? documents[0].toJS() : "refused";
}

test("a SOPS file is read without the full parser, with either of SOPS's indentations", () => {
  const data = byLibrary(SOPS_FILE);
  for (const options of [{ indent: 2 }, { indent: 2, indentSeq: false }]) {
    expect(parseSimpleYaml(stringify(data, { ...options, lineWidth: 0 }))).toEqual(data);
  }
  expect(
    parseSimpleYaml(SOPS_FILE.replace(/^ +/gm, (spaces) => " ".repeat([0, 4, 8, 10, 12][spaces.length / 2]))),
  ).toEqual(data);
});

test("whatever it accepts, the full parser reads the same", () => {
  const below = seeded(1);
  const starts = [
    SOPS_FILE,
    'a:\n- b: c\n  d:\n  - e: |\n     x\n      y\n    f: "g"\n- h: i\nj:\n k:\n  l: m n\no: |\n p\n',
  ];
  let accepted = 0;
  for (let round = 0; round < 20_000; round++) {
    let text = starts[Math.min(below(4), 1)];
    for (let edits = 1 + below(3); edits > 0; edits--) {
      const anywhere = below(text.length);
      const at = below(2) ? anywhere : text.lastIndexOf("\n", anywhere) + 1;
      text = text.slice(0, at) + (below(3) ? PIECES[below(PIECES.length)] : "") + text.slice(at + below(3));
    }
    const read = parseSimpleYaml(text);
    if (read === undefined) continue;
    accepted++;
    expect(read, text).toEqual(byLibrary(text));
  }
  expect(accepted).toBeGreaterThan(1000);
});
