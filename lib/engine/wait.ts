import { pause } from "../core/concurrency.ts";
import { formatDuration } from "../core/duration.ts";
import { HlxError } from "../core/error.ts";
import { isOutage } from "../nomad/failure.ts";

/** How an object is doing. With `confirmMs`, the verdict counts only once it has held that long. */
export type Verdict =
  | { state: "ready"; reason: string; confirmMs?: number }
  | { state: "waiting"; reason: string }
  | { state: "needs-person"; reason: string; hint: string }
  | {
      state: "failed";
      reason: string;
      hint?: string;
      confirmMs?: number;
      /** The cluster or a person got in its way, so nothing is known against this version. */
      blameless?: boolean;
      /** It lacks something that another object may be holding, such as a static port. */
      contended?: boolean;
      explain?: () => Promise<Explanation>;
    };

export interface Explanation {
  details: string[];
  hint?: string;
}

export type Probe = () => Promise<Verdict>;

export interface WaitOptions {
  timeoutMs: number;
  signal: AbortSignal;
  onProgress(reason: string): void;
}

/** A failure for want of something that another object may be holding. */
export class ContentionError extends HlxError {}

/** Ready when all the probes are. Until then, it says what the first that is not says. */
export function allOf(probes: (Probe | undefined)[]): Probe {
  return async () => {
    let first: Verdict | undefined;
    for (const probe of probes) {
      const verdict = await probe?.();
      if (verdict && verdict.state !== "ready") return verdict;
      first ??= verdict;
    }
    return first ?? { state: "ready", reason: "" };
  };
}

const OUTAGE_MS = 30_000;

/** Probes until the object is ready. Throws `unhealthy`, `not-ready`, `needs-person`, `timed-out`, or the signal's reason. */
export async function waitFor(probe: Probe, { timeoutMs, signal, onProgress }: WaitOptions): Promise<void> {
  const started = Date.now();
  let last: Verdict | undefined;
  let inStateSince = started;
  let lastAnswerAt = started;
  for (;;) {
    signal.throwIfAborted();
    const verdict = await probe().then(
      (result) => {
        lastAnswerAt = Date.now();
        return result;
      },
      (error: unknown): Verdict => {
        if (!isOutage(error) || Date.now() - lastAnswerAt > OUTAGE_MS) throw error;
        return { state: "waiting", reason: "Nomad is not answering" };
      },
    );
    const now = Date.now();
    if (verdict.state !== last?.state) inStateSince = now;
    const expired = now - started >= timeoutMs;
    if (verdict.state === "needs-person") throw new HlxError("needs-person", verdict.reason, { hint: verdict.hint });
    if (verdict.state !== "waiting") {
      const isFinal = expired || now - inStateSince >= (verdict.confirmMs ?? 0);
      if (isFinal && verdict.state === "failed") throw await errorOf(verdict);
      if (isFinal) return;
    }
    if (expired) {
      throw new HlxError("timed-out", `Still not ready after ${formatDuration(timeoutMs)}: ${verdict.reason}`, {
        hint: "Nomad carries on. Run hlx again to keep waiting, or raise --timeout.",
      });
    }
    if (verdict.reason !== last?.reason) onProgress(verdict.reason);
    last = verdict;
    // All waiters wake on the same tick, so that their questions can be asked as one.
    const interval = pollInterval(now - started);
    await pause(interval - (now % interval), signal);
  }
}

function pollInterval(waitedMs: number): number {
  if (waitedMs < 500) return 50;
  return waitedMs < 10_000 ? 250 : 1000;
}

async function errorOf(verdict: Extract<Verdict, { state: "failed" }>): Promise<HlxError> {
  const { details = [], hint: fix } = (await verdict.explain?.()) ?? {};
  const hint = [fix, verdict.hint].filter(Boolean).join(" ") || undefined;
  const code = verdict.blameless ? "not-ready" : "unhealthy";
  const message = [verdict.reason, ...details].join("\n");
  return verdict.contended ? new ContentionError(code, message, { hint }) : new HlxError(code, message, { hint });
}
