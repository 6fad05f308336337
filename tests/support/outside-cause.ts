import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { folder } from "./folder.ts";

/** A cause of failure that lies outside any job's file. It starts broken. */
export function outsideCause() {
  const file = join(folder().dir, "mended");
  return {
    mend: () => writeFileSync(file, ""),
    break: () => rmSync(file, { force: true }),
    /** A shell test that passes while it is mended. */
    isMended: `test -e ${file}`,
    /** A service that runs for as long as it is mended. */
    service: `while test -e ${file}; do sleep 0.3; done; exit 1`,
  };
}
