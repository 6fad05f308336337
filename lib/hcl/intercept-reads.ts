import type { FileContent, FileHost } from "./files.ts";

/** The same files, with each answer to a read passed through `change`. */
export function interceptReads(
  files: FileHost,
  change: (content: FileContent | "encrypted", path: string) => FileContent | "encrypted",
): FileHost {
  return {
    read: (path) => change(files.read(path), path),
    exists: (path) => files.exists(path),
    list: (dir, depth) => files.list(dir, depth),
    absolute: (path) => files.absolute(path),
    home: () => files.home(),
  };
}
