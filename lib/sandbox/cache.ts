import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";

/**
 * Puts the file that `make` builds in a scratch folder at `target`. It arrives by one rename, so processes that
 * install at the same time need no lock, and none of them ever runs half a file.
 */
export async function installFile(target: string, make: (scratch: string) => Promise<string>): Promise<void> {
  await mkdir(dirname(target), { recursive: true });
  const scratch = await mkdtemp(join(dirname(target), ".install-"));
  try {
    await rename(await make(scratch), target);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
