import { expect, test } from "bun:test";
import { HlxError } from "../../lib/core/error.ts";
import { evaluateDocument } from "../../lib/hcl/document.ts";
import { parseHcl1 } from "../../lib/hcl/hcl1.ts";
import { quote } from "../../lib/hcl/literal.ts";
import { parseHcl } from "../../lib/hcl/parse.ts";

// HashiCorp's own parser, compiled to JavaScript. Loading it lifts the stack trace limit for the whole process.
// It also crashes when it turns "${null}" into JSON, so no null is generated.
const { stackTraceLimit } = Error;
const oracle: { parseToString(text: string): [string, unknown] } = require("hcl2-parser");
Error.stackTraceLimit = stackTraceLimit;

const SEED = Number(process.env.HLX_TEST_SEED ?? 1);
const TIMEOUT_MS = 120_000;

const NAMES = ["a", "b-c", "_d", "é", "for", "in", "if", "null", "true", "EOF"];
const TEXTS = ["x", " ", "é", "$", "%", "$${", "%%{", "{", "}", "~", "#", "/*", "EOF", "'"];
const OPERATORS = ["+", "-", "*", "/", "%", "==", "!=", "<", "<=", ">", ">=", "&&", "||"];
const NOISE = [
  ...'{}[]()"\\$%~.,:=?!<>-*/#&|;\n\r\t 01e_é\ufeff\0',
  ...["${", "%{", "~}", "<<EOF\n", "\nEOF\n", "...", "=>", "/*", "*/", "for ", " if ", "[*]", ".*", "\\u00", "\r\n"],
];

/** Writes random HCL, the same for the same seed. */
class Writer {
  private state: number;
  private names = 0;

  constructor(seed: number) {
    this.state = Math.imul(seed, 0x9e3779b1) | 1;
  }

  below(limit: number): number {
    this.state ^= this.state << 13;
    this.state ^= this.state >>> 17;
    this.state ^= this.state << 5;
    return (this.state >>> 0) % limit;
  }

  pick<Item>(items: Item[]): Item {
    return items[this.below(items.length)] as Item;
  }

  some(write: () => string, separator: string): string {
    return Array.from({ length: this.below(3) }, write).join(separator);
  }

  body(depth: number): string {
    const item = (): string => {
      const name = `${this.pick(NAMES)}${this.names++}`;
      const end = this.pick(["\n", "\r\n", " # note\n", " // note\n", " /* a\nb */\n\n"]);
      const labels = this.some(() => this.pick([' "l"', " l", ' "$${\\n"']), "");
      return this.pick([
        () => `${name} = ${this.expression(depth)}${end}`,
        () => `${name}=${this.expression(depth)}${end}`,
        () => `${name} = <<${this.pick(["", "-"])}END\n  ${this.template(depth)}\n  END\n`,
        () => `${name}${labels} { k = ${this.expression(0)} }${end}`,
        () => `${name}${labels} {${depth > 0 ? end + this.body(depth - 1) : ""}}${end}`,
      ])();
    };
    return item() + this.some(item, "");
  }

  expression(depth: number): string {
    if (depth === 0) return this.pick(["1", "2.5", "1e3", "true", "v", "v.w", '"s"', '"\\t\\u00e9"', "[]", "{}"]);
    const inner = (): string => this.expression(this.below(depth));
    return this.pick([
      () => `${inner()} ${this.pick(OPERATORS)} v`,
      () => `${this.pick(["-", "!"])}v`,
      () => `${inner()} ? ${inner()} : ${inner()}`,
      () => `(\n${inner()}\n)`,
      () => `[${this.some(inner, ",\n")}]`,
      () =>
        `{${this.some(() => `${this.pick(["k", '"k"', "(v)"])} ${this.pick(["=", ":"])} ${inner()}`, this.pick([",", "\n"]))}}`,
      () => `f(${inner()}${this.pick(["", ",", " ...", ", 1"])})`,
      () => `v${this.some(() => this.pick([".a", ".0 ", "[*]", ".*.a[0]", `[${inner()}]`]), "")}`,
      () => `[for v in ${inner()} : ${inner()}${this.pick(["", " if v"])}]`,
      () => `{\nfor k, v in ${inner()} : k => ${inner()}${this.pick(["", " ...", " if v"])}}`,
      () => `"${this.template(depth - 1)}"`,
    ])();
  }

  template(depth: number): string {
    const strip = (): string => this.pick(["", "~"]);
    const part = (): string => {
      if (depth === 0 || this.below(2) === 0) return `${this.pick(TEXTS)} `;
      return this.pick([
        () => `\${${strip()}${this.expression(depth - 1)}${strip()}}`,
        () => `%{${strip()} if v }${this.template(depth - 1)}${this.pick(["", "%{else}x"])}%{ endif ${strip()}}`,
        () => `%{ for k, v in v ${strip()}}${this.template(depth - 1)}%{endfor}`,
      ])();
    };
    return part() + this.some(part, "");
  }

  mutate(text: string): string {
    const at = this.below(text.length + 1);
    const from = this.below(text.length + 1);
    const inserted = this.pick(["", this.pick(NOISE), this.pick(NOISE), text.slice(from, from + this.below(8))]);
    return text.slice(0, at) + inserted + text.slice(at + this.below(3));
  }
}

/** Any failure but a placed HlxError is a crash, and fails the test. */
function accepts(read: (text: string) => unknown, text: string): boolean {
  try {
    read(text);
    return true;
  } catch (error) {
    if (error instanceof HlxError && error.place.line && error.place.column) return false;
    throw new Error(`Crashed on ${JSON.stringify(text)}`, { cause: error });
  }
}

function disagreements(texts: string[]): string[] {
  return texts.filter((text) => accepts(parseHcl, text) !== (oracle.parseToString(text)[1] === null));
}

test(
  "generated files are accepted, as by HashiCorp's parser",
  () => {
    const writer = new Writer(SEED);
    const texts = Array.from({ length: 300 }, () => writer.body(3));
    expect(texts.filter((text) => !accepts(parseHcl, text))).toEqual([]);
    expect(disagreements(texts)).toEqual([]);
  },
  TIMEOUT_MS,
);

test(
  "mutated files get the verdict of HashiCorp's parser",
  () => {
    const writer = new Writer(SEED + 1);
    const texts = Array.from({ length: 2500 }, () => writer.mutate(writer.body(2)));
    const accepted = texts.filter((text) => accepts(parseHcl, text)).length;
    expect(accepted).toBeWithin(texts.length * 0.2, texts.length * 0.8);
    expect(disagreements(texts)).toEqual([]);
  },
  TIMEOUT_MS,
);

test(
  "no mutation crashes either parser or the evaluator",
  () => {
    const writer = new Writer(SEED + 2);
    for (let round = 0; round < 10_000; round++) {
      const text = writer.mutate(writer.mutate(writer.body(3)));
      accepts((source) => evaluateDocument(parseHcl(source)), text);
      accepts(parseHcl1, text);
    }
  },
  TIMEOUT_MS,
);

test("any text survives being quoted", () => {
  const writer = new Writer(SEED + 3);
  for (let round = 0; round < 5000; round++) {
    const text = Array.from({ length: writer.below(8) }, () => writer.pick([...NOISE, ..."$$%%{{"])).join("");
    expect(evaluateDocument(parseHcl(`a = ${quote(text)}`)).attributes.a).toBe(text);
  }
});
