import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";

export interface Repository {
  root: string;
  /** `host/owner/name`: the same over SSH and HTTPS, and without credentials. */
  remote?: string;
  commit?: string;
}

/** Reads git's files rather than running git, whose config could run code. */
export function findRepository(dir: string): Repository | undefined {
  let root = dir;
  while (!existsSync(join(root, ".git"))) {
    if (dirname(root) === root) return undefined;
    root = dirname(root);
  }
  const marker = join(root, ".git");
  const own = statSync(marker).isDirectory() ? marker : resolve(root, read(marker).replace(/^gitdir: /, ""));
  const common = resolve(own, read(join(own, "commondir")));
  const url = /\[remote "origin"\][^[]*?^\s*url\s*=\s*(.+)$/m.exec(read(join(common, "config")))?.[1];
  return { root, remote: url && normalRemote(url), commit: commitOf(read(join(own, "HEAD")), common) };
}

export function normalRemote(url: string): string {
  return url
    .trim()
    .replace(/^[a-z+]+:\/\//i, "")
    .replace(/^[^/]*@/, "")
    .replace(/^([^/:]+):(\d+\/)?/, "$1/")
    .replace(/(\.git)?\/*$/, "")
    .toLowerCase();
}

function commitOf(head: string, gitDir: string): string | undefined {
  const ref = /^ref: (.+)/.exec(head)?.[1];
  const packed = (): string | undefined =>
    read(join(gitDir, "packed-refs"))
      .split("\n")
      .find((line) => line.endsWith(` ${ref}`));
  return /^[0-9a-f]{40,64}/.exec(ref ? read(join(gitDir, ref)) || packed() || "" : head)?.[0];
}

function read(path: string): string {
  try {
    return readFileSync(path, "utf8").trim();
  } catch {
    return "";
  }
}
