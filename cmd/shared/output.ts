import { writeSync } from "node:fs";
import { isatty } from "node:tty";
import { codeOf, HlxError, messageOf } from "../../lib/core/error.ts";
import { type Finding, findingsOf } from "../../lib/core/finding.ts";
import { withoutCommands } from "../../lib/core/printable.ts";
import { renderFindings } from "../../lib/render/findings.ts";
import { prose, type Style, styleFor } from "../../lib/render/style.ts";

export const EXIT = { done: 0, failed: 1, pending: 2, locked: 3 } as const;

/** A standard stream. It writes straight to the descriptor, so that nothing is lost at exit. */
class Output {
  #style: Style | undefined;

  constructor(private readonly descriptor: 1 | 2) {}

  get isTerminal(): boolean {
    return isatty(this.descriptor);
  }

  get style(): Style {
    const stream = (): NodeJS.WriteStream => (this.descriptor === 1 ? process.stdout : process.stderr);
    this.#style ??= styleFor(this.isTerminal ? stream() : {});
    return this.#style;
  }

  readonly write = (text: string): void => {
    const bytes = Buffer.from(text);
    for (let at = 0; at < bytes.length; ) {
      try {
        at += writeSync(this.descriptor, bytes, at);
      } catch (error) {
        // A reader that has gone away, such as `head`, must not stop an apply half way.
        if (codeOf(error) !== "EAGAIN") return;
        Bun.sleepSync(1);
      }
    }
  };

  lines(lines: string[]): void {
    if (lines.length > 0) this.write(withoutCommands(`${lines.join("\n")}\n`));
  }

  /** hlx's own commands to a CI runner, which `lines` would disarm. */
  commands(commands: string[]): void {
    this.write(commands.map((command) => `${command}\n`).join(""));
  }

  say(text: string): void {
    this.lines(prose(text, "", this.style));
  }

  findings(findings: Finding[]): void {
    this.lines(renderFindings(findings, this.style));
  }
}

/** For results. */
export const stdout: Output = new Output(1);
/** For progress and errors. */
export const stderr: Output = new Output(2);

/** Any failure as findings. An unexpected one is a bug, and still gets no stack trace. */
export function failureFindings(error: unknown): Finding[] {
  if (error instanceof HlxError) return findingsOf(error);
  // A system error, such as a full disk, says what is wrong by itself.
  if (error instanceof Error && "syscall" in error)
    return [{ severity: "error", code: "system", message: error.message }];
  const hint = "This is a bug in hlx. Please report it, with the output of the same command under --debug.";
  return [{ severity: "error", code: "internal", message: `Unexpected failure: ${messageOf(error)}`, hint }];
}

/** Prints a failure and returns its exit code. */
export function report(error: unknown): number {
  stderr.lines(renderFindings(failureFindings(error), stderr.style).slice(0, -1));
  if (process.argv.includes("--debug") && error instanceof Error && !(error instanceof HlxError))
    stderr.lines([error.stack ?? ""]);
  return codeOf(error) === "locked" ? EXIT.locked : EXIT.failed;
}
