// The parser reads the commonest strings and heredocs by shortcuts. Each test parses a text twice: as it is, and with
// a change that means nothing but rules the shortcut out.
import { expect, test } from "bun:test";
import { parseHcl } from "../../lib/hcl/parse.ts";
import { readPlainHeredoc } from "../../lib/hcl/plain-heredoc.ts";
import { Scanner } from "../../lib/hcl/scanner.ts";
import { seeded } from "../support/seeded.ts";

const below = seeded(Number(process.env.HLX_SOAK_SEED ?? 1));
const pick = <T>(choices: T[]) => choices[below(choices.length)];
const some = (most: number, make: () => string) => Array.from({ length: below(most + 1) }, make).join("");

function parsed(text: string) {
  try {
    return parseHcl(text).attributes.map(({ name, line, expression }) => ({ name, line, expression }));
  } catch (error) {
    return error.message;
  }
}

test("a heredoc that is read whole has the value and the lines that it has when read line by line", () => {
  const words = ["a", "b c", "$", "%", "{", "$x", "{{ a }}", '"', "\\", "#"];
  const oddities = [" ", "\t", "\r", "\u00a0", "e\u0301", "${1}", "$${", "%%{", "EOT", "\v"];
  const line = () => `${" ".repeat(pick([0, 2, 2, 2, 4, 4]))}${some(3, () => pick(below(12) ? words : oddities))}\n`;
  let shortcuts = 0;
  for (let round = 0; round < 5000; round++) {
    const isIndented = below(3) > 0;
    const body = `${some(4, () => (below(8) ? line() : "\n"))}${pick(["", "  "])}EOT`;
    const text = (afterMarker: string) => `a = <<${isIndented ? "-" : ""}EOT\n${body}${afterMarker}\nb = 1\n`;
    const essence = (result) => (typeof result === "string" ? result : [result[0].expression.value, result[1].line]);
    expect(essence(parsed(text(""))), text("")).toEqual(essence(parsed(text(" "))));
    if (readPlainHeredoc(new Scanner(`${body}\n`), "EOT", isIndented) !== undefined) shortcuts++;
  }
  expect(shortcuts).toBeGreaterThan(1000);
});

test("a string has the same tree, offsets and all, with a letter beyond ASCII in place of another", () => {
  const pieces = [
    "a",
    "/",
    " ",
    "}",
    "{",
    "$",
    "%",
    "~",
    "\\n",
    '\\"',
    "${var.a}",
    "${var.a-1}",
    "${local._b}",
    "${x.y}",
  ];
  const text = () => some(2, () => pick(pieces));
  for (let round = 0; round < 5000; round++) {
    const [before, after] = [text(), text()];
    const withLetter = (letter: string) => JSON.stringify(parsed(`a = "${before}${letter}${after}"\nb = 1\n`));
    expect(withLetter("Z"), `${before}Z${after}`).toBe(withLetter("É").replace("É", "Z"));
  }
});
