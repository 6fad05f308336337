import { canonical, digestOf } from "../core/digest.ts";
import type { Marks } from "../secrets/marks.ts";
import type { Inputs } from "./inputs.ts";
import type { LoadCache } from "./load-cache.ts";
import type { Source } from "./source.ts";

/** One load's view of the cache: what a kind made of a file with the same name and bytes, under the same settings. */
export class FileCache {
  readonly #settings: string;

  constructor(
    private readonly cache: LoadCache,
    /** No key covers these, so an entry that rests on an input must ask for it again. */
    readonly inputs: Pick<Inputs, "for" | "hasOwnFile" | "hidesOverrides">,
    settings: { namespace: string; sensitive: Marks },
  ) {
    this.#settings = digestOf(canonical(settings));
  }

  get<Entry>(kind: string, source: Source): Entry | undefined {
    return source.marks.length > 0 ? undefined : (this.cache.get(this.#keyOf(kind, source)) as Entry | undefined);
  }

  /** It keeps nothing of a file that is marked as sensitive. */
  set(kind: string, source: Source, entry: unknown): void {
    if (source.marks.length === 0) this.cache.set(this.#keyOf(kind, source), entry);
  }

  #keyOf(kind: string, { file, stored }: Source): string {
    return `${kind} ${this.#settings} ${Bun.CryptoHasher.hash("sha256", stored, "base64")} ${file}`;
  }
}
