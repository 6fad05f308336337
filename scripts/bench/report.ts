import type { InstanceResult } from "./instances.ts";
import { DELAY_MS } from "./latency.ts";
import type { SizeResult } from "./sizes.ts";

export interface Results {
  machine: string;
  sizes: SizeResult[];
  startUp: { hlx: number; empty: number };
  sshDepth?: number;
  repairTime?: number;
  instances?: InstanceResult[];
}

export const WORK = { quiet: "Plan, nothing changed", full: "plan --full", apply: "First apply --detach" } as const;
export const KEYS = Object.keys(WORK) as (keyof typeof WORK)[];

export function seconds(value: number): string {
  return value < 1
    ? `${Number((value * 1000).toPrecision(value < 0.01 ? 2 : 3))} ms`
    : `${Number(value.toPrecision(3))} s`;
}

function table(head: string[], rows: string[][]): string {
  return [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

export interface Target {
  what: string;
  value: number;
  unit: string;
  /** A lower bound if `atLeast`, otherwise an upper one. */
  bound: number;
  atLeast?: boolean;
}

export function isMet({ value, bound, atLeast }: Target): boolean {
  return atLeast ? value >= bound : value <= bound;
}

export function targetsOf({ sizes, startUp, sshDepth, repairTime, instances = [] }: Results): Target[] {
  const [thousand, most] = [1000, 10_000].map((size) => sizes.find((each) => each.size === size));
  const targets: Target[] = [
    { what: "`hlx --version`, against an empty Bun binary", value: startUp.hlx / startUp.empty, unit: "×", bound: 3 },
  ];
  if (thousand) {
    const bounds = { quiet: 250, full: 15, apply: 8 };
    for (const key of KEYS)
      targets.push({
        what: `${WORK[key]}: speed against the CLI loop`,
        value: thousand[key].cli / thousand[key].hlx,
        unit: "×",
        bound: bounds[key],
        atLeast: true,
      });
    targets.push({ what: "Requests in a quiet plan", value: thousand.quietRequests, unit: "", bound: 40 });
    targets.push({
      what: "Applying one changed job, against a quiet plan",
      value: thousand.oneChange / thousand.quiet.hlx,
      unit: "×",
      bound: 3,
    });
  }
  if (sshDepth !== undefined)
    targets.push({
      what: `Round trips of a quiet plan through SSH with ${DELAY_MS} ms of delay`,
      value: sshDepth,
      unit: "",
      bound: 15,
    });
  if (repairTime !== undefined)
    targets.push({
      what: "`reconcile --watch` restarts a stopped job (worst of 5)",
      value: repairTime,
      unit: " s",
      bound: 2,
    });
  const [files, ...engines] = instances;
  for (const { form, seconds } of engines) {
    const what = `Quiet plan of \`${form}\` instances, against as many files`;
    targets.push({ what, value: seconds / (files?.seconds ?? 0), unit: "×", bound: 1 });
  }
  const steps = sizes.flatMap((small) =>
    sizes
      .filter(({ size }) => size === small.size * 10)
      .flatMap((big) => KEYS.map((key) => big[key].hlx / small[key].hlx)),
  );
  if (steps.length > 0)
    targets.push({ what: "Time for ten times the jobs (worst case)", value: Math.max(...steps), unit: "×", bound: 12 });
  if (most) targets.push({ what: "Peak memory at 10,000 jobs", value: most.megabytes, unit: " MB", bound: 500 });
  return targets;
}

export function markdownOf(results: Results): string {
  const rows = results.sizes.flatMap((result) =>
    KEYS.map((key) => {
      const { cli, floor, hlx } = result[key];
      return [
        result.size.toLocaleString("en"),
        WORK[key],
        seconds(cli),
        seconds(floor),
        `**${seconds(hlx)}**`,
        `${Math.round(cli / hlx)}×`,
      ];
    }),
  );
  const targets = targetsOf(results).map((target) => {
    const { what, value, unit, bound, atLeast } = target;
    return [
      what,
      `${Number(value.toPrecision(value < 10 ? 2 : 3))}${unit}`,
      `${atLeast ? "≥" : "≤"} ${bound}${unit}`,
      isMet(target) ? "yes" : "**no**",
    ];
  });
  return [
    results.machine,
    table(["Jobs", "Work", "CLI loop", "Floor", "hlx", "Faster than the loop"], rows),
    table(["At 1,000 jobs, unless it says otherwise", "Measured", "Target", "Met"], targets),
  ].join("\n\n");
}
