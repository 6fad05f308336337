import { basename, resolve } from "node:path";
import { type Command, Option } from "commander";
import { writeAtomically } from "../lib/core/atomic-write.ts";
import { HlxError } from "../lib/core/error.ts";
import { readConfig } from "../lib/folder/config.ts";
import { labelOf } from "../lib/ledger/storage.ts";
import type { Planned } from "../lib/project/plan.ts";
import { ledgerIdOf, type Session } from "../lib/project/session.ts";
import { Checkout } from "../lib/reconcile/checkout.ts";
import { checkWebhook, notify, type Project } from "../lib/reconcile/notify.ts";
import { emptyPass, hasFailed, type Pass, runPass, withFailure } from "../lib/reconcile/pass.ts";
import { keepReconciling } from "../lib/reconcile/watch.ts";
import { passMetrics, passSummary } from "../lib/render/reconcile.ts";
import { type RunFlags, requestOf, runFlags } from "./shared/attended.ts";
import * as shared from "./shared/flags.ts";
import { interruptible } from "./shared/interrupt.ts";
import { EXIT, report } from "./shared/output.ts";
import { PassPrinter } from "./shared/pass-printer.ts";
import { showSkipped } from "./shared/show.ts";

interface Flags extends RunFlags {
  check?: boolean;
  watch?: boolean;
  interval: number;
  git?: string;
  ref?: string;
  notify?: string;
  metricsFile?: string;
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

async function run(given: string | undefined, flags: Flags): Promise<void> {
  const dir = given ?? ".";
  if (flags.ref && !flags.git) throw new HlxError("bad-flag", "--ref needs --git.");
  if (flags.notify) checkWebhook(flags.notify);
  process.exitCode = await interruptible(
    () => undefined,
    async (signal) => {
      const checkout = flags.git ? new Checkout(flags.git, flags.ref, dir, signal) : undefined;
      const printer = new PassPrinter(flags.format === "json");
      const locate = async (): Promise<string> => (await checkout?.update()) ?? dir;
      try {
        const found = await locate();
        return await shared.inSession(found, flags, (session) => reconcileIn(session, flags, printer, signal, locate));
      } catch (error) {
        // Even a run that never got as far as the cluster must be heard of.
        const pass = withFailure(emptyPass(), error);
        const project = flags.project ?? basename(resolve(flags.git?.replace(/\.git$/, "") ?? "", dir));
        await publish({ project, env: flags.env }, pass, flags, printer);
        return EXIT.failed;
      } finally {
        checkout?.close();
      }
    },
  );
}

async function reconcileIn(
  first: Session,
  flags: Flags,
  printer: PassPrinter,
  signal: AbortSignal,
  locate: () => Promise<string>,
): Promise<number> {
  let session = first;
  let isFirst = true;
  const pass = async (cutShort: AbortSignal, onPlanned?: (planned: Planned) => void): Promise<Pass> => {
    const ended = await (async (): Promise<Pass> => {
      const config = isFirst ? first.config : readConfig(await locate(), flags);
      [session, isFirst] = [{ ...first, config, ledgerId: ledgerIdOf(config) }, false];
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
    })().catch((error: unknown) => withFailure(emptyPass(), error));
    await publish(session.config, ended, flags, printer, session);
    return ended;
  };
  if (flags.watch) {
    const { interval, metricsFile, git } = flags;
    await keepReconciling(first, {
      intervalMs: Math.max(interval, 1000),
      metricsFile,
      signal,
      pass,
      dir: git ? undefined : first.config.dir,
    });
    return EXIT.done;
  }
  const ended = await pass(signal);
  if (ended.findings.some(({ code }) => code === "locked")) return EXIT.locked;
  return hasFailed(ended) || signal.aborted ? EXIT.failed : ended.pending.length > 0 ? EXIT.pending : EXIT.done;
}

async function publish(
  project: Project,
  pass: Pass,
  flags: Flags,
  printer: PassPrinter,
  session?: Session,
): Promise<void> {
  printer.end(pass);
  if (flags.metricsFile)
    await writeAtomically(flags.metricsFile, passMetrics(project, pass), { mode: 0o644 }).catch(report);
  if (!flags.notify) return;
  const summary = passSummary(labelOf(project), pass);
  await notify(flags.notify, project, pass, summary, flags.check ? undefined : session).catch(report);
}
