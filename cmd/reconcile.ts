import { basename, resolve } from "node:path";
import { type Command, Option } from "commander";
import { HlxError } from "../lib/core/error.ts";
import { readConfig } from "../lib/folder/config.ts";
import type { Planned } from "../lib/project/plan.ts";
import { ledgerIdOf, type Session } from "../lib/project/session.ts";
import { Checkout } from "../lib/reconcile/checkout.ts";
import { checkWebhook } from "../lib/reconcile/notify.ts";
import { emptyPass, hasFailed, type Pass, runPass, withFailure } from "../lib/reconcile/pass.ts";
import { keepReconciling } from "../lib/reconcile/watch.ts";
import { type RunFlags, requestOf, runFlags } from "./shared/attended.ts";
import * as shared from "./shared/flags.ts";
import { interruptible } from "./shared/interrupt.ts";
import { EXIT } from "./shared/output.ts";
import { PassPrinter } from "./shared/pass-printer.ts";
import { type PublishFlags, publish } from "./shared/publish.ts";
import { showSkipped } from "./shared/show.ts";

interface Flags extends RunFlags, PublishFlags {
  watch?: boolean;
  interval: number;
  git?: string;
  ref?: string;
  format: "text" | "json";
}

export function define(program: Command): void {
  const reconcile = shared
    .command(program, "reconcile [dir]", "Apply unattended. It is silent when there is nothing to do.", [
      "hlx reconcile /srv/cluster",
      "hlx reconcile --check --metrics-file /var/lib/node_exporter/hlx.prom",
      "hlx reconcile cluster --watch --git git@example.com:ops/infra --ref main",
    ])
    .option("--check", "change nothing, and exit 2 if anything differs")
    .option("--watch", "stay running, and repair drift as it happens")
    .addOption(
      new Option("--interval <duration>", "with --watch: how often to resync and fetch")
        .argParser(shared.duration)
        .default(60_000, "1m"),
    )
    .option("--git <url>", "take the folder from this repository")
    .option("--ref <branch>", "with --git: the branch or tag")
    .addOption(
      new Option("--notify <url>", "post changes and new failures to a Slack-style webhook").env("HLX_NOTIFY_URL"),
    )
    .option("--metrics-file <file>", "write Prometheus metrics there")
    .addOption(shared.formatFlag("text", "json"))
    .option("--detach", "do not wait for jobs to become healthy");
  shared.connectionFlags(shared.folderFlags(shared.scopeFlags(runFlags(reconcile)))).action(run);
}

/** What all the passes of one run share. */
interface Reconciling {
  flags: Flags;
  printer: PassPrinter;
  signal: AbortSignal;
  /** The folder, fetched anew if it comes from git. */
  locate(): Promise<string>;
}

async function run(dir: string | undefined, flags: Flags): Promise<void> {
  if (flags.ref && !flags.git) throw new HlxError("bad-flag", "--ref needs --git.");
  if (flags.notify) checkWebhook(flags.notify);
  process.exitCode = await interruptible(
    () => undefined,
    (signal) => reconcileFolder(dir ?? ".", flags, signal),
  );
}

async function reconcileFolder(dir: string, flags: Flags, signal: AbortSignal): Promise<number> {
  const checkout = flags.git ? new Checkout(flags.git, flags.ref, dir, signal) : undefined;
  const printer = new PassPrinter(flags.format === "json");
  const locate = async (): Promise<string> => (await checkout?.update()) ?? dir;
  try {
    return await shared.inSession(await locate(), flags, (session) =>
      reconcileIn(session, { flags, printer, signal, locate }),
    );
  } catch (error) {
    // Even a run that never got as far as the cluster must be heard of.
    const pass = withFailure(emptyPass(), error);
    const project = flags.project ?? basename(resolve(flags.git?.replace(/\.git$/, "") ?? "", dir));
    await publish({ project, env: flags.env }, pass, flags, printer);
    return EXIT.failed;
  } finally {
    checkout?.close();
  }
}

async function reconcileIn(session: Session, reconciling: Reconciling): Promise<number> {
  const { flags, signal } = reconciling;
  const pass = passRunner(session, reconciling);
  if (!flags.watch) return exitCodeOf(await pass(signal), signal);
  await keepReconciling(session, {
    intervalMs: Math.max(flags.interval, 1000),
    metricsFile: flags.metricsFile,
    signal,
    pass,
    dir: flags.git ? undefined : session.config.dir,
  });
  return EXIT.done;
}

type PassRunner = (cutShort: AbortSignal, onPlanned?: (planned: Planned) => void) => Promise<Pass>;

/** Runs and publishes one pass a call. Each after the first reads hlx.hcl again. */
function passRunner(first: Session, { flags, printer, locate }: Reconciling): PassRunner {
  let session: Session | undefined;
  const attempt: PassRunner = async (cutShort, onPlanned) => {
    const config = session ? readConfig(await locate(), flags) : first.config;
    session = { ...first, config, ledgerId: ledgerIdOf(config) };
    return runPass(session, {
      ...requestOf("reconcile", flags),
      options: shared.planOptions(flags),
      check: flags.check === true,
      signal: cutShort,
      resumes: flags.watch === true,
      onResult: printer.result,
      onPlanned(planned) {
        showSkipped(planned.folder, flags);
        onPlanned?.(planned);
      },
    });
  };
  return async (cutShort, onPlanned) => {
    const ended = await attempt(cutShort, onPlanned).catch((error: unknown) => withFailure(emptyPass(), error));
    await publish((session ?? first).config, ended, flags, printer, session);
    return ended;
  };
}

function exitCodeOf(pass: Pass, signal: AbortSignal): number {
  if (pass.findings.some(({ code }) => code === "locked")) return EXIT.locked;
  if (hasFailed(pass) || signal.aborted) return EXIT.failed;
  return pass.pending.length > 0 ? EXIT.pending : EXIT.done;
}
