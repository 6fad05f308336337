import { digestOf } from "../../core/digest.ts";
import { HlxError } from "../../core/error.ts";
import type { DesiredObject } from "../../folder/desired.ts";
import { Fields } from "../../folder/fields.ts";
import type { Source } from "../../folder/source.ts";
import { evaluateDocument } from "../../hcl/document.ts";
import type { Tree } from "../../hcl/tree.ts";
import { hasAclBlocks } from "../shared/acl.ts";
import { PREEMPTION_FIELDS, SCHEDULER_CONFIG, type Settings } from "./settings.ts";

const TYPE = "scheduler_config";
const MENTION = /^[ \t]*scheduler_config[ \t]*("[^"\n]*"\s*)?\{/m;

export function identifySchedulerConfig(source: Source): DesiredObject<Settings>[] | undefined {
  if (!source.name.endsWith(".hcl") || !source.mentions(MENTION)) return undefined;
  const tree = treeOfFile(source);
  // A node pool has a block of this name inside it.
  const [block, second] = tree.blocks.filter(({ type }) => type === TYPE);
  if (!block) return undefined;
  refuseStrays(tree);

  const fields = new Fields(block);
  if (block.labels.length > 0) fields.fault(`A ${TYPE} block takes no name: ${TYPE} { … }`);
  if (second) throw new HlxError("invalid", `A region has one ${TYPE}, and this is a second.`, { line: second.line });
  const spec = decode(fields);
  fields.finish();
  const digest = digestOf(source.stored);
  return [{ address: SCHEDULER_CONFIG, file: source.file, line: block.line, digest, spec, dependencies: [] }];
}

/** It is HCL1, like the agent's configuration that it is copied from, except among ACL blocks, which are HCL2. */
function treeOfFile(source: Source): Tree {
  if (!hasAclBlocks(source)) return source.spec();
  return evaluateDocument({ attributes: [], blocks: source.hcl().blocks.filter(({ type }) => type === TYPE) });
}

/** No other kind would be offered the file, so whatever else it declared would be lost. */
function refuseStrays({ attributes, blocks, lines }: Tree): void {
  const block = blocks.find(({ type }) => type !== TYPE && type !== "node_pool");
  const name = block?.type ?? Object.keys(attributes)[0];
  if (name === undefined) return;
  throw new HlxError("unknown-key", `"${name}" does not belong in a file with a ${TYPE} block.`, {
    line: block?.line ?? lines[name],
    hint: `Give ${TYPE} a file of its own, or put it beside node_pool or acl_* blocks.`,
  });
}

function decode(fields: Fields): Settings {
  const preemption = fields.block("preemption_config");
  const all = {
    scheduler_algorithm: fields.oneOf("scheduler_algorithm", ["binpack", "spread"]),
    memory_oversubscription_enabled: fields.boolean("memory_oversubscription_enabled"),
    reject_job_registration: fields.boolean("reject_job_registration"),
    pause_eval_broker: fields.boolean("pause_eval_broker"),
    node_limit_for_feasibility_checks: wholeNumber(fields, "node_limit_for_feasibility_checks"),
    ...Object.fromEntries(Object.keys(PREEMPTION_FIELDS).map((key) => [key, preemption?.boolean(key)])),
  };
  return Object.fromEntries(Object.entries(all).flatMap(([key, value]) => (value === undefined ? [] : [[key, value]])));
}

function wholeNumber(fields: Fields, name: string): number | undefined {
  const value = fields.raw(name);
  if (value === undefined) return undefined;
  const isWhole = typeof value === "number" && Number.isSafeInteger(value) && value >= 0;
  return isWhole ? value : fields.fault(`${name} must be a whole number, 0 or more.`, name);
}
