import type { Data } from "../core/data.ts";
import { canonical } from "../core/digest.ts";
import { parseJson } from "../core/parse-data.ts";
import { parseHcl1 } from "../hcl/hcl1.ts";
import type { Tree } from "../hcl/tree.ts";
import { treeOf } from "../hcl/tree.ts";

/** One block of ACL rules, such as `namespace "apps" { … }`. A variables path is a rule within its namespace's. */
export interface Rule {
  type: string;
  label: string;
  line: number;
  policy?: string;
  capabilities: string[];
  paths: Rule[];
}

export const RULE_TYPES = [
  "namespace",
  "node",
  "agent",
  "operator",
  "quota",
  "plugin",
  "host_volume",
  "node_pool",
  "sentinel",
];

export function rulesTree(text: string): Tree {
  if (!/^\s*\{/.test(text)) return parseHcl1(text);
  return treeOf(parseJson(text) as Record<string, Data>, ["namespace", "host_volume", "node_pool", "path"]);
}

export function parseRules(text: string): Rule[] {
  return rulesTree(text).blocks.map(ruleOf);
}

function ruleOf({ type, labels, line, attributes: { policy, capabilities }, blocks }: Tree): Rule {
  return {
    type,
    label: labels[0] ?? (type === "namespace" ? "default" : ""),
    line,
    policy: typeof policy === "string" && policy !== "" ? policy : undefined,
    capabilities: Array.isArray(capabilities) ? [...new Set(capabilities.map(String))].sort() : [],
    paths: blocks.flatMap((variables) => variables.blocks.map(ruleOf)),
  };
}

/** The same text for rules that differ only in layout, comments, order, or being HCL or JSON. */
export function meaningOf(rules: Rule[]): string {
  const each = rules.map(({ line: _line, paths, ...rule }) => canonical({ ...rule, paths: meaningOf(paths) }));
  return [...new Set(each)].sort().join();
}

const READ = [
  "list-jobs",
  "parse-job",
  "read-job",
  "csi-list-volume",
  "csi-read-volume",
  "host-volume-read",
  "read-job-scaling",
];
const WRITE = ["submit-job", "dispatch-job", "scale-job", "read-logs", "read-fs", "alloc-exec", "alloc-lifecycle"];
const SHORTHAND: Record<string, string[]> = {
  read: READ,
  write: [...READ, ...WRITE, "csi-mount-volume", "csi-write-volume", "host-volume-create"],
  scale: ["read-job", "read-job-scaling", "scale-job"],
  deny: ["deny"],
};

/** The capabilities that come with another, outside namespace rules. */
const IMPLIED_ON_VARIABLES: Record<string, string[]> = { read: ["list"] };
const IMPLIED_ELSEWHERE: Record<string, string[]> = {
  write: ["read", "list", "delete", "mount-readonly", "mount-readwrite"],
  read: ["list", "mount-readonly"],
};

/** A rule's capabilities with its shorthand spelt out. No shorthand grants anything on variables. */
export function grantsOf({ type, policy, capabilities }: Rule): string[] {
  if (type === "namespace") return [...capabilities, ...(SHORTHAND[policy ?? ""] ?? [])];
  const all = policy ? [...capabilities, policy] : capabilities;
  const implied = type === "path" ? IMPLIED_ON_VARIABLES : IMPLIED_ELSEWHERE;
  return [...all, ...all.flatMap((each) => implied[each] ?? [])];
}
