import { realpathSync } from "node:fs";
import { HlxError } from "../core/error.ts";

const PROGRAMS = ["sh", "cat", "cp", "date", "echo", "env", "ls", "mkdir", "mv", "rm", "sleep", "touch"];

/**
 * What the exec driver copies into each task, from host path to task path: a shell, a few programs and their
 * libraries. Nomad's default is most of /usr, which takes minutes.
 */
export async function smallChroot(): Promise<Record<string, string>> {
  if (process.platform !== "linux" || process.getuid?.() !== 0) {
    throw new HlxError("sandbox-exec", "Nomad's exec driver needs root on Linux", {
      hint: "Run as root, or use the raw_exec driver.",
    });
  }
  const files: Record<string, string> = { "/etc/passwd": "/etc/passwd" };
  for (const name of PROGRAMS) {
    const path = Bun.which(name, { PATH: "/usr/bin:/bin" });
    // Nomad would copy a symbolic link as it is, dangling.
    if (path) files[realpathSync(path)] ??= `/bin/${name}`;
  }
  const linked = await Bun.spawn(["ldd", ...Object.keys(files)], { stderr: "ignore" }).stdout.text();
  for (const [library] of linked.matchAll(/\/\S+(?= \(0x)/g)) files[realpathSync(library)] = library;
  return files;
}
