import { HlxError } from "../core/error.ts";
import { positionOf } from "./position.ts";
import { sentences } from "./sentence.ts";

/** How deep blocks and expressions may nest. Real files stay under 20. */
export const MAX_NESTING = 256;

// biome-ignore lint/suspicious/noConstEnum: inlined, which the hot loops rely on
export const enum Char {
  End = -1,
  Tab = 9,
  Newline = 10,
  Return = 13,
  Space = 32,
  Bang = 33,
  Quote = 34,
  Hash = 35,
  Dollar = 36,
  Percent = 37,
  Ampersand = 38,
  OpenParen = 40,
  CloseParen = 41,
  Star = 42,
  Plus = 43,
  Comma = 44,
  Minus = 45,
  Dot = 46,
  Slash = 47,
  Zero = 48,
  Nine = 57,
  Colon = 58,
  Less = 60,
  Equals = 61,
  Greater = 62,
  Question = 63,
  UpperA = 65,
  UpperZ = 90,
  OpenBracket = 91,
  Backslash = 92,
  CloseBracket = 93,
  Underscore = 95,
  LowerA = 97,
  LowerZ = 122,
  OpenBrace = 123,
  Bar = 124,
  CloseBrace = 125,
  Tilde = 126,
}

const UNICODE_NAME = /[\p{ID_Start}_][\p{ID_Continue}-]*/uy;

export function isDigit(code: number): boolean {
  return code >= Char.Zero && code <= Char.Nine;
}

/** A cursor over HCL text. The parsers read characters from it directly, so no token is ever allocated. */
export class Scanner {
  readonly text: string;
  at: number;
  line = 1;
  /** Inside brackets and parentheses a newline is only white space. */
  multiline = false;
  /** A function call has been read. */
  hasReadCall = false;
  private depth = 0;

  constructor(text: string) {
    this.text = text;
    this.at = text.charCodeAt(0) === 0xfeff ? 1 : 0;
  }

  /** Skips white space and comments, and gives the next character without taking it. */
  peek(): number {
    const text = this.text;
    const length = text.length;
    let at = this.at;
    while (at < length) {
      const code = text.charCodeAt(at);
      if (code === Char.Space || code === Char.Tab) {
        at++;
      } else if (code === Char.Newline && this.multiline) {
        at++;
        this.line++;
      } else if (code === Char.Hash || (code === Char.Slash && text.charCodeAt(at + 1) === Char.Slash)) {
        at = text.indexOf("\n", at);
        if (at === -1) break;
      } else if (code === Char.Slash && text.charCodeAt(at + 1) === Char.Star) {
        at = this.skipComment(at);
      } else if (code === Char.Return && text.charCodeAt(at + 1) === Char.Newline) {
        at++;
      } else {
        this.at = at;
        return code;
      }
    }
    this.at = length;
    return Char.End;
  }

  /** Like `peek`, but passes newlines too. */
  peekPastLines(): number {
    const outer = this.multiline;
    this.multiline = true;
    const code = this.peek();
    this.multiline = outer;
    return code;
  }

  take(code: Char): boolean {
    if (this.peek() !== code) return false;
    this.at++;
    return true;
  }

  takeText(symbol: string): boolean {
    this.peek();
    if (!this.text.startsWith(symbol, this.at)) return false;
    this.at += symbol.length;
    return true;
  }

  expect(code: Char, message: string): void {
    if (!this.take(code)) this.fail(message);
  }

  /** Takes the identifier at the cursor. Empty if there is none. */
  name(): string {
    const text = this.text;
    const start = this.at;
    let at = start;
    for (; at < text.length; at++) {
      const code = text.charCodeAt(at);
      const isLetter = (code >= Char.LowerA && code <= Char.LowerZ) || (code >= Char.UpperA && code <= Char.UpperZ);
      if (isLetter || code === Char.Underscore) continue;
      if (code > 127) {
        UNICODE_NAME.lastIndex = start;
        if (UNICODE_NAME.test(text)) at = UNICODE_NAME.lastIndex;
        break;
      }
      if (at === start || !(code === Char.Minus || isDigit(code))) break;
    }
    this.at = at;
    return text.slice(start, at);
  }

  expectName(message: string): string {
    this.peek();
    return this.name() || this.fail(message);
  }

  takeKeyword(keyword: string): boolean {
    if (this.peek() !== keyword.charCodeAt(0)) return false;
    const start = this.at;
    if (this.name() === keyword) return true;
    this.at = start;
    return false;
  }

  /** Goes one level deeper, within the limit that keeps a file from overflowing the stack. */
  enter(): void {
    if (++this.depth > MAX_NESTING) this.fail(`This nests deeper than the limit of ${MAX_NESTING} levels; flatten it`);
  }

  leave(): void {
    this.depth--;
  }

  /** The message never holds source text: the file may be a secret. */
  fail(fault: string, offset: number = this.at): never {
    const { message, hint = "Correct the HCL on this line, or just before it." } = sentences(fault);
    throw new HlxError("syntax", message, { hint, ...positionOf(this.text, offset) });
  }

  private skipComment(start: number): number {
    const close = this.text.indexOf("*/", start + 2);
    if (close === -1) this.fail("This comment is never closed; end it with */", start);
    for (let at = start; at < close; at++) if (this.text.charCodeAt(at) === Char.Newline) this.line++;
    return close + 2;
  }
}
