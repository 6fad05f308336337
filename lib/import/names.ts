import { lstatSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { HlxError } from "../core/error.ts";
import type { Candidate } from "./importer.ts";

const LONGEST_NAME = 64;
const MOST_FOLDERS = 6;
/** Windows keeps these for devices, whatever the ending. */
const DEVICE = /^(con|prn|aux|nul|com\d|lpt\d)$/i;
/** hlx reads what is in a folder of such a name differently, or not at all. */
const TELLING_FOLDER = /^(variables|namespaces|acl|policies|node_modules)$/i;

/** With no dot, a name can neither climb, hide, nor pass for an ending such as `.vars.` or `.nv.`. */
function safeName(name: string): string {
  const safe = name
    .replace(/[^\w-]+/g, "-")
    .replace(/^-+|-+$/g, "")
    .slice(0, LONGEST_NAME);
  return DEVICE.test(safe) ? `${safe}_` : safe || "unnamed";
}

/** Turns names from the cluster into paths inside a folder. Identity is in a file's content, so any path will do. */
export class Names {
  /** By folder, in lower case because many filesystems ignore it. */
  readonly #taken = new Map<string, Set<string>>();
  readonly #read = new Set<string>();

  constructor(private readonly dir: string) {}

  /** A path that is free with every ending, so that a new job cannot pick up a stray inputs file either. */
  claim([top, ...names]: Candidate["place"]): string {
    const depth = Math.min(names.length - 1, MOST_FOLDERS);
    const folders = names.slice(0, depth).map((name) => safeName(name).replace(TELLING_FOLDER, "$&_"));
    const wanted = safeName(names.slice(depth).join("-"));
    const folder = [top, ...folders].join("/");
    const taken = this.#takenIn(folder);
    let name = wanted;
    for (let number = 2; taken.has(name.toLowerCase()); number++) name = `${wanted}-${number}`;
    taken.add(name.toLowerCase());
    return `${folder}/${name}`;
  }

  #takenIn(folder: string): Set<string> {
    const taken = this.#taken.get(folder.toLowerCase()) ?? new Set();
    this.#taken.set(folder.toLowerCase(), taken);
    if (!this.#read.has(folder) && isRealFolder(this.dir, folder)) {
      for (const entry of readdirSync(join(this.dir, folder)))
        if (entry.includes(".")) taken.add(entry.slice(0, entry.indexOf(".")).toLowerCase());
    }
    this.#read.add(folder);
    return taken;
  }
}

/** False if it does not exist. Throws if a symlink or a file is in its way. */
export function isRealFolder(dir: string, folder: string): boolean {
  let file = "";
  for (const part of folder.split("/")) {
    file += file ? `/${part}` : part;
    const stats = lstatSync(join(dir, file), { throwIfNoEntry: false });
    if (!stats) return false;
    if (stats.isDirectory()) continue;
    const what = stats.isSymbolicLink() ? "a symlink, and import writes through none" : "not a folder";
    throw new HlxError("in-the-way", `${file} is ${what}.`, {
      file,
      hint: "Import into a new folder, then move the files where you want them. Any layout works.",
    });
  }
  return true;
}
