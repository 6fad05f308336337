import { mkdir, readFile } from "node:fs/promises";
import { dirname } from "node:path";
import { writeAtomically } from "../../core/atomic-write.ts";
import { codeOf, HlxError } from "../../core/error.ts";

export async function readIfPresent(path: string): Promise<Buffer | undefined> {
  try {
    return await readFile(path);
  } catch (cause) {
    if (codeOf(cause) === "ENOENT") return undefined;
    const reason = codeOf(cause) === "EISDIR" ? "is a folder" : `cannot be read (${codeOf(cause)})`;
    throw new HlxError("unreadable-file", `${path} ${reason}.`, { file: path, hint: "Name a readable file.", cause });
  }
}

export async function readExisting(path: string): Promise<Buffer> {
  const bytes = await readIfPresent(path);
  if (bytes) return bytes;
  throw new HlxError("unreadable-file", `${path} does not exist.`, {
    file: path,
    hint: "Check the path. `hlx secret edit` and `hlx secret set` create files.",
  });
}

/** An editor can stay open across a `git pull`, and saving must not undo that. */
export async function replaceIfUnchanged(path: string, before: Buffer | undefined, after: Uint8Array): Promise<void> {
  const now = await readIfPresent(path);
  const isUnchanged = before ? now?.equals(before) : now === undefined;
  if (!isUnchanged) {
    throw new HlxError("file-changed", `${path} was changed by something else meanwhile, so it was not written.`, {
      file: path,
      hint: "Run the command again.",
    });
  }
  // If this fails, so does the write, which explains it.
  if (!before) await mkdir(dirname(path), { recursive: true }).catch(() => undefined);
  await writeAtomically(path, after);
}
