import { type Finding, hasErrors } from "../core/finding.ts";
import { count } from "../core/words.ts";
import { type Change, isRemoval, type Kept, type Plan, type Unhealthy } from "../engine/plan.ts";
import { labelOf } from "../ledger/storage.ts";
import { countFindings, placeOf } from "./findings.ts";
import { code, fenced, html, sentence } from "./markdown-text.ts";
import { describePin } from "./pins.ts";
import { countChanges, countRest, noChangesHeadline, renderDiff } from "./plan.ts";
import { PLAIN } from "./style.ts";

/** GitHub refuses a comment over 65,536 characters. Counted in bytes, with room for a header and the last line. */
const MAX_BYTES = 62_000;
const MAX_DIFF_LINES = 200;
const MAX_LINE = 300;

/** The lowest rank comes first, so that a reviewer sees what matters most even if the comment is cut. */
function rankOf({ action, destroysData, refusal, restarts = [] }: Change): number {
  if (destroysData) return 0;
  if (isRemoval({ action })) return 1;
  if (refusal) return 2;
  if (restarts.length > 0) return 3;
  return action === "adopt" ? 5 : 4;
}

/** Takes the place of the comment that `--env '*'` posts while hlx.hcl does not load. */
export const LOADS_AGAIN_MARKDOWN = "### hlx plan\n\nhlx.hcl loads again. Each env has its own comment.\n";

/** For an env that a rollout did not reach. */
export function notPlannedMarkdown(env: string, stoppedAt: string): string {
  return `### hlx plan for env ${code(env)}\n\n**Not planned**, because env ${code(stoppedAt)} failed.\n`;
}

/** The plan as a pull request's comment. */
export function planMarkdown(plan: Plan): string {
  const changes = plan.changes.toSorted((a, b) => rankOf(a) - rankOf(b));
  const lines = [`### hlx plan for ${code(labelOf(plan))}`, "", headline(plan), ""];
  const cut: string[] = [];
  let size = 0;
  /** Adds the items that fit below `limit`, and notes how many did not. */
  const add = (head: string[], items: string[][], limit: number, noun: string): void => {
    let shown = 0;
    for (const item of items) {
      const block = shown === 0 ? [...head, ...item] : item;
      const bytes = Buffer.byteLength(block.join("\n")) + 1;
      if (size + bytes > limit) break;
      lines.push(...block);
      size += bytes;
      shown++;
    }
    if (shown > 0) lines.push("");
    if (shown < items.length) cut.push(`${items.length - shown} of ${count(items.length, noun)}`);
  };

  const losses = changes.filter(({ destroysData }) => destroysData).length;
  if (losses > 0) lines.push("> [!CAUTION]", `> This deletes the data of ${count(losses, "volume")}, for good.`, "");
  add(
    ["| Action | Object | Cause | Effect |", "|---|---|---|---|"],
    [...changes.map(row), ...plan.kept.map(keptRow), ...plan.unhealthy.map(unhealthyRow)].map((line) => [line]),
    MAX_BYTES * 0.5,
    "row",
  );
  add(
    ["#### Pins", ""],
    plan.pins.map((pin) => [`- ${sentence(clip(describePin(pin)))}`]),
    MAX_BYTES * 0.55,
    "pin",
  );
  add(
    ["#### Findings", ""],
    plan.findings.map((finding) => [findingItem(finding)]),
    MAX_BYTES * 0.7,
    "finding",
  );
  add(
    ["#### Details", ""],
    changes.flatMap((change) => (change.diff.length > 0 || change.notes?.length ? [details(change)] : [])),
    MAX_BYTES,
    "diff",
  );
  if (cut.length > 0) lines.push(`_Cut to fit a comment: ${cut.join(", ")}. Run \`hlx plan\` to see everything._`, "");
  return lines.join("\n");
}

function headline(plan: Plan): string {
  const { changes, findings } = plan;
  const found = findings.length > 0 ? ` ${countFindings(findings)}.` : "";
  if (changes.length > 0) return `**${countChanges(changes)}**; ${countRest(plan)}.${found}`;
  return hasErrors(findings)
    ? `**The plan failed:**${found}`
    : `**${noChangesHeadline(plan)}** ${countRest(plan)}.${found}`;
}

function clip(text: string): string {
  return text.length > MAX_LINE ? `${text.slice(0, MAX_LINE).toWellFormed()}… (cut)` : text;
}

function effectOf({ destroysData, refusal, restarts = [] }: Change): string {
  if (destroysData) return "**Deletes its data.**";
  if (refusal) return `**Cannot be done.** ${sentence(clip(refusal.message))}`;
  return sentence(clip(restarts.join(" ")));
}

function row(change: Change): string {
  const { action, address, cause } = change;
  const icon = { create: "🟢", update: "🟡", rotate: "🟡", adopt: "🔵", forget: "🔵", purge: "🔴" }[action];
  const effect = effectOf(change);
  return `| ${icon}&nbsp;${action} | ${code(clip(address))} | ${cause === "drift" ? "**drift**" : cause} | ${effect} |`;
}

function keptRow({ address, message, hint = "" }: Kept): string {
  return `| ⚪&nbsp;keep | ${code(clip(address))} | no file | ${sentence(clip(message))} ${sentence(clip(hint))} |`;
}

function unhealthyRow({ address, reason }: Unhealthy): string {
  return `| 🟠&nbsp;revive | ${code(clip(address))} | **unhealthy** | ${sentence(clip(reason))} |`;
}

function findingItem(finding: Finding): string {
  const { severity, message, hint } = finding;
  const place = finding.file ? ` ${code(clip(placeOf(finding)))}` : "";
  const icon = { error: "❌", warning: "⚠️", note: "💡" }[severity];
  return `- ${icon} **${severity}**${place}: ${sentence(clip(message))}${hint ? ` ${sentence(clip(hint))}` : ""} (${code(finding.code)})`;
}

function details({ action, address, file, diff, notes = [] }: Change): string[] {
  // GitHub colours a line by its first character.
  const signed = (line: string): string => {
    const [, indent = "", sign, rest] = /^( *)([+~-])(.*)$/s.exec(line) ?? [];
    return sign && indent.length % 2 === 0 ? `${sign === "~" ? "!" : sign} ${indent} ${rest}` : `  ${line}`;
  };
  const all = renderDiff(diff, PLAIN);
  const shown = all.slice(0, MAX_DIFF_LINES).map((line) => clip(signed(line)));
  if (all.length > shown.length) shown.push(`@@ ${count(all.length - shown.length, "more line")} cut @@`);
  return [
    `<details><summary>${action} ${html(clip(address))} (${html(clip(file))})</summary>`,
    "",
    ...(shown.length > 0 ? [...fenced(shown, "diff"), ""] : []),
    ...notes.flatMap((note) => [`${sentence(clip(note))}`, ""]),
    "</details>",
  ];
}
