import { HlxError } from "../core/error.ts";
import type { SopsFormat } from "./detect.ts";
import type { Rule } from "./rules.ts";
import { isJsonObject } from "./sops/json.ts";
import { type Sealed, sealSops } from "./sops/seal.ts";
import { textOf } from "./text.ts";

/** A SOPS file in the format that `sops` expects of that name. */
export async function encryptSops(plaintext: Uint8Array, name: string, rule: Rule): Promise<Uint8Array> {
  return (await encryptAndReport(plaintext, name, rule)).bytes;
}

export async function encryptAndReport(plaintext: Uint8Array, name: string, rule: Rule): Promise<Sealed> {
  const sealed = await sealSops(plaintext, name, formatFor(name, plaintext), rule);
  const selective = Object.keys(rule.scope).find((setting) => setting.startsWith("encrypted_"));
  if (selective && sealed.encrypted === 0 && sealed.clear.length > 0) {
    throw new HlxError("nothing-encrypted", `The ${selective} in ${rule.origin} matches nothing in ${name}.`, {
      file: name,
      hint: "Every value would stay in the clear. Change the rule, or add one for this file above it.",
    });
  }
  return sealed;
}

function formatFor(name: string, plaintext: Uint8Array): SopsFormat {
  if (/\.ya?ml$/i.test(name)) return isJsonObject(textOf(plaintext)) && !isLoneData(plaintext) ? "json" : "yaml";
  if (/\.json$/i.test(name)) return "json";
  return /\.env$/i.test(name) ? "dotenv" : "binary";
}

/** Under any name but `.json`, this would be read back as a binary file. */
function isLoneData(json: Uint8Array): boolean {
  return Object.keys(JSON.parse(textOf(json))).join() === "data";
}
