import { Masker } from "../secrets/mask.ts";

/** Those of the named values that a diff would hide. */
export function secretLooking(fields: [name: string, text: string][]): [name: string, text: string][] {
  const masker = new Masker();
  // Every task has a SecretsMB, which is the size of a folder.
  return fields.filter(([name, text]) => name !== "SecretsMB" && masker.field(name, text) !== text);
}
