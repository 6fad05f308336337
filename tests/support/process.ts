import { folder } from "./folder.ts";

export type Env = Record<string, string | undefined>;

export interface RunOptions {
  /** A value of undefined unsets the variable. */
  env?: Env;
  cwd?: string;
  stdin?: string | Uint8Array;
}

/** An environment with nothing of the developer's in it: no keys, no cluster, no CI, and an empty home. */
export function cleanEnv(extra: Env = {}) {
  const env = { PATH: process.env.PATH, HOME: folder({}, "home").dir, LANG: "C.UTF-8", ...extra };
  return Object.fromEntries(Object.entries(env).filter(([, value]) => value !== undefined));
}

/** Waits for a program's output to match, and fails at once, showing the output, if the program ends first. */
export function outputWaiter(output: () => string, done: Promise<unknown>) {
  let ended = false;
  done.then(() => {
    ended = true;
  });
  return async (pattern: RegExp, timeoutMs = 60_000) => {
    const deadline = Date.now() + timeoutMs;
    for (;;) {
      const match = output().match(pattern);
      if (match) return match;
      if (ended || Date.now() > deadline) {
        throw new Error(`${ended ? "Ended" : "Timed out"} without printing ${pattern}. Output:\n${output()}`);
      }
      await Bun.sleep(20);
    }
  };
}

/** Starts a program in a clean environment. `output` is stdout and stderr in the order they arrived. */
export function start(command: string[], { env, cwd, stdin }: RunOptions = {}) {
  const child = Bun.spawn(command, {
    cwd: cwd ?? folder().dir,
    env: cleanEnv(env),
    stdio: [stdin === undefined ? "ignore" : Buffer.from(stdin), "pipe", "pipe"],
  });
  let output = "";
  async function collect(stream: ReadableStream<Uint8Array>) {
    const decoder = new TextDecoder();
    let text = "";
    for await (const bytes of stream) {
      const chunk = decoder.decode(bytes, { stream: true });
      text += chunk;
      output += chunk;
    }
    return text;
  }
  const done = Promise.all([child.exited, collect(child.stdout), collect(child.stderr)]).then(
    ([code, stdout, stderr]) => ({
      code,
      stdout,
      stderr,
      output,
      json() {
        try {
          return JSON.parse(stdout);
        } catch {
          throw new Error(`Expected JSON on stdout. Exit code ${code}, output:\n${output}`);
        }
      },
    }),
  );
  return {
    pid: child.pid,
    kill: (signal: NodeJS.Signals = "SIGTERM") => child.kill(signal),
    output: () => output,
    waitFor: outputWaiter(() => output, done),
    done,
  };
}

export function run(command: string[], options: RunOptions = {}) {
  return start(command, options).done;
}
