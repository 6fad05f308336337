// Terraform's `yamlencode`, to the byte: the text usually ends up in a job, where any difference would restart it.
import { asString } from "../../hcl/convert.ts";
import { checkLength, Mapping, Sequence, type Value } from "../../hcl/value.ts";

/** A quoted string is folded at the first space past this column. */
const WIDTH = 80;
const ESCAPES: Record<string, string> = {
  ...{ "\0": "0", "\x07": "a", "\b": "b", "\t": "t", "\n": "n", "\v": "v", "\f": "f", "\r": "r", "\x1b": "e" },
  ...{ '"': '"', "\\": "\\", "\x85": "N", "\u2028": "L", "\u2029": "P" },
};
const UNPRINTABLE = /[^\n -~\xa0-\ud7ff\ue000-\ufefe\uff00-\ufffd]/u;

export function encodeYaml(value: Value): string {
  const isBare = typeof value !== "string" && !(value instanceof Sequence || value instanceof Mapping);
  const text = encode(value, 0, 0, true);
  return isBare ? `${text}...\n` : text;
}

/** The text from `column` to the end of the value's last line. `indent` is that of the collection it would start. */
function encode(value: Value, indent: number, column: number, isTop = false): string {
  if (typeof value === "string") return encodeString(value, isTop ? 2 : indent, column);
  if (!(value instanceof Sequence || value instanceof Mapping)) return `${value === null ? "null" : asString(value)}\n`;
  const lines = value instanceof Sequence ? value.items.map(itemAt(indent)) : value.sorted().map(entryAt(indent));
  if (lines.length === 0) return value instanceof Sequence ? "[]\n" : "{}\n";
  checkLength(lines.reduce((length, line) => length + line.length + indent, 0));
  return lines.join(" ".repeat(indent));
}

function itemAt(indent: number): (item: Value) => string {
  return (item) => `- ${encode(item, indent + 2, indent + 2)}`;
}

function entryAt(indent: number): (entry: [string, Value]) => string {
  return ([key, value]) => {
    const label = `"${escapeText(key)}":`;
    const size = value instanceof Sequence ? value.items.length : value instanceof Mapping ? value.entries.size : 0;
    if (size === 0) return `${label} ${encode(value, indent + 2, indent + [...label].length + 1)}`;
    // A list stands at its key's own depth.
    const inner = value instanceof Sequence ? indent : indent + 2;
    return `${label}\n${" ".repeat(inner)}${encode(value, inner, inner)}`;
  };
}

function encodeString(text: string, indent: number, column: number): string {
  const fitsBlock = text.includes("\n") && !UNPRINTABLE.test(text) && !/ (\n|$)/.test(text);
  if (!fitsBlock) return `${fold(escapeText(text), indent, column)}\n`;
  const chomping = !text.endsWith("\n") ? "-" : /(^|\n)\n$/.test(text) ? "+" : "";
  const lines = text.replace(/\n$/, "").split("\n");
  checkLength(text.length + lines.length * indent);
  const body = lines.map((line) => `${line && " ".repeat(indent)}${line}\n`).join("");
  return `|${/^[ \n]/.test(text) ? "2" : ""}${chomping}\n${body}`;
}

function escapeText(text: string): string {
  return text.replace(new RegExp(`["\\\\\\n\\u2028\\u2029]|${UNPRINTABLE.source}`, "gu"), (character) => {
    const code = character.codePointAt(0) ?? 0;
    const [letter, width] = code < 0x100 ? ["x", 2] : code < 0x10000 ? ["u", 4] : ["U", 8];
    return `\\${ESCAPES[character] ?? letter + code.toString(16).toUpperCase().padStart(width, "0")}`;
  });
}

function fold(escaped: string, indent: number, start: number): string {
  const characters = [...escaped];
  let text = '"';
  let column = start + 1;
  for (const [at, character] of characters.entries()) {
    const isBreak = character === " " && at > 0 && at < characters.length - 1 && characters[at - 1] !== " ";
    if (isBreak && column > WIDTH) {
      // A space that starts a line would be lost without its backslash.
      const guard = characters[at + 1] === " " ? "\\" : "";
      text += `\n${" ".repeat(indent)}${guard}`;
      column = indent + guard.length;
    } else {
      text += character;
      column++;
    }
  }
  return `${text}"`;
}
