import { basename, join, parse, resolve } from "node:path";
import { type Command, Option } from "commander";
import { canonical } from "../lib/core/digest.ts";
import { HlxError } from "../lib/core/error.ts";
import { type Config, readConfig } from "../lib/folder/config.ts";
import { ledgerIdOf } from "../lib/ledger/storage.ts";
import { findMissingEnv } from "../lib/project/envs.ts";
import type { Planned } from "../lib/project/plan.ts";
import type { Session } from "../lib/project/session.ts";
import { Checkout } from "../lib/reconcile/checkout.ts";
import { checkWebhook } from "../lib/reconcile/notify.ts";
import { emptyPass, foundDifferences, hasFailed, type Pass, runPass, withFailure } from "../lib/reconcile/pass.ts";
import { keepReconciling } from "../lib/reconcile/watch.ts";
import * as shared from "./shared/flags.ts";
import { atomicFlag, type RunFlags, requestOf, runFlags } from "./shared/interactive.ts";
import { interruptible } from "./shared/interrupt.ts";
import { EXIT } from "./shared/output.ts";
import { PassPrinter } from "./shared/pass-printer.ts";
import { type PublishFlags, publish } from "./shared/publish.ts";
import { type EnvEnding, forEachEnv, refuseInRollout } from "./shared/rollout.ts";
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
  shared.connectionFlags(shared.folderFlags(shared.scopeFlags(runFlags(atomicFlag(reconcile))))).action(run);
}

/** What all the passes of one run share. */
interface Reconciling {
  /** As given. Its last name is the project's default name, even if it is a symlink. */
  dir: string;
  flags: Flags;
  printer: PassPrinter;
  signal: AbortSignal;
  /** The folder, fetched anew if it comes from git. */
  locate(): Promise<string>;
}

async function run(dir: string | undefined, flags: Flags): Promise<void> {
  if (flags.ref && !flags.git) throw new HlxError("bad-flag", "--ref needs --git.");
  refuseInRollout(flags, "--watch", flags.watch);
  if (flags.notify) checkWebhook(flags.notify);
  process.exitCode = await interruptible(
    () => undefined,
    (signal) => reconcileFolder(dir ?? ".", flags, signal),
  );
}

async function reconcileFolder(dir: string, flags: Flags, signal: AbortSignal): Promise<number> {
  const checkout = flags.git ? new Checkout(flags.git, flags.ref, dir, signal) : undefined;
  const locate = async (): Promise<string> => (await checkout?.update()) ?? dir;
  const reconcilingOf = (given: Flags): Reconciling => {
    const printer = new PassPrinter(flags.format === "json", given.isInRollout ? given.env : undefined);
    return { dir, flags: { ...given, metricsFile: metricsFileOf(given) }, printer, signal, locate };
  };
  try {
    // It is fetched once, so that every env gets the same commit.
    const folder = await locate();
    return await forEachEnv(folder, flags, (forEnv) => reconcileEnv(folder, reconcilingOf(forEnv)), { quiet: true });
  } catch (error) {
    return await publishFailure(error, reconcilingOf(flags));
  } finally {
    checkout?.close();
  }
}

/** Each env of a rollout has a file of its own: `hlx.prod.prom` for `hlx.prom`. */
function metricsFileOf({ metricsFile, isInRollout, env }: Flags): string | undefined {
  if (!metricsFile || !isInRollout) return metricsFile;
  const { dir, name, ext } = parse(metricsFile);
  return join(dir, `${name}.${env}${ext}`);
}

async function reconcileEnv(first: string, reconciling: Reconciling): Promise<EnvEnding> {
  try {
    for (let folder = first; ; ) {
      const ended = await shared.inSession(folder, reconciling.flags, (session) => reconcileIn(session, reconciling));
      if ("exitCode" in ended) return ended;
      folder = ended.reconnectFor;
    }
  } catch (error) {
    return { exitCode: await publishFailure(error, reconciling) };
  }
}

/** Even a run that never got as far as the cluster must be heard of. */
async function publishFailure(error: unknown, { dir, flags, printer }: Reconciling): Promise<number> {
  const project = flags.project ?? basename(resolve(flags.git?.replace(/\.git$/, "") ?? "", dir));
  await publish({ project, env: flags.env }, withFailure(emptyPass(), error), flags, printer);
  return EXIT.failed;
}

/** `reconnectFor` is the folder, once its hlx.hcl no longer fits the session. */
type Ending = EnvEnding | { reconnectFor: string };

async function reconcileIn(session: Session, reconciling: Reconciling): Promise<Ending> {
  const { flags, signal } = reconciling;
  const outdated = new AbortController();
  let ending: Ending = { exitCode: EXIT.done };
  const pass = passRunner(session, reconciling, ({ dir }) => {
    ending = { reconnectFor: flags.git ? dir : reconciling.dir };
    outdated.abort();
  });
  if (!flags.watch) {
    const ended = await pass(signal);
    return { exitCode: exitCodeOf(ended, flags, signal), unproven: ended.unproven };
  }
  await keepReconciling(session, {
    intervalMs: Math.max(flags.interval, 1000),
    metricsFile: flags.metricsFile,
    atomic: flags.atomic,
    signal: AbortSignal.any([signal, outdated.signal]),
    pass,
    dir: flags.git ? undefined : session.config.dir,
  });
  return ending;
}

/** The settings that a session is built on. */
function connectionOf(config: Config): string {
  const { address, region, ssh, envs } = config;
  return canonical({ address, region, ssh, envs, ledger: ledgerIdOf(config) });
}

/** Unattended, a forgotten --env would deploy a second copy of the project. */
async function refuseMissingEnv(session: Session): Promise<void> {
  const missing = await findMissingEnv(session);
  if (!missing) return;
  const hint = `${missing.hint} To deploy it without one as well, run \`hlx apply\` once.`;
  throw new HlxError(missing.code, `${missing.message} Nothing was changed.`, { hint });
}

type PassRunner = (cutShort: AbortSignal, onPlanned?: (planned: Planned) => void) => Promise<Pass>;

/**
 * Runs and publishes one pass a call. Each after the first reads hlx.hcl again, and calls `onOutdated` in place of
 * running if that now names another cluster or ledger.
 */
function passRunner(
  first: Session,
  { flags, printer, locate }: Reconciling,
  onOutdated: (config: Config) => void,
): PassRunner {
  let session: Session | undefined;
  const attempt = async (...[cutShort, onPlanned]: Parameters<PassRunner>): Promise<Pass | undefined> => {
    const config = session ? readConfig(await locate(), flags) : first.config;
    if (connectionOf(config) !== connectionOf(first.config)) {
      onOutdated(config);
      return undefined;
    }
    session = { ...first, config };
    await refuseMissingEnv(session);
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
    if (!ended) return emptyPass();
    await publish((session ?? first).config, ended, flags, printer, session);
    return ended;
  };
}

function exitCodeOf(pass: Pass, { check }: Flags, signal: AbortSignal): number {
  if (pass.findings.some(({ code }) => code === "locked")) return EXIT.locked;
  if (hasFailed(pass) || signal.aborted) return EXIT.failed;
  return check && foundDifferences(pass) ? EXIT.pending : EXIT.done;
}
