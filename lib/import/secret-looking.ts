import { Masker } from "../secrets/mask.ts";

/** Those of the named values that a diff would hide. */
export function secretLooking(fields: [name: string, text: string][]): [name: string, text: string][] {
  const masker = new Masker();
  return fields.filter(([name, text]) => masker.field(name, text) !== text);
}
