import { listOf } from "../core/words.ts";
import type { Pin } from "../engine/pins.ts";
import { printable, prose, type Style } from "./style.ts";

export function describePin({ name, value, addresses, isNew }: Pin): string {
  return `${isNew ? "Pins" : "Pinned:"} ${name} = ${printable(value)}, for ${listOf([...addresses])}.`;
}

export function renderPins(pins: readonly Pin[], style: Style): string[] {
  return pins.flatMap((pin) => prose(describePin(pin), "", style));
}

export function pinJson({ name, value, addresses }: Pin): object {
  return { name, value, addresses };
}
