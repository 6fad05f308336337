import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { folder } from "./folder.ts";
import { cleanEnv, type Env, outputWaiter, type RunOptions, start } from "./process.ts";
import { renderScreen } from "./screen.ts";

export const HLX_BIN = resolve(process.env.HLX_TEST_BIN || join(import.meta.dir, "../../dist/hlx"));

export interface HlxOptions extends RunOptions {
  /** A cluster, or a proxy in front of one. */
  cluster?: { env: Env };
}

// Without a cluster, hlx must not fall back to the default address, where a developer's own Nomad may listen.
const NOWHERE = { NOMAD_ADDR: `unix://${folder().dir}/no-nomad.sock` };

function envOf({ cluster, env }: HlxOptions) {
  return { ...(cluster?.env ?? NOWHERE), ...env };
}

function commandOf(args: string[]) {
  if (!existsSync(HLX_BIN)) throw new Error(`${HLX_BIN} does not exist. Run \`npm run build\` first.`);
  return [HLX_BIN, ...args];
}

/** Starts the compiled binary, by default in an empty folder. */
export function spawnHlx(args: string[], options: HlxOptions = {}) {
  return start(commandOf(args), { ...options, env: envOf(options) });
}

export function hlx(args: string[], options: HlxOptions = {}) {
  return spawnHlx(args, options).done;
}

/** Starts the compiled binary on a real terminal. Type "\r" for Enter and "\x03" for Ctrl-C. */
export function inTerminal(args: string[], options: HlxOptions & { columns?: number; rows?: number } = {}) {
  const { columns = 120, rows = 40 } = options;
  const decoder = new TextDecoder();
  const closed = Promise.withResolvers<void>();
  let raw = "";
  const child = Bun.spawn(commandOf(args), {
    cwd: options.cwd ?? folder().dir,
    env: cleanEnv({ TERM: "xterm-256color", ...envOf(options) }),
    terminal: {
      cols: columns,
      rows,
      data(_terminal, bytes) {
        raw += decoder.decode(bytes, { stream: true });
      },
      exit: () => closed.resolve(),
    },
  });
  const screen = () => renderScreen(raw, columns);
  const output = () => Bun.stripANSI(raw).replaceAll("\r\n", "\n");
  const done = child.exited.then(async (code) => {
    // The last output can arrive after the exit.
    await Promise.race([closed.promise, Bun.sleep(1000)]);
    child.terminal?.close();
    return { code, output: output(), screen: screen(), raw };
  });
  return {
    pid: child.pid,
    kill: (signal: NodeJS.Signals = "SIGTERM") => child.kill(signal),
    type: (text: string) => void child.terminal?.write(text),
    /** Matches all that was ever printed, without colours, even if it has since been erased. */
    waitFor: outputWaiter(output, done),
    screen,
    output,
    raw: () => raw,
    done,
  };
}
