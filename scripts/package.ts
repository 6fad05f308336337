// Turns built binaries into the files of a release.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./build.ts";

/**
 * Writes each binary compressed, the install script, and SHA256SUMS, which it returns.
 * `binaries` has each one's path, by the name that it gets. `url` is where the files will be served from.
 */
export function writeRelease(dir: string, binaries: Record<string, string>, url: string | undefined): string {
  let sums = "";
  const add = (name: string, content: Uint8Array | string): void => {
    writeFileSync(join(dir, name), content);
    sums += `${Bun.CryptoHasher.hash("sha256", content, "hex")}  ${name}\n`;
  };
  for (const [name, path] of Object.entries(binaries))
    add(`${name}.gz`, Bun.gzipSync(readFileSync(path), { library: "libdeflate" }));
  const script = readFileSync(join(ROOT, "scripts/install.sh"), "utf8");
  add("install.sh", script.replace("@RELEASE_URL@", url ?? ""));
  writeFileSync(join(dir, "SHA256SUMS"), sums);
  return sums;
}
