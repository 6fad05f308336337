import type { Address } from "../../core/address.ts";
import type { Planning } from "../planning.ts";
import type { Survivor } from "./decide.ts";

/**
 * How a survivor will fare if this plan writes it. Undefined if the plan does not.
 * `atStake` is the object whose running work the wait protects. If that runs nothing, `--detach` loses nothing.
 */
export async function outlookOfWrite(
  address: Address,
  atStake: Address,
  planning: Planning,
): Promise<Survivor | undefined> {
  const { builder, context } = planning;
  const step = builder.steps.get(address);
  if (step?.type === "fail") return { address, outlook: "stuck", why: "its change cannot be applied" };
  if (step?.type !== "write") return undefined;
  if (step.change.failedBefore) return { address, outlook: "stuck", why: "its new version has failed" };
  const goesUnwatched = step.watched && context.options.detach === true;
  if (goesUnwatched && (await isRunning(atStake, planning))) return { address, outlook: "detached" };
  return { address, outlook: "awaited" };
}

/** How a survivor that this plan does not write is doing now. */
export async function outlookOfHealth(address: Address, { builder, scope, context }: Planning): Promise<Survivor> {
  const verdict = await context.kind(address)?.health?.probe(address, context)();
  if (!verdict) return { address, outlook: "ready" };
  if (verdict.state === "failed") return { address, outlook: "stuck", why: "it has failed" };
  if (verdict.state === "needs-person")
    return { address, outlook: "stuck", why: "it waits for a person", wayOn: verdict.hint };

  const needsWatching = verdict.state === "waiting" || Boolean(verdict.confirmMs);
  if (!needsWatching && !builder.steps.has(address)) return { address, outlook: "ready" };
  if (context.options.detach) return { address, outlook: needsWatching ? "detached" : "ready" };
  if (!scope.covers(address)) return { address, outlook: "stuck", why: "this run does not wait for it" };
  builder.awaitHealth(address, "rollout");
  return { address, outlook: "awaited" };
}

export async function isRunning(address: Address, { context }: Planning): Promise<boolean> {
  return (await context.kind(address)?.health?.isRunning?.(address, context.cluster)) ?? false;
}
