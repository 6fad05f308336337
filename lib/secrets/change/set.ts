import { isMap, isScalar, type Pair, type ParsedNode, type YAMLMap } from "yaml";
import { HlxError } from "../../core/error.ts";
import { prepareDotenv } from "../sops/dotenv.ts";
import { addMember, parseJson } from "../sops/json.ts";
import { columnAt, quote, splice, strictTextOf, withFinalNewline } from "../text.ts";
import { nextLine, parseYaml, replaceScalar } from "../yaml-source.ts";
import { type Draft, plainName } from "./draft.ts";
import { setInHcl } from "./set-hcl.ts";

const ITEMS = /^items$/i;

/** The draft's plaintext with one item set to a string, and every other line as it was. */
export function withItem(draft: Draft, path: string, key: string, value: string): Uint8Array {
  return Buffer.from(setIn(strictTextOf(draft.plaintext, path), draft, path, key, value));
}

function setIn(text: string, { syntax }: Draft, path: string, key: string, value: string): string {
  // A new file in Nomad's own formats gets the shape that `nomad var put` reads.
  const needsItems = /\.nv\.(?:\w+\.)?(?:hcl|json)$/i.test(plainName(path));
  switch (syntax) {
    case "yaml":
      return setInYaml(withFinalNewline(text), path, key, value, "");
    case "yaml-with-vault":
      return setInYaml(withFinalNewline(text), path, key, value, "!vault ");
    case "json": {
      const emptyFile = needsItems ? '{\n  "Items": {}\n}\n' : "{}\n";
      return setInJson(text.trim() ? text : emptyFile, path, key, value);
    }
    case "dotenv":
      return setInDotenv(withFinalNewline(prepareDotenv(text)), path, key, value);
    case "hcl":
      return setInHcl(withFinalNewline(text), path, key, value, needsItems);
    case undefined:
      throw cannotSet(path, "its name does not end in .yaml, .json, .env or .hcl");
  }
}

function setInYaml(text: string, path: string, key: string, value: string, tag: string): string {
  const [document, ...others] = parseYaml(text, path);
  const root = document?.contents;
  const spelledKey = /^[a-z_][\w.-]*$/i.test(key) ? key : quote(key);
  const item = `${spelledKey}: ${tag}${quote(value)}`;
  if (!root || isBlank(root)) return `${text}${item}\n`;
  if (others.length > 0 || !isMap(root)) throw cannotSet(path, "it is not a single YAML map");

  const insert = (at: number, added: string): string => text.slice(0, at) + added + text.slice(at);
  const items = root.items.find((pair) => isScalar(pair.key) && ITEMS.test(String(pair.key.value)));
  if (items?.value && isBlank(items.value) && !root.flow) {
    return insert(nextLine(text, items.key.range[1]), `${" ".repeat(columnAt(text, items.key.range[0]) + 2)}${item}\n`);
  }
  const map = (isMap(items?.value) ? items.value : root) as YAMLMap.Parsed;
  const existing = map.items.find((pair) => isScalar(pair.key) && pair.key.value === key)?.value;
  if (existing) {
    if (!isScalar(existing)) throw cannotSet(path, `${key} holds more than a plain value`);
    return splice(text, replaceScalar(text, existing, { head: `${existing.tag ? "" : tag}${quote(value)}` }));
  }
  const last = map.items.at(-1);
  if (!last) return insert(map.range[0] + 1, item);
  if (map.flow) return insert(endOf(last), `, ${item}`);
  return insert(nextLine(text, endOf(last) - 1), `${" ".repeat(columnAt(text, map.range[0]))}${item}\n`);
}

function isBlank(node: ParsedNode): boolean {
  return isScalar(node) && node.range[0] === node.range[1];
}

function endOf({ key, value }: Pair<ParsedNode, ParsedNode | null>): number {
  return (value ?? key).range[1];
}

function setInJson(text: string, path: string, key: string, value: string): string {
  const root = parseJson(text, path);
  const items = root.children?.find((member) => ITEMS.test(member.key?.name ?? "") && text[member.start] === "{");
  const object = items ?? root;
  const existing = object.children?.find((member) => member.key?.name === key);
  if (existing?.children) throw cannotSet(path, `${key} holds more than a plain value`);
  if (existing) return splice(text, [{ start: existing.start, end: existing.end, text: quote(value) }]);
  const member = `${quote(key)}: ${quote(value)}`;
  if (object.children?.length) return splice(text, [addMember(text, object, member)]);
  const indent = /^[ \t]*/.exec(text.slice(object.start - columnAt(text, object.start)))?.[0] ?? "";
  const filled = `{\n${indent}${indent || "  "}${member}\n${indent}}`;
  return splice(text, [{ start: object.start, end: object.end, text: filled }]);
}

function setInDotenv(text: string, path: string, key: string, value: string): string {
  if (!/^[\w.-]+$/.test(key)) throw cannotSet(path, "a dotenv key may hold only letters, digits, `_`, `.` and `-`");
  const name = key.replaceAll(".", "\\.");
  // Only a quoted value can have a comment after it.
  const quoted = String.raw`(?:"(?:[^"\\]|\\.)*"|'[^']*')([ \t]*#.*)`;
  const line = new RegExp(String.raw`^([ \t]*(?:export[ \t]+)?${name}[ \t]*=[ \t]*)(?:${quoted}|.*)$`, "gm");
  if (text.search(line) < 0) return `${text}${key}=${spellDotenv(value, false)}\n`;
  return text.replace(
    line,
    (_whole, start: string, comment = "") => start + spellDotenv(value, comment !== "") + comment,
  );
}

function spellDotenv(value: string, mustQuote: boolean): string {
  if (!mustQuote && /^[\w.,:/+=@%-]*$/.test(value)) return value;
  if (!/['\r\n]/.test(value)) return `'${value}'`;
  return `"${value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n").replaceAll("\r", "\\r")}"`;
}

function cannotSet(path: string, reason: string): HlxError {
  return new HlxError("cannot-set", `Cannot set a value in ${path}: ${reason}.`, {
    file: path,
    hint: `Use \`hlx secret edit ${path}\`.`,
  });
}
