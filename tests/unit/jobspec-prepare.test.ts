import { describe, expect, test } from "bun:test";
import { HlxError } from "../../lib/core/error.ts";
import type { FileHost } from "../../lib/hcl/files.ts";
import { parseHcl } from "../../lib/hcl/parse.ts";
import { describeInput, type Input, inputValue, readInputsFile } from "../../lib/jobspec/inputs.ts";
import { type PreparedJob, prepareJob } from "../../lib/jobspec/prepare.ts";

const DISK: Record<string, string> = { a: "A ${x}\r\n", b: "B", "pw.secret": "hunter2", "conf/x.yml": "X" };

interface Outcome extends PreparedJob {
  read: string[];
  listed: string[];
}

function prepare(text: string, inputs: Record<string, Input> = {}): Outcome {
  const read: string[] = [];
  const listed: string[] = [];
  const files: FileHost = {
    read(path) {
      read.push(path);
      if (path.startsWith("/")) throw new HlxError("outside-folder", `${path} is outside the folder`);
      if (path.endsWith(".age")) return "encrypted";
      if (DISK[path] === undefined) throw new HlxError("missing-file", `${path} does not exist`);
      return { bytes: Buffer.from(DISK[path]), secret: path.endsWith(".secret") };
    },
    exists: (path) => path in DISK,
    list(dir) {
      listed.push(dir);
      return Object.keys(DISK).flatMap((path) => (path.startsWith(`${dir}/`) ? path.slice(dir.length + 1) : []));
    },
    absolute: (path) => `/top/${path}`,
    home: () => "/home/me",
  };
  return { ...prepareJob(text, parseHcl(text), (name) => inputs[name], files), read, listed };
}

const job = (body: string, head = ""): string => `${head}\njob "j" {\n${body}\n}\n`;
const flag = (text: string, secret = false): Input => ({ origin: "--var", secret, text });
const encrypted: Input = { origin: "j.vars.hcl", secret: true, encrypted: true };

/** The prepared text must mean the same with no files and no inputs, on the same lines. */
function expectSelfContained({ hcl, job: tree }: Outcome): void {
  const again = prepare(hcl);
  expect(again).toMatchObject({ read: [], listed: [], missing: [], hcl });
  expect(again.job).toEqual(tree);
}

test("a job with no inputs or files is left as it is, errors and all", () => {
  const text = job(
    'a = "${NOMAD_X}/${attr.b}"\nb = [][0]\nc = yamlencode({})\nd = local.loop',
    "locals { loop = local.loop }",
  );
  const prepared = prepare(text);
  expect(prepared).toMatchObject({ hcl: text, declared: [], secrets: [], embedded: [], volatile: false });
  expect(prepared.job.attributes).toEqual({ a: "${NOMAD_X}/${attr.b}", b: undefined, c: undefined, d: undefined });
});

test("only a call that is reached makes a job volatile", () => {
  expect(prepare(job("a = uuidv4()")).volatile).toBe(true);
  expect(prepare(job('a = true ? "" : bcrypt("x")')).volatile).toBe(false);
  expect(prepare(job("a = local.y", 'locals {\nx = true ? "" : local.y\ny = uuidv4()\n}')).volatile).toBe(true);
});

describe("files", () => {
  test.each([
    ['file(\n"a",\n)', "A ${x}\r\n"],
    ['[for name in ["a", "b"] : file(\nname\n)]', ["A ${x}\r\n", "B"]],
    ['[for name in ["b", "no"] : try(file(name), 0)]', ["B", 0]],
    ['{ for key, path in fileset("conf", "*.yml") : key => file("conf/${path}") }', { "x.yml": "X" }],
    ['file(lower(file("b")))', "B"],
    ['fileset("conf", ["*"]...)', ["x.yml"]],
    ['try([for name in {}.missing : file(name)], "none")', "none"],
  ])("%j is replaced by its result", (expression, value) => {
    const prepared = prepare(job(`a = ${expression}\nafter = 1`));
    expect(prepared.job.attributes.a).toEqual(value);
    expectSelfContained(prepared);
  });

  test("a branch not taken reads and embeds nothing", () => {
    const prepared = prepare(job('a = true ? file("b") : "${file("pw.secret")}${file("/etc/x")}"'));
    expect(prepared).toMatchObject({ read: ["b"], embedded: ["B"], secrets: [] });
    expect(prepared.hcl).not.toContain("hunter2");
  });

  test("a local is read for real, even when first met in a branch not taken or under try", () => {
    expect(prepare(job("a = local.y", 'locals {\nx = true ? "" : local.y\ny = file("b")\n}')).job.attributes.a).toBe(
      "B",
    );
    expect(() => prepare(job("", 'locals {\nx = try(local.y, 1)\ny = file("no")\n}'))).toThrow("no does not exist");
  });

  test("a missing file is the host's error, at the call", () => {
    const place = expect.objectContaining({ line: 3, column: 12 });
    expect(() => prepare(job('a = ["ok", file("no")]'))).toThrow(
      expect.objectContaining({ code: "missing-file", place }),
    );
  });

  test.each(['try(file("/etc/x"), "")', 'can(file("/etc/x"))', 'uuidv4() == "" ? try(file("/etc/x"), "") : ""'])(
    "%s cannot hide a read outside the folder",
    (expression) => {
      expect(() => prepare(job(`a = ${expression}`))).toThrow(expect.objectContaining({ code: "outside-folder" }));
    },
  );

  test("a path that hlx cannot compute is an error, even under try", () => {
    expect(() => prepare(job('a = try(file(timeadd("a", "b")), "")'))).toThrow("timeadd(), and file() needs");
  });

  test("an error beside a call does not keep it from being replaced", () => {
    expect(prepare(job('a = "${[][0]}${file("b")}"')).embedded).toEqual(["B"]);
  });

  test("fileset lists only the literal part of its pattern", () => {
    expect(prepare(job('a = fileset(".", "conf/{x,y}/**/*.yml")')).listed.sort()).toEqual(["conf/x", "conf/y"]);
  });

  test("dynamic blocks are expanded, with their labels", () => {
    const prepared = prepare(
      job(
        'dynamic "task" {\nfor_each = { one = "b" }\niterator = it\nlabels = [it.key]\ncontent { a = file(it.value) }\n}',
      ),
    );
    expect(prepared.job.blocks).toMatchObject([{ type: "task", labels: ["one"], attributes: { a: "B" } }]);
    expectSelfContained(prepared);
  });
});

describe("inputs", () => {
  test.each([
    ['variable "x" {}', "[1]", "[1]"],
    ['variable "x" { type = number }', "1.50", 1.5],
    ['variable "x" {\n  type = bool\n}\n', "true", true],
    ['variable "x" {\n  type = set(string) # note\n}', '["b", 1, "b"]', ["1", "b"]],
    ['variable "x" { default = 1 }', "007", 7],
    ['variable "x" { default = null }', '{ a = "b" }', { a: "b" }],
    ['variable "x" {\n  default = <<E\nold\nE\n}', '"${new}"', '"${new}"'],
    ["variables {\n  x = [\n1]\n}", '["2"]', [2]],
  ])("%j types the text %j as the CLI does", (declaration, text, value) => {
    const prepared = prepare(job("a = var.x", declaration), { x: flag(text) });
    expect(prepared.job.attributes.a).toEqual(value);
    expectSelfContained(prepared);
  });

  test("missing ones are listed, not thrown", () => {
    const prepared = prepare(job("a = file(var.x)", 'variables { y = 1 }\nvariable "x" {}'), { other: flag("unused") });
    expect(prepared).toMatchObject({ declared: ["y", "x"], missing: [{ name: "x", line: 2 }], embedded: [] });
  });

  test.each(["number", "bool", "list(string)"])("one that is no %s names its origin, not its value", (type) => {
    const message = expect.stringMatching(/^(?!.*hunter2).*"x" from --var/);
    expect(() => prepare(job("", `variable "x" { type = ${type} }`), { x: flag("hunter2") })).toThrow(
      expect.objectContaining({ message }),
    );
  });

  test("HCL and JSON files give the same values", () => {
    const describeAll = (text: string): string[] =>
      Array.from(readInputsFile(text).values(), (value) => describeInput({ origin: "", secret: false, value }));
    const expected = ['value {"a" = [1, null], "b" = "$${x}"}', "value 9007199254740993"];
    expect(describeAll('x = { b = "$${x}", a = [1, null] }\ny = 9007199254740993')).toEqual(expected);
    expect(describeAll('\ufeff\n{ "//": "", "x": { "a": [1, null], "b": "${x}" }, "y": 9007199254740993 }')).toEqual(
      expected,
    );
    expect(describeInput({ origin: "", secret: false, value: inputValue("1") })).not.toBe(describeInput(flag("1")));
  });

  test.each(['x = upper("hunter2")', "x = hunter2", 'variable "hunter2" {}', '{ "x": hunter2 }'])(
    "an inputs file cannot be %s",
    (text) => {
      const message = expect.not.stringContaining("hunter2");
      expect(() => readInputsFile(text)).toThrow(expect.objectContaining({ message, place: expect.anything() }));
    },
  );
});

describe("secrets", () => {
  const head = 'variable "pw" {}\nlocals { auth = base64encode("u:${var.pw}") }';

  test("include what is derived from them, and nothing else", () => {
    const body = `plain = upper("x")
      args = ["--auth", local.auth]
      digest = upper(file("pw.secret"))
      dynamic "b" {
        for_each = [var.pw]
        content { c = "<\${b.value}>" }
      }`;
    const { secrets } = prepare(job(body, head), { pw: flag("s3", true) });
    expect(secrets.sort()).toEqual(["<s3>", "HUNTER2", btoa("u:s3"), "hunter2", "s3"]);
  });

  test("stay out of the error for a path made from one", () => {
    expect(() => prepare(job("a = [for path in [var.pw] : file(path)]", head), { pw: flag("hunter2", true) })).toThrow(
      expect.objectContaining({ code: "missing-file", message: expect.not.stringContaining("hunter2") }),
    );
  });

  test("while encrypted, every file that could matter is still seen", () => {
    const body =
      'a = var.pw == "" ? file("a") : file("no")\nb = try(file("x.age"), file("b"))\nc = merge({ k = 1 }, { v = var.pw }).k';
    const prepared = prepare(job(body, head), { pw: encrypted });
    expect(prepared).toMatchObject({ read: ["a", "no", "x.age", "b"], missing: [], incomplete: false });
    expect(prepared.job.attributes).toEqual({ a: undefined, b: undefined, c: 1 });
  });

  test.each([
    "a = file(var.pw)",
    'a = [for name in jsondecode(file("x.age")) : file(name)]',
    'dynamic "b" {\nfor_each = var.pw\ncontent { c = file(b.value) }\n}',
  ])("an encrypted path makes %j incomplete", (body) => {
    expect(prepare(job(body, head), { pw: encrypted }).incomplete).toBe(true);
  });
});
