import { HIDDEN } from "./secret.ts";

/** Shorter values turn up in ordinary text by chance, where hiding them would only hint at them. */
const SHORTEST = 4;
const SECRET_WORD =
  /passw(?:or)?d|passphrase|secret|token|credential|(?:api|access|private|master|license|encrypt(?:ion)?)[_.-]?key|(?:^|[^a-z])(?:pass|pwd|pw|auth|salt|dsn)(?:$|[^a-z])|[_.-]key(?:$|\])/i;
/** Settings of Nomad's own that only sound secret. */
const NOMAD_SETTING = /^(SecretsMB|auth_method|token_locality|token_name_format|max_token_ttl)$/;
const URL_PASSWORD = /(:\/\/[^\s/:@]{0,200}:)([^\s/]{1,500})@/g;
const ASSIGNMENT = /(?<![\w.-])([\w.-]{2,80})(["']?[ \t]*[:=][ \t]*)("(?:[^"\\\n]|\\.)*"|'[^'\n]*'|(?=\S))/g;
const FLAG = /(?<!\S)(--?[a-z][\w.-]{1,80})([ \t]+)("(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[^\s-]\S*)/gi;
const AUTHORIZATION = /\b(Bearer|Basic) +[\w.~+/=-]{8,}/g;
/** A value that is looked up at run time names a secret without holding it. */
const REFERENCE = /^["']?(?:\{\{.*\}\}|\$\{[^}]*\}|\$\w+)["']?,?\s*$/;

export function looksSecret(name: string): boolean {
  return SECRET_WORD.test(name) && !NOMAD_SETTING.test(name);
}

/**
 * Searches text for known secret values, values under secret-looking names, and passwords in URLs. It is the fallback:
 * the first defence is to trace each secret from its source to the fields that it ends up in.
 */
export class Masker {
  /** Values that are not yet in `#byStart`. They are indexed on first use, which a quiet plan never makes. */
  readonly #unindexed: string[] = [];
  readonly #names = new Set<string>();
  /** Known values by their first characters, so that masking costs the same for any number of them. */
  readonly #byStart = new Map<string, Set<string>>();

  add(values: Iterable<string>): void {
    for (const value of values) this.#unindexed.push(value);
  }

  addNames(names: string[]): void {
    for (const name of names) if (name !== "") this.#names.add(name);
  }

  /** Hides the names that come from secrets, in one of hlx's own messages. */
  names(message: string): string {
    let result = message;
    for (const name of [...this.#names].sort((a, b) => b.length - a.length)) {
      result = result.replace(new RegExp(`(?<!\\w)${RegExp.escape(name)}(?!\\w)`, "g"), HIDDEN);
    }
    return result;
  }

  /** Free text, such as a message or a log. It keeps the number of lines. */
  text(text: string): string {
    let insideKey = false;
    return this.known(text)
      .split("\n")
      .map((line) => {
        const hidden = insideKey && !line.includes("-----END");
        if (line.includes("PRIVATE KEY-----")) insideKey = !line.includes("-----END");
        return hidden ? HIDDEN : maskAssignments(line);
      })
      .join("\n");
  }

  /** The value of a named field. */
  field(name: string, value: string): string {
    if (value === "" || value === "true" || value === "false") return value;
    return looksSecret(name) && !REFERENCE.test(value) ? HIDDEN : this.text(value);
  }

  /** Hides known values only, for text whose wording must survive. */
  known(text: string): string {
    this.#indexNewValues();
    if (this.#byStart.size === 0) return text;
    let result = "";
    let hiddenUntil = 0;
    for (let at = 0; at < text.length; at++) {
      const wasHiding = at < hiddenUntil;
      for (const value of this.#byStart.get(text.slice(at, at + SHORTEST)) ?? []) {
        if (text.startsWith(value, at)) hiddenUntil = Math.max(hiddenUntil, at + value.length);
      }
      // Overlapping secrets become one HIDDEN. Line breaks survive, and each hidden line gets its own.
      if (at >= hiddenUntil) result += text[at];
      else if (text[at] === "\n") result += `\n${at + 1 < hiddenUntil ? HIDDEN : ""}`;
      else if (!wasHiding) result += HIDDEN;
    }
    return result;
  }

  #indexNewValues(): void {
    for (const value of this.#unindexed.splice(0)) {
      if (value === "true" || value === "false" || value.trim().length < SHORTEST) continue;
      this.#index(value);
      for (const member of membersOfJson(value)) this.#index(member);
    }
  }

  #index(value: string): void {
    for (const form of formsOf(value))
      this.#byStart.getOrInsertComputed(form.slice(0, SHORTEST), () => new Set()).add(form);
  }
}

/** The longer strings inside a value that is a JSON document. A program may print any one of them. */
function membersOfJson(value: string): string[] {
  if (!/^\s*[[{]/.test(value)) return [];
  const members: string[] = [];
  try {
    JSON.parse(value, (_key, member: unknown) => {
      if (typeof member === "string" && member.trim().length >= 2 * SHORTEST) members.push(member);
      return member;
    });
  } catch {
    return [];
  }
  return members;
}

/** The spellings that a value takes on its way through JSON, URLs, base64 and line-by-line output. */
function formsOf(value: string): string[] {
  if (/^[\w.-]+$/.test(value)) return [value, btoa(value)];
  const lines = value.split("\n").map((line) => line.trim());
  const json = JSON.stringify(value).slice(1, -1);
  return [
    value.trim(),
    json,
    // Go's JSON encoder spells these by their codes.
    json.replace(/[&<>]/g, (sign) => `\\u00${sign.charCodeAt(0).toString(16)}`),
    encodeURIComponent(value.toWellFormed()),
    Buffer.from(value).toString("base64"),
    ...lines.filter((line) => line.length >= 2 * SHORTEST),
  ];
}

function maskAssignments(line: string): string {
  const text = line
    .replace(URL_PASSWORD, (all, head: string, password: string) =>
      REFERENCE.test(password) ? all : `${head}${HIDDEN}@`,
    )
    .replace(AUTHORIZATION, `$1 ${HIDDEN}`)
    .replace(FLAG, (all, flag: string, gap: string, value: string) =>
      looksSecret(flag) && !REFERENCE.test(value) ? flag + gap + HIDDEN : all,
    );
  let result = "";
  let from = 0;
  for (const match of text.matchAll(ASSIGNMENT)) {
    const [, name = "", sign = "", quoted = ""] = match;
    const start = match.index + name.length + sign.length;
    // Without quotes there is no telling where the value ends.
    const value = quoted || text.slice(start);
    if (start < from || !looksSecret(name) || REFERENCE.test(value)) continue;
    result += text.slice(from, start) + HIDDEN;
    from = start + value.length;
  }
  return result + text.slice(from);
}
