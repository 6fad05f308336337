// Puts differences into words. Nothing here decides whether two jobs are equal.
import { isRecord } from "../../core/data.ts";
import { looksSecret } from "../../secrets/mask.ts";
import type { FieldChange } from "./diff.ts";
import { type Difference, differences, isMissing, record, type Step } from "./differences.ts";

const NOUNS: Record<string, string> = { TaskGroups: "group", Tasks: "task" };

/** The changed fields of a difference, in the form that Nomad's own diff is given. */
export function describe(difference: Difference): FieldChange[] {
  const { path, live, wanted } = difference;
  const last = path.at(-1);
  if (last?.type === "order") return [listChange(path, live as unknown[], wanted as unknown[])];
  if (last?.type === "item" && isResizedList(path, last)) return [listChange(path.slice(0, -1), ...last.siblings)];
  if (typeof (live ?? wanted) === "object" && (isMissing(live) || isMissing(wanted))) return wholeBlock(difference);

  const looksTheSame = String(live) === String(wanted);
  const show = (value: unknown): string | undefined => {
    if (isMissing(value)) return undefined;
    return looksTheSame || typeof value === "object" ? JSON.stringify(value) : String(value);
  };
  const secret = last?.type === "item" && last.siblings.some((items) => isSecretFlag(items[last.index - 1]));
  return [{ path: labelsOf(path), before: show(live), after: show(wanted), secret }];
}

/** A list of plain values that has grown or shrunk reads best whole. Command lines, below a key, do not. */
function isResizedList(path: Step[], { siblings: [live, wanted], value }: Step & { type: "item" }): boolean {
  return live.length !== wanted.length && typeof value !== "object" && path.at(-2)?.type === "field";
}

function listChange(path: Step[], live: unknown[], wanted: unknown[]): FieldChange {
  const show = (items: unknown[]): string | undefined => (items.length > 0 ? items.join(", ") : undefined);
  const secret = [...live, ...wanted].some(isSecretFlag);
  return { path: labelsOf(path), before: show(live), after: show(wanted), secret };
}

/** A block that comes or goes is shown by what it sets. */
function wholeBlock({ path, live, wanted }: Difference): FieldChange[] {
  const block = live ?? wanted;
  const nothing = Array.isArray(block) ? [] : {};
  const inner = differences(live ?? nothing, wanted ?? nothing, path).flatMap(describe);
  if (inner.length > 0) return inner;
  const side = isMissing(live) ? "after" : "before";
  return [{ path: labelsOf(path), [side]: JSON.stringify(nothing) }];
}

function isSecretFlag(item: unknown): boolean {
  return typeof item === "string" && item.startsWith("-") && looksSecret(item);
}

/** Such as `group "web"`, `task "app"`, `Env[MODE]`. */
export function labelsOf(path: Step[]): string[] {
  const labels: string[] = [];
  let isInMap = false;
  for (const [at, step] of path.entries()) {
    const follows = path[at - 1];
    // A block that holds only strings looks like a map, but no map is an item of a list of blocks.
    const isBlockField = step.type === "key" && follows?.type === "item" && !isInMap;
    if (step.type === "key" && !isBlockField) isInMap = true;

    if (step.type === "order") {
      labels.push("order");
    } else if (step.type === "item") {
      const field = labels.pop();
      const isBlock = !isInMap && isRecord(step.value);
      labels.push(isBlock ? blockLabel(field ?? "", step) : `${field}[${step.index}]`);
    } else {
      labels.push(isInMap ? `${labels.pop()}[${step.name}]` : step.name);
    }
  }
  return labels;
}

function blockLabel(field: string, { value, index }: Step & { type: "item" }): string {
  const noun = NOUNS[field] ?? field.replace(/ies$/, "y").replace(/s$/, "");
  const { DestPath, Name, Label } = record(value);
  const name = DestPath || Name || Label;
  return name ? `${noun} "${name}"` : `${noun} ${index + 1}`;
}

/** The group and the task that a change is in, as far as it is in any. */
export function scopeOfChange(labels: string[]): string {
  return labels.filter((label) => /^(group|task) "/.test(label)).join("\n");
}

/** Nomad's diff reads better, so it comes first. To it are added the changes that it leaves out. */
export function combine(reported: FieldChange[], found: FieldChange[]): FieldChange[] {
  const isShown = (change: FieldChange): boolean => reported.some((each) => tellsTheSame(each, change));
  const distinct = new Map(found.map((change) => [JSON.stringify(change), change]));
  return [...reported, ...[...distinct.values()].filter((change) => !isShown(change))];
}

/** Whether a change in Nomad's diff is the one that hlx found. The two name fields differently, so values decide. */
function tellsTheSame(reported: FieldChange, found: FieldChange): boolean {
  if (scopeOfChange(reported.path) !== scopeOfChange(found.path)) return false;
  const isSet = (value: string | undefined): value is string => !/^(|0|false|\{\})$/.test(value ?? "");
  const mentions = (shown: string | undefined, value: string | undefined): boolean =>
    isSet(value) && isSet(shown) && (shown === value || value.split(", ").includes(shown));
  const isBare = !isSet(found.before) && !isSet(found.after);
  if (isBare) return reported.path.some((label) => found.path.at(-1)?.startsWith(label));
  return mentions(reported.before, found.before) || mentions(reported.after, found.after);
}
