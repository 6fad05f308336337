import { expect, test } from "bun:test";
import { parseHcl1 } from "../../lib/hcl/hcl1.ts";

test("keys may be quoted or dotted, and items may end in commas", () => {
  const tree = parseHcl1('\ufeff"a b" = 1, c.d-e = true\r\n// note\r\nf = ["x", 2, [false],] g = []');
  expect(tree.attributes).toEqual({ "a b": 1, "c.d-e": true, f: ["x", 2, [false]], g: [] });
  expect(tree.lines).toEqual({ "a b": 1, "c.d-e": 1, f: 3, g: 3 });
});

test("every way to write an object gives a block", () => {
  const { blocks, attributes } = parseHcl1(
    'a = { n = 1 }\na { n = 2 }\na = [{ n = 3 },\n{ n = 4 }]\na "x" y\n{ n = 5 }',
  );
  expect(attributes).toEqual({});
  expect(blocks.map(({ type, labels, line, attributes }) => [type, labels, line, attributes.n])).toEqual([
    ["a", [], 1, 1],
    ["a", [], 2, 2],
    ["a", [], 3, 3],
    ["a", [], 4, 4],
    ["a", ["x", "y"], 5, 5],
  ]);
});

test.each([
  ['"${a} $${b} %{c}"', "${a} $${b} %{c}"],
  ['"${f("x\\n")}\\n"', '${f("x\\n")}\n'],
  ['"\\a\\x41\\101\\xc3\\xa9\\u00e9\\""', '\x07AAéé"'],
  ["<<E\n ${a}\\n\nE\n", " ${a}\\n\n"],
  ["<<E\r\nx\r\nE\r\n", "x\n"],
  ["<<-E\n    x\n   y\n  E\n", "  x\n y\n"],
  ["<<-E\n  x\n\n  E\n", "  x\n\n"],
  ["-12", -12],
  ["1.50", 1.5],
  ["1e3", 1000],
  ["0x1F", 31],
  ["0644", 420],
  ["9007199254740993", "9007199254740993"],
])("reads %j", (text, value) => expect(parseHcl1(`a = ${text}`).attributes.a).toEqual(value));

test("a repeated key keeps its last value, but lists join", () => {
  expect(parseHcl1("a = 1\na = 2\nb = [1]\nb = [2]").attributes).toEqual({ a: 2, b: [1, 2] });
});

test("__proto__ is a key like any other", () => {
  const { attributes } = parseHcl1('__proto__ = "x"');
  expect(Object.entries(attributes)).toEqual([["__proto__", "x"]]);
  expect(attributes.constructor).toBeUndefined();
});

test.each([
  'a = hunter2("x")',
  "a = hunter2",
  'a = "hunter2',
  'a = "${hunter2"',
  "a = <<hunter2\nx\n",
  'a "hunter2" = 1',
  'a = ["hunter2" 1]',
  "hunter2 {",
  "a = 089",
  "a =",
  "}",
  `a = ${"[".repeat(5000)}`,
])("refuses case %# with its line and without quoting it", (text) => {
  const message = expect.not.stringContaining("hunter2");
  const place = expect.objectContaining({ line: 2 });
  expect(() => parseHcl1(`\n${text}`)).toThrow(expect.objectContaining({ code: "syntax", message, place }));
});
