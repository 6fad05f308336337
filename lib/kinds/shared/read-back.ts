import { pause } from "../../core/concurrency.ts";
import { isRecord } from "../../core/data.ts";
import { canonical } from "../../core/digest.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { withoutEmpty } from "./diff.ts";

const REPLICATION_WAIT_MS = 15_000;
const POLL_MS = 250;

/**
 * Reads an object that every region shares, after a write. The write went to the authoritative region, so in any
 * other it shows only a little later. Gives the last reading, whether or not that is the expected one.
 */
export async function readReplicated<T>(
  cluster: Cluster,
  read: () => Promise<T>,
  isExpected: (reading: T) => boolean,
): Promise<T> {
  let reading = await read();
  if (isExpected(reading) || (await cluster.regions()).length < 2) return reading;
  const deadline = Date.now() + REPLICATION_WAIT_MS;
  while (!isExpected(reading) && Date.now() < deadline) {
    await pause(POLL_MS);
    reading = await read();
  }
  return reading;
}

/** The names of the settings in which two views of an object differ. No value is among them, nor any key of a map. */
export function differingFields(found: unknown, wanted: unknown): string[] {
  const fieldsOf = (view: unknown): Record<string, unknown> => {
    const set = withoutEmpty(view);
    return isRecord(set) ? set : {};
  };
  const [old, now] = [fieldsOf(found), fieldsOf(wanted)];
  return Object.keys({ ...now, ...old }).filter((name) => canonical(old[name]) !== canonical(now[name]));
}
