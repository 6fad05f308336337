import { Char, type Scanner } from "./scanner.ts";

const NUMBER = /(-?)(?:(0[xX][\da-fA-F]+)|(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][+-]?\d+)?|(\d+))/y;
const HEREDOC_START = /<<(-?)([\p{L}\p{Nd}_]+)\n/uy;
const BYTE_ESCAPES = /(?:\\x[\da-fA-F]{2}|\\[0-3][0-7]{2})+/y;
const UNICODE_ESCAPE = /\\u([\da-fA-F]{4})|\\U([\da-fA-F]{8})/y;
const ESCAPES: Record<string, string> = {
  a: "\x07",
  b: "\b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
  v: "\v",
  '"': '"',
  "\\": "\\",
};

function takeMatch(scanner: Scanner, pattern: RegExp): RegExpExecArray | null {
  pattern.lastIndex = scanner.at;
  const match = pattern.exec(scanner.text);
  if (match) scanner.at = pattern.lastIndex;
  return match;
}

/** An integer that a double cannot hold comes back as decimal text. */
export function readNumber(scanner: Scanner): number | string {
  const start = scanner.at;
  const [text, sign, hex, , , whole] = takeMatch(scanner, NUMBER) ?? scanner.fail("This is not a valid number");
  const digits = hex ?? whole;
  if (digits === undefined) {
    return Number.isFinite(Number(text)) ? Number(text) : scanner.fail("This number is too large", start);
  }
  const isOctal = /^0\d/.test(digits);
  if (isOctal && /[89]/.test(digits)) scanner.fail("A number that starts with 0 is octal; quote it", start);
  if (digits.length > 100) scanner.fail("This number is too large", start);
  const integer = BigInt(isOctal ? `0o${digits}` : digits) * (sign ? -1n : 1n);
  return Number.isSafeInteger(Number(integer)) ? Number(integer) : String(integer);
}

export function readString(scanner: Scanner): string {
  const { text } = scanner;
  const open = scanner.at++;
  let value = "";
  let from = scanner.at;
  for (let code = text.charCodeAt(from); code !== Char.Quote; code = text.charCodeAt(scanner.at)) {
    if (code === Char.Newline || scanner.at >= text.length)
      scanner.fail(
        "This string is not closed on its line; add the closing quote, or use a heredoc for several lines",
        open,
      );
    if (code === Char.Backslash) {
      value += text.slice(from, scanner.at) + readEscape(scanner);
      from = scanner.at;
    } else if (code === Char.Dollar && text.charCodeAt(scanner.at + 1) === Char.OpenBrace) {
      skipInterpolation(scanner);
    } else {
      scanner.at++;
    }
  }
  return value + text.slice(from, scanner.at++);
}

/** Everything between `${` and its `}` stays as written: quotes, backslashes and newlines too. */
function skipInterpolation(scanner: Scanner): void {
  const open = scanner.at++;
  let depth = 0;
  do {
    if (scanner.at >= scanner.text.length) scanner.fail("This ${ is never closed", open);
    const code = scanner.text.charCodeAt(scanner.at++);
    if (code === Char.OpenBrace) depth++;
    else if (code === Char.CloseBrace) depth--;
    else if (code === Char.Newline) scanner.line++;
  } while (depth > 0);
}

function readEscape(scanner: Scanner): string {
  const start = scanner.at;
  const simple = ESCAPES[scanner.text.charAt(start + 1)];
  if (simple !== undefined) {
    scanner.at += 2;
    return simple;
  }
  const bytes = takeMatch(scanner, BYTE_ESCAPES)?.[0].split("\\").slice(1);
  if (bytes)
    return Buffer.from(bytes.map((byte) => Number(byte.startsWith("x") ? `0${byte}` : `0o${byte}`))).toString();
  const [, short, long] = takeMatch(scanner, UNICODE_ESCAPE) ?? [];
  const point = Number.parseInt(short ?? long ?? "", 16);
  if (!(point <= 0x10ffff)) scanner.fail("This escape is not valid; double a backslash that stands for itself", start);
  return String.fromCodePoint(point).toWellFormed();
}

export function readHeredoc(scanner: Scanner): string {
  const open = scanner.at;
  const [, dash, marker = ""] =
    takeMatch(scanner, HEREDOC_START) ??
    scanner.fail("A heredoc starts with <<NAME and then a new line; remove all that follows the name, spaces too");
  const lines: string[] = [];
  for (;;) {
    scanner.line++;
    const end = scanner.text.indexOf("\n", scanner.at);
    const line = scanner.text.slice(scanner.at, end === -1 ? undefined : end);
    if (line.replace(/^[ \t\v\f\r]+/, "") === marker) {
      scanner.at += line.length;
      const indent = line.slice(0, -marker.length);
      // HCL1 strips the closing marker's own indentation, and only if every line has it.
      if (!dash) return lines.join("") + indent;
      const isIndented = lines.every((content) => content.startsWith(indent));
      return lines.map((content) => (isIndented ? content.slice(indent.length) : content)).join("");
    }
    if (end === -1) scanner.fail("This heredoc is never closed: its marker needs a line of its own", open);
    lines.push(`${line}\n`);
    scanner.at = end + 1;
  }
}
