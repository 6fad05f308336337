import { type Data, isRecord } from "../../core/data.ts";
import { digestOf } from "../../core/digest.ts";
import { HlxError } from "../../core/error.ts";
import { parseJson, parseYaml } from "../../core/parse-data.ts";
import { parseSimpleYaml } from "../../core/simple-yaml.ts";
import type { DesiredObject, LoadContext } from "../../folder/desired.ts";
import type { Source } from "../../folder/source.ts";
import type { Items } from "../../nomad/api/variables.ts";
import { looksSecret } from "../../secrets/mask.ts";
import { Secret } from "../../secrets/secret.ts";
import { closingMetadataAt } from "../../secrets/sops/closing-metadata.ts";
import { inNamespace } from "../shared/common.ts";
import {
  checkItems,
  checkPath,
  type Format,
  formatOf,
  fromData,
  isBareHeader,
  parseVariableFile,
  pathByPlace,
  type VariableFile,
} from "./file.ts";
import { cutShortWarnings, literalInputWarnings } from "./warnings.ts";

export interface VariableSpec {
  /** Undefined while the file is encrypted, and when there is no file. */
  items?: Secret<Items>;
  /** Undefined when even the names are encrypted. */
  keys?: string[];
  /** No file declares it: only the keys that are delivered into it belong to the project. */
  partial?: boolean;
  /** Its file is encrypted, or marked as sensitive. */
  encrypted?: boolean;
}

/** What the cache keeps of an encrypted file: only what anyone can see in it without the key. It keeps no other file. */
interface Unopened {
  object: Omit<DesiredObject<VariableSpec>, "encrypted">;
  guessed: boolean | undefined;
}

const CIPHERTEXT = /^\s*(ENC\[AES256_GCM,data:|\$ANSIBLE_VAULT;1\.\d;AES256|-----BEGIN AGE ENCRYPTED FILE-----)/;

export function identifyVariable(source: Source, context: LoadContext): DesiredObject<VariableSpec>[] | undefined {
  const format = formatOf(source.file, source.name) ?? (isItemsHcl(source) ? "hcl" : undefined);
  if (!format) return undefined;
  const { cache } = context;
  const cached = source.isDecrypted ? undefined : cache?.get<Unopened>("variable", source);
  if (cached) return [{ ...cached.object, encrypted: { sources: [source], guessed: cached.guessed } }];

  const variable = readVariable(source, format, context);
  const { encrypted, ...object } = variable;
  if (encrypted) cache?.set("variable", source, { object, guessed: encrypted.guessed } satisfies Unopened);
  return [variable];
}

function readVariable(source: Source, format: Format, context: LoadContext): DesiredObject<VariableSpec> {
  const { file } = source;
  const read = source.isCiphertext ? visiblePart(source, format) : parseVariableFile(format, source.text());
  const byPlace = pathByPlace(file);
  const path = read?.path || byPlace;
  const namespace = read?.namespace || context.namespace;
  const line = read?.line;
  const object = {
    address: `variable/${namespace}/${path}`,
    file,
    line,
    // The file's place and the default namespace can decide the address, which a run without the key cannot see.
    digest: source.encryption ? digestOf(source.digested, byPlace, context.namespace) : digestOf(source.digested),
    dependencies: [inNamespace(namespace)],
  };
  if (source.isCiphertext || !read) {
    const guessed = !read || read.path === "" || read.namespace === "";
    if (!guessed) checkPath(path, line);
    const spec = { keys: read && Object.keys(read.items), encrypted: true };
    return { ...object, spec, encrypted: { sources: [source], guessed } };
  }
  checkPath(path, line);
  checkItems(read.items);
  const values = Object.values(read.items);
  if (values.some((value) => CIPHERTEXT.test(value))) {
    throw new HlxError("ciphertext", "One of its values is still ciphertext, which hlx will not deploy.", {
      hint: "Decrypt that value, then encrypt the whole file with `hlx secret encrypt`.",
    });
  }
  const spec = {
    items: new Secret(read.items),
    keys: Object.keys(read.items),
    encrypted: source.isSecret,
  };
  const mayBeCutShort = format !== "dotenv" && isBareHeader(read);
  const findings = [
    ...(mayBeCutShort ? cutShortWarnings(read.items, path) : []),
    ...literalInputWarnings(read.items, source.isSecret),
  ];
  return { ...object, spec, secrets: new Secret(secretValues(read.items, source.isSecret)), mayBeCutShort, findings };
}

/** The values to search other output for. A plain `retries: 3` is no secret, and must not hide a 3 elsewhere. */
export function secretValues(items: Items, isSecretFile: boolean): string[] {
  return Object.entries(items).flatMap(([key, value]) => (isSecretFile || looksSecret(key) ? value : []));
}

export function secretsInVariable(data: Data): string[] {
  return secretValues(fromData(data, "").items, true);
}

function isItemsHcl(source: Source): boolean {
  return source.name.endsWith(".hcl") && source.isUnder(/^variables$/i) && source.mentions(/^items\s*(?:=\s*)?\{/m);
}

/** What SOPS and inline vault values leave readable. A path or namespace that is encrypted comes back as "". */
function visiblePart(source: Source, format: Format): VariableFile | undefined {
  const { encryption } = source;
  try {
    if (encryption?.scheme === "sops" && encryption.format === "dotenv") {
      const keys = source.text().match(/^(?!sops_)[^\s#=]+(?==)/gm) ?? [];
      return { items: Object.fromEntries(keys.map((key) => [key, ""])) };
    }
    if (encryption?.scheme !== "vault-inline" && (encryption?.scheme !== "sops" || encryption.format === "binary"))
      return undefined;
    const data = format === "json" ? parseJson(source.text()) : visibleYaml(source.text());
    if (!isRecord(data)) return undefined;
    const { sops: _metadata, ...rest } = data;
    // Reading JSON again turns its numbers and booleans into text. In YAML they are text already.
    const { path, namespace, items } =
      format === "json" ? parseVariableFile("json", JSON.stringify(rest)) : fromData(rest, "");
    const unlessEncrypted = (value: string | undefined): string | undefined =>
      /^(ENC\[|\$ANSIBLE_VAULT)/.test(value ?? "") ? "" : value || undefined;
    return { path: unlessEncrypted(path), namespace: unlessEncrypted(namespace), items };
  } catch (error) {
    // Decrypting it will say what is wrong.
    if (error instanceof HlxError) return undefined;
    throw error;
  }
}

function visibleYaml(text: string): Data {
  return parseSimpleYaml(text.slice(0, closingMetadataAt(text))) ?? parseYaml(text.replaceAll("!vault", ""), true);
}
