import { join, resolve } from "node:path";
import { cachePath } from "../core/cache.ts";
import { HlxError } from "../core/error.ts";
import { NEWEST_NOMAD } from "../nomad/versions.ts";
import { installFile } from "./cache.ts";
import { installFromConda } from "./conda.ts";
import { downloadRelease } from "./release.ts";

export const DEFAULT_NOMAD_VERSION = NEWEST_NOMAD;

export interface FindOptions {
  /** Accept only this version. Without it any Nomad will do. */
  version?: string;
  onProgress?: (message: string) => void;
}

/** The path of a Nomad binary: from HLX_NOMAD_BIN, PATH or the cache, installed there if need be. */
export async function findNomad({ version, onProgress }: FindOptions = {}): Promise<string> {
  if (version !== undefined && !/^\d+\.\d+\.\d+(-[\w.]+)?$/.test(version)) {
    throw new HlxError("sandbox-version", `"${version}" is not a Nomad version`, {
      hint: `Give all three numbers, as in ${DEFAULT_NOMAD_VERSION}.`,
    });
  }
  const suits = (found: string | undefined): boolean => found !== undefined && found === (version ?? found);

  const chosen = process.env.HLX_NOMAD_BIN;
  if (chosen) {
    const path = which(chosen) ?? chosen;
    const found = await versionOf(path);
    if (!found) {
      throw new HlxError("sandbox-binary", `HLX_NOMAD_BIN is ${chosen}, which does not run as Nomad`, {
        hint: "Point it at a Nomad binary, or unset it and hlx will find one.",
      });
    }
    if (suits(found)) return resolve(path);
  }

  const onPath = which("nomad");
  if (onPath && suits(await versionOf(onPath))) return onPath;

  const wanted = version ?? DEFAULT_NOMAD_VERSION;
  const cached = cachePath("nomad", wanted, "nomad");
  if ((await versionOf(cached)) !== wanted) await install(wanted, cached, onProgress);
  return cached;
}

async function install(version: string, target: string, onProgress: FindOptions["onProgress"]): Promise<void> {
  // Whoever names a mirror wants it used.
  const micromamba = process.env.HLX_NOMAD_RELEASES ? null : which("micromamba");
  onProgress?.(`Installing Nomad ${version} from ${micromamba ? "conda-forge" : "HashiCorp's release"} to ${target}`);
  await installFile(target, async (scratch) => {
    const binary = micromamba
      ? join(await installFromConda(micromamba, `nomad==${version}`, scratch), "nomad")
      : await downloadRelease(version, scratch);
    if ((await versionOf(binary)) === version) return binary;
    throw new HlxError("sandbox-install", `The download does not run as Nomad ${version} on this machine`, {
      hint: "Set HLX_NOMAD_BIN to a Nomad binary that does.",
    });
  });
}

/** What a binary says its version is, or undefined if it is missing or is not Nomad. */
export async function versionOf(binary: string): Promise<string | undefined> {
  try {
    const child = Bun.spawn([binary, "version"], { stdin: "ignore", stderr: "ignore", timeout: 60_000 });
    return /^Nomad v(\d+\.\d+\.\d+(-[\w.]+)?)/.exec(await child.stdout.text())?.[1];
  } catch {
    return undefined;
  }
}

function which(program: string): string | null {
  return Bun.which(program, { PATH: process.env.PATH ?? "" });
}
