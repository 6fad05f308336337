// Functions that find words in text. Several of Sprig's work on bytes and not on characters, and so do these.
import { checkSize } from "../budget.ts";
import { gatherBytes, spreadBytes, toLower, toUpper } from "../go/bytes.ts";
import { type Functions, fn } from "../go/function.ts";

const SPACE_BYTES = /[\t-\r \x85\xa0]+/g;
const CONNECTOR = /[-_\p{White_Space}]/u;

export const WORD_FUNCTIONS: Functions = {
  title: fn(["string"], (text) => text.replace(/(?<=^|[^\w\u0080-\u{10ffff}]|\p{White_Space})\p{L}/gu, toUpper)),
  untitle: fn(["string"], (text) => text.replace(/(?<=^|\p{White_Space})\p{L}/gu, toLower)),
  swapcase: fn(["string"], (text) =>
    text.replace(/\p{L}/gu, (letter) => (/\p{Ll}/u.test(letter) ? toUpper(letter) : toLower(letter))),
  ),
  nospace: fn(["string"], (text) => {
    const bytes = spreadBytes(text);
    const kept = bytes.replace(SPACE_BYTES, "");
    return kept === bytes ? text : kept;
  }),
  initials: fn(["string"], (text) => {
    const words = spreadBytes(text).split(SPACE_BYTES);
    return words.map((word) => word.charAt(0)).join("");
  }),
  abbrev: fn(["int", "string"], (width, text) => (width < 4 ? text : abbreviate(text, 0, width))),
  abbrevboth: fn(["int", "int", "string"], (offset, width, text) =>
    width < (offset > 0 ? 7 : 4) ? text : abbreviate(text, offset, width),
  ),
  wrap: fn(["int", "string"], (width, text) => wrap(text, width, "\n", false)),
  wrapWith: fn(["int", "string", "string"], (width, ending, text) => wrap(text, width, ending || "\n", true)),
  camelcase: fn(["string"], pascalCase),
  snakecase: fn(["string"], (text) => connectWords(text, "_")),
  kebabcase: fn(["string"], (text) => connectWords(text, "-")),
};

/** At most `width` bytes that include the one at `offset`, with dots where text is left out. */
function abbreviate(text: string, offset: number, width: number): string {
  const bytes = spreadBytes(text);
  if (bytes.length <= width) return text;
  const room = width - 3;
  const start = Math.min(offset, bytes.length - room);
  if (start <= 4) return `${gatherBytes(bytes.slice(0, room))}...`;
  const reachesEnd = start + room >= bytes.length;
  return `...${gatherBytes(reachesEnd ? bytes.slice(start) : `${bytes.slice(start, start + room - 3)}...`)}`;
}

function wrap(text: string, wanted: number, ending: string, splitsWords: boolean): string {
  const width = Math.max(wanted, 1);
  const lines: string[] = [];
  let rest = spreadBytes(text);
  while (rest.length > width) {
    const fitting = rest.lastIndexOf(" ", width);
    const space = fitting === -1 && !splitsWords ? rest.indexOf(" ") : fitting;
    if (rest.startsWith(" ")) {
      rest = rest.slice(1);
    } else if (space !== -1) {
      lines.push(rest.slice(0, space));
      rest = rest.slice(space + 1);
    } else if (splitsWords) {
      lines.push(rest.slice(0, width));
      rest = rest.slice(width);
    } else {
      break;
    }
  }
  checkSize(text.length + lines.length * ending.length);
  return gatherBytes([...lines, rest].join(spreadBytes(ending)));
}

/** One connector between two words goes. Any others stay. */
function pascalCase(text: string): string {
  return text.replace(/([-_\p{White_Space}]*)([^-_\p{White_Space}]*)/gu, (all, gap: string, word: string, at) => {
    const [initial, ...others] = word;
    if (initial === undefined) return all;
    const rest = others.join("");
    // A word that starts in capitals loses them, as in HTTP_SERVER. One that starts small keeps its humps.
    const tail = /\p{Lu}/u.test(initial) ? rest.replace(/^\p{Lu}+/u, toLower) : rest;
    return (at === 0 ? gap : gap.slice(0, -1)) + toUpper(initial) + tail;
  });
}

type WordKind = "gap" | "capital" | "small" | "number" | "other";
const SMALL = String.raw`[\p{L}--[\p{Lu}\u3400-\u4d85\u4e00-\u9fcc]]`;
const WORDS: [WordKind, string][] = [
  ["gap", String.raw`[\-_\p{White_Space}]+|\p{P}+`],
  ["capital", String.raw`\p{Lu}${SMALL}+|\p{Lu}+?(?=\p{Lu}${SMALL})|\p{Lu}+`],
  ["small", `${SMALL}+`],
  ["number", String.raw`\p{N}+`],
  ["other", String.raw`[^[\-_\p{White_Space}\p{P}\p{N}\p{Lu}]${SMALL}]+`],
];
const WORD = new RegExp(WORDS.map(([, pattern]) => `(${pattern})`).join("|"), "gv");

/** A number clings to the word before it (`http2_server`), unless small letters follow it (`http_2xx`). */
function connectWords(text: string, connector: string): string {
  const words = Array.from(text.matchAll(WORD), (match) => ({
    text: match[0],
    kind: WORDS.find((_, group) => match[group + 1] !== undefined)?.[0],
  }));
  let result = "";
  let followsNumber = false;
  for (const [at, { text: word, kind }] of words.entries()) {
    const isFirst = at === 0 || words[at - 1]?.kind === "gap";
    const continuesNumber: boolean = followsNumber && (kind === "small" || kind === "number");
    const clings = kind === "number" && words[at + 1]?.kind !== "small";
    if (!isFirst && kind !== "gap" && !continuesNumber && !clings) result += connector;
    result += CONNECTOR.test(word.charAt(0)) ? connector.repeat(word.length) : toLower(word);
    followsNumber = kind === "number" || continuesNumber;
  }
  return result;
}
