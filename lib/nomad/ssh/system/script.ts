import { sshFailure } from "../failure.ts";
import { loginFailure } from "./failure.ts";
import { type Route, SshProcess } from "./process.ts";
import type { SystemSsh } from "./program.ts";

/** The exit code of ssh's own failures. Any other is the command's. */
const SSH_FAILED = 255;

/** Logs in afresh, gives `script` to `sh` on the last host, and returns what it printed. */
export async function runScriptWithSsh(
  ssh: SystemSsh,
  route: Route,
  script: string,
  limits: { ms: number; characters: number },
): Promise<string> {
  const remote = { command: "/bin/sh", input: script };
  const process = await SshProcess.start(ssh, route, { options: () => [], remote });
  let isLate = false;
  const timer = setTimeout(() => {
    isLate = true;
    process.stop();
  }, limits.ms);
  let output = "";
  for await (const bytes of process.stdout) {
    if (output.length < limits.characters) output += Buffer.from(bytes);
  }
  const code = await process.exited;
  clearTimeout(timer);
  if (isLate) throw sshFailure("ssh-exec", "The checks took too long.", "Check that ssh gets a shell there.");
  if (code === SSH_FAILED) throw loginFailure(route, process.said());
  return output;
}
