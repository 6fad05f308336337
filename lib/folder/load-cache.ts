// What earlier runs on this machine worked out from a project's files. Losing it costs time and nothing else.

import { deserialize, serialize } from "bun:jsc";
import { closeSync, fstatSync, mkdirSync, openSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, isAbsolute } from "node:path";
import { cachePath } from "../core/cache.ts";
import { digestOf } from "../core/digest.ts";
import type { Config } from "./config.ts";

/** A digest of all the code in the compiled binary. It is not defined when hlx runs from its source. */
declare const HLX_BUILD: string | undefined;

const SEAL_LENGTH = 22;
const WRITABLE_BY_OTHERS = 0o022;

export type CacheAccess = "read" | "write";

/** Values by key. A key must cover all that its value depends on, apart from hlx's own code. */
export class LoadCache {
  readonly #stored: Map<string, unknown>;
  /** The entries that this run has a use for. The others are dropped. */
  readonly #kept = new Map<string, unknown>();
  #hasNews = false;

  constructor(
    private readonly path: string,
    private readonly build: string,
    private readonly access: CacheAccess,
  ) {
    this.#stored = this.#read();
  }

  /** Undefined where there can be no cache that is safe to trust. */
  static of({ project, env = "", boundary }: Config, access: CacheAccess): LoadCache | undefined {
    if (typeof HLX_BUILD === "undefined") return undefined;
    const path = cachePath("loaded", digestOf(project, env));
    // CI is often told to keep its caches in the checkout, where a branch could commit one.
    if (!isAbsolute(path) || boundary.holds(path)) return undefined;
    const cache = new LoadCache(path, HLX_BUILD, access);
    return access === "read" && cache.#stored.size === 0 ? undefined : cache;
  }

  get(key: string): unknown {
    const value = this.#stored.get(key);
    if (value !== undefined) this.#kept.set(key, value);
    return value;
  }

  set(key: string, value: unknown): void {
    this.#kept.set(key, value);
    this.#hasNews = true;
  }

  /** Call it before anything can change the values. */
  save(): void {
    const isAsStored = !this.#hasNews && this.#kept.size === this.#stored.size;
    if (this.access === "read" || isAsStored) return;
    const payload = serialize(this.#kept, { binaryType: "nodebuffer" });
    const temporary = `${this.path}.${crypto.randomUUID()}.tmp`;
    try {
      mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
      try {
        writeFileSync(temporary, Buffer.concat([Buffer.from(this.#sealOf(payload)), payload]), { mode: 0o600 });
        renameSync(temporary, this.path);
      } finally {
        rmSync(temporary, { force: true });
      }
    } catch {
      // A home folder that is missing, full or read-only means only that the next run is no faster.
    }
  }

  /** It fails for a file that is damaged, and for one that another build wrote. */
  #sealOf(payload: Uint8Array): string {
    return digestOf(this.build, payload);
  }

  #read(): Map<string, unknown> {
    try {
      const content = readOwnFile(this.path);
      const payload = content?.subarray(SEAL_LENGTH);
      const isSound = payload && content?.toString("latin1", 0, SEAL_LENGTH) === this.#sealOf(payload);
      return isSound ? (deserialize(payload) as Map<string, unknown>) : new Map();
    } catch {
      return new Map();
    }
  }
}

/** Undefined if another user could have written it. */
function readOwnFile(path: string): Buffer | undefined {
  const descriptor = openSync(path, "r");
  try {
    const { uid, mode } = fstatSync(descriptor);
    const isForeign = process.getuid && (uid !== process.getuid() || (mode & WRITABLE_BY_OTHERS) !== 0);
    return isForeign ? undefined : readFileSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
