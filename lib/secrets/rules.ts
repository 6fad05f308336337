import { readFile } from "node:fs/promises";
import { dirname, join, relative, resolve, sep } from "node:path";
import { parse } from "yaml";
import { isRecord } from "../core/data.ts";
import { codeOf, HlxError } from "../core/error.ts";
import { recipientsOf } from "./age.ts";
import { isNativeRecipient } from "./age-recipient.ts";
import { unreadable } from "./errors.ts";
import type { Keyring } from "./keyring.ts";
import { DEFAULT_SCOPE, goRegex, readScope, type Scope, SELECTORS } from "./sops/scope.ts";
import { textOf } from "./text.ts";

/** Whom to encrypt a file to, and which of its values. */
export interface Rule {
  /** age public keys. */
  recipients: string[];
  scope: Scope;
  /** Where the recipients came from, in words for a message. */
  origin: string;
}

type Fields = Record<string, unknown>;

/** Any other setting of a creation rule is taken to name keys, so that a kind new to SOPS is not dropped. */
const NOT_KEYS: string[] = [...SELECTORS, "mac_only_encrypted", "path_regex", "shamir_threshold", "aws_profile"];

/** The file that SOPS_CONFIG names or the nearest `.sops.yaml`, else SOPS_AGE_RECIPIENTS, else the user's own key. */
export async function ruleFor(path: string, keyring: Keyring): Promise<Rule> {
  const rule = await statedRule(path, keyring);
  if (rule.recipients.length > 0) return rule;
  const { identities, problems } = await keyring.ageKeys();
  const [own] = await recipientsOf(identities);
  if (own) return { recipients: [own], scope: rule.scope, origin: "your own key" };
  throw new HlxError("no-recipients", [`There is no key to encrypt ${path} to`, ...problems, ""].join(". ").trim(), {
    file: path,
    hint: "Run `hlx secret keygen`, or list age recipients in .sops.yaml.",
  });
}

/** Like `ruleFor`, but with no recipients where nobody has named any. */
export async function statedRule(path: string, keyring: Keyring): Promise<Rule> {
  const found = await creationRule(resolve(path), keyring.env().SOPS_CONFIG);
  const scope = found ? readScope(found.fields, found.config) : DEFAULT_SCOPE;
  const listed = found ? recipientsIn(found.fields, found.config, path) : [];
  const origin = found && listed.length > 0 ? found.config : "SOPS_AGE_RECIPIENTS";
  const recipients = [...new Set(listed.length > 0 ? listed : entriesOf(keyring.env().SOPS_AGE_RECIPIENTS))];
  if (recipients.some((recipient) => /AGE-SECRET-KEY/i.test(recipient))) {
    throw new HlxError("invalid-recipient", `${origin} holds a private key where a public key belongs.`, {
      hint: "Use the age1… key that `hlx secret keygen` prints.",
    });
  }
  const foreign = recipients.filter((recipient) => !isNativeRecipient(recipient));
  if (foreign.length > 0) throw unsupportedRecipients(path, origin, foreign);
  return { recipients, scope, origin };
}

export function unsupportedRecipients(path: string, origin: string, what: string[]): HlxError {
  const message = `hlx encrypts only to age keys, but for ${path}, ${origin} also asks for: ${what.join(", ")}`;
  return new HlxError("unsupported-recipient", message, {
    file: path,
    hint: "Write this file with `sops` (encrypt, edit, updatekeys, rotate). hlx can still deploy it.",
  });
}

async function creationRule(
  path: string,
  chosen: string | undefined,
): Promise<{ config: string; fields: Fields } | undefined> {
  const found = chosen ? await chosenConfig(chosen) : await nearestConfig(dirname(path));
  if (!found) return undefined;
  const { config, rules } = found;
  // As in SOPS, a rule sees the path below its own file's folder, or else the whole of it.
  const folder = join(dirname(resolve(config)), sep);
  const subject = (path.startsWith(folder) ? path.slice(folder.length) : path).replaceAll(sep, "/");
  const fields = rules.find((rule) => goRegex(String(rule.path_regex ?? ""), config).test(subject));
  return fields && { config, fields };
}

/** Falling back to another file would encrypt to recipients that nobody chose. */
async function chosenConfig(config: string): Promise<{ config: string; rules: Fields[] }> {
  const rules = await readRules(config);
  if (rules) return { config, rules };
  throw new HlxError("bad-setting", `SOPS_CONFIG names ${config}, which does not exist.`, {
    hint: "Correct it, or unset it to use the nearest .sops.yaml.",
  });
}

async function nearestConfig(folder: string): Promise<{ config: string; rules: Fields[] } | undefined> {
  const config = relative(".", join(folder, ".sops.yaml"));
  const rules = await readRules(config);
  if (rules) return { config, rules };
  return folder === dirname(folder) ? undefined : nearestConfig(dirname(folder));
}

async function readRules(config: string): Promise<Fields[] | undefined> {
  let content: unknown;
  try {
    content = parse(textOf(await readFile(config)), { merge: true, logLevel: "error", maxAliasCount: 10_000 });
  } catch (error) {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return undefined;
    throw unreadable(config, `cannot be read as YAML (${codeOf(error) ?? "bad alias"})`);
  }
  const rules = isRecord(content) ? (content.creation_rules ?? []) : (content ?? []);
  if (!Array.isArray(rules) || !rules.every(isRecord)) throw unreadable(config, "must hold a list of creation_rules");
  return rules;
}

function recipientsIn(rule: Fields, config: string, path: string): string[] {
  const { key_groups: groups = [], ...direct } = rule;
  if (groups !== null && (!Array.isArray(groups) || !groups.every(isRecord))) {
    throw unreadable(config, "must give key_groups as a list of groups");
  }
  if (groups && groups.length > 1) throw unsupportedRecipients(path, config, ["several key_groups (Shamir)"]);
  const collect = (group: Fields): string[] =>
    Object.entries(group).flatMap(([setting, value]) => {
      if (setting === "age") return entriesOf(value);
      if (setting === "merge" && Array.isArray(value) && value.every(isRecord)) return value.flatMap(collect);
      if (NOT_KEYS.includes(setting) || entriesOf(value).length === 0) return [];
      throw unsupportedRecipients(path, config, [setting]);
    });
  // As in SOPS, a key group replaces the keys beside it.
  return collect(groups?.[0] ?? direct);
}

function entriesOf(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(entriesOf);
  const entries = String(value ?? "").split(/[,\n]/);
  return entries.map((entry) => entry.trim()).filter(Boolean);
}
