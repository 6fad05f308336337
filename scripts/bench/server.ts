import { Client } from "../../lib/nomad/client.ts";
import { readSettings } from "../../lib/nomad/settings.ts";
import { startSandbox } from "../../lib/sandbox/sandbox.ts";
import type { Fixture } from "./fixture.ts";
import type { Place } from "./measure.ts";

export interface Programs {
  hlx: string;
  nomad: string;
  floor: string;
}

/** Gives `work` a fresh server, and a machine that has the folder's key and has never run hlx. */
export async function withServer<T>(
  { nomad }: Pick<Programs, "nomad">,
  { dir, key }: Pick<Fixture, "dir" | "key">,
  work: (place: Place) => Promise<T>,
): Promise<T> {
  const sandbox = await startSandbox({ binary: nomad });
  try {
    const env = { PATH: process.env.PATH, HOME: sandbox.dir, NOMAD_ADDR: sandbox.address, NOMAD_TOKEN: sandbox.token };
    return await work({ cwd: dir, env: { ...env, SOPS_AGE_KEY: key } });
  } finally {
    await sandbox.stop();
  }
}

/** The same place as a fresh CI runner would find it: with no key and no cache. */
export function onFreshRunner({ cwd, env }: Place): Place {
  const { SOPS_AGE_KEY: _key, ...others } = env;
  return { cwd, env: { ...others, HOME: `${env.HOME}/${crypto.randomUUID()}` } };
}

/** Waits until the scheduler has done what an apply gave it, so that this is not timed along with what follows. */
export async function settle({ env }: Place): Promise<void> {
  const client = new Client(readSettings(env));
  const pending = { namespace: "*", status: "pending", per_page: 1 };
  for (let tries = 0; tries < 1200 && (await client.list("/v1/evaluations", pending)).length > 0; tries++) {
    await Bun.sleep(250);
  }
  await Bun.sleep(1000);
}
