import { sep } from "node:path";
import { digestOf } from "../core/digest.ts";
import type { Environment } from "../core/environment.ts";
import { codeOf, HlxError } from "../core/error.ts";
import { type Finding, findingsOf } from "../core/finding.ts";
import { detectEncryption } from "../secrets/detect.ts";
import type { Keyring } from "../secrets/keyring.ts";
import { Masker } from "../secrets/mask.ts";
import type { Config } from "./config.ts";
import { defaultNamespaceOf } from "./config.ts";
import type { DesiredObject, LoadableKind, LoadContext } from "./desired.ts";
import { Disk } from "./disk.ts";
import { Includes } from "./includes.ts";
import { type InputFlags, Inputs } from "./inputs.ts";
import { selectFiles } from "./select.ts";
import { Source } from "./source.ts";

/** The kind of an encrypted file that could declare anything. */
export const UNKNOWN_KIND = "encrypted";

export interface FolderFlags extends InputFlags {
  /** Show the log of a failed task even if the task reads secrets. */
  showLogs?: boolean;
}

/** A folder's files, read into objects. Loading opens no encrypted file; `open` does, when one is needed. */
export class Folder {
  /** By file. */
  readonly declared = new Map<string, DesiredObject[]>();
  readonly findings: Finding[];
  /** Why each file declares nothing. */
  readonly skipped: Map<string, string>;
  /** Files that were read and are of no known kind. */
  readonly unrecognised = new Set<string>();
  readonly masker = new Masker();
  readonly showLogs: boolean;
  readonly #disk: Disk;
  readonly #context: LoadContext;
  readonly #opening = new Map<string, Promise<DesiredObject[]>>();
  readonly #unsealing = new Map<Source, Promise<void>>();
  #keyring: Promise<Keyring> | undefined;

  /** The first of `readers` to recognise a file has it. */
  constructor(
    readonly config: Config,
    private readonly readers: readonly LoadableKind[],
    flags: FolderFlags,
    private readonly env: Environment,
  ) {
    const { files, inputs: inputFiles, expectedInputs, skipped, findings } = selectFiles(config);
    const disk = new Disk(config.dir, config.boundary, config.sensitive);
    const inputs = new Inputs(disk, inputFiles, config, flags, env);
    const namespace = defaultNamespaceOf(config, env);
    this.#disk = disk;
    this.#context = {
      config,
      inputs,
      namespace: namespace ?? "default",
      includes: (source) => new Includes(disk, source),
    };
    this.skipped = skipped;
    this.showLogs = flags.showLogs === true;

    const failed = new Map<string, Finding[]>();
    for (const file of files) {
      try {
        const source = disk.read(config.dir + sep + file, file);
        const objects = this.#identify(source);
        source.dropTrees();
        if (objects) this.declared.set(file, objects);
        else this.#skip(file, "not a kind of file that hlx knows");
      } catch (error) {
        if (codeOf(error) === "too-large" && isAnyJson(file)) this.#skip(file, "too large to be a Nomad file");
        else if (codeOf(error) === "stand-in" && isAnyJson(file)) this.#skip(file, "a stand-in for its content");
        else failed.set(file, findingsOf(error, { file }));
      }
    }
    for (const file of disk.used) {
      this.declared.delete(file);
      failed.delete(file);
      this.#skip(file, "read by another file");
    }
    // A job that did not load may well declare the inputs that look unused.
    const unused = failed.size === 0 ? [...inputs.unused(), ...inputs.untaken(expectedInputs, skipped)] : [];
    this.findings = [
      ...findings,
      ...[...failed.values()].flat(),
      ...unused,
      ...inputs.overridden(),
      ...this.#emptyJobFiles(),
    ];
    for (const object of this.objects()) this.#learnSecretsOf(object);
  }

  objects(): DesiredObject[] {
    return [...this.declared.values()].flat();
  }

  /** The files that declare something, and those that these read. */
  sources(): Source[] {
    return [...this.declared.keys(), ...this.#disk.used].flatMap((file) => this.#disk.cached(file) ?? []);
  }

  /** Whether another file includes this one, or takes inputs from it. */
  isUsed(file: string): boolean {
    return this.#disk.used.has(file);
  }

  /** What a skipped file would declare, were it named `name`. Throws if it would not load. */
  readAs(file: string, name: string): DesiredObject[] {
    const { dir, boundary } = this.config;
    const { stored } = Source.read(file, boundary.check(dir + sep + file, file));
    return this.#identify(new Source(name, dir + sep + name, stored)) ?? [];
  }

  /** The files that declare something which rests on encrypted content. */
  encryptedFiles(): string[] {
    return [...this.declared].flatMap(([file, all]) => (all.some((each) => each.encrypted) ? file : []));
  }

  /** Covers every input of every object, for telling whether a saved plan still fits. */
  digest(): string {
    const objects = [...this.declared].map(([file, all]) => `${file}:${all.map(({ digest }) => digest)}`);
    return digestOf(this.config.stored, this.#context.namespace, objects.join("\n"));
  }

  /** The objects of one file, with all that they need decrypted. Throws `no-key` when that cannot be done. */
  open(file: string): Promise<DesiredObject[]> {
    const opening = this.#opening.get(file) ?? this.#open(file);
    this.#opening.set(file, opening);
    return opening;
  }

  /** Opens what the keys at hand can, so that the masker knows those values too. */
  async learnSecrets(): Promise<void> {
    await Promise.allSettled(this.encryptedFiles().map((file) => this.open(file)));
  }

  /** Whether a file is encrypted, or marked as sensitive. */
  isSecretFile(file: string): boolean {
    return this.#disk.cached(file)?.isSecret === true;
  }

  excerpt(file: string, line: number | undefined): string | undefined {
    return this.#disk.cached(file)?.excerpt(line);
  }

  async #open(file: string): Promise<DesiredObject[]> {
    const before = this.declared.get(file) ?? [];
    const source = this.#disk.cached(file);
    let objects = before;
    while (source && objects.some((each) => each.encrypted)) {
      for (const { encrypted } of objects) for (const each of encrypted?.sources ?? []) await this.#unseal(each);
      objects = this.#identify(source) ?? [];
    }
    if (objects.length === 0) this.#skip(file, "not a kind of file that hlx knows");
    return objects.map((object) => {
      this.#learnSecretsOf(object);
      // The ledger must hold the digest that a run without the key will compute.
      const was =
        before.find(({ address }) => address === object.address) ?? before.find(({ encrypted }) => encrypted?.guessed);
      return was && !was.encrypted?.incomplete ? { ...object, digest: was.digest } : object;
    });
  }

  #learnSecretsOf({ secrets, secretNames }: DesiredObject): void {
    this.masker.add(secrets?.reveal() ?? []);
    this.masker.addNames(secretNames?.reveal() ?? []);
  }

  #unseal(source: Source): Promise<void> {
    const unseal = async (): Promise<void> => {
      this.#keyring ??= import("../secrets/keyring.ts").then(({ openKeyring }) => openKeyring(this.env));
      const { decrypt } = await import("../secrets/decrypt.ts");
      try {
        const plain = await decrypt(source.stored, source.file, await this.#keyring);
        if (detectEncryption(plain, source.file) && !isSopsTree(source)) throw encryptedTwice();
        source.setPlaintext(plain);
      } catch (error) {
        if (error instanceof HlxError) error.place.file ??= source.file;
        throw error;
      }
    };
    const unsealing = this.#unsealing.get(source) ?? unseal();
    this.#unsealing.set(source, unsealing);
    return unsealing;
  }

  #identify(source: Source): DesiredObject[] | undefined {
    let objects: DesiredObject[] | undefined;
    for (const { loader: reader } of this.readers) {
      if (objects && !reader.sharesFiles) continue;
      const found = reader.identify(source, this.#context);
      if (found && !reader.sharesFiles) return found;
      if (found) objects = [...(objects ?? []), ...found];
    }
    if (objects || !source.isCiphertext || !mayHideAnObject(source)) return objects;
    const { file, stored } = source;
    const encrypted = { sources: [source], guessed: true };
    const digest = digestOf(stored, this.#context.namespace);
    return [{ address: `${UNKNOWN_KIND}/${file}`, file, digest, spec: undefined, dependencies: [], encrypted }];
  }

  #emptyJobFiles(): Finding[] {
    const isEmptyJobFile = (file: string): boolean => {
      const source = this.#disk.cached(file);
      if (!source || this.isUsed(file) || !/\.(nomad(\.hcl|\.json)?|job)$/.test(source.name)) return false;
      return !source.mentions(/^\s*(?!#|\/\/)\S/m);
    };
    return [...this.unrecognised].filter(isEmptyJobFile).map((file) => ({
      severity: "warning",
      code: "empty-file",
      file,
      message: "This job file is empty, or holds only comments.",
      hint: "Restore its job, or delete it.",
    }));
  }

  #skip(file: string, reason: string): void {
    this.unrecognised.add(file);
    this.skipped.set(file, reason);
  }
}

/** Such a file is decrypted value by value, so what looks like ciphertext in it afterwards is one of its values. */
function isSopsTree({ encryption }: Source): boolean {
  return encryption?.scheme === "sops" && encryption.format !== "binary";
}

function encryptedTwice(): HlxError {
  return new HlxError("ciphertext", "This file is still ciphertext once decrypted, which hlx will not deploy.", {
    hint: "It was encrypted twice. Take one layer off with `hlx secret decrypt`.",
  });
}

/** Repositories hold large JSON of every sort. Only its name or place can mark such a file as meant for Nomad. */
function isAnyJson(file: string): boolean {
  return /\.json$/i.test(file) && !/\.(nv|nomad|namespace)\.|(^|\/)variables\//i.test(file);
}

/** SOPS leaves a JSON file's keys readable, and every spec has one of these. */
function mayHideAnObject({ encryption, stored }: Source): boolean {
  if (encryption?.scheme !== "sops" || encryption.format !== "json") return true;
  return /"(plugin_?id|capability|job|taskgroups|node_pool)"\s*:/i.test(Buffer.from(stored).toString());
}
