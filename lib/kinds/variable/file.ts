import { type Data, isRecord } from "../../core/data.ts";
import { HlxError } from "../../core/error.ts";
import { parseJson, parseYaml } from "../../core/parse-data.ts";
import { parseDotenv } from "../../folder/dotenv.ts";
import { Fields } from "../../folder/fields.ts";
import { plainName } from "../../folder/source.ts";
import { lineAt } from "../../folder/text.ts";
import { parseHcl1 } from "../../hcl/hcl1.ts";
import { LEDGER_ROOT } from "../../ledger/storage.ts";
import type { Items } from "../../nomad/api/variables.ts";

export type Format = "hcl" | "json" | "yaml" | "dotenv";

export interface VariableFile {
  path?: string;
  namespace?: string;
  items: Items;
  /** Where the path is set. */
  line?: number;
}

const MAX_BYTES = 65_536;
const ENDING = /(?:\.nv)?\.(hcl|json|ya?ml|env|dotenv)$/i;
const UNDER_VARIABLES = /(?:^|\/)variables\/(.*)/i;
/** What `nomad var get -out json` prints beside the items. */
const WRAPPER = /^(items|path|namespace|lock|(create|modify)_?(index|time))$/i;

/** The format of a variable file, going by its name and place. Undefined for any other file. */
export function formatOf(file: string, name: string = plainName(file).toLowerCase()): Format | undefined {
  const [ending = "", type] = ENDING.exec(name) ?? [];
  if (!type) return undefined;
  const isMarkedByName = ending.startsWith(".nv.");
  const isMarkedByPlace = type !== "hcl" && UNDER_VARIABLES.test(file);
  if (!isMarkedByName && !isMarkedByPlace) return undefined;
  if (type === "hcl" || type === "json") return type;
  return type.startsWith("y") ? "yaml" : "dotenv";
}

/** The path that a file's place gives: `variables/nomad/jobs/web.sops.yaml` is `nomad/jobs/web`. */
export function pathByPlace(file: string): string {
  const below = UNDER_VARIABLES.exec(file)?.[1] ?? file;
  return below.slice(0, below.lastIndexOf("/") + 1) + plainName(file).replace(ENDING, "");
}

export function parseVariableFile(format: Format, text: string): VariableFile {
  switch (format) {
    case "hcl":
      return fromHcl(text);
    case "dotenv":
      return { items: parseDotenv(text) };
    case "yaml":
      return fromData(parseYaml(text, true) ?? {}, text);
    case "json":
      return fromData(parseJson(text, keepSpelling), text);
  }
}

/** A JSON reviver that keeps numbers and booleans as the text that was written, so `1.10` stays `1.10`. */
function keepSpelling(_key: string, value: unknown, context?: { source?: string }): unknown {
  return typeof value === "number" || typeof value === "boolean" ? (context?.source ?? String(value)) : value;
}

function fromHcl(text: string): VariableFile {
  const tree = parseHcl1(text);
  const fields = new Fields(tree);
  if (!fields.has("items")) {
    const flat = new Fields({ ...tree, attributes: {}, blocks: [{ ...tree, type: "items" }] });
    // A file with a path but no items has lost its items, or misspelt them.
    const items = tree.blocks.length > 0 || fields.has("path") ? undefined : flat.stringMap("items");
    flat.finish("lenient");
    return { items: items ?? {} };
  }
  const read = {
    path: fields.string("path"),
    namespace: fields.string("namespace"),
    items: fields.stringMap("items") ?? {},
  };
  for (const key of ["create_index", "modify_index", "create_time", "modify_time"]) fields.raw(key);
  // As in `nomad var put`: a misspelt `namespace` must not send the secret to another.
  fields.finish();
  return { ...read, line: fields.lineOf("path") };
}

export function fromData(data: Data, text: string): VariableFile {
  if (!isRecord(data))
    throw new HlxError("invalid", "A variable file must be a map of keys to values.", {
      line: 1,
      hint: "If it is not for Nomad, list it in .hlxignore.",
    });
  const lineOf = (key: string): number | undefined => {
    const start = new RegExp(String.raw`^[ \t{]*["']?${RegExp.escape(key.trimStart())}["']?[ \t]*:`, "m");
    const offset = key.trim() === "" ? -1 : text.search(start);
    return offset < 0 ? undefined : lineAt(text, offset);
  };
  const strings = (map: Record<string, Data>): Items => {
    const key = Object.keys(map).find((each) => typeof map[each] !== "string");
    if (key === undefined) return map as Items;
    throw new HlxError(
      "invalid",
      `The value of "${key}" is not text. A variable's items cannot be lists, maps or null.`,
      {
        line: lineOf(key),
        hint: "Quote the value, or put the items under `items`, beside `path` and `namespace`.",
      },
    );
  };
  const keyFor = (name: string): string => Object.keys(data).find((key) => key.toLowerCase() === name) ?? name;
  const items = data[keyFor("items")];
  if (!isRecord(items)) return { items: strings(data) };
  const stray = Object.keys(data).find((key) => !WRAPPER.test(key));
  if (stray !== undefined) {
    throw new HlxError("unknown-key", `Unknown key "${stray}" beside items.`, {
      line: lineOf(stray),
      hint: "Only path and namespace belong there. Indent it under items to make it an item.",
    });
  }
  const { path, namespace } = strings({ path: data[keyFor("path")] ?? "", namespace: data[keyFor("namespace")] ?? "" });
  return { path, namespace, items: strings(items), line: keyFor("path") in data ? lineOf(keyFor("path")) : undefined };
}

/** Whether a flat map of items is all that is left of a file with `path` and `items`, cut off before its first item. */
export function isBareHeader({ path, items }: VariableFile): boolean {
  return path === undefined && Object.keys(items).every((key) => WRAPPER.test(key));
}

export function checkPath(path: string, line?: number): void {
  const fail = (why: string, hint: string): never => {
    throw new HlxError("variable-path", `"${path}" cannot be a variable's path: ${why}.`, { line, hint });
  };
  if (!/^[\w~/-]{1,128}$/.test(path))
    fail("Nomad allows up to 128 letters, digits and -_~/", "Rename the file, or set `path` in it.");
  if (/^\/|\/\/|\/$/.test(path)) fail("it has an empty part", "Remove the extra slash.");
  if (path.startsWith(LEDGER_ROOT)) fail(`${LEDGER_ROOT} holds hlx's ledgers`, "Choose another path.");
  if (/^nomad(\/|$)/.test(path) && !/^nomad\/((jobs|sentinel)(\/|$)|job-templates\/[^/]+$)/.test(path)) {
    fail("Nomad reserves nomad/", "Use nomad/jobs/JOB, or a path outside nomad/.");
  }
}

export function sizeOf(items: Items): number {
  return Object.entries(items).reduce(
    (sum, [key, value]) => sum + Buffer.byteLength(key) + Buffer.byteLength(value),
    0,
  );
}

export function checkItems(items: Items): void {
  if (Object.keys(items).length === 0) {
    throw new HlxError("variable-empty", "This variable has no items, and Nomad refuses an empty one.", {
      hint: "Add an item. To purge the variable, delete the file.",
    });
  }
  const size = sizeOf(items);
  if (size <= MAX_BYTES) return;
  throw new HlxError("variable-size", `Its keys and values take ${size} bytes; Nomad allows ${MAX_BYTES}.`, {
    hint: "Split it into several variables.",
  });
}

/** Throws if `text` would not load as the variable file at `path`. Does nothing for other files. */
export function checkVariableText(path: string, text: string): void {
  const format = formatOf(path.replaceAll("\\", "/"));
  if (!format) return;
  const read = parseVariableFile(format, text.replace(/^\uFEFF/, "").replaceAll("\r\n", "\n"));
  if (read.path) checkPath(read.path, read.line);
  checkItems(read.items);
}
