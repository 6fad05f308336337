import { type Document, isAlias, isMap, isScalar, isSeq, visit } from "yaml";
import { unreadable } from "../errors.ts";
import { quote, type Splice, splice } from "../text.ts";
import { parseYaml } from "../yaml-source.ts";
import { readPlain, survivesUnquoted } from "./yaml-scalar.ts";

/**
 * Respells what SOPS would change or refuse, keeping what the file means. Scalars such as `007` and keys such
 * as `80` are quoted. Aliases are written out, because a ciphertext is valid under one path only.
 */
export function prepareYaml(text: string, name: string): string {
  const splices: Splice[] = [];
  for (const document of parseYaml(text, name)) {
    checkAliases(document, name);
    visit(document, {
      Alias(_key, alias): void {
        const [start = 0, end = 0] = alias.range ?? [];
        splices.push({ start, end, text: inline(alias, document) });
      },
      Scalar(key, { type, tag, source = "", range }): void {
        if (type !== "PLAIN" || tag || !range) return;
        const keeps = key === "key" ? readPlain(source)?.type === "str" : survivesUnquoted(source);
        if (!keeps) splices.push({ start: range[0], end: range[1], text: quote(source) });
      },
    });
  }
  return splice(text, splices);
}

function checkAliases(document: Document.Parsed, name: string): void {
  try {
    JSON.stringify(document.toJS({ maxAliasCount: 10_000 }));
  } catch {
    throw unreadable(name, "has a YAML alias that is undefined or contains itself");
  }
}

function inline(node: unknown, document: Document.Parsed): string {
  const spell = (child: unknown): string => inline(child, document);
  if (isAlias(node)) return spell(node.resolve(document));
  if (isSeq(node)) return `[${node.items.map(spell).join(", ")}]`;
  if (isMap(node)) {
    const spellKey = (key: unknown): string => (isScalar(key) && key.source === "<<" ? "<<" : quote(String(key)));
    return `{${node.items.map(({ key, value }) => `${spellKey(key)}: ${spell(value)}`).join(", ")}}`;
  }
  if (!isScalar(node)) return "null";
  const source = node.source ?? "";
  const isTyped = node.type === "PLAIN" && !node.tag && survivesUnquoted(source) && readPlain(source)?.type !== "str";
  return isTyped ? source || '""' : quote(source);
}
