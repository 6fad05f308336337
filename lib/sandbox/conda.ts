import { join } from "node:path";
import { HlxError } from "../core/error.ts";

const STDOUT_LINES = 8;
/** The marks of a step that has started or finished, and of a passing warning. */
const PROGRESS = /[✔⧖⚠]/;

/** Installs a conda-forge package under `scratch`, and returns the folder that holds its programs. */
export async function installFromConda(micromamba: string, spec: string, scratch: string): Promise<string> {
  const prefix = join(scratch, "env");
  // With --quiet, micromamba does not even say why it failed.
  const child = Bun.spawn(
    [micromamba, "create", "--yes", "--prefix", prefix, "--override-channels", "-c", "conda-forge", spec],
    { stdin: "ignore", stdout: "pipe", stderr: "pipe" },
  );
  const [stdout, stderr, code] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  if (code !== 0) {
    const ending = child.signalCode ?? `exit code ${code}`;
    // Its stdout is mostly progress, with any reason at the end.
    const reason = [...linesOf(stdout).slice(-STDOUT_LINES), ...linesOf(stderr)].join("\n") || "It printed nothing.";
    throw new HlxError("sandbox-install", `micromamba could not install ${spec} (${ending}):\n${reason}`, {
      hint: "Install it yourself and put it on PATH.",
    });
  }
  return join(prefix, "bin");
}

function linesOf(output: string): string[] {
  return Bun.stripANSI(output)
    .split(/[\r\n]+/)
    .filter((line) => line.trim() !== "" && !PROGRESS.test(line));
}
