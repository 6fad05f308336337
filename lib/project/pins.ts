import { type Address, matchesGlob } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import { didYouMean } from "../core/words.ts";
import { NOTHING_DONE } from "../engine/events.ts";
import type { Pins, ProjectPins } from "../folder/command-line.ts";
import { memoryIn } from "../kinds/job/secrets/memory.ts";
import { Ledger } from "../ledger/ledger.ts";
import type { LockOptions } from "../ledger/lock.ts";
import { unpinnedObject } from "../release/changed-objects.ts";
import { openRelease } from "../release/record.ts";
import { type Marks, mergeMarks } from "../secrets/marks.ts";
import { withLock } from "./lock.ts";
import { recordRun } from "./record-run.ts";
import type { Session } from "./session.ts";

export function pinsIn(ledger: Ledger): ProjectPins {
  const jobs = new Map<Address, { file: string; pins: Pins }>();
  const marks: Partial<Marks>[] = [];
  ledger.forEach(({ file, pins, memo }, address) => {
    if (pins) jobs.set(address, { file, pins });
    const remembered = memoryIn(memo)?.marks;
    if (remembered) marks.push(remembered);
  });
  return { jobs, marks: mergeMarks(...marks) };
}

/** For a command that reads the folder and can do without the ledger. A job that needs its pin then does not load. */
export async function withPinsIfReadable(session: Session): Promise<Session> {
  try {
    return { ...session, pins: pinsIn(await Ledger.open(session.client, session.ledgerId)) };
  } catch (error) {
    if (error instanceof HlxError) return session;
    throw error;
  }
}

/** Drops the pin of one input, from the jobs that `targets` match or from all. Returns those jobs. */
export function unpin(session: Session, name: string, targets: string[], lock: LockOptions): Promise<Address[]> {
  return withLock(session, lock, async () => {
    const ledger = await Ledger.open(session.client, session.ledgerId);
    const isTargeted = (address: Address): boolean =>
      targets.length === 0 || targets.some((glob) => matchesGlob(glob, address));
    const entries = ledger.entries().filter(([address]) => isTargeted(address));
    const pinned = entries.filter(([, { pins = {} }]) => Object.hasOwn(pins, name));
    if (pinned.length === 0) {
      const names = entries.flatMap(([, { pins = {} }]) => Object.keys(pins));
      const jobs = targets.length > 0 ? "No job among the targets" : "No job";
      throw new HlxError("not-pinned", `${jobs} has a pin for the input "${name}".${didYouMean(name, names)}`, {
        hint: "`hlx status` lists the pins.",
      });
    }
    const release = await openRelease(session, ledger, {
      command: "unpin",
      request: crypto.randomUUID(),
      objects: Object.fromEntries(pinned.map(([address, entry]) => [address, unpinnedObject(address, entry)])),
    });
    for (const [address, entry] of pinned) {
      const others = Object.entries(entry.pins ?? {}).filter(([other]) => other !== name);
      ledger.set(address, { ...entry, pins: others.length > 0 ? Object.fromEntries(others) : undefined });
    }
    await ledger.save();
    await recordRun(session, {
      command: "unpin",
      ledger,
      outcome: NOTHING_DONE,
      release: { ...release, isComplete: true },
    });
    return pinned.map(([address]) => address);
  });
}
