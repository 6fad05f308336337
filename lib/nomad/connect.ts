import { Client } from "./client.ts";
import { type Environment, readSettings } from "./settings.ts";

export interface ConnectionFlags {
  trace?: (line: string) => void;
}

/** What the folder says about the way to its cluster. The flags and the environment beat it. */
export interface ConnectionDefaults {
  address?: string;
  region?: string;
}

export async function connect(
  env: Environment,
  flags: ConnectionFlags,
  defaults: ConnectionDefaults = {},
): Promise<Client> {
  return new Client(readSettings(env, defaults), { trace: flags.trace });
}
