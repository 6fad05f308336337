import { createInterface } from "node:readline";
import { Writable } from "node:stream";
import { HlxError } from "./error.ts";

/** Prints `question` on stderr, as given, and reads one line. Ctrl-C and the end of input throw `cancelled`. */
export function ask(question: string): Promise<string> {
  return readLine(question, process.stderr);
}

/** Like `ask`, without showing what is typed. */
export async function askHidden(question: string): Promise<string> {
  const nowhere = new Writable({ write: (_chunk, _encoding, done): void => done() });
  // Reading starts first, so that echo is already off when the question appears.
  const answer = readLine("", nowhere);
  process.stderr.write(question);
  const line = await answer;
  process.stderr.write("\n");
  return line;
}

function readLine(prompt: string, output: Writable): Promise<string> {
  const terminal = process.stdin.isTTY === true;
  const lines = createInterface({ input: process.stdin, output, prompt, terminal, historySize: 0 });
  return new Promise<string>((resolve, reject) => {
    const cancel = (): void => {
      process.stderr.write("\n");
      reject(new HlxError("cancelled", "Cancelled"));
    };
    lines.once("close", cancel);
    lines.once("SIGINT", () => lines.close());
    lines.once("line", (line: string) => {
      lines.off("close", cancel).close();
      resolve(line);
    });
    lines.prompt();
  });
}
