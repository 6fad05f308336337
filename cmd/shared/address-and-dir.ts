import { existsSync } from "node:fs";

/** A lone argument is the folder if there is one of that name, and otherwise the address. */
export function addressAndDir(
  first: string | undefined,
  second: string | undefined,
): [address: string | undefined, dir: string | undefined] {
  return first !== undefined && second === undefined && existsSync(first) ? [undefined, first] : [first, second];
}
