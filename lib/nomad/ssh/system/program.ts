import { existsSync } from "node:fs";
import { delimiter, isAbsolute } from "node:path";
import type { Environment } from "../../../core/environment.ts";

/** The system's `ssh`, and what hlx's flags and folder ask of it. Paths are absolute. */
export interface SystemSsh {
  program: string;
  env: Environment;
  home: string;
  keys: string[];
  folderKey?: string;
  knownHosts?: string;
  /** There is a person to answer its questions. */
  isInteractive: boolean;
}

/** Neither `SendEnv` nor a ProxyCommand has any business with these. */
const HLX_SECRETS = /^(NOMAD_|SOPS_|ANSIBLE_VAULT_|HLX_NOTIFY_URL)/;

/** A relative entry of PATH is passed over, since it would find a program in the folder. */
export function findSsh(env: Environment): string | undefined {
  const PATH = (env.PATH ?? "").split(delimiter).filter(isAbsolute).join(delimiter);
  return (PATH && Bun.which("ssh", { PATH })) || undefined;
}

/** ssh runs away from the folder, so that no file of a branch is within reach of a ProxyCommand's relative path. */
export function surroundingsOf({ env, home }: SystemSsh): { cwd: string; env: Environment } {
  return {
    cwd: existsSync(home) ? home : "/",
    env: Object.fromEntries(Object.entries(env).filter(([name]) => !HLX_SECRETS.test(name))),
  };
}

/** Runs an ssh that reads no configuration and connects to no host. Gives its complaint, if it fails. */
export async function runLocally(ssh: SystemSsh, args: string[]): Promise<string | undefined> {
  const child = Bun.spawn([ssh.program, "-F", "/dev/null", ...args], {
    ...surroundingsOf(ssh),
    stdio: ["ignore", "ignore", "pipe"],
  });
  const [complaint, code] = await Promise.all([child.stderr.text(), child.exited]);
  return code === 0 ? undefined : complaint;
}
