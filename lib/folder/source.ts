import { isUtf8 } from "node:buffer";
import type { Data } from "../core/data.ts";
import { HlxError } from "../core/error.ts";
import { parseJson } from "../core/parse-data.ts";
import type { Body } from "../hcl/ast.ts";
import { parseHcl1 } from "../hcl/hcl1.ts";
import { parseHcl } from "../hcl/parse.ts";
import type { Tree } from "../hcl/tree.ts";
import { treeOf } from "../hcl/tree.ts";
import { detectEncryption, type Encryption } from "../secrets/detect.ts";
import { decodeHcl, decodeText, withUnixLineEndings } from "./text.ts";
import type { FileTree } from "./tree/file-tree.ts";
import { unreadable } from "./walk.ts";

/** Nomad's parse endpoint takes about this much. */
const MAX_FILE_BYTES = 16 * 1024 * 1024;

/** A file's name without the marks that people add to encrypted files: `web.sops.yaml.age` is `web.yaml`. */
export function plainName(file: string): string {
  return file
    .slice(file.lastIndexOf("/") + 1)
    .replace(/\.(?:(?:sops|enc|age|encrypted)(?=\.|$)|vault(?=$|\.(?:ya?ml|env|nv\.)))/gi, "");
}

/** One file, with the readings of it that kinds share. */
export class Source {
  /** Lower case, without encryption marks. */
  readonly name: string;
  /** Null until it is asked for. */
  #encryption: Encryption | undefined | null = null;
  #digested: Uint8Array | undefined;
  #plain: Uint8Array | undefined;
  #text: string | undefined;
  /** It has been decoded, so it can be again. */
  #isText = false;
  #body: Body | undefined;
  #json: Data | undefined;
  /** It had Windows line endings, which `text` has changed. */
  hadCrlf = false;
  /** It is read for inputs, whatever its name. */
  holdsInputs = false;
  /** The globs under `sensitive` in hlx.hcl that match it. */
  marks: string[] = [];

  constructor(
    /** Relative to the folder's top, with `/`. */
    readonly file: string,
    readonly path: string,
    readonly stored: Uint8Array,
  ) {
    this.name = plainName(file).toLowerCase();
  }

  static read(tree: FileTree, file: string, path: string): Source {
    let content: ReturnType<FileTree["read"]>;
    try {
      content = tree.read(path, MAX_FILE_BYTES);
    } catch (cause) {
      throw unreadable(cause);
    }
    if (content === "not-a-file") throw new HlxError("unreadable", `${file} is not a regular file.`);
    if (content === "too-large") {
      throw new HlxError("too-large", `${file} is larger than the limit of ${MAX_FILE_BYTES / 2 ** 20} MiB.`, {
        hint: "If it is not for Nomad, list it in .hlxignore. A job can fetch a large file with an artifact block.",
      });
    }
    return new Source(file, path, content);
  }

  get encryption(): Encryption | undefined {
    if (this.#encryption === null) this.#encryption = detectEncryption(this.stored, this.file);
    return this.#encryption;
  }

  /**
   * What stands for the file in an object's digest. Line endings do not count, so every checkout of it agrees.
   * It is the same array each time, by which a digest takes a file in only once.
   */
  get digested(): Uint8Array {
    this.#digested ??= isUtf8(this.stored) ? withUnixLineEndings(this.stored) : this.stored;
    return this.#digested;
  }

  /** It is encrypted, and has not been decrypted yet. */
  get isCiphertext(): boolean {
    return this.encryption !== undefined && this.#plain === undefined;
  }

  get isDecrypted(): boolean {
    return this.#plain !== undefined;
  }

  /** It is encrypted, or marked as sensitive. */
  get isSecret(): boolean {
    return this.encryption !== undefined || this.marks.length > 0;
  }

  /** The plaintext once opened; until then the file as stored. */
  get bytes(): Uint8Array {
    return this.#plain ?? this.stored;
  }

  /** The text and its syntax trees are many times the file's size, and of little use once it has been identified. */
  dropReadings(): void {
    this.#text = this.#body = this.#json = undefined;
  }

  setPlaintext(plain: Uint8Array): void {
    this.#plain = plain;
    this.#isText = false;
    this.dropReadings();
  }

  /** For bytes that an earlier run has decoded, so that an error can quote a line of them. */
  markAsText(): void {
    this.#isText = true;
  }

  isUnder(folder: RegExp): boolean {
    return this.file
      .split("/")
      .slice(0, -1)
      .some((part) => folder.test(part));
  }

  text(): string {
    if (this.#text === undefined) {
      const text = /\.(nomad|hcl|job|volume)$/.test(this.name) ? decodeHcl(this.bytes) : decodeText(this.bytes);
      this.#isText = true;
      this.hadCrlf = text.includes("\r\n");
      this.#text = this.hadCrlf ? text.replaceAll("\r\n", "\n") : text;
    }
    return this.#text;
  }

  /** Whether the file looks like a kind. Works on a file in the wrong encoding too, which must then fail to load. */
  mentions(pattern: RegExp): boolean {
    if (this.isCiphertext) return false;
    try {
      return pattern.test(this.text());
    } catch {
      return pattern.test(Buffer.from(this.bytes).toString("latin1"));
    }
  }

  hcl(): Body {
    this.#body ??= parseHcl(this.text());
    return this.#body;
  }

  json(): Data {
    this.#json ??= parseJson(this.text());
    return this.#json;
  }

  /** As Nomad's CLI reads spec files: HCL1, or its JSON form. */
  spec(labelled: string[] = []): Tree {
    return /^\s*\{/.test(this.text()) ? treeOf(this.json() as Record<string, Data>, labelled) : parseHcl1(this.text());
  }

  /** A line to show beside an error, unless the file is one that holds secrets. */
  excerpt(line: number | undefined): string | undefined {
    if (!line || this.isSecret || this.holdsInputs || !this.#isText) return undefined;
    if (/\.(nv|vars)\.|\.env$/.test(this.name) || this.isUnder(/^variables$/i)) return undefined;
    return this.text().split("\n")[line - 1]?.slice(0, 240);
  }
}
