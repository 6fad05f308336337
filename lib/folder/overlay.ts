import { join, relative, resolve, sep } from "node:path";
import { codeOf, HlxError } from "../core/error.ts";
import type { Boundary } from "./boundary.ts";
import type { Config, EnvTarget } from "./config.ts";
import { exists, type FileTree, isWithin, targetType } from "./tree/file-tree.ts";
import { OverlayTree } from "./tree/overlay.ts";

/** The tree in which the folder `top` looks as the `chosen` env sees it. */
export function treeForEnv(top: string, envs: EnvTarget[], chosen: string | undefined, boundary: Boundary): FileTree {
  const paths = new Map<string, string>();
  for (const env of envs) {
    if (env.overlay) paths.set(env.name, locate(top, env.overlay, env.name === chosen, boundary));
  }
  if (paths.size === 0) return boundary.tree;

  const all = [...new Set(paths.values())];
  for (const { name, overlay } of envs) {
    const path = paths.get(name);
    if (!overlay || path === undefined) continue;
    if (isWithin(top, path)) throw badOverlay(overlay, "holds the folder itself");
    if (all.some((other) => other !== path && isWithin(path, other)))
      throw badOverlay(overlay, "lies in another overlay");
  }
  return new OverlayTree(boundary.tree, { top, all, own: chosen === undefined ? undefined : paths.get(chosen) });
}

type Written = NonNullable<EnvTarget["overlay"]>;

/** A misspelt overlay would give its env the base's files, and every other env the overlay's. So each must exist. */
function locate(top: string, overlay: Written, isChosen: boolean, boundary: Boundary): string {
  const { tree } = boundary;
  const written = resolve(top, overlay.path);
  let path: string;
  try {
    path = boundary.check(written, `The overlay "${overlay.path}"`);
  } catch (error) {
    // A sparse checkout for one env need not have the others.
    if (codeOf(error) === "incomplete-checkout" && !isChosen) return written;
    if (error instanceof HlxError) error.place.line ??= overlay.line;
    throw error;
  }
  if (targetType(tree, path) !== "directory") {
    throw badOverlay(
      overlay,
      "is not a folder",
      "Its path is from the top of the folder. Git keeps no empty folder, so put a .gitkeep in it.",
    );
  }
  if (exists(tree, join(path, "hlx.hcl")))
    throw badOverlay(overlay, "holds an hlx.hcl", "Move its settings into the env block.");
  return path;
}

function badOverlay(
  { path, line }: Written,
  what: string,
  hint = 'Give each env a folder of its own, such as "envs/prod".',
): HlxError {
  return new HlxError("bad-overlay", `The overlay "${path}" ${what}.`, { line, hint });
}

/** The name by which a person finds a file. For one from an overlay, that is not the name by which it is loaded. */
export function storedName({ dir, boundary }: Config, file: string): string {
  const path = join(dir, file);
  const stored = boundary.tree.storedAt?.(path) ?? path;
  return stored === path ? file : relative(dir, stored).replaceAll(sep, "/");
}
