import type { Environment } from "../core/environment.ts";
import { HlxError } from "../core/error.ts";
import type { ConnectionDefaults, ConnectionFlags } from "./connect.ts";

const CREDENTIALS = ["NOMAD_TOKEN", "NOMAD_HTTP_AUTH"];
const SETTINGS = [
  ...CREDENTIALS,
  ...["NOMAD_ADDR", "NOMAD_REGION", "HLX_SSH"],
  ...["NOMAD_CACERT", "NOMAD_CAPATH", "NOMAD_CLIENT_CERT", "NOMAD_CLIENT_KEY", "NOMAD_TLS_SERVER_NAME"],
];

/**
 * The environment with the chosen env's own variables, such as NOMAD_TOKEN_PROD, in place of the general ones.
 * A branch can edit hlx.hcl, so an env's own credentials go only by a way that the environment or a flag sets.
 */
export function withEnvSettings(
  env: Environment,
  flags: ConnectionFlags,
  folder: ConnectionDefaults & { env?: string },
): Environment {
  if (folder.env === undefined) return env;
  const suffix = suffixOf(folder.env);
  const own = SETTINGS.filter((name) => env[name + suffix]);
  const merged = { ...env, ...Object.fromEntries(own.map((name) => [name, env[name + suffix]])) };

  const credential = CREDENTIALS.find((name) => own.includes(name));
  if (credential === undefined) return merged;
  const refuse = (what: string, variable: string): HlxError =>
    new HlxError(
      "unbound-token",
      `${credential}${suffix} is set, but ${what} comes from hlx.hcl, which a branch can change. Nothing was sent.`,
      {
        hint: `Set ${variable}${suffix} beside it.`,
      },
    );
  if (!merged.NOMAD_ADDR && folder.address !== undefined)
    throw refuse(`the address of env "${folder.env}"`, "NOMAD_ADDR");
  if (!merged.HLX_SSH && flags.ssh === undefined && folder.ssh)
    throw refuse(`the SSH route of env "${folder.env}"`, "HLX_SSH");
  return merged;
}

/** The variable that a setting comes from: the chosen env's own if that is set, or else the general one. */
export function variableInUse(name: string, env: Environment, chosen: string | undefined): string {
  return chosen !== undefined && env[name + suffixOf(chosen)] ? name + suffixOf(chosen) : name;
}

function suffixOf(envName: string): string {
  return `_${envName.toUpperCase().replace(/\W/g, "_")}`;
}
