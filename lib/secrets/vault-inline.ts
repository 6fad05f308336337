import { isUtf8 } from "node:buffer";
import { isPair, isScalar, isSeq, type Node, type Scalar, visit } from "yaml";
import { damaged, unreadable } from "./errors.ts";
import type { Keyring } from "./keyring.ts";
import { columnAt, lineAt, quote, type Splice, splice, withFinalNewline } from "./text.ts";
import { type OpenVault, openVault, sealVault } from "./vault.ts";
import { parseYaml, replaceScalar, type Spelling } from "./yaml-source.ts";

const TAG = /^!vault(?:-encrypted)?$/;

interface Found {
  node: Scalar.Parsed;
  /** Keys and list positions, from the top. */
  path: string;
}

interface InlineValue extends Found, OpenVault {}

export interface InlineVault {
  text: string;
  values: InlineValue[];
}

export async function openInlineVault(source: string, name: string, keyring: Keyring): Promise<InlineVault> {
  const text = withFinalNewline(source);
  let scalars: Found[];
  try {
    scalars = scalarsOf(text, name);
  } catch {
    throw damaged(name, "it is not valid YAML");
  }
  const untagged = scalars.find(
    ({ node }) => !node.tag && /^\$ANSIBLE_VAULT;1\.\d;\S+\s+[\da-f]{64}/.test(node.source),
  );
  if (untagged) throw damaged(name, `the value at line ${lineAt(text, untagged.node.range[0])} has no !vault tag`);
  const values: InlineValue[] = [];
  for (const found of scalars.filter(({ node }) => TAG.test(node.tag ?? ""))) {
    const vault = await openVault(String(found.node.value), name, keyring);
    if (!isUtf8(vault.plaintext)) {
      throw unreadable(name, "has a !vault value that is not text", lineAt(text, found.node.range[0]));
    }
    values.push({ ...found, ...vault });
  }
  return { text, values };
}

/** With `keepTags`, values read `!vault "plaintext"`, which shows in an editor what will be encrypted again. */
export function revealInlineVault({ text, values }: InlineVault, keepTags: boolean): string {
  return splice(
    text,
    values.flatMap(({ node, plaintext }) => {
      const value = replaceScalar(text, node, { head: quote(plaintext.toString()) });
      if (keepTags) return value;
      const start = text.lastIndexOf("!vault", node.range[0]);
      const tag = /^\S+ */.exec(text.slice(start, node.range[0]))?.[0] ?? "";
      return [{ start, end: start + tag.length, text: "" }, ...value];
    }),
  );
}

/** Encrypts every value tagged `!vault`. One that is as it was in `before` keeps its ciphertext. */
export async function sealInlineVault(source: string, name: string, before: InlineVault): Promise<string> {
  const text = withFinalNewline(source);
  const splices: Splice[] = [];
  for (const { node, path } of scalarsOf(text, name).filter((found) => TAG.test(found.node.tag ?? ""))) {
    const plaintext = Buffer.from(String(node.value));
    const old = before.values.find((value) => value.path === path);
    const key = old ?? before.values[0];
    if (!key) throw unreadable(name, "has no !vault value to take a vault ID from");
    const envelope = old?.plaintext.equals(plaintext) ? String(old.node.value) : await sealVault(plaintext, key);
    const oldIndent = old && /\n( +)\$ANSIBLE/.exec(before.text.slice(old.node.range[0], old.node.range[1]))?.[1];
    splices.push(...replaceScalar(text, node, spellEnvelope(envelope, text, node, oldIndent)));
  }
  const sealed = splice(text, splices);
  parseYaml(sealed, name);
  return sealed;
}

/** As a block, indented at least as it was. Inside `{…}` or `[…]`, YAML allows no block, so there it is quoted. */
function spellEnvelope(envelope: string, text: string, node: Scalar.Parsed, oldIndent = ""): Spelling {
  const [start] = node.range;
  const lineSoFar = text.slice(start - columnAt(text, start), start);
  if (/[{[]/.test(lineSoFar)) return { head: quote(envelope) };
  const keyColumn = /^[ -]*/.exec(lineSoFar)?.[0].length ?? 0;
  return { head: "|", body: withFinalNewline(envelope).replace(/^(?=.)/gm, oldIndent.padEnd(keyColumn + 2)) };
}

function scalarsOf(text: string, name: string): Found[] {
  const found: Found[] = [];
  for (const document of parseYaml(text, name)) {
    visit(document, {
      Scalar(_key, node, ancestors): void {
        const steps = ancestors.flatMap((ancestor, depth): unknown[] => {
          if (isPair(ancestor)) return [isScalar(ancestor.key) ? ancestor.key.value : ""];
          return isSeq(ancestor) ? [ancestor.items.indexOf((ancestors[depth + 1] ?? node) as Node)] : [];
        });
        found.push({ node: node as Scalar.Parsed, path: JSON.stringify(steps) });
      },
    });
  }
  return found;
}
