import { canonical } from "../core/digest.ts";
import { codeOf } from "../core/error.ts";
import { type CommandLineInputs, NO_PINS, type Pins, type ProjectPins } from "./command-line.ts";
import type { DesiredObject } from "./desired.ts";

type Identify = (pins: Pins) => DesiredObject[] | undefined;

/**
 * Reads a file so that each of its jobs gets its own pins. Pins are kept by address, and an address is known only
 * once the file has been read. So it is read with a guess, and again for each job that the guess does not fit.
 */
export function identifyWithPins(file: string, { jobs }: ProjectPins, identify: Identify): DesiredObject[] | undefined {
  if (jobs.size === 0) return identify(NO_PINS);
  const readings = new Map<string, DesiredObject[] | undefined>();
  const readWith: Identify = (pins) => {
    const key = canonical(pins);
    if (!readings.has(key)) readings.set(key, identify(pins));
    return readings.get(key);
  };

  return firstReading(file, jobs, readWith)?.map((object, position) => {
    if (object.encrypted?.guessed) return object;
    const { pins = NO_PINS, replayed } = jobs.get(object.address) ?? {};
    const reading = readWith(pins);
    // A pin may be part of the address itself.
    const read = reading?.find(({ address }) => address === object.address) ?? reading?.[position] ?? object;
    return replayed ? asReplayed(read, replayed) : read;
  });
}

function asReplayed(object: DesiredObject, { pins, overrides: earlier }: CommandLineInputs): DesiredObject {
  const overrides = { ...earlier, ...object.overrides };
  return { ...object, pins, overrides: Object.keys(overrides).length > 0 ? overrides : undefined };
}

function firstReading(file: string, jobs: ProjectPins["jobs"], readWith: Identify): DesiredObject[] | undefined {
  try {
    return readWith(jobs.values().find((job) => job.file === file)?.pins ?? NO_PINS);
  } catch (error) {
    if (codeOf(error) !== "missing-input") throw error;
    // The file may have been renamed, and need its pin to load at all.
    const anyPins = Object.assign({}, ...jobs.values().map(({ pins }) => pins));
    return readWith(anyPins);
  }
}
