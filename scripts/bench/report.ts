import type { Pair, Quiet } from "./cases.ts";
import { ENGINES, type Form } from "./instances.ts";
import { DELAY_MS } from "./latency.ts";
import type { Sample } from "./measure.ts";

/** A case that was not run leaves its fields out. All are for 1,000 jobs, but `tenth` and `tenfold`. */
export interface Results {
  machine: string;
  quiet?: Quiet;
  full?: Pair;
  apply?: Pair;
  /** Of a binary that is compiled to machine code. No target is judged by it. */
  aheadOfTime?: Pick<Results, "quiet" | "full" | "apply">;
  tenth?: { full: Pair; apply: Pair };
  tenfold?: { quiet: Quiet; apply: Sample };
  instances?: Record<Form, Sample>;
  cliLoop?: { apply: number; plan: number };
  latency?: { startUp: { hlx: number; empty: number }; sshDepth: number; repairTime: number };
}

/** One piece of work, beside its floor. */
export interface Row extends Pair {
  work: string;
  /** The most that hlx may take, as a multiple of the floor. */
  bound: number;
}

export interface Target {
  what: string;
  value: number;
  unit: string;
  bound: number;
}

const GROWTH_BOUND = 1.2;

export function seconds(value: number): string {
  return value < 1
    ? `${Number((value * 1000).toPrecision(value < 0.1 ? 2 : 3))} ms`
    : `${Number(value.toPrecision(3))} s`;
}

function table(head: string[], rows: string[][]): string[] {
  if (rows.length === 0) return [];
  return [[head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n")];
}

export function rowsOf({ quiet, full, apply }: Partial<Pick<Results, "quiet" | "full" | "apply">>): Row[] {
  const rows: Row[] = [];
  if (quiet) {
    const { floor } = quiet;
    rows.push(
      { work: "Quiet `reconcile`, run before", floor, hlx: quiet.reconcile, bound: 3 },
      { work: "Quiet `plan`, fresh runner", floor, hlx: quiet.plan, bound: 6 },
      { work: "`apply --detach`, one job changed", floor, hlx: quiet.oneChange, bound: 8 },
    );
  }
  if (full) rows.push({ work: "`plan --full`", ...full, bound: 1.2 });
  if (apply) rows.push({ work: "First `apply --detach`", ...apply, bound: 1.2 });
  return rows;
}

function ratioOf({ hlx, floor }: Pair): number {
  return hlx.seconds / floor.seconds;
}

function againstFloor(row: Row): Target {
  return { what: row.work, value: ratioOf(row), unit: "×", bound: row.bound };
}

/** How much more hlx slows down than the floor does, from each row of `small` to the same in `large`. */
function growth(small: Row[], large: Row[], sizes: string): Target[] {
  return small.flatMap((before) => {
    const after = large.find(({ work }) => work === before.work);
    const what = `${before.work}: growth from ${sizes} jobs, against the floor's`;
    return after ? { what, value: ratioOf(after) / ratioOf(before), unit: "×", bound: GROWTH_BOUND } : [];
  });
}

function otherTargets(results: Results): Target[] {
  const { quiet, tenth = {}, tenfold, instances, latency } = results;
  const targets = [
    ...growth(rowsOf(results), rowsOf({ quiet: tenfold?.quiet }), "1,000 to 10,000"),
    ...growth(rowsOf(tenth), rowsOf(results), "100 to 1,000"),
  ];
  const add = (what: string, value: number, unit: string, bound: number): void =>
    void targets.push({ what, value, unit, bound });
  if (tenfold) {
    const { reconcile, plan, oneChange } = tenfold.quiet;
    add("Peak memory at 10,000 jobs: quiet runs", Math.max(reconcile.megabytes, plan.megabytes), " MB", 400);
    add("Peak memory at 10,000 jobs: one job changed", oneChange.megabytes, " MB", 400);
    add("Peak memory at 10,000 jobs: first apply", tenfold.apply.megabytes, " MB", 400);
  }
  if (instances) {
    for (const engine of ENGINES) {
      const ratio = instances[engine].seconds / instances.files.seconds;
      add(`Quiet \`plan\` of \`${engine}\` instances, against as many files, fresh runner`, ratio, "×", 1);
    }
  }
  if (quiet) add("Requests in a quiet plan", quiet.requests, "", 40);
  if (latency) {
    add(`Round trips of a quiet plan through SSH with ${DELAY_MS} ms of delay`, latency.sshDepth, "", 15);
    add("`reconcile --watch` restarts a stopped job (worst of 5)", latency.repairTime, " s", 2);
    add("`hlx --version`, against an empty Bun binary", latency.startUp.hlx / latency.startUp.empty, "×", 3);
  }
  return targets;
}

function isMet({ value, bound }: Target): boolean {
  return value <= bound;
}

export function areAllMet(results: Results): boolean {
  return [...rowsOf(results).map(againstFloor), ...otherTargets(results)].every(isMet);
}

function shown({ value, unit }: Target): string {
  return `${value < 2 ? Math.ceil(value * 100) / 100 : Number(value.toFixed(value < 10 ? 1 : 0))}${unit}`;
}

function verdictOf(target: Target): string[] {
  return [shown(target), `≤ ${target.bound}${target.unit}`, isMet(target) ? "yes" : "**no**"];
}

export function markdownOf(results: Results): string {
  const { cliLoop, tenfold } = results;
  const timesOf = ({ work, floor, hlx }: Row): string[] => [
    work,
    seconds(floor.seconds),
    `**${seconds(hlx.seconds)}**`,
  ];
  const cpuOf = ({ floor, hlx }: Row): string => `${seconds(floor.cpuSeconds)}, ${seconds(hlx.cpuSeconds)}`;
  const main = rowsOf(results).map((row) => [...timesOf(row), ...verdictOf(againstFloor(row)), cpuOf(row)]);
  const others = otherTargets(results).map((target) => [target.what, ...verdictOf(target)]);
  return [
    results.machine,
    ...table(["At 1,000 jobs", "Floor", "hlx", "Ratio", "Target", "Met", "CPU time: floor, hlx"], main),
    ...(cliLoop
      ? [`A loop over the \`nomad\` CLI takes ${seconds(cliLoop.plan)} to plan and ${seconds(cliLoop.apply)} to apply.`]
      : []),
    ...table(
      ["At 1,000 jobs, compiled ahead of time", "Floor", "hlx", "Ratio", "CPU time: floor, hlx"],
      rowsOf(results.aheadOfTime ?? {}).map((row) => [...timesOf(row), shown(againstFloor(row)), cpuOf(row)]),
    ),
    ...table(["At 10,000 jobs", "Floor", "hlx"], rowsOf({ quiet: tenfold?.quiet }).map(timesOf)),
    ...table(["Other targets, at 1,000 jobs unless it says otherwise", "Measured", "Target", "Met"], others),
  ].join("\n\n");
}
