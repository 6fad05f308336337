import { matchesGlob } from "../../core/address.ts";
import type { Environment } from "../../core/environment.ts";
import { HlxError } from "../../core/error.ts";

/** Gives a variable's value, which is empty if it is not set. Throws for a name that the run has not admitted. */
export type AllowedEnv = (name: string) => string;

/** Templates come from pull requests, so only the command line can open the runner's environment to them. */
export function allowedEnv(env: Environment, globs: string[] = []): AllowedEnv {
  return (name) => {
    if (globs.some((glob) => matchesGlob(glob, name))) return (Object.hasOwn(env, name) && env[name]) || "";
    throw new HlxError(
      "env-not-allowed",
      `The template reads the environment variable ${name}, which this run does not allow.`,
      {
        hint: `Pass --allow-env ${name}, or give the value as a variable.`,
      },
    );
  };
}
