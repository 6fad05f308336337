import { join } from "node:path";
import { HlxError } from "../core/error.ts";

/** Installs a conda-forge package under `scratch`, and returns the folder that holds its programs. */
export async function installFromConda(micromamba: string, spec: string, scratch: string): Promise<string> {
  const prefix = join(scratch, "env");
  const child = Bun.spawn(
    [micromamba, "create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "-c", "conda-forge", spec],
    { stdin: "ignore", stdout: "ignore", stderr: "pipe" },
  );
  const [complaint, code] = await Promise.all([child.stderr.text(), child.exited]);
  if (code !== 0) {
    throw new HlxError("sandbox-install", `micromamba could not install ${spec}:\n${complaint.trim()}`, {
      hint: "Install it yourself and put it on PATH.",
    });
  }
  return join(prefix, "bin");
}
