import { resolve } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { Identities } from "./identities.ts";
import type { AskPassphrase } from "./key-file.ts";
import { Router } from "./route.ts";
import { findSsh, type SystemSsh } from "./system/program.ts";
import { withHome } from "./user-config.ts";

export type SshClient = "auto" | "builtin" | "system";

export interface AccessOptions {
  client?: SshClient;
  keys?: string[];
  knownHosts?: string;
  /** The `key` of hlx.hcl, and the folder that it is relative to. */
  folderKey?: { path: string; dir: string };
  ask?: AskPassphrase;
}

/** How this user finds SSH hosts and logs in to them. */
export interface Access {
  router: Router;
  keys: Identities;
  client: SshClient;
  /** Absent where no `ssh` is installed. */
  system?: SystemSsh;
}

export function openAccess(env: Environment, options: AccessOptions): Access {
  const { client = "auto", ask } = options;
  const router = new Router(env, options.knownHosts);
  const { home } = router;
  const keys = (options.keys ?? []).map((path) => withHome(path, home));
  const folderKey = options.folderKey && resolve(options.folderKey.dir, withHome(options.folderKey.path, home));
  const access: Access = { router, client, keys: new Identities({ home, keys, folderKey, ask }) };

  const program = findSsh(env);
  if (!program) return access;
  const system: SystemSsh = {
    program,
    env,
    home,
    keys: keys.map((path) => resolve(path)),
    folderKey,
    knownHosts: options.knownHosts ? resolve(withHome(options.knownHosts, home)) : undefined,
    isInteractive: ask !== undefined,
  };
  return { ...access, system };
}
