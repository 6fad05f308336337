import { resolve } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { Identities } from "./identities.ts";
import type { AskPassphrase } from "./key-file.ts";
import { Router } from "./route.ts";
import { withHome } from "./user-config.ts";

export interface AccessOptions {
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
}

export function openAccess(env: Environment, { keys = [], knownHosts, folderKey, ask }: AccessOptions): Access {
  const router = new Router(env, knownHosts);
  const { home } = router;
  return {
    router,
    keys: new Identities({
      home,
      keys: keys.map((path) => withHome(path, home)),
      folderKey: folderKey && resolve(folderKey.dir, withHome(folderKey.path, home)),
      ask,
    }),
  };
}
