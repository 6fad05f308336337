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
  const { draft, survey } = planning;
  const step = draft.steps.get(address);
  if (step?.type === "fail") return { address, outlook: "stuck", why: "its change cannot be applied" };
  if (step?.type !== "write") return undefined;
  if (step.change.failedBefore) return { address, outlook: "stuck", why: "its new version has failed" };
  const goesUnwatched = step.watched && survey.options.detach === true;
  if (goesUnwatched && (await isRunning(atStake, planning))) return { address, outlook: "detached" };
  return { address, outlook: "awaited" };
}

/** How a survivor that this plan does not write is doing now. */
export async function outlookOfHealth(address: Address, { draft, scope, survey }: Planning): Promise<Survivor> {
  const verdict = await survey.kind(address)?.ready?.(address, survey.cluster, survey.folder)();
  if (!verdict) return { address, outlook: "ready" };
  if (verdict.state === "failed") return { address, outlook: "stuck", why: "it has failed" };
  if (verdict.state === "needs-person") return { address, outlook: "stuck", why: "it waits for a person" };

  const needsWatching = verdict.state === "waiting" || Boolean(verdict.confirmMs);
  if (!needsWatching && !draft.steps.has(address)) return { address, outlook: "ready" };
  if (survey.options.detach) return { address, outlook: needsWatching ? "detached" : "ready" };
  if (!scope.covers(address)) return { address, outlook: "stuck", why: "this run does not wait for it" };
  draft.awaitHealth(address, "rollout");
  return { address, outlook: "awaited" };
}

export async function isRunning(address: Address, { survey }: Planning): Promise<boolean> {
  return (await survey.kind(address)?.isRunning?.(address, survey.cluster)) ?? false;
}
