import type { Canary } from "../canary/find.ts";
import { count } from "../core/words.ts";
import type { Plan } from "../engine/plan.ts";
import { renderChange } from "./plan.ts";
import { printable, prose, type Style } from "./style.ts";

/** What a promotion does, and with `sequel`, what follows it. */
export function renderPromotion(canary: Canary, sequel: Plan | undefined, style: Style): string[] {
  const { changes = [], kept = [] } = sequel ?? {};
  return [
    heading("promote", canary, style),
    ...prose(`Version ${canary.job.Version} replaces the rest of its allocations.`, "    ", style),
    "",
    ...changes.flatMap((change) => [...renderChange(change, style), ""]),
    ...kept.flatMap(({ address }) => [printable(`- purge ${address}, if nothing needs it by then`), ""]),
  ];
}

export function renderAbort(canary: Canary, style: Style): string[] {
  const effect = `Version ${canary.job.Version} is stopped. The version before it goes on serving, and becomes the latest again.`;
  return [heading("abort", canary, style), ...prose(effect, "    ", style), ""];
}

function heading(verb: string, { address, deployment }: Canary, style: Style): string {
  const groups = Object.values(deployment.TaskGroups ?? {}).filter(({ DesiredCanaries }) => DesiredCanaries > 0);
  const wanted = groups.reduce((sum, { DesiredCanaries }) => sum + DesiredCanaries, 0);
  const healthy = groups.reduce((sum, group) => sum + Math.min(group.HealthyAllocs, group.DesiredCanaries), 0);
  const state = `(${healthy} of ${count(wanted, "canary", "canaries")} healthy)`;
  return `${style.yellow(`~ ${verb}`)} ${style.bold(printable(address))}  ${style.dim(state)}`;
}
