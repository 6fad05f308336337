import { describe, expect, test } from "bun:test";
import { HlxError } from "../../lib/core/error.ts";
import { evaluateDocument } from "../../lib/hcl/document.ts";
import { MAX_NESTING, parseHcl } from "../../lib/hcl/parse.ts";

function refusal(text: string): HlxError {
  try {
    parseHcl(text);
  } catch (error) {
    if (error instanceof HlxError) return error;
    throw error;
  }
  throw new Error("The text was accepted");
}

const valueOfA = (text: string): unknown => evaluateDocument(parseHcl(text)).attributes.a;

test("blocks and arguments keep their labels and lines", () => {
  const body = parseHcl('/* one\ntwo */\na = <<E\nx\nE\njob "w\\u0065b" bare {\n  b = [\n1,\n]\n  c { d = 1 }\n}');
  expect(body).toMatchObject({
    attributes: [{ name: "a", line: 3 }],
    blocks: [
      {
        type: "job",
        labels: ["web", "bare"],
        line: 6,
        body: { attributes: [{ name: "b", line: 7 }], blocks: [{ type: "c", line: 10 }] },
      },
    ],
  });
});

describe("reads", () => {
  test.each([
    ["a = 1e3", 1000],
    ["a = 9007199254740993", "9007199254740993"],
    ['a = {\n x = 1\n ("k") = 2\n}', { x: 1, k: 2 }],
    ['\ufeffa = "é" # note\r\n', "é"],
    ['a = "$${x} %%{y}"', "${x} %{y}"],
    ['a = <<EOF\n$$${file("x")}\nEOF\n', '$${file("x")}\n'],
    ['a = <<EOF\nEOF${"x"}\nEOF\n', "EOFx\n"],
    ["a = <<EOF\r\n\\n\r\n  EOF  \r\n", "\\n\r\n"],
    ["a = <<-EOF\n    x\n\n      y\n  EOF\n", "x\n\n  y\n"],
    ['a = <<-EOF\n    x\n${"y"}\nEOF\n', "    x\ny\n"],
    ["a = <<EOF\n%{ for v in [1, 2] ~}\n  ${v}\n%{ endfor ~}\nEOF\n", "  1\n  2\n"],
    ["a = <<EOF\nEOF\n", ""],
  ])("%j", (text, value) => expect(valueOfA(text)).toEqual(value));
});

describe("refuses, with the place,", () => {
  test.each([
    ["a = 1\na = 2", 2, 1],
    [`${Array.from({ length: 40 }, (_, at) => `a${at} = 1\n`).join("")}a30 = 2`, 41, 1],
    ["a = 1 b = 2", 1, 7],
    ['a = "x\ny"', 1, 5],
    ["a = 0x10", 1, 6],
    ['"a" = 1', 1, 1],
    ["a = 1,\n", 1, 6],
    ["a = <<EOF\nx\nEOF", 1, 5],
    ["\nb {\n", 2, 3],
    ['b "${x}" {}', 1, 4],
    ['a = "\\d"', 1, 6],
    ['a = "%{ if x }"', 1, 6],
    ["a = b.0.1", 1, 7],
  ])("%j", (text, line, column) => expect(refusal(text)).toMatchObject({ code: "syntax", place: { line, column } }));
});

test("an error never quotes the file", () => {
  const texts = ["a = 1 hunter2", 'a = "hunter2', "hunter2", 'a = "%{ hunter2 }"', "a = <<hunter2\n", "a = {hunter2}"];
  for (const text of [...texts, "hunter2 = 1\nhunter2 = 1"]) expect(refusal(text).message).not.toContain("hunter2");
});

test("nesting past the limit is refused, whatever nests", () => {
  const openings = ["[", "(", "{a=", "f(", "!", "-", '"${', "x ? 1 : ", "x[", "[for x in "];
  for (const opening of openings) expect(refusal(`a = ${opening.repeat(5000)}`).message).toContain(`${MAX_NESTING}`);
  expect(refusal("b {\n".repeat(5000)).message).toContain(`${MAX_NESTING}`);
  expect(refusal(`a = "${"%{if x}".repeat(5000)}"`).message).toContain(`${MAX_NESTING}`);
  expect(valueOfA(`a = ${"(".repeat(MAX_NESTING - 1)}1${")".repeat(MAX_NESTING - 1)}`)).toBe(1);
});

test("long chains need no stack", () => {
  expect(valueOfA(`a = 0${" + 2 * 1 - 1".repeat(100_000)}`)).toBe(100_000);
  expect(() => parseHcl(`a = x${".y[0]".repeat(100_000)}`)).not.toThrow();
});
