import { describe, expect, test } from "bun:test";
import { evaluateDocument } from "../../lib/hcl/document.ts";
import type { FileHost } from "../../lib/hcl/files.ts";
import { parseHcl } from "../../lib/hcl/parse.ts";
import type { Tree } from "../../lib/hcl/tree.ts";
import { prepareJob } from "../../lib/jobspec/prepare.ts";

const files: FileHost = {
  read: (path) => (path === "encrypted" ? "encrypted" : { bytes: Buffer.from(`text of ${path}`), secret: false }),
  exists: () => true,
  list: () => [],
  absolute: (path) => `/top/${path}`,
  home: () => "/home/me",
};

const evaluateText = (text: string, host?: FileHost): Tree => evaluateDocument(parseHcl(text), host);
const evaluateJob = (text: string): Tree => prepareJob(text, parseHcl(text), () => undefined, files).job;

const recorded = await Bun.file(`${import.meta.dir}/../fixtures/jobs/expressions.txt`).text();
const cases = recorded.trimEnd().split("\n\n").slice(1);

describe("gives Nomad's answer for", () => {
  test.each(cases.map((lines) => lines.split("\n")))("%s", (expression, answer) => {
    expect(evaluateJob(`job "a" {\n name = try(jsonencode(${expression}), "error")\n}`).attributes.name).toBe(answer);
  });
});

describe("a document", () => {
  test("becomes a tree", () => {
    expect(evaluateText('name = upper("a")\nenv "x" {\n  vars = { __proto__ = [1] }\n}')).toEqual({
      type: "",
      labels: [],
      line: 1,
      attributes: { name: "A" },
      lines: { name: 1 },
      blocks: [
        {
          type: "env",
          labels: ["x"],
          line: 2,
          attributes: { vars: { ["__proto__"]: [1] } },
          lines: { vars: 3 },
          blocks: [],
        },
      ],
    });
  });

  test("reads files only when given a host, and an encrypted one is unknown", () => {
    const text = 'a = file("x")\nb = "<${file("encrypted")}>"\nc = pathexpand("~/d/")';
    expect(evaluateText(text, files).attributes).toStrictEqual(
      Object.assign(Object.create(null), { a: "text of x", b: undefined, c: "/home/me/d" }),
    );
    expect(() => evaluateText(text)).toThrow("file() is not available");
  });

  test.each(["hunter2", '"hunter2" + 1', '{}["hunter2"]', 'jsondecode("hunter2")', 'try(bcrypt("hunter2"), 1)'])(
    "fails on %s with the place and without the text",
    (expression) => {
      const message = expect.not.stringContaining("hunter2");
      const place = expect.objectContaining({ line: 2, column: expect.any(Number) });
      expect(() => evaluateText(`\na = ${expression}`)).toThrow(
        expect.objectContaining({ code: "evaluation", message, place }),
      );
    },
  );
});

describe("refuses a hostile file quickly, even under try:", () => {
  const chain = (first: string, next: (previous: string) => string, length = 64): string =>
    Array.from({ length }, (_, at) => `l${length - at} = ${next(`local.l${length - at - 1}`)}\n`).join("") +
    `l0 = ${first}`;
  const many = "range(1000)";
  test.each([
    ["nested loops", `a = try([for a in ${many} : [for b in ${many} : [for c in ${many} : 1 if false]]], 1)`],
    ["failures in loops", `a = [for a in ${many} : [for b in ${many} : can([][0])]]`],
    ["a product", `a = setproduct(${many}, ${many}, ${many})`],
    ["doubled text", chain('"x"', (previous) => `"\${${previous}}\${${previous}}"`)],
    ["shared lists", chain("1", (previous) => `[${previous}, ${previous}]`)],
    ["replacements", chain('"xx"', (previous) => `replace(${previous}, "x", ${previous})`)],
    ["a long line of locals", chain("1", (previous) => previous, 20_000)],
    ["padding", 'a = format("%9999999999s", "")'],
    ["indentation", 'a = indent(9999999999, "\\n")'],
    ["braces", `a = fileset(".", "${"{a,b}".repeat(40)}")`],
    ["splats", `a = 1${"[*]".repeat(20_000)}`],
  ])("%s", (_, locals) => {
    expect(() => evaluateJob(`locals {\n${locals}\n}\njob "a" {}`)).toThrow(
      expect.objectContaining({ code: "evaluation" }),
    );
  });

  test("dynamic blocks", () => {
    const text = `job "a" {\n${`dynamic "b" {\nfor_each = ${many}\ncontent {\n`.repeat(4)}${"}\n}\n".repeat(4)}}`;
    expect(() => evaluateJob(text)).toThrow("too much work");
  });
});
