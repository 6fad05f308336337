// Levant's variable files. Each format gives its own Go types, and templates depend on them.
import type { Document, Node as YamlNode } from "yaml";
import { parseYamlDocuments } from "../../core/yaml-documents.ts";
import { findAttribute } from "../../hcl/ast.ts";
import { evaluateConstant } from "../../hcl/document.ts";
import { parseHcl } from "../../hcl/parse.ts";
import type { Value } from "../../hcl/value.ts";
import { decodeJson } from "../go/json.ts";
import { fitsInt64, parseFloat64, parsePrefixedInteger } from "../go/strconv.ts";
import { ANY, type GoKey, GoList, GoMap, type GoValue, SizedInt } from "../go/value.ts";
import type { VarFile } from "../inputs.ts";

/** What Levant reads when it is given no variable file. */
export const DEFAULT_VAR_FILES = ["levant.yaml", "levant.yml", "levant.json", "levant.tf"];

/** A template can change a map, so each use gets a value of its own. */
type Reader = (name: string) => GoValue;
const READERS = new WeakMap<VarFile, Reader>();

/** The defaults of a Terraform file's `variable` blocks. */
export function readTerraformVariables(text: string): Map<string, Value> {
  const blocks = parseHcl(text).blocks.filter(({ type }) => type === "variable");
  return new Map(
    blocks.map(({ labels, body }) => {
      const initial = findAttribute(body, "default");
      return [labels[0] ?? "", initial ? evaluateConstant(initial.expression, text) : null];
    }),
  );
}

/** A variable as Levant reads it from YAML or JSON. Undefined for any other format. The file must be well formed. */
export function readNative(file: VarFile, name: string): GoValue {
  if (!/\.(ya?ml|json)$/.test(file.name)) return undefined;
  const reader = READERS.get(file) ?? (file.name.endsWith(".json") ? jsonReader : yamlReader)(file.text());
  READERS.set(file, reader);
  return reader(name);
}

function jsonReader(text: string): Reader {
  const members = new Map(Object.entries(JSON.parse(text) as object));
  return (name) => (members.has(name) ? decodeJson(JSON.stringify(members.get(name))) : undefined);
}

function yamlReader(text: string): Reader {
  const yaml = require("yaml") as typeof import("yaml");
  const document: Document = parseYamlDocuments(text, { schema: "failsafe" })[0] ?? new yaml.Document();
  const resolve = (node: unknown): unknown => (yaml.isAlias(node) ? node.resolve(document) : node);

  /** A mapping's pairs, with those that `<<` brings in. A later pair beats an earlier one. */
  const pairsOf = (node: unknown): [YamlNode, unknown][] => {
    if (yaml.isSeq(node)) return node.items.toReversed().flatMap((item) => pairsOf(resolve(item)));
    if (!yaml.isMap(node)) return [];
    return node.items.flatMap(({ key, value }): [YamlNode, unknown][] =>
      yaml.isScalar(key) && key.source === "<<" ? pairsOf(resolve(value)) : [[key as YamlNode, value]],
    );
  };
  const convert = (given: unknown): GoValue => {
    const node = resolve(given);
    if (yaml.isSeq(node)) return new GoList(node.items.map(convert));
    if (yaml.isMap(node)) {
      const entries = pairsOf(node).map(([key, value]): [GoKey, GoValue] => [keyOf(convert(key)), convert(value)]);
      return new GoMap(new Map(entries), ANY, ANY);
    }
    if (!yaml.isScalar(node)) return null;
    const written = node.source ?? "";
    if (node.tag?.endsWith(":float")) return parseFloat64(written) ?? written;
    const isText = node.tag ? node.tag.endsWith(":str") : node.type !== "PLAIN";
    return isText ? written : resolveScalar(written);
  };

  const top = new Map(pairsOf(document.contents).map(([key, value]) => [String(key), value]));
  return (name) => (top.has(name) ? convert(top.get(name)) : undefined);
}

function keyOf(key: GoValue): GoKey {
  return typeof key === "object" || key === undefined ? "" : key;
}

/** Levant's YAML is version 1.1, in which `no` is false and `010` is 8. */
function resolveScalar(text: string): GoValue {
  if (/^(|~|null|Null|NULL)$/.test(text)) return null;
  if (/^([yY]|yes|Yes|YES|true|True|TRUE|on|On|ON)$/.test(text)) return true;
  if (/^([nN]|no|No|NO|false|False|FALSE|off|Off|OFF)$/.test(text)) return false;
  if (/^([+-]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/.test(text)) return parseFloat64(text.replace(".", ""));
  if (!/^[+-]?[\d.]/.test(text)) return text;
  const digits = text.replaceAll("_", "");
  const integer = parsePrefixedInteger(digits);
  if (fitsInt64(integer)) return integer;
  if (integer !== undefined && BigInt.asUintN(64, integer) === integer) return new SizedInt("uint64", integer);
  return parseFloat64(digits) ?? text;
}
