import { HlxError } from "../../lib/core/error.ts";
import { listOf } from "../../lib/core/words.ts";
import { type Config, readConfig } from "../../lib/folder/config.ts";
import type { SharedFlags } from "./flags.ts";
import { EXIT, report, stderr } from "./output.ts";

/** How the run for one env ended. `unproven` says why the next env must not follow it, although it has not failed. */
export interface EnvEnding {
  exitCode: number;
  unproven?: string;
}

interface RolloutOptions {
  quiet?: boolean;
  /** Told of the envs that are not run, and of the one that they were to follow or that does not load. */
  onStop?(stoppedAt: string, notRun: string[]): Promise<void>;
}

export function isRollout({ env }: SharedFlags): boolean {
  return env === "*" || env?.includes(",") === true;
}

/** For a flag whose one file or process cannot stand for several envs. */
export function refuseInRollout(flags: SharedFlags, flag: string, isGiven: unknown): void {
  if (!isGiven || !isRollout(flags)) return;
  throw new HlxError("bad-flag", `${flag} is for one env at a time.`, { hint: "Run hlx once for each env." });
}

/** Runs `work` for each env that `--env` names, in order, and stops at the first that fails. Returns the exit code. */
export async function forEachEnv<Flags extends SharedFlags>(
  dir: string | undefined,
  flags: Flags,
  work: (flags: Flags) => Promise<EnvEnding>,
  { quiet = false, onStop }: RolloutOptions = {},
): Promise<number> {
  if (!isRollout(flags)) return (await work(flags)).exitCode;
  const { envs, leftOut } = envsToRun(dir ?? ".", flags);
  let exitCode: number = EXIT.done;
  for (const [at, env] of envs.entries()) {
    if (!quiet) stderr.lines([...(at > 0 ? [""] : []), stderr.style.bold(`== env ${env}`)]);
    const ending = await work({ ...flags, env, isInRollout: true }).catch(
      (error: unknown): EnvEnding => ({ exitCode: report(error) }),
    );
    const hasFailed = ending.exitCode !== EXIT.done && ending.exitCode !== EXIT.pending;
    const rest = [...envs.slice(at + 1), ...leftOut];
    if (rest.length > 0 && (hasFailed || ending.unproven)) {
      stderr.say(
        `Stopped at env ${env}, which ${hasFailed ? "failed" : ending.unproven}. Not run: ${listOf(rest, 20)}.`,
      );
      await onStop?.(env, rest);
      return hasFailed ? ending.exitCode : EXIT.failed;
    }
    if (ending.exitCode !== EXIT.done) exitCode = ending.exitCode;
  }
  return exitCode;
}

/**
 * Every env's settings are checked before the first is run. Where they do not load, that env alone is to run, so
 * that the command fails on it and reports the error in its own format.
 */
function envsToRun(dir: string, flags: SharedFlags): { envs: string[]; leftOut: string[] } {
  const configOf = (env: string | undefined): Config | undefined => {
    try {
      return readConfig(dir, { ...flags, env });
    } catch (error) {
      if (error instanceof HlxError) return undefined;
      throw error;
    }
  };
  const written = flags.env === "*" ? configOf(undefined)?.envs.map(({ name }) => name) : flags.env?.split(",");
  const envs = [...new Set((written ?? ["*"]).map((name) => name.trim()).filter(Boolean))];
  if (envs.length === 0) {
    throw new HlxError("unknown-env", `--env ${flags.env} names no env of hlx.hcl.`, {
      hint: 'Add one: env "prod" { … }',
    });
  }
  const broken = envs.find((env) => !configOf(env));
  if (broken === undefined) return { envs, leftOut: [] };
  return { envs: [broken], leftOut: envs.filter((env) => env !== broken) };
}

/** In a rollout each env's JSON takes one line, so that a script can tell them apart. */
export function jsonLines(json: string, { isInRollout }: SharedFlags): string[] {
  return [isInRollout ? JSON.stringify(JSON.parse(json)) : json];
}
