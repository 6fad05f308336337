import { type Command, InvalidArgumentError, Option } from "commander";
import { parseDuration } from "../../lib/core/duration.ts";
import type { PlanOptions } from "../../lib/engine/plan.ts";
import { readConfig } from "../../lib/folder/config.ts";
import type { Folder } from "../../lib/folder/folder.ts";
import type { LockOptions } from "../../lib/ledger/lock.ts";
import type { SshClient } from "../../lib/nomad/ssh/access.ts";
import { findMissingLedger } from "../../lib/project/envs.ts";
import { loadFolder, type Session, type SessionFlags, withSession } from "../../lib/project/session.ts";
import { stderr } from "./output.ts";

/** The flags that many commands share, as commander hands them over. */
export interface SharedFlags {
  project?: string;
  env?: string;
  var?: string[];
  varFile?: string[];
  allowPath?: string[];
  allowEnv?: string[];
  verbose?: boolean;
  debug?: boolean;
  ssh?: string;
  sshKey?: string[];
  sshKnownHosts?: string;
  sshClient?: SshClient;
  target?: string[];
  replace?: string[];
  takeOver?: string[];
  full?: boolean;
  keepGoing?: boolean;
  purge?: boolean;
  allowMassPurge?: boolean;
  deleteVolumes?: boolean;
  lockTimeout?: number;
  showLogs?: boolean;
  /** Set by a command that `--project` and `--env` are enough for. */
  needsNoFolder?: boolean;
  /** `env` is one of several that are run in turn. */
  isInRollout?: boolean;
}

export function repeated(value: string, before: string[] = []): string[] {
  return [...before, value];
}

/** Milliseconds. */
export function duration(text: string): number {
  const ms = parseDuration(text);
  if (ms === undefined) throw new InvalidArgumentError("Write a duration like 30s, 10m or 2h.");
  return ms;
}

export function wholeNumber(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Write a whole number above 0.");
  return Number(text);
}

export function formatFlag(...formats: string[]): Option {
  return new Option("--format <format>", "how to print the result").choices(formats).default(formats[0]);
}

/** Adds a command with its examples. Its own flags come first in its help, then the groups added below. */
export function command(parent: Command, usage: string, summary: string, examples: string[]): Command {
  return parent
    .command(usage)
    .description(summary)
    .addHelpText("after", `\nExamples:\n${examples.map((example) => `  ${example}`).join("\n")}`);
}

export function projectFlags(to: Command): Command {
  return to
    .optionsGroup("Project:")
    .option("--project <name>", "the project's name (default: from hlx.hcl, or the folder's)")
    .option("--env <name>", "an env block of hlx.hcl; to check or deploy several, `staging,prod` or `*`");
}

export function folderFlags(to: Command): Command {
  return projectFlags(to)
    .option("--var <name=value>", "a job input; repeats", repeated)
    .option("--var-file <file>", "a file of job inputs; repeats", repeated)
    .option("--allow-path <dir>", "let jobs read files there too; repeats", repeated)
    .option("--allow-env <glob>", "let templates read these environment variables; repeats", repeated)
    .option("--verbose", "say why each skipped file was skipped");
}

const SSH_CLIENTS: SshClient[] = ["auto", "builtin", "system"];

export function connectionFlags(to: Command): Command {
  return to
    .optionsGroup("Connection (with NOMAD_ADDR, NOMAD_TOKEN and the rest):")
    .option("--ssh <hop[,hop]>", "reach Nomad through these SSH hosts, or `none`")
    .option("--ssh-key <file>", "a private key for them; repeats", repeated)
    .option("--ssh-known-hosts <file>", "their host keys (default: ~/.ssh/known_hosts)")
    .addOption(new Option("--ssh-client <client>", "hlx's own, or the system's ssh").choices(SSH_CLIENTS))
    .option("--debug", "trace each request, without secrets");
}

export function lockFlag(to: Command): Command {
  return to.option("--lock-timeout <duration>", "how long to wait for another run's lock", duration);
}

export function targetFlag(to: Command): Command {
  return to.option("--target <glob>", "only these addresses and what they need; repeats", repeated);
}

/** The flags that decide what a plan holds. */
export function scopeFlags(to: Command): Command {
  return targetFlag(to.optionsGroup("Scope:"))
    .option("--full", "compare every object, even those the ledger shows as unchanged")
    .option("--keep-going", "work around broken files; purges nothing and exits 1")
    .option("--no-purge", "leave removed objects in the cluster")
    .option("--allow-mass-purge", "allow purging more than half of the project");
}

export function replaceFlag(to: Command): Command {
  const option = new Option("--replace <glob>", "purge these first, and create again those still declared; repeats");
  return to.addOption(option.argParser(repeated).conflicts("purge"));
}

export function takeOverFlag(to: Command): Command {
  return to.option("--take-over <glob>", "move these here from the projects that own them; repeats", repeated);
}

export function deleteVolumesFlag(to: Command): Command {
  return to.option("--delete-volumes", "destroy the data of the volumes that are purged");
}

export function sessionFlags(flags: SharedFlags): SessionFlags {
  const trace = flags.debug ? (line: string): void => stderr.lines([stderr.style.dim(`debug: ${line}`)]) : undefined;
  return { ...flags, vars: flags.var, varFiles: flags.varFile, trace };
}

export function inSession<T>(
  dir: string | undefined,
  flags: SharedFlags,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  return withSession(dir ?? ".", sessionFlags(flags), process.env, work);
}

/** For a command that works on the ledger. It first warns of signs that this is not the ledger that was meant. */
export function onLedger<T>(
  dir: string | undefined,
  flags: SharedFlags,
  work: (session: Session, lacksEnv: boolean) => Promise<T>,
): Promise<T> {
  return inSession(dir, flags, async (session) => {
    const missing = await findMissingLedger(session);
    const warnings = [...(session.warnings ?? []), ...(missing ? [missing] : [])];
    stderr.findings(warnings.filter(({ code }) => !session.config.silence.includes(code)));
    return work(session, missing !== undefined);
  });
}

export function openFolder(dir: string | undefined, flags: SharedFlags): Folder {
  return loadFolder({ config: readConfig(dir ?? ".", flags), flags: sessionFlags(flags), env: process.env });
}

export function planOptions({
  target,
  replace,
  takeOver,
  full,
  keepGoing,
  purge,
  allowMassPurge,
  deleteVolumes,
}: SharedFlags): PlanOptions {
  return {
    targets: target,
    replace,
    takeOver,
    full,
    keepGoing,
    noPurge: purge === false,
    allowMassPurge,
    destroyData: deleteVolumes,
  };
}

export function lockOptions(name: string, { lockTimeout }: SharedFlags): LockOptions {
  return {
    command: name,
    timeoutMs: lockTimeout,
    onWait: (holder) => stderr.say(`Waiting for the lock, held by ${holder}.`),
  };
}
