import { hostname } from "node:os";
import { relative, sep } from "node:path";
import { digestOf } from "../core/digest.ts";
import type { Repository } from "../core/git.ts";

/** Which folder a ledger came from. Two unrelated folders with one name must not share a ledger. */
export interface Origin {
  /** A digest of the git remote and the folder's place in it. */
  repository?: string;
  /** The folder's place in its repository: `.` for the root. */
  path?: string;
  /** A digest of the machine and the folder's path on it. */
  folder: string;
  label: string;
}

/** The default namespace of a run, and what hlx.hcl said. Where they differ, NOMAD_NAMESPACE was set. */
export interface DefaultNamespace {
  used: string;
  configured?: string;
}

export function checkoutId(dir: string): string {
  return digestOf(hostname(), dir);
}

export function originOf(dir: string, repository: Repository | undefined): Origin {
  const folder = checkoutId(dir);
  if (!repository?.remote) return { folder, label: `${hostname()}:${dir}` };
  const path = relative(repository.root, dir).replaceAll(sep, "/");
  const label = [repository.remote, path].filter(Boolean).join("/");
  return { repository: digestOf(label), path: path || ".", folder, label };
}
