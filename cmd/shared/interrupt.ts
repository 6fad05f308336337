import { HlxError } from "../../lib/core/error.ts";
import { EXIT } from "./output.ts";

export const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Runs `work` with a signal that Ctrl-C aborts. A second Ctrl-C exits at once, which is safe too. */
export async function interruptible<T>(onFirst: () => void, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const stop = new AbortController();
  const interrupt = (): void => {
    if (stop.signal.aborted) process.exit(EXIT.failed);
    onFirst();
    stop.abort(
      new HlxError("interrupted", "Interrupted.", { hint: "Run hlx again to finish; it carries on where it stopped." }),
    );
  };
  for (const signal of SIGNALS) process.on(signal, interrupt);
  try {
    return await work(stop.signal);
  } finally {
    for (const signal of SIGNALS) process.off(signal, interrupt);
  }
}
