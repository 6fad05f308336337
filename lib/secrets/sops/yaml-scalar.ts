import { typed, type Value } from "./value.ts";

const NULL = /^(?:|~|null|Null|NULL)$/;
const INTEGER = /^([-+]?)(0x[\da-f]+|0o[0-7]+|0b[01]+|0[0-7]*|[1-9]\d*)$/i;
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i;
const TIME = /^\d{4}-\d\d?-\d\d?(?:$|[Tt ]+\d\d?:\d\d?:\d)/;
const SPECIAL_FLOATS: Record<string, string> = { ".inf": "+Inf", "+.inf": "+Inf", "-.inf": "-Inf", ".nan": "NaN" };

/** An unquoted scalar as SOPS's YAML library types it. Null is nothing: SOPS neither encrypts nor hashes it. */
export function readPlain(text: string): Value | undefined {
  if (NULL.test(text)) return undefined;
  if (/^(?:true|True|TRUE)$/.test(text)) return typed("bool", "True");
  if (/^(?:false|False|FALSE)$/.test(text)) return typed("bool", "False");
  if (!/^[-+.\d]/.test(text)) return typed("str", text);
  const special = SPECIAL_FLOATS[text.toLowerCase()];
  if (special) return typed("float", special);
  if (TIME.test(text)) return typed("time", text.length <= 10 ? `${text}T00:00:00Z` : text);
  const bare = text.replaceAll("_", "");
  const [, sign, digits] = INTEGER.exec(bare) ?? [];
  if (digits) {
    // A leading zero means octal.
    const magnitude = BigInt(digits.replace(/^0(?=\d)/, "0o"));
    return typed("int", String(sign === "-" ? -magnitude : magnitude));
  }
  return FLOAT.test(bare) && Number.isFinite(Number(bare)) ? typed("float", bare) : typed("str", text);
}

/** Whether SOPS would print the unquoted scalar back as it is. `007`, `1.10` and `2024-01-01` would change. */
export function survivesUnquoted(text: string): boolean {
  const value = readPlain(text);
  switch (value?.type) {
    case "bool":
      return text === text.toLowerCase();
    case "int":
      return value.data.toString() === text && text.length <= 18;
    case "float":
      // Outside this range Go switches to an exponent.
      return String(Number(text)) === text && Math.abs(Number(text)) >= 1e-4 && Math.abs(Number(text)) < 1e6;
    case "time":
      return false;
    default:
      return true;
  }
}

export function spellFloat(text: string): string {
  return Object.keys(SPECIAL_FLOATS).find((spelling) => SPECIAL_FLOATS[spelling] === text) ?? text;
}
