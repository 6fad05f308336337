import { count, listOf } from "../core/words.ts";
import type { Action, Change, DiffEntry, Kept, Plan, Unhealthy } from "../engine/plan.ts";
import { renderPins } from "./pins.ts";
import { printable, prose, type Style } from "./style.ts";

export const SIGNS: Record<Action, string> = {
  create: "+",
  update: "~",
  adopt: "=",
  rotate: "↻",
  purge: "-",
  forget: "/",
};
const OPS: Record<DiffEntry["op"], Action> = { add: "create", change: "update", remove: "purge" };

function paintFor(action: Action, style: Style): (text: string) => string {
  return {
    create: style.green,
    update: style.yellow,
    adopt: style.cyan,
    rotate: style.yellow,
    purge: style.red,
    forget: style.cyan,
  }[action];
}

/** `2 to create, 1 to purge` */
export function countChanges(changes: readonly Change[]): string {
  const groups = Map.groupBy(changes, ({ action }) => action);
  return (Object.keys(SIGNS) as Action[])
    .flatMap((action) => (groups.has(action) ? `${groups.get(action)?.length} to ${action}` : []))
    .join(", ");
}

export function renderPlan(plan: Plan, style: Style): string[] {
  const { changes, kept, unhealthy, unsettled } = plan;
  const losses = changes.filter(({ destroysData }) => destroysData).map(({ address }) => address);
  const lines = [
    ...changes.flatMap((change) => [...renderChange(change, style), ""]),
    ...kept.flatMap((each) => [...renderKept(each, style), ""]),
    ...unhealthy.flatMap((each) => [...renderUnhealthy(each, style), ""]),
    ...renderSummary(plan, style),
    ...renderPins(plan.pins, style),
  ];
  if (losses.length > 0) {
    lines.push(...prose(`This deletes the data of ${listOf(losses, 20)}, for good.`, "", style).map(style.red));
  }
  const toRevive = unsettled.filter((address) => unhealthy.some((each) => each.address === address));
  const toAwait = unsettled.filter((address) => !toRevive.includes(address));
  if (toRevive.length > 0) lines.push(...prose(`Apply will try to revive: ${listOf(toRevive)}.`, "", style));
  if (toAwait.length > 0) {
    const text = `Not known to be healthy, so apply will wait for, and retry if need be: ${listOf(toAwait)}.`;
    lines.push(...prose(text, "", style));
  }
  return lines;
}

/** The headline of a plan that has no changes. One that still has a job to revive or await must not say just that. */
export function noChangesHeadline({ unsettled }: Plan): string {
  return unsettled.length > 0 ? `${count(unsettled.length, "object")} to check.` : "No changes.";
}

function renderSummary(plan: Plan, style: Style): string[] {
  const { changes } = plan;
  if (changes.length > 0)
    return prose(`${countChanges(changes)}; ${countRest(plan)}.`, `${style.bold("Plan:")} `, style);
  if (!plan.destroy) return [`${style.bold(noChangesHeadline(plan))} ${countRest(plan)}.`];
  const owned = plan.owned > 0 ? `still owns ${count(plan.owned, "object")}` : "owns nothing";
  return [`${style.bold("Nothing to destroy.")} Project ${printable(plan.project)} ${owned}.`];
}

/** What a plan does not change, such as `3 unchanged, 1 kept`. */
export function countRest({ changes, unchanged, unchecked, kept, unhealthy }: Plan): string {
  const well = unchanged.length - unhealthy.length;
  const isQuiet = changes.length === 0 && unhealthy.length === 0;
  const others = { unhealthy: unhealthy.length, kept: kept.length, "not checked": unchecked.length };
  return [
    isQuiet ? `${count(well, "object")} in sync` : `${well} unchanged`,
    ...Object.entries(others).flatMap(([what, number]) => (number > 0 ? `${number} ${what}` : [])),
  ].join(", ");
}

function renderKept({ address, file, message, hint }: Kept, style: Style): string[] {
  return [
    `${style.cyan("· keep")} ${style.bold(printable(address))}  ${style.dim(`(was in ${printable(file)})`)}`,
    ...prose(message, "    ", style),
    ...(hint ? prose(hint, `    ${style.cyan("→")} `, style) : []),
  ];
}

function renderUnhealthy({ address, reason }: Unhealthy, style: Style): string[] {
  return [`${style.red("! unhealthy")} ${style.bold(printable(address))}`, ...prose(reason, "    ", style)];
}

function describeCause({ action, cause, file }: Change): string {
  if (action === "purge" || action === "forget") return `was in ${file}`;
  return { file, drift: `drift from ${file}`, expiry: "due" }[cause];
}

export function renderChange(change: Change, style: Style): string[] {
  const { address, action, diff, notes = [], restarts = [], refusal, destroysData } = change;
  const paint = paintFor(action, style);
  const head = `${paint(`${SIGNS[action]} ${action}`)} ${style.bold(printable(address))}`;
  const cause = (change.cause === "drift" ? style.yellow : style.dim)(`(${printable(describeCause(change))})`);
  const fits = !style.width || Bun.stringWidth(`${head}  ${cause}`) <= style.width;
  return [
    ...(fits ? [`${head}  ${cause}`] : [head, `    ${cause}`]),
    ...renderDiff(diff, style).map((line) => `    ${line}`),
    ...(destroysData ? [style.bold(style.red("    ! DELETES ITS DATA"))] : []),
    ...restarts.flatMap((text) => prose(text, "    ! ", style).map(style.yellow)),
    ...(change.failedBefore ? [style.yellow("    ! This version failed when it was last applied.")] : []),
    ...notes.flatMap((text) => prose(text, "    ", style).map(style.dim)),
    ...(refusal ? prose(`Cannot be done: ${refusal.message}`, "    ✗ ", style).map(style.red) : []),
  ];
}

/** The entries as a tree: each block's name is shown once, above its fields. */
export function renderDiff(diff: DiffEntry[], style: Style): string[] {
  const lines: string[] = [];
  let open: string[] = [];
  for (const entry of diff) {
    const blocks = entry.path.slice(0, -1);
    const firstNew = blocks.findIndex((name, depth) => open[depth] !== name);
    for (const [depth, name] of blocks.entries()) {
      if (firstNew >= 0 && depth >= firstNew) lines.push("  ".repeat(depth) + printable(name));
    }
    open = blocks;
    lines.push(...renderEntry(entry, style).map((line) => "  ".repeat(blocks.length) + line));
  }
  return lines;
}

function renderEntry({ path, op, old, new: now, lines, sensitive }: DiffEntry, style: Style): string[] {
  const paint = paintFor(OPS[op], style);
  const name = `${paint(SIGNS[OPS[op]])} ${printable(path.at(-1) ?? "")}:`;
  if (sensitive)
    return [`${name} ${style.dim(`(sensitive, ${{ add: "added", change: "changed", remove: "removed" }[op]})`)}`];
  if (lines) {
    const paintLine = (line: string): string => {
      if (line.startsWith("+")) return style.green(line);
      return line.startsWith("-") ? style.red(line) : style.dim(line);
    };
    return [name, ...lines.map((line) => `    ${paintLine(printable(line))}`)];
  }
  const values = [old, now].flatMap((value) => (value === undefined ? [] : printable(JSON.stringify(value))));
  return [`${name} ${values.join(" => ")}`];
}
