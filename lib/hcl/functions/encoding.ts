import { asString } from "../convert.ts";
import { invalid, unsupported } from "../fault.ts";
import { decodeJson, encodeJson } from "../json.ts";
import { decodeUtf8 } from "../text.ts";
import { Mapping, Sequence, type Type, type Value } from "../value.ts";
import { type Builtin, fixed } from "./builtin.ts";
import { decodeYaml } from "./yaml.ts";

const UUID_NAMESPACES = new Map([
  ["dns", "6ba7b810-9dad-11d1-80b4-00c04fd430c8"],
  ["url", "6ba7b811-9dad-11d1-80b4-00c04fd430c8"],
  ["oid", "6ba7b812-9dad-11d1-80b4-00c04fd430c8"],
  ["x500", "6ba7b814-9dad-11d1-80b4-00c04fd430c8"],
]);

export const ENCODING_FUNCTIONS: Record<string, Builtin> = {
  base64decode: fixed((text) => decodeBase64(asString(text))),
  base64encode: fixed((text) => Buffer.from(asString(text)).toString("base64")),
  csvdecode: fixed((text) => decodeCsv(asString(text))),
  jsondecode: fixed((text) => decodeJson(asString(text))),
  jsonencode: fixed(encodeJson),
  md5: hash("md5"),
  sha1: hash("sha1"),
  sha256: hash("sha256"),
  sha512: hash("sha512"),
  urlencode: fixed((text) => encodeQuery(asString(text))),
  uuidv5: fixed((namespace, name) => uuidV5(asString(namespace), asString(name))),
  yamldecode: { min: 1, max: 1, looks: "deep", run: ([text = null], run) => decodeYaml(run, asString(text)) },
};

function hash(algorithm: "md5" | "sha1" | "sha256" | "sha512"): Builtin {
  return fixed((text) => new Bun.CryptoHasher(algorithm).update(asString(text)).digest("hex"));
}

function decodeBase64(text: string): string {
  const compact = text.replace(/[\r\n]/g, "");
  if (compact.length % 4 !== 0 || !/^[A-Za-z0-9+/]*={0,2}$/.test(compact)) invalid("This is not valid Base64");
  return decodeUtf8(Buffer.from(compact, "base64")) ?? invalid("The decoded bytes are not UTF-8 text");
}

function encodeQuery(text: string): string {
  return encodeURIComponent(text.toWellFormed())
    .replace(/[!'()*]/g, (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`)
    .replaceAll("%20", "+");
}

function uuidV5(namespace: string, name: string): string {
  const hex = (UUID_NAMESPACES.get(namespace) ?? namespace).replaceAll("-", "");
  if (!/^[0-9a-f]{32}$/i.test(hex)) unsupported("this UUID namespace");
  const bytes = new Bun.CryptoHasher("sha1").update(Buffer.from(hex, "hex")).update(name).digest();
  // The version and the variant, as in RFC 4122.
  bytes.writeUInt8((bytes.readUInt8(6) & 0x0f) | 0x50, 6);
  bytes.writeUInt8((bytes.readUInt8(8) & 0x3f) | 0x80, 8);
  return bytes.toString("hex", 0, 16).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

function decodeCsv(text: string): Value {
  const [header = invalid("The header line is missing"), ...rows] = readRecords(text.replaceAll("\r\n", "\n"));
  if (new Set(header).size < header.length) invalid("Two columns have the same name");
  const records = rows.map((row) => {
    if (row.length !== header.length) invalid("A line has the wrong number of fields");
    return new Mapping(new Map(header.map((name, at) => [name, row[at] ?? ""])));
  });
  const type: Type = { kind: "object", attributes: new Map(header.map((name) => [name, "string"])) };
  return new Sequence(records, "list", type);
}

function readRecords(text: string): string[][] {
  const field = /(?:"([^"]*(?:""[^"]*)*)"|([^",\n]*))(,|\n|$)/y;
  const records: string[][] = [];
  let record: string[] = [];
  while (field.lastIndex < text.length || record.length > 0) {
    const [whole, quoted, bare = "", ending] = field.exec(text) ?? invalid("A quote is out of place");
    if (whole === "\n" && record.length === 0) continue;
    record.push(quoted?.replaceAll('""', '"') ?? bare);
    if (ending === ",") continue;
    records.push(record);
    record = [];
  }
  return records;
}
