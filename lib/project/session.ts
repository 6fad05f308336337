import type { Environment } from "../core/environment.ts";
import type { Finding } from "../core/finding.ts";
import type { ProjectPins } from "../folder/command-line.ts";
import { type Config, type ConfigFlags, readConfig } from "../folder/config.ts";
import { Folder } from "../folder/folder.ts";
import type { InputFlags } from "../folder/inputs.ts";
import { type HeadStart, loadFiles } from "../folder/load.ts";
import { KINDS } from "../kinds/index.ts";
import type { LedgerId } from "../ledger/storage.ts";
import { ledgerIdOf } from "../ledger/storage.ts";
import type { Client } from "../nomad/client.ts";
import { type ConnectionFlags, connect } from "../nomad/connect.ts";
import { withEnvSettings } from "../nomad/env-settings.ts";
import { mergeMarks } from "../secrets/marks.ts";
import { checkEnvTarget, withEnvHint } from "./envs.ts";

export type SessionFlags = ConfigFlags & InputFlags & ConnectionFlags;

/** A project's folder and its way to the cluster. */
export interface Session {
  config: Config;
  client: Client;
  ledgerId: LedgerId;
  flags: SessionFlags;
  env: Environment;
  /** About the way to the cluster. */
  warnings?: Finding[];
  /** Missing until the ledger has been read. */
  pins?: ProjectPins;
}

export async function withSession<T>(
  dir: string,
  flags: SessionFlags,
  given: Environment,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const config = readConfig(dir, flags);
  const env = withEnvSettings(given, flags, config);
  const client = await connect(env, flags, config);
  const session: Session = { config, client, flags, env, ledgerId: ledgerIdOf(config) };
  try {
    return await work({ ...session, warnings: await checkEnvTarget(session) });
  } catch (error) {
    throw withEnvHint(error, session);
  } finally {
    client.close();
  }
}

/** The marks that the ledger remembers count as those of hlx.hcl do, so that a branch unmasks nothing by dropping one. */
export function loadFolder(
  { config, flags, env, pins }: Pick<Session, "config" | "flags" | "env" | "pins">,
  headStart: HeadStart = {},
): Folder {
  const sensitive = mergeMarks(config.sensitive, pins?.marks);
  const loaded = loadFiles({ ...config, sensitive }, KINDS.toReversed(), flags, env, pins, headStart);
  headStart.cache?.save();
  return new Folder(loaded, flags, env);
}
