import type * as Yaml from "yaml";
import { parseYamlDocuments } from "../../core/yaml-documents.ts";
import { asString } from "../convert.ts";
import type { Evaluation } from "../evaluation.ts";
import { invalid, unsupported } from "../fault.ts";
import { parseNumber } from "../number.ts";
import { normalize } from "../text.ts";
import { Mapping, Sequence, type Value } from "../value.ts";

/** Decodes as go-cty-yaml does. Scalars are typed here, since its rules are neither YAML 1.1's nor 1.2's. */
export function decodeYaml(run: Evaluation, text: string): Value {
  const yaml: typeof Yaml = require("yaml");
  run.charge(text.length);
  const [document, second] = parseYamlDocuments(text, { schema: "failsafe", uniqueKeys: false });
  // The two parsers do not refuse the same documents, so a refusal here proves nothing.
  if (!document || second || document.errors.length > 0 || document.contents === null)
    unsupported("this YAML, which may not be valid");
  const anchors = new Map<string, Value>();

  const read = (node: unknown): Value => {
    if (yaml.isAlias(node)) {
      return anchors.has(node.source) ? (anchors.get(node.source) ?? null) : invalid("An alias has no anchor");
    }
    if (!yaml.isScalar(node) && !yaml.isCollection(node)) return null;
    if (node.tag) unsupported("YAML tags");
    let value: Value;
    if (yaml.isMap(node)) value = readMap(node);
    else if (yaml.isSeq(node)) value = new Sequence(node.items.map(read));
    else value = node.type === "PLAIN" ? readPlain(String(node.value ?? "")) : normalize(String(node.value));
    if (node.anchor) anchors.set(node.anchor, value);
    return value;
  };

  const readMap = ({ items }: Yaml.YAMLMap): Value => {
    const entries = new Map<string, Value>();
    for (const pair of items) {
      const key = asString(read(pair.key));
      const value = read(pair.value);
      if (key !== "<<") {
        entries.set(key, value);
        continue;
      }
      if (!(value instanceof Mapping)) unsupported("this YAML merge");
      run.charge(value.entries.size);
      for (const [name, member] of value.entries) entries.set(name, member);
    }
    return new Mapping(entries);
  };

  return read(document.contents);
}

function readPlain(text: string): Value {
  if (/^(?:|~|null|Null|NULL)$/.test(text)) return null;
  if (/^(?:y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/.test(text)) return true;
  if (/^(?:n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/.test(text)) return false;
  if (/^[+-]?(?:0[xob][\da-f]+|\d+_[\d_.]*|\.inf|\.nan)$|^\d{4}-\d\d?-\d\d?(?:$|[t ])/i.test(text)) {
    unsupported("this YAML number or date");
  }
  return parseNumber(text) ?? normalize(text);
}
