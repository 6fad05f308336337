import type { Address } from "../core/address.ts";
import type { CommandLineInputs, ProjectPins, StoredInput } from "../folder/command-line.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { pinsIn } from "../project/pins.ts";

/**
 * Gives each job the inputs of its last apply again, and each that `canary` held back those that it was to get.
 * They reach the job as its pins do, so a `--var` of this run still beats them.
 */
export function replayedInputs(ledger: Ledger, canary: Address): ProjectPins {
  const given = new Map<Address, CommandLineInputs>([
    ...ledger.entries().filter(([, { pins, overrides }]) => pins || overrides),
    ...Object.entries(ledger.get(canary)?.heldBack ?? {}),
  ]);
  const jobs = [...given].map(([address, { pins, overrides = {} }]) => {
    const known = Object.entries(overrides).filter((each): each is [string, StoredInput] => each[1] !== null);
    const replayed = { pins, overrides: Object.fromEntries(known) };
    const file = ledger.get(address)?.file ?? "";
    return [address, { file, pins: { ...pins, ...replayed.overrides }, replayed }] as const;
  });
  return { ...pinsIn(ledger), jobs: new Map(jobs) };
}
