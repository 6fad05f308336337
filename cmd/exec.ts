import type { Command } from "commander";
import { codeOf, HlxError } from "../lib/core/error.ts";
import { execInSession } from "../lib/exec/exec.ts";
import * as shared from "./shared/flags.ts";
import { report, stderr } from "./shared/output.ts";

/** As a shell has them. */
const NOT_STARTED: Record<string, number> = { "exec-failed": 126, "exec-not-found": 127 };

export function define(program: Command): void {
  const exec = shared
    .command(
      program,
      "exec [words...]",
      "Run a command with the NOMAD_* variables set, through the SSH tunnel if any.",
      ["hlx exec --env prod -- nomad alloc logs -job web", "hlx exec ./cluster -- nomad node status"],
    )
    .usage("[options] [dir] -- <program> [arguments...]");
  shared.connectionFlags(shared.projectFlags(exec)).action(run);
}

async function run(words: string[], flags: shared.SharedFlags): Promise<void> {
  const { dir, command } = dirAndCommand(words);
  try {
    process.exitCode = await shared.inSession(dir, flags, async (session) => {
      stderr.findings((session.warnings ?? []).filter(({ code }) => !session.config.silence.includes(code)));
      const { exitCode, tunnelFailure } = await execInSession(session, command);
      if (exitCode !== 0 && tunnelFailure) report(tunnelFailure);
      return exitCode;
    });
  } catch (error) {
    const usual = report(error);
    process.exitCode = NOT_STARTED[codeOf(error) ?? ""] ?? usual;
  }
}

/** Commander drops the `--`, so only the arguments as they were given show where the command starts. */
function dirAndCommand(words: string[]): { dir: string | undefined; command: string[] } {
  const at = process.argv.indexOf("--");
  const command = at === -1 ? [] : process.argv.slice(at + 1);
  const [dir, ...stray] = words.slice(0, words.length - command.length);
  if (command[0] && stray.length === 0) return { dir, command };
  throw new HlxError("bad-flag", "hlx exec takes one folder at most, then --, then the command.", {
    hint: "For example: `hlx exec ./cluster -- nomad status`.",
  });
}
