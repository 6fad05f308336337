import type { Address } from "../core/address.ts";
import type { Data } from "../core/data.ts";
import type { Place } from "../core/error.ts";
import type { Finding } from "../core/finding.ts";
import type { Secret } from "../secrets/secret.ts";
import type { CommandLineInputs, Pins, ProjectPins } from "./command-line.ts";
import type { Config } from "./config.ts";
import type { FileCache } from "./file-cache.ts";
import type { Folder } from "./folder.ts";
import type { Includes } from "./includes.ts";
import type { Inputs } from "./inputs.ts";
import type { InstanceJob, Instantiated } from "./instances/job.ts";
import type { Source } from "./source.ts";

/** Something that an object should come after, if the folder has it. */
export interface Dependency {
  /** An address, or a name that other objects list in `provides`. A trailing `*` matches any rest. */
  key: string;
  line?: number;
  /** Dropped when it is part of a cycle. */
  soft?: boolean;
  /** The key is an address that must exist, in the folder or the cluster. */
  mustExist?: boolean;
  /** The object does not work without it, so it is not purged while this object is declared. */
  required?: boolean;
}

/** A value that one object puts under a key of another. */
export interface Delivery {
  from: Address;
  into: Address;
  key: string;
  line: number;
  /** What `into` needs, should no file declare it. */
  dependencies: Dependency[];
}

/** Marks an object that rests on encrypted files which have not been opened. */
export interface StillEncrypted {
  sources: Source[];
  /** The address is a guess, since the real one may be inside the ciphertext. */
  guessed?: boolean;
  /** Even the set of files it reads depends on encrypted data, so its digest proves nothing. */
  incomplete?: boolean;
  /** Which pins and overrides it takes cannot be told until it is opened. */
  hidesInputs?: boolean;
}

/** One object that the folder declares. */
export interface DesiredObject<Spec = unknown> extends CommandLineInputs {
  address: Address;
  file: string;
  line?: number;
  /** For the job of an instance, whose `file` holds only the block: where a line of the job is in its template. */
  locate?(line: number): Place;
  /** The region that it names. The envs of other regions skip it. */
  region?: string;
  /** Of every input, as stored. It needs no key. */
  digest: string;
  /** Set when `digest` also covers what its `redeploy_on` names. This one does not. */
  ownDigest?: string;
  /** Set when it is planned apart from its own folder, as in a rollback: that folder, and all its objects. */
  home?: { folder: Folder; objects: ReadonlyMap<Address, DesiredObject> };
  /** For a file that is encrypted whole and takes inputs or other files: its digest for a run that cannot open it. */
  keylessDigest?: string;
  /** It declares inputs or reads other files, so its own file does not settle what it is. */
  readsBeyondFile?: boolean;
  /** While encrypted, whatever is visible without the key; undefined if that is nothing. */
  spec: Spec;
  dependencies: Dependency[];
  provides?: string[];
  deliveries?: Delivery[];
  /** What other objects deliver into this one. */
  received?: Delivery[];
  encrypted?: StillEncrypted;
  /** Values to mask wherever they turn up. */
  secrets?: Secret<string[]>;
  /** Names inside it that come from a secret, such as a group's. hlx's own messages hide them. */
  secretNames?: Secret<string[]>;
  findings?: Finding[];
  /** Its file loads, but holds just what the start of a longer file of this kind would. */
  mayBeCutShort?: boolean;
}

export interface LoadContext {
  config: Config;
  /** For objects that name none. */
  namespace: string;
  inputs: Pick<Inputs, "for">;
  /** The pins of the object that is being read. */
  pins: Pins;
  projectPins: ProjectPins;
  includes(source: Source): Includes;
  /** Missing where there is none, and for the job of an instance. */
  cache?: FileCache;
}

/** As much of a kind as reading a folder takes. */
export interface LoadableKind<Spec = unknown> {
  /** The first part of its objects' addresses, such as `job`. */
  readonly name: string;
  readonly loader: Loader<Spec>;
}

/** The part of a kind that turns files into objects. */
export interface Loader<Spec = unknown> {
  /** Matches the path of each file that may be of this kind, without encryption marks. No other file is read. */
  readonly files: RegExp;
  /** Keys of which a JSON file of this kind has at least one. SOPS leaves keys readable, so they give it away. */
  readonly jsonKeys?: readonly string[];
  /** Its files may hold objects of other kinds that say the same. */
  readonly sharesFiles?: boolean;
  /** Undefined for a file of another kind. Throws for one that looks like this kind and does not load. */
  identify(source: Source, context: LoadContext): DesiredObject<Spec>[] | undefined;
  /** For the kind whose objects `instance` blocks declare. Throws if the template does not give one. */
  instantiate?(job: InstanceJob, context: LoadContext): Instantiated;
  /** The values to mask, for a kind whose encrypted files are plain data. It spares loading such a file to find them. */
  secretsIn?(data: Data): string[];
  /** The spec of an object that others need but no file declares. */
  imply?(address: Address): Spec;
}

/** The file and line to report for a line of an object, or for the object as a whole. */
export function placeIn(object: DesiredObject, line: number | undefined): Place {
  return line !== undefined && object.locate ? object.locate(line) : { file: object.file, line: line ?? object.line };
}

/** The digest of just its own inputs, for an object or for its ledger entry. */
export function ownDigestOf({ digest, ownDigest }: Pick<DesiredObject, "digest" | "ownDigest">): string {
  return ownDigest ?? digest;
}

/** An object that has now been decrypted, with what it had from other objects while it was not. */
export function asOpened<Spec>(before: DesiredObject, opened: DesiredObject<Spec>): DesiredObject<Spec> {
  const { received, digest, ownDigest, filesDigest } = before;
  if (ownDigest === undefined) return { ...opened, received };
  const overrides = (before.overrides ?? opened.overrides) && { ...before.overrides, ...opened.overrides };
  return { ...opened, received, digest, ownDigest, filesDigest, overrides };
}

/** An object's address, and those of the objects that it delivers into, which need no file of their own. */
export function addressesOf({ address, deliveries = [] }: DesiredObject): Address[] {
  return [address, ...deliveries.map(({ into }) => into)];
}
