import type { Address } from "../../core/address.ts";
import { NO_PINS, type Pins, type ProjectPins } from "../command-line.ts";

/** A job that can be read with any pins. */
export interface Pinnable<Reading> {
  /** Its ID is given by its instance, so no pin can change it. */
  hasFixedId: boolean;
  read(pins: Pins): Reading;
}

interface Outcomes<Reading> {
  addressOf(reading: Reading): Address | undefined;
  hasFailed(reading: Reading): boolean;
}

/**
 * Reads each job of one instance file with its own pins. Pins are kept by address, and an address is known only once
 * the job has been read, so each job is first read with none.
 */
export function readWithPins<Reading>(
  file: string,
  jobs: Pinnable<Reading>[],
  { jobs: pinned }: ProjectPins,
  { addressOf, hasFailed }: Outcomes<Reading>,
): Reading[] {
  const unclaimed = new Map(pinned);
  const doubtful: [position: number, job: Pinnable<Reading>][] = [];
  const readings = jobs.map((job, position) => {
    const plain = job.read(NO_PINS);
    const address = addressOf(plain) ?? "";
    const pins = pinned.get(address)?.pins;
    unclaimed.delete(address);
    if (!pins && (hasFailed(plain) || address === "" || !job.hasFixedId)) doubtful.push([position, job]);
    return pins ? job.read(pins) : plain;
  });

  // A job may need its pin to load at all, or take its name from it.
  for (const [position, job] of doubtful) {
    const failed = hasFailed(readings[position] as Reading);
    for (const [address, entry] of unclaimed) {
      // One that fails may be in a file that was renamed.
      if (entry.file !== file && !failed) continue;
      const reading = job.read(entry.pins);
      if (addressOf(reading) !== address) continue;
      readings[position] = reading;
      unclaimed.delete(address);
      break;
    }
  }
  return readings;
}
