import { isatty } from "node:tty";
import { type Command, Option } from "commander";
import { formatDuration } from "../../lib/core/duration.ts";
import { HlxError } from "../../lib/core/error.ts";
import type { Change } from "../../lib/engine/plan.ts";
import { type Applied, type ApplyRequest, applyProject, succeeded } from "../../lib/project/apply.ts";
import type { Planned, ProjectOptions } from "../../lib/project/plan.ts";
import type { Session } from "../../lib/project/session.ts";
import { countResults, Progress } from "../../lib/render/progress.ts";
import { duration, lockFlag, lockOptions, type SharedFlags, wholeNumber } from "./flags.ts";
import { interruptible } from "./interrupt.ts";
import { EXIT, report, stderr, stdout } from "./output.ts";
import { showPlan } from "./show.ts";

export interface RunFlags extends SharedFlags {
  yes?: boolean;
  detach?: boolean;
  timeout: number;
  parallelism: number;
}

export function runFlags(to: Command): Command {
  // Longer than Nomad's default progress deadline, so that an auto-revert is seen and not timed out on.
  const timeout = new Option("--timeout <duration>", "how long to wait for each object")
    .argParser(duration)
    .default(15 * 60_000, "15m");
  return lockFlag(
    to
      .addOption(timeout)
      .option("--parallelism <number>", "how many objects to write at once", wholeNumber, 16)
      .option("--show-logs", "show a failed task's log even if it reads secrets"),
  );
}

export function yesFlag(to: Command): Command {
  return to.option("-y, --yes", "do not ask; needed without a terminal");
}

export function requestOf(
  command: string,
  flags: RunFlags,
): Pick<ApplyRequest, "lock" | "parallelism" | "timeoutMs" | "detach"> {
  return {
    lock: lockOptions(command, flags),
    parallelism: flags.parallelism,
    timeoutMs: flags.timeout,
    detach: flags.detach ?? false,
  };
}

interface Hooks {
  /** May cut the plan down, or refuse it, before it is shown. */
  narrow?(planned: Planned): void;
  /** A plan with only such changes needs no approval. */
  isExpected?(change: Change): boolean;
}

/** An apply that a person watches: it shows the plan, asks, and shows progress. Returns the exit code. */
export async function applyAttended(
  session: Session,
  command: string,
  flags: RunFlags,
  options: ProjectOptions,
  { narrow, isExpected }: Hooks = {},
): Promise<number> {
  const progress = new Progress(
    stderr.write,
    stderr.style,
    stderr.isTerminal && process.env.TERM !== "dumb" && !flags.debug,
  );
  let started = Date.now();
  const run = (signal: AbortSignal): Promise<Applied> =>
    applyProject(session, {
      ...requestOf(command, flags),
      options,
      signal,
      emit: progress.emit,
      review(planned) {
        narrow?.(planned);
        showPlan(planned, flags);
      },
      async approve({ plan }) {
        stderr.lines([""]);
        if (!flags.yes && !(isExpected && plan.changes.every(isExpected)))
          await confirm(options.destroy === true || plan.changes.some(({ destroysData }) => destroysData));
        started = Date.now();
      },
    });
  const onInterrupt = (): void =>
    progress.note("Stopping once the writes under way have ended. Press Ctrl-C again to quit now.");
  const applied = await interruptible(onInterrupt, run).finally(() => progress.close());

  const { outcome } = applied;
  const ok = succeeded(applied);
  if (outcome.results.length > 0) {
    const word = ok ? stdout.style.green("Done:") : stdout.style.red("Not finished:");
    stdout.lines([
      "",
      `${stdout.style.bold(word)} ${countResults(outcome)}, in ${formatDuration(Date.now() - started)}.`,
    ]);
  }
  if (outcome.stopped) report(outcome.stopped);
  return ok ? EXIT.done : EXIT.failed;
}

async function confirm(grave: boolean): Promise<void> {
  if (!isatty(0)) {
    throw new HlxError("needs-approval", "There is no terminal to ask on, so nothing was changed.", {
      hint: "Pass --yes to go ahead without asking.",
    });
  }
  const { ask } = await import("../../lib/core/prompt.ts");
  const answer = (await ask(grave ? 'Type "yes" to go ahead: ' : "Apply these changes? [y/N] ")).trim().toLowerCase();
  if (answer !== "yes" && (grave || answer !== "y")) throw new HlxError("declined", "Cancelled. Nothing was changed.");
}
