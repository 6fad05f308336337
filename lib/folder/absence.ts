import type { Address } from "../core/address.ts";
import type { Finding } from "../core/finding.ts";
import type { Folder } from "./folder.ts";

/**
 * Asked about an object that `file` declared at the last apply and that the folder no longer declares.
 * Returns an error if that looks like an accident, and undefined if someone removed it on purpose.
 */
export function accidentBehindAbsence(folder: Folder, address: Address, file: string): Finding | undefined {
  if (!folder.unrecognised.has(file)) return undefined;
  return {
    severity: "error",
    code: "unrecognised",
    address,
    file,
    message: `This file declared ${address} at the last apply. Now it is ${folder.skipped.get(file)}.`,
    hint: `Fix the file. To purge ${address}, delete the file instead.`,
  };
}
