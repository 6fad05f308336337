import type { Address } from "../core/address.ts";
import { canonical } from "../core/digest.ts";
import { listOf } from "../core/words.ts";
import { type CommandLineInputs, commandLineOf, textOf } from "../folder/command-line.ts";
import type { DesiredObject } from "../folder/desired.ts";
import type { Entry } from "../ledger/entry.ts";
import type { Explanation } from "./purge/decide.ts";

/** One value of one input, and the jobs that have it pinned. */
export interface Pin {
  readonly name: string;
  readonly value: string;
  readonly addresses: readonly Address[];
  /** This run makes the pin. */
  readonly isNew: boolean;
}

/** What the ledger should say of an object's pins and overrides once it is applied. */
export function commandLineAfter(desired: DesiredObject, entry: CommandLineInputs | undefined): CommandLineInputs {
  return commandLineOf((desired.encrypted?.hidesInputs ? entry : desired) ?? {});
}

export function pinsOf(objects: DesiredObject[], entries: ReadonlyMap<Address, Entry>): Pin[] {
  const pins = new Map<string, Pin & { addresses: Address[] }>();
  for (const object of objects) {
    const entry = entries.get(object.address);
    const own = commandLineAfter(object, entry).pins;
    if (!own) continue;
    for (const [name, stored] of Object.entries(own)) {
      const value = textOf(stored);
      const isNew = canonical(stored) !== canonical(entry?.pins?.[name]);
      const key = canonical([name, value, isNew]);
      const pin = pins.get(key) ?? { name, value, isNew, addresses: [] };
      pin.addresses.push(object.address);
      pins.set(key, pin);
    }
  }
  return [...pins.values()];
}

/** Why a run with nobody watching must not write an object: its last apply was given an input that this run is not. */
export function lackedOverrides(desired: DesiredObject, entry: CommandLineInputs | undefined): Explanation | undefined {
  if (!entry?.overrides) return undefined;
  const given = commandLineAfter(desired, entry).overrides ?? {};
  const lacked = Object.keys(entry.overrides).filter((name) => !Object.hasOwn(given, name));
  if (lacked.length === 0) return undefined;
  return {
    message: `Its last apply overrode ${listOf(lacked)}, which this run does not, so it is left as it is. To keep an override, apply with --pin.`,
    hint: "A plain `hlx apply` follows the files.",
  };
}
