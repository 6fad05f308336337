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

  constructor(private readonly json: boolean) {}

  readonly result = (result: Result): void => {
    if (result.type !== "done" && !this.#isNew([result.type, result.address, "code" in result && result.code])) return;
    stdout.lines([this.json ? resultEvent(result) : resultLine(result)]);
    if (this.json || result.type === "done") return;
    const details = [...linesOfMessage(result).slice(1), ...(result.hint ? [`→ ${result.hint}`] : [])];
    stderr.lines(details.map((line) => printable(`  ${line}`)));
  };

  end({ pending, pendingPurges, unhealthy, findings }: Pass): void {
    for (const kept of pendingPurges) this.result(heldPurge(kept));
    const newlyUnhealthy = unhealthy.filter(({ address }) => this.#isNew(["unhealthy", address]));
    stdout.lines(newlyUnhealthy.map(this.json ? unhealthyEvent : unhealthyLine));
    const changes = pending.filter(({ address, liveFingerprint }) => this.#isNew([address, liveFingerprint]));
    stdout.lines(changes.map(this.json ? pendingEvent : pendingLine));
    for (const finding of findings.filter(({ code, file, line }) => this.#isNew([code, file, line]))) {
      if (this.json) stdout.lines([findingEvent(finding)]);
      else stderr.lines(renderFinding(finding, stderr.style));
    }
    [this.#before, this.#now] = [this.#now, new Set()];
  }

  #isNew(parts: unknown[]): boolean {
    const key = canonical(parts);
    this.#now.add(key);
    return !this.#before.has(key);
  }
}
