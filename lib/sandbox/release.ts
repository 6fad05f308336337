import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { HlxError, messageOf } from "../core/error.ts";
import { readZipEntry } from "./zip.ts";

const HASHICORP_RELEASES = "https://releases.hashicorp.com/nomad";
const DOWNLOAD_TIMEOUT_MS = 15 * 60_000;
const HINT = "Set HLX_NOMAD_BIN to a Nomad binary, or HLX_NOMAD_RELEASES to a mirror of HashiCorp's releases.";

/** Downloads HashiCorp's release into `scratch`, checks it against the published sums, and returns the binary. */
export async function downloadRelease(version: string, scratch: string): Promise<string> {
  const base = `${(process.env.HLX_NOMAD_RELEASES || HASHICORP_RELEASES).replace(/\/+$/, "")}/${version}`;
  const name = `nomad_${version}_${process.platform}_${process.arch === "x64" ? "amd64" : process.arch}.zip`;

  const sums = (await download(`${base}/nomad_${version}_SHA256SUMS`)).toString();
  const expected = sums
    .split("\n")
    .map((line) => line.trim().split(/\s+/))
    .find(([, file]) => file === name)?.[0];
  if (!expected) throw new HlxError("sandbox-install", `Nomad ${version} has no checksum for ${name}`, { hint: HINT });

  const zip = await download(`${base}/${name}`);
  const actual = Bun.CryptoHasher.hash("sha256", zip, "hex");
  if (actual !== expected) {
    throw new HlxError("sandbox-checksum", `${name} has the checksum ${actual}, but ${expected} was published`, {
      hint: "The download is damaged or was altered, so nothing was installed. Try again, or set HLX_NOMAD_BIN.",
    });
  }

  const program = readZipEntry(zip, "nomad");
  if (!program) throw new HlxError("sandbox-install", `${name} holds no nomad binary`, { hint: HINT });
  const path = join(scratch, "nomad");
  await writeFile(path, program, { mode: 0o755 });
  return path;
}

async function download(url: string): Promise<Buffer> {
  try {
    // A download may need the user's HTTPS_PROXY, but Bun would send loopback requests there too.
    const local = ["127.0.0.1", "localhost", "[::1]"].includes(new URL(url).hostname);
    const signal = AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS);
    const response = await fetch(url, { signal, proxy: local ? false : undefined });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  } catch (cause) {
    const shown = url.replace(/\/\/[^/]*@/, "//");
    throw new HlxError("sandbox-install", `Could not download ${shown}: ${messageOf(cause)}`, { hint: HINT, cause });
  }
}
