import { sep } from "node:path";
import { kindOf } from "../core/address.ts";
import { mapLimited } from "../core/concurrency.ts";
import { digestOf } from "../core/digest.ts";
import type { Environment } from "../core/environment.ts";
import type { Finding } from "../core/finding.ts";
import { noteWork } from "../core/heap.ts";
import { marksOfInput } from "../secrets/marks.ts";
import { looksSecret, Masker } from "../secrets/mask.ts";
import type { Config } from "./config.ts";
import { Decryptor } from "./decryptor.ts";
import type { DesiredObject } from "./desired.ts";
import { identifyFile, UNKNOWN_KIND } from "./identify.ts";
import type { InputFlags } from "./inputs.ts";
import { isInstanceFile } from "./instances/names.ts";
import { type LoadedFiles, NO_KNOWN_KIND } from "./load.ts";
import { Source } from "./source.ts";

const TOP_LEVEL_HEAD = /^\s*(?:variable\s+"?([\w-]+)|(?:job|locals|variables)[\s"{](?!\s*=))/;

/** Each file that is being decrypted has its syntax tree in memory. */
const OPEN_AT_ONCE = 16;

export interface FolderFlags extends InputFlags {
  /** Show the log of a failed task even if the task reads secrets. */
  showLogs?: boolean;
}

/** A loaded folder as a run uses it: it decrypts a file when that is needed, and keeps track of the secrets seen. */
export class Folder {
  readonly config: Config;
  /** The objects of each file. */
  readonly declared: ReadonlyMap<string, DesiredObject[]>;
  readonly findings: Finding[];
  /** Why each of the other files declares nothing. */
  readonly skipped: Map<string, string>;
  /** Files that were read and are of no known kind. */
  readonly unrecognised: Set<string>;
  readonly masker = new Masker();
  readonly showLogs: boolean;
  readonly #loaded: LoadedFiles;
  readonly #decryptor: Decryptor;
  readonly #opening = new Map<string, Promise<DesiredObject[]>>();

  constructor(loaded: LoadedFiles, flags: FolderFlags, env: Environment) {
    this.#loaded = loaded;
    this.#decryptor = new Decryptor(env);
    this.config = loaded.context.config;
    this.declared = loaded.declared;
    this.findings = loaded.findings;
    this.skipped = loaded.skipped;
    this.unrecognised = loaded.unrecognised;
    this.showLogs = flags.showLogs === true;
    for (const object of this.objects()) this.#learnSecretsOf(object);
  }

  objects(): DesiredObject[] {
    return [...this.declared.values()].flat();
  }

  /** The files that declare something, and those that these read. */
  sources(): Source[] {
    const { sources } = this.#loaded;
    return [...this.declared.keys(), ...sources.used].flatMap((file) => sources.cached(file) ?? []);
  }

  /** Whether another file includes this one, or takes inputs from it. */
  isUsed(file: string): boolean {
    return this.#loaded.sources.used.has(file);
  }

  /** The first error that kept a file from loading whole. */
  errorOf(file: string): Finding | undefined {
    return this.#loaded.failed.get(file)?.[0];
  }

  /** What a skipped file would declare, were it named `name`. Throws if it would not load. */
  readAs(file: string, name: string): DesiredObject[] {
    const { dir, boundary } = this.config;
    const { stored } = Source.read(boundary.tree, file, boundary.check(dir + sep + file, file));
    const source = new Source(name, dir + sep + name, stored);
    return isInstanceFile(name) ? this.#loaded.readInstances(source) : this.#identify(source);
  }

  /** The files that declare something which rests on encrypted content. */
  encryptedFiles(): string[] {
    return [...this.declared].filter(([, objects]) => objects.some((each) => each.encrypted)).map(([file]) => file);
  }

  /** Covers every input of every object, for telling whether a saved plan still fits. */
  digest(): string {
    const objects = [...this.declared].map(([file, all]) => `${file}:${all.map(({ digest }) => digest)}`);
    return digestOf(this.config.stored, this.#loaded.context.namespace, objects.join("\n"));
  }

  /** The objects of one file, with all that they need decrypted. Throws `no-key` when that cannot be done. */
  open(file: string): Promise<DesiredObject[]> {
    const opening = this.#opening.get(file) ?? this.#open(file);
    this.#opening.set(file, opening);
    return opening;
  }

  /** Opens what the keys at hand can, so that the masker knows those values too. */
  async learnSecrets(): Promise<void> {
    await mapLimited(this.encryptedFiles(), OPEN_AT_ONCE, (file) => this.#learnSecretsIn(file).catch(() => undefined));
  }

  /** Whether a file is encrypted, or marked as sensitive. */
  isSecretFile(file: string): boolean {
    return this.#loaded.sources.cached(file)?.isSecret === true;
  }

  excerpt(file: string, line: number | undefined): string | undefined {
    const source = this.#loaded.sources.cached(file);
    const excerpt = source?.excerpt(line);
    if (!source || !line || excerpt === undefined) return undefined;
    // A secret input's default is a secret, and the masker does not know one that failed to load.
    const input = variableAround(source.text(), line);
    const isSecretInput =
      input !== undefined && (looksSecret(input) || marksOfInput(this.config.sensitive, input).length > 0);
    return isSecretInput ? undefined : excerpt;
  }

  async #learnSecretsIn(file: string): Promise<void> {
    const source = this.#loaded.sources.cached(file);
    const kind = kindOf(this.declared.get(file)?.[0]?.address ?? "");
    const { secretsIn } = this.#loaded.kinds.find(({ name }) => name === kind)?.loader ?? {};
    const data = source && secretsIn ? await this.#decryptor.peek(source) : undefined;
    if (secretsIn && data !== undefined) this.masker.add(secretsIn(data));
    else await this.open(file);
    noteWork("peeked");
  }

  async #open(file: string): Promise<DesiredObject[]> {
    const before = this.declared.get(file) ?? [];
    const source = this.#loaded.sources.cached(file);
    const { instances } = this.#loaded;
    const hasInstances = instances !== undefined && isInstanceFile(file);
    let objects = before;
    // A decrypted file may name further encrypted files.
    while (source && objects.some((each) => each.encrypted)) {
      for (const needed of objects.flatMap(({ encrypted }) => encrypted?.sources ?? [])) {
        await this.#decryptor.decrypt(needed);
      }
      objects = hasInstances ? instances.reload(file) : this.#identify(source);
    }
    if (objects.length === 0 && !hasInstances) {
      this.unrecognised.add(file);
      this.skipped.set(file, NO_KNOWN_KIND);
    }
    for (const object of objects) this.#learnSecretsOf(object);
    source?.dropReadings();
    noteWork("parsed");
    return hasInstances ? objects : objects.map((object) => withKeylessDigest(object, before));
  }

  #identify(source: Source): DesiredObject[] {
    return identifyFile(source, this.#loaded.kinds, this.#loaded.context) ?? [];
  }

  #learnSecretsOf({ secrets, secretNames }: DesiredObject): void {
    this.masker.add(secrets?.reveal() ?? []);
    this.masker.addNames(secretNames?.reveal() ?? []);
  }
}

/** The ledger must hold the digest that a run without the key will compute, which is the one from before decrypting. */
function withKeylessDigest(object: DesiredObject, beforeDecrypting: DesiredObject[]): DesiredObject {
  const earlier =
    beforeDecrypting.find(({ address }) => address === object.address) ??
    beforeDecrypting.find(({ encrypted }) => encrypted?.guessed);
  if (!earlier || earlier.encrypted?.incomplete) return object;
  // The digest of a file that is encrypted whole covers none of what the file reads, so an edit there would never ship.
  const wasWhollyEncrypted = kindOf(earlier.address) === UNKNOWN_KIND;
  if (wasWhollyEncrypted && object.readsBeyondFile) return { ...object, keylessDigest: earlier.digest };
  return { ...object, digest: earlier.digest, filesDigest: earlier.filesDigest };
}

/** The name of the `variable` block that a line is in. It goes by the text, since the file may not parse. */
function variableAround(text: string, line: number): string | undefined {
  const heads = text.split("\n", line).map((each) => TOP_LEVEL_HEAD.exec(each));
  return heads.findLast((head) => head !== null)?.[1];
}
