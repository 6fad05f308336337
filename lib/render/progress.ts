import type { Address } from "../core/address.ts";
import { formatDuration } from "../core/duration.ts";
import { withoutCommands } from "../core/printable.ts";
import type { Event, Outcome, Result, Verb } from "../engine/events.ts";
import { printable, prose, type Style } from "./style.ts";

export const PAST: Record<Verb, string> = {
  create: "created",
  update: "updated",
  adopt: "adopted",
  rotate: "rotated",
  purge: "purged",
  forget: "forgotten",
  check: "confirmed",
  retry: "revived",
  restore: "restored",
  promote: "promoted",
  abort: "aborted",
};
const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const LIVE_ROWS = 8;
/** In a pipe, a wait is mentioned only once it has lasted this long. */
const WORTH_MENTIONING_MS = 2000;

/** A failed job's message has its events and log on further lines. In any other, a line break is part of a name. */
export function linesOfMessage(result: Exclude<Result, { type: "done" }>): string[] {
  const hasDetails = result.type === "failed" && (result.code === "unhealthy" || result.code === "not-ready");
  return hasDetails ? result.message.split("\n") : [result.message];
}

export function renderResult(result: Result, style: Style): string[] {
  const address = printable(result.address);
  switch (result.type) {
    case "done":
      return [
        `${style.green("✓")} ${address} ${PAST[result.verb]}${result.tookMs >= 1000 ? style.dim(` (${formatDuration(result.tookMs)})`) : ""}`,
      ];
    case "held":
      return prose(
        `${address} ${result.written ? "was written, but" : "held back:"} ${result.message}`,
        "· ",
        style,
      ).map(style.dim);
    case "paused":
    case "failed": {
      const head = result.type === "failed" ? style.red(`✗ ${address} failed`) : style.yellow(`‖ ${address} needs you`);
      return [
        head,
        ...prose(linesOfMessage(result), "    ", style),
        ...(result.hint ? prose(result.hint, `    ${style.cyan("→")} `, style) : []),
      ];
    }
  }
}

/** `3 created, 1 failed` */
export function countResults({ results }: Outcome): string {
  const word = (result: Result): string =>
    result.type === "held" && result.written
      ? "not yet ready"
      : { done: PAST[result.verb], failed: "failed", held: "held back", paused: "waiting for you" }[result.type];
  return [...Map.groupBy(results, word)].map(([what, { length }]) => `${length} ${what}`).join(", ");
}

/** Shows a run as it goes: on a terminal with a live list of what is under way, in a pipe as plain lines. */
export class Progress {
  readonly #active = new Map<Address, { since: number; message: string; told?: string }>();
  #timer: Timer | undefined;
  #drawn = 0;
  #pending: string[] = [];

  constructor(
    private readonly write: (text: string) => void,
    private readonly style: Style,
    private readonly live: boolean,
  ) {}

  readonly emit = (event: Event): void => {
    this.#timer ??= setInterval(() => this.#draw(), 100);
    const { address } = event;
    if (event.type === "started") this.#active.set(address, { since: Date.now(), message: event.verb });
    else if (event.type === "waiting") Object.assign(this.#active.get(address) ?? {}, { message: event.message });
    else {
      this.#active.delete(address);
      this.#pending.push(...renderResult(event, this.style));
    }
  };

  note(text: string): void {
    this.#pending.push(...prose(text, "", this.style));
    this.#draw();
  }

  close(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
    this.#active.clear();
    this.#draw();
  }

  #draw(): void {
    const now = Date.now();
    const lines = this.#pending.splice(0);
    const rows: string[] = [];
    for (const [address, state] of this.#active) {
      const age = now - state.since;
      if (this.live && rows.length < LIVE_ROWS) {
        const text = printable(`${address}: ${state.message}`).slice(0, (this.style.width ?? 80) - 12);
        rows.push(
          `${this.style.cyan(SPINNER[Math.floor(now / 100) % SPINNER.length] ?? "")} ${text} ${this.style.dim(`${Math.floor(age / 1000)}s`)}`,
        );
      } else if (!this.live && age >= WORTH_MENTIONING_MS && state.told !== state.message) {
        state.told = state.message;
        lines.push(printable(`… ${address}: ${state.message}`));
      }
    }
    if (this.live && this.#active.size > rows.length)
      rows.push(this.style.dim(`  and ${this.#active.size - rows.length} more`));
    const erase = this.#drawn > 0 ? `\x1b[${this.#drawn}F\x1b[J` : "";
    this.#drawn = rows.length;
    const text = erase + withoutCommands([...lines, ...rows].map((line) => `${line}\n`).join(""));
    if (text) this.write(text);
  }
}
