import { constants } from "node:os";
import { isatty } from "node:tty";
import type { Environment } from "../core/environment.ts";
import { codeOf, HlxError, messageOf } from "../core/error.ts";

const PASSED_ON = ["SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2"] as const;
type Signal = (typeof PASSED_ON)[number];

/** Runs a program on hlx's own streams. Returns its exit code, which after a signal is 128 and the signal's number. */
export async function runChild(command: string[], env: Environment): Promise<number> {
  let child: Bun.Subprocess | undefined;
  const passOn = (signal: Signal): void => {
    // A terminal sends these to the program itself, and many programs take a second one for "quit at once".
    const isFromKeyboard = (signal === "SIGINT" || signal === "SIGQUIT") && isatty(0);
    if (!isFromKeyboard) child?.kill(signal);
  };
  const signals = PASSED_ON.filter((signal) => signal in constants.signals);
  for (const signal of signals) process.on(signal, passOn);
  try {
    child = start(command, env);
    return await child.exited;
  } finally {
    for (const signal of signals) process.off(signal, passOn);
  }
}

function start(command: string[], env: Environment): Bun.Subprocess {
  const defined = Object.fromEntries(Object.entries(env).filter(([, value]) => value !== undefined));
  try {
    return Bun.spawn(command, { env: defined, stdio: ["inherit", "inherit", "inherit"] });
  } catch (cause) {
    if (codeOf(cause) === "ENOENT") {
      const hint = "hlx starts no shell. For pipes, aliases or $NOMAD_ADDR, write `hlx exec -- sh -c '…'`.";
      throw new HlxError("exec-not-found", `There is no program "${command[0]}".`, { hint, cause });
    }
    const message = `"${command[0]}" cannot be run (${codeOf(cause) ?? messageOf(cause)}).`;
    throw new HlxError("exec-failed", message, { hint: "Check that it is an executable file.", cause });
  }
}
