import { HlxError } from "../../core/error.ts";
import { throwAll } from "../../core/finding.ts";
import { didYouMean } from "../../core/words.ts";
import type { Tree } from "../../hcl/tree.ts";
import { RULE_TYPES, rulesTree } from "../../nomad/policy.ts";

/** Vault's and Consul's policies are kept under the same names, and Nomad would accept some of them. */
const FOREIGN = /^(path|key|service|session|query|event|acl|mesh|peering|keyring|partition|identity|\w+_prefix)$/;
const LEVELS = ["read", "write", "deny", "list", "scale"];

/** Whether a file, or one of Consul's namespaces in it, has a rule that only Vault or Consul knows. */
export function isForeign({ blocks, attributes }: Tree): boolean {
  // `operator` is a block in Nomad, and an attribute in Consul.
  if (Object.keys(attributes).some((key) => key === "operator" || FOREIGN.test(key))) return true;
  return blocks.some((block) => {
    if (block.type === "namespace") return isForeign(block);
    // Nomad has these two as well, but without a label.
    if (block.type === "node" || block.type === "agent") return block.labels.length > 0;
    return FOREIGN.test(block.type);
  });
}

/** Tells rules from a node pool's spec or an agent's settings, whose blocks have the same types. */
export function grantsAnything({ blocks }: Tree): boolean {
  return blocks.some(
    ({ type, attributes }) => type === "namespace" || "policy" in attributes || "capabilities" in attributes,
  );
}

/** Nomad ignores a key that it does not know inside a rule, so a typo there would silently grant or deny nothing. */
export function checkRules(text: string): void {
  const tree = rulesTree(text);
  throwAll(faultsIn(tree));
  if (tree.blocks.length > 0) return;
  throw new HlxError("invalid", "The policy has no rules.", {
    hint: `Rules are blocks of type ${RULE_TYPES.join(", ")}.`,
  });
}

function keysOf(type: string): { blocks: string[]; attributes: string[] } {
  if (type === "") return { blocks: RULE_TYPES, attributes: [] };
  if (type === "variables") return { blocks: ["path"], attributes: [] };
  if (type === "path") return { blocks: [], attributes: ["capabilities"] };
  return { blocks: type === "namespace" ? ["variables"] : [], attributes: ["policy", "capabilities"] };
}

function faultsIn({ type, attributes, lines, blocks }: Tree): HlxError[] {
  const allowed = keysOf(type);
  const all = [...allowed.attributes, ...allowed.blocks];
  const stray = (key: string, line: number | undefined): HlxError =>
    new HlxError(
      "invalid",
      `"${key}" does not belong in ${type ? `a ${type} rule` : "ACL rules"}.${didYouMean(key, all)}`,
      {
        line,
        hint: `Allowed here: ${all.join(", ")}.`,
      },
    );
  const ownFaults = Object.entries(attributes).flatMap(([key, value]) => {
    const line = lines[key];
    // Nomad's own JSON for a policy spells an unset rule as null.
    if (value === null) return [];
    if (!allowed.attributes.includes(key)) return stray(key, line);
    if (key === "capabilities")
      return Array.isArray(value) ? [] : new HlxError("invalid", "capabilities must be a list.", { line });
    if (value === "" || LEVELS.includes(String(value))) return [];
    return new HlxError("invalid", `policy must be one of ${LEVELS.join(", ")}.${didYouMean(String(value), LEVELS)}`, {
      line,
    });
  });
  return [
    ...ownFaults,
    ...blocks.flatMap((block) =>
      allowed.blocks.includes(block.type) ? faultsIn(block) : stray(block.type, block.line),
    ),
  ];
}
