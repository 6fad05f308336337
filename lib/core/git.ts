import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";

export interface Repository {
  root: string;
  /** Holds this working tree's HEAD and index. */
  gitDir: string;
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
  const url = remoteUrl(read(join(common, "config")));
  return { root, gitDir: own, remote: url && normalRemote(url), commit: commitOf(read(join(own, "HEAD")), common) };
}

/** The URL of `origin`, or of the only remote, whatever its name. */
function remoteUrl(config: string): string | undefined {
  const remotes = [...config.matchAll(/\[remote "([^"]*)"\][^[]*?^\s*url\s*=\s*(.+)$/gm)];
  const chosen = remotes.length === 1 ? remotes[0] : remotes.find(([, name]) => name === "origin");
  return chosen?.[2];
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
  const idIn = (text: string): string | undefined => /^[0-9a-f]{40,64}/.exec(text)?.[0];
  if (!ref) return idIn(head);
  const looseRef = read(join(gitDir, ref));
  if (looseRef) return idIn(looseRef);
  const packedRefs = read(join(gitDir, "packed-refs")).split("\n");
  return idIn(packedRefs.find((line) => line.endsWith(` ${ref}`)) ?? "");
}

function read(path: string): string {
  try {
    return readFileSync(path, "utf8").trim();
  } catch {
    return "";
  }
}
