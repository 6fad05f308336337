import { canonical } from "../../lib/core/digest.ts";
import type { Result } from "../../lib/engine/events.ts";
import type { Pass } from "../../lib/reconcile/pass.ts";
import { heldPurge } from "../../lib/reconcile/withhold.ts";
import { renderFinding } from "../../lib/render/findings.ts";
import { linesOfMessage } from "../../lib/render/progress.ts";
import {
  findingEvent,
  pendingEvent,
  pendingLine,
  resultEvent,
  resultLine,
  unhealthyEvent,
  unhealthyLine,
} from "../../lib/render/reconcile.ts";
import { printable } from "../../lib/render/style.ts";
import { stderr, stdout } from "./output.ts";

/** Prints what reconciling does. Trouble that goes on from one pass to the next is printed once. */
export class PassPrinter {
  #before = new Set<string>();
  #now = new Set<string>();

  /** `env` is given when several envs print to one log. */
  constructor(
    private readonly json: boolean,
    private readonly env?: string,
  ) {}

  readonly result = (result: Result): void => {
    if (result.type !== "done" && !this.#isNew([result.type, result.address, "code" in result && result.code])) return;
    this.#print([this.json ? resultEvent(result) : resultLine(result)]);
    if (this.json || result.type === "done") return;
    const details = [...linesOfMessage(result).slice(1), ...(result.hint ? [`→ ${result.hint}`] : [])];
    stderr.lines(details.map((line) => printable(`  ${line}`)));
  };

  end({ pending, pendingPurges, unhealthy, findings }: Pass): void {
    for (const kept of pendingPurges) this.result(heldPurge(kept));
    const newlyUnhealthy = unhealthy.filter(({ address }) => this.#isNew(["unhealthy", address]));
    this.#print(newlyUnhealthy.map(this.json ? unhealthyEvent : unhealthyLine));
    const changes = pending.filter(({ address, liveFingerprint }) => this.#isNew([address, liveFingerprint]));
    this.#print(changes.map(this.json ? pendingEvent : pendingLine));
    for (const finding of findings.filter(({ code, file, line }) => this.#isNew([code, file, line]))) {
      if (this.json) this.#print([findingEvent(finding)]);
      else stderr.lines(renderFinding(finding, stderr.style));
    }
    [this.#before, this.#now] = [this.#now, new Set()];
  }

  #print(lines: string[]): void {
    const { json, env } = this;
    const withEnv = (line: string): string => (json ? JSON.stringify({ ...JSON.parse(line), env }) : `${env}: ${line}`);
    stdout.lines(env === undefined ? lines : lines.map(withEnv));
  }

  #isNew(parts: unknown[]): boolean {
    const key = canonical(parts);
    this.#now.add(key);
    return !this.#before.has(key);
  }
}
