import { isatty } from "node:tty";
import { type Command, Option } from "commander";
import { formatDuration } from "../../lib/core/duration.ts";
import { HlxError } from "../../lib/core/error.ts";
import { count } from "../../lib/core/words.ts";
import type { PlanOptions } from "../../lib/engine/plan.ts";
import { type Change, heldPurges, needsAttention } from "../../lib/engine/plan.ts";
import { type Applied, type ApplyRequest, applyProject, leavesMoreToDo, succeeded } from "../../lib/project/apply.ts";
import type { Session } from "../../lib/project/session.ts";
import { countResults, Progress } from "../../lib/render/progress.ts";
import { renderRollback, renderUndoing } from "../../lib/render/rollback.ts";
import { duration, lockFlag, lockOptions, type SharedFlags, wholeNumber } from "./flags.ts";
import { interruptible } from "./interrupt.ts";
import { EXIT, report, stderr, stdout } from "./output.ts";
import { showPlan } from "./show.ts";

export interface RunFlags extends SharedFlags {
  yes?: boolean;
  detach?: boolean;
  atomic?: boolean;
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

export function atomicFlag(to: Command): Command {
  const option = new Option("--atomic", "if anything fails, undo what this run wrote");
  // A purge that comes first, or takes data with it, cannot be taken back.
  return to.addOption(option.conflicts(["keepGoing", "replace", "takeOver", "deleteVolumes"]));
}

export function yesFlag(to: Command): Command {
  return to.option("-y, --yes", "do not ask; needed without a terminal");
}

export function requestOf(
  command: string,
  flags: RunFlags,
): Pick<ApplyRequest, "lock" | "parallelism" | "timeoutMs" | "detach" | "atomic"> {
  return {
    lock: lockOptions(command, flags),
    parallelism: flags.parallelism,
    timeoutMs: flags.timeout,
    detach: flags.detach ?? false,
    atomic: flags.atomic,
  };
}

interface Hooks {
  plan?: ApplyRequest["plan"];
  /** May cut the plan down, or refuse it, before it is shown. */
  narrow?: ApplyRequest["narrow"];
  /** A plan with only such changes needs no approval. */
  isExpected?(change: Change): boolean;
  onApplied?(applied: Applied): void;
}

/** An apply that a person watches: it shows the plan, asks, and shows progress. Returns the exit code. */
export async function applyInteractive(
  session: Session,
  command: string,
  flags: RunFlags,
  options: PlanOptions,
  { plan: makePlan, narrow, isExpected, onApplied }: Hooks = {},
): Promise<number> {
  const progress = new Progress(
    stderr.write,
    stderr.style,
    stderr.isTerminal && process.env.TERM !== "dumb" && !flags.debug,
  );
  let started = Date.now();
  const round = (signal: AbortSignal, isSecondRound: boolean): Promise<Applied> =>
    applyProject(session, {
      ...requestOf(command, flags),
      options: isSecondRound ? { ...options, replace: undefined } : options,
      signal,
      plan: makePlan,
      narrow,
      emit: progress.emit,
      review(planned) {
        progress.close();
        if (!isSecondRound || needsAttention(planned.plan)) showPlan(planned, flags);
      },
      async approve({ plan }) {
        stderr.lines([""]);
        const isApproved = flags.yes || (isExpected && plan.changes.every(isExpected));
        const isDestructive = options.destroy === true || plan.changes.some(({ destroysData }) => destroysData);
        if (!isApproved) await confirm(isDestructive);
        if (!isSecondRound) started = Date.now();
      },
    });
  const run = async (signal: AbortSignal): Promise<Applied> => {
    const first = await round(signal, false);
    // A saved plan allows only what was reviewed, and a second round could not undo the first.
    if (narrow || flags.atomic || !leavesMoreToDo(first)) return first;
    const second = await round(signal, true);
    const results = [...first.outcome.results, ...second.outcome.results];
    return { ...second, outcome: { ...second.outcome, results } };
  };
  const onInterrupt = (): void =>
    progress.note("Stopping once the writes under way have ended. Press Ctrl-C again to quit now.");
  const applied = await interruptible(onInterrupt, run).finally(() => progress.close());

  onApplied?.(applied);
  const { outcome, plan } = applied;
  const held = heldPurges(plan).length;
  const ok = succeeded(applied);
  if (outcome.results.length > 0 || held > 0) {
    const word = ok ? stdout.style.green("Done:") : stdout.style.red("Not finished:");
    const counts = [countResults(outcome), held > 0 ? `${count(held, "purge")} held` : ""].filter(Boolean);
    stdout.lines(["", `${stdout.style.bold(word)} ${counts.join(", ")}, in ${formatDuration(Date.now() - started)}.`]);
  }
  if (outcome.undoing) stdout.lines(renderUndoing(outcome.undoing, stdout.style));
  if (applied.rollback) stdout.lines(renderRollback(applied.rollback, stdout.style));
  if (outcome.stopped) report(outcome.stopped);
  return ok ? EXIT.done : EXIT.failed;
}

export async function confirm(isDestructive: boolean, question = "Apply these changes?"): Promise<void> {
  if (!isatty(0)) {
    throw new HlxError("needs-approval", "There is no terminal to ask on, so nothing was changed.", {
      hint: "Pass --yes to go ahead without asking.",
    });
  }
  const { ask } = await import("../../lib/core/prompt.ts");
  const answer = (await ask(isDestructive ? 'Type "yes" to go ahead: ' : `${question} [y/N] `)).trim().toLowerCase();
  const accepted = isDestructive ? ["yes"] : ["yes", "y"];
  if (!accepted.includes(answer)) throw new HlxError("declined", "Cancelled. Nothing was changed.");
}
