import { link, open, readlink, realpath, rename, rm, stat } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { codeOf, HlxError } from "./error.ts";

export interface WriteOptions {
  /** Default: the mode that the file has, or the umask's for a new one. */
  mode?: number;
  /** Fail with `file-exists` rather than replace anything. */
  exclusive?: boolean;
}

/** Readers, and a crash, see either the old content or the new. A symlink's target is what gets replaced. */
export async function writeAtomically(
  path: string,
  data: string | Uint8Array,
  options: WriteOptions = {},
): Promise<void> {
  try {
    await replace(options.exclusive ? path : await followLinks(path), data, options);
  } catch (cause) {
    if (options.exclusive && codeOf(cause) === "EEXIST") {
      throw new HlxError("file-exists", `${path} already exists`, { hint: "Move it away, or choose another name." });
    }
    throw new HlxError("write-failed", `Cannot write ${path} (${codeOf(cause) ?? "unknown error"})`, {
      hint: "Check that its folder exists, is writable and has free space.",
      cause,
    });
  }
}

async function replace(target: string, data: string | Uint8Array, options: WriteOptions): Promise<void> {
  const mode = options.mode ?? (await stat(target).catch(() => undefined))?.mode;
  const temporary = join(dirname(target), `.${basename(target).slice(0, 50)}.${crypto.randomUUID().slice(0, 13)}.tmp`);
  const file = await open(temporary, "wx", mode === undefined ? 0o666 : 0o600);
  try {
    try {
      await file.writeFile(data);
      if (mode !== undefined) await file.chmod(mode & 0o7777);
      await file.sync();
    } finally {
      await file.close();
    }
    // Unlike a rename, a hard link refuses to replace its target.
    await (options.exclusive ? link : rename)(temporary, target);
  } finally {
    await rm(temporary, { force: true });
  }
  await syncFolder(dirname(target));
}

async function followLinks(path: string): Promise<string> {
  try {
    return await realpath(path);
  } catch (error) {
    if (codeOf(error) !== "ENOENT") throw error;
    const dangling = await readlink(path).catch(() => undefined);
    return dangling === undefined ? path : followLinks(resolve(await realpath(dirname(path)), dangling));
  }
}

/** Makes the rename durable. Windows and some network filesystems cannot, and the write has succeeded anyway. */
async function syncFolder(path: string): Promise<void> {
  const folder = await open(path, "r").catch(() => undefined);
  await folder?.sync().catch(() => undefined);
  await folder?.close();
}
