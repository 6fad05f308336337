import { digestOf } from "../../core/digest.ts";
import { HlxError } from "../../core/error.ts";
import type { Finding } from "../../core/finding.ts";
import type { DesiredObject } from "../../folder/desired.ts";
import { Fields } from "../../folder/fields.ts";
import type { Source } from "../../folder/source.ts";
import type { Capability } from "../../nomad/api/volumes.ts";

/** Text that suggests a volume spec. A job can hold it too. */
const MENTION = /\b(type"?\s*[=:]\s*"(csi|host)"|plugin_id"?\s*[=:])/i;
/** The same, where only a top-level key would stand. Such a file must load. */
const TOP_LEVEL = /^[ \t]{0,2}"?(type"?\s*[=:]\s*"(csi|host)"|plugin_id"?\s*[=:])/im;

export const VOLUME_FILES = { files: /\.(hcl|volume|json)$/i, jsonKeys: ["plugin_id", "pluginid", "capability"] };

/** The fields of a volume spec of this type, or undefined for any other file. */
export function volumeFields(source: Source, type: "csi" | "host"): Fields | undefined {
  const { name } = source;
  if (!/\.(hcl|volume|json)$/.test(name) || name.includes(".nv.") || source.isCiphertext) return undefined;
  const byName = /\.volume(\.hcl|\.json)?$/.test(name);
  if (!byName && !source.mentions(MENTION)) return undefined;
  const isVariableFile = name.endsWith(".json") && source.isUnder(/^variables$/i);
  if (isVariableFile) return undefined;
  let fields: Fields;
  try {
    fields = new Fields(source.spec());
  } catch (error) {
    if (byName || source.mentions(TOP_LEVEL)) throw error;
    return undefined;
  }
  const found = fields.string("type")?.toLowerCase();
  if (found === "csi" || found === "host") return found === type ? fields : undefined;
  const byContent = fields.has("plugin_id") && (fields.has("id") || fields.has("name"));
  if (!byName && !byContent) return undefined;
  throw new HlxError("invalid", 'A volume spec needs type = "csi" or type = "host".', { line: fields.lineOf("type") });
}

const ACCESS_MODES = {
  csi: [
    "single-node-reader-only",
    "single-node-writer",
    "multi-node-reader-only",
    "multi-node-single-writer",
    "multi-node-multi-writer",
  ],
  host: ["single-node-reader-only", "single-node-writer", "single-node-single-writer", "single-node-multi-writer"],
};

export function capabilitiesOf(fields: Fields, type: "csi" | "host"): Capability[] {
  return fields.blocks("capability").map((block) => {
    if (!block.has("access_mode") || !block.has("attachment_mode"))
      block.fault("A capability needs access_mode and attachment_mode.");
    return {
      AccessMode: block.oneOf("access_mode", ACCESS_MODES[type]) ?? "",
      AttachmentMode: block.oneOf("attachment_mode", ["file-system", "block-device"]) ?? "",
    };
  });
}

/** Order makes no difference to Nomad. */
export function describeCapabilities(capabilities: Capability[] | null): string[] {
  return [
    ...new Set((capabilities ?? []).map(({ AccessMode, AttachmentMode }) => `${AccessMode} ${AttachmentMode}`)),
  ].sort();
}

const PREFIXES = "kmgtpe";

/** Bytes, as Nomad's CLI reads them: `G` and `GB` are decimal, `Gi` and `GiB` binary. */
export function capacityOf(fields: Fields, name: string): number {
  const text = fields.string(name)?.replaceAll(",", "").trim();
  if (!text) return 0;
  const [, number, prefix = "", binary] = /^(\d+\.?\d*|\.\d+)\s*(?:([kmgtpe])(i)?)?b?$/i.exec(text) ?? [];
  if (number === undefined) return fields.fault(`${name} must be a size such as "10GiB".`, name) ?? 0;
  const base = binary ? 1024 : 1000;
  const power = prefix ? PREFIXES.indexOf(prefix.toLowerCase()) + 1 : 0;
  return Math.floor(Number(number) * base ** power);
}

/** In the largest unit that is exact, so that two sizes never look alike. */
export function formatCapacity(bytes: number): string | undefined {
  for (let power = PREFIXES.length; bytes > 0 && power > 0; power--) {
    const prefix = PREFIXES[power - 1]?.toUpperCase();
    if (bytes % 1024 ** power === 0) return `${bytes / 1024 ** power}${prefix}iB`;
    if (bytes % 1000 ** power === 0) return `${bytes / 1000 ** power}${prefix}B`;
  }
  return bytes > 0 ? `${bytes}B` : undefined;
}

/** Ends the reading of a spec. Nomad's CLI drops unknown keys in silence, which hides typos; here they are warnings. */
export function finishSpec(
  source: Source,
  fields: Fields,
): Pick<DesiredObject, "file" | "line" | "digest" | "findings"> {
  fields.finish("lenient");
  const findings = fields.unknown().map(
    ({ code, message, place }): Finding => ({
      severity: "warning",
      code,
      message: `${message} It is ignored.`,
      ...place,
    }),
  );
  return { file: source.file, line: fields.lineOf("type"), digest: digestOf(source.digested), findings };
}
