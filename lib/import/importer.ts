import type { Address } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import type { Finding } from "../core/finding.ts";
import type { DesiredObject } from "../folder/desired.ts";
import { whyUnreachable } from "../nomad/api/routes.ts";
import type { Cluster } from "../nomad/cluster.ts";

/** A file that is not on disk yet. Its text is always the plaintext. */
export interface NewFile {
  /** Relative to the folder's top, with `/`. */
  file: string;
  text: string;
  /** `items` leaves the rest of a YAML file readable. */
  encrypt?: "items" | "whole";
}

export interface Recovered {
  /** The first declares the object. */
  files: [NewFile, ...NewFile[]];
  /** The parts of it that the files lack, each as a sentence that reads the same for many objects. */
  gaps?: string[];
  findings?: Finding[];
  /** Its storage exists already, so applying it anew must register that rather than create more. */
  registered?: boolean;
}

export interface Recovery {
  /** The path of its files, without an ending. No other object or existing file shares it. */
  stem: string;
  /** Where the folder puts objects that name no namespace. */
  defaultNamespace: string;
  /** The user gave its very address, not a pattern. */
  named: boolean;
  /** What the folder would declare with these files. Throws if they would not load as this object. */
  verifyRoundTrip(files: Recovered["files"]): DesiredObject;
}

/** One object in the cluster. */
export interface Candidate {
  address: Address;
  /** Where its files should go: a folder of hlx's choosing, then names from the cluster. */
  place: [top: string, ...names: string[]];
  /** Every cluster has it, and this one is still as Nomad made it. It is imported only if a target matches it. */
  isUntouched?: boolean;
  /** Throws an HlxError that says why, if it cannot or should not be written. */
  recover(recovery: Recovery): Promise<Recovered>;
}

/** Lists the objects of one kind, without those that Nomad or hlx makes by itself. */
export type Importer = (cluster: Cluster) => Promise<Candidate[]>;

export function leftOut(why: string): HlxError {
  return new HlxError("left-out", why);
}

/** Leaves out an object whose name collides with an endpoint. Reading it would give something else. */
export function checkReachable(address: Address): void {
  const why = whyUnreachable(address);
  if (why) throw leftOut(`It cannot be read, because ${why}.`);
}

/** For an object that is read after it was listed. */
export function stillThere<T>(object: T | undefined): T {
  if (object === undefined) throw leftOut("Removed from the cluster during the import.");
  return object;
}

export function placeIn(top: string, namespace: string, ...names: string[]): Candidate["place"] {
  return namespace === "default" ? [top, ...names] : [top, namespace, ...names];
}
