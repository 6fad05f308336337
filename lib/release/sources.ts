import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Address } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import { isMissingKey } from "../engine/encrypted.ts";
import { buildGraph, type Graph } from "../engine/graph.ts";
import { withTriggers } from "../engine/redeploy.ts";
import type { Pins, ProjectPins } from "../folder/command-line.ts";
import { type Config, readConfig } from "../folder/config.ts";
import type { DesiredObject } from "../folder/desired.ts";
import type { Folder } from "../folder/folder.ts";
import type { Source } from "../folder/source.ts";
import { CommitTree } from "../folder/tree/commit.ts";
import { KINDS, kindFor } from "../kinds/index.ts";
import type { ObjectState } from "../ledger/releases.ts";
import { abbreviated } from "../ledger/revision.ts";
import { loadFolder, type Session } from "../project/session.ts";
import type { Marks } from "../secrets/marks.ts";
import type { Target } from "./target.ts";

/** An object, just as it was declared at the target. */
export interface FoundObject {
  object: DesiredObject;
  source?: Source;
}

/** A commit, or the files on disk. */
interface Place {
  /** Undefined for the files on disk. */
  commit?: string;
  path: string;
  namespace: string;
  /** It is read with this run's own `--var`, `--var-file` and `NOMAD_VAR_*`, which can supply a secret input. */
  takesOverrides: boolean;
}

interface Reading {
  folder: Folder;
  graph: Graph;
  /** By file. */
  sources: Map<string, Source>;
  /** The files that could not be decrypted. */
  locked: Set<string>;
}

/**
 * Finds the files that an object was applied from. No record is trusted to say where they are: an object counts as
 * found only where its digest comes out as the one that was recorded.
 */
export class Sources {
  readonly #places: Place[];
  readonly #readings = new Map<Place, Promise<Reading | undefined>>();
  readonly #pins: ProjectPins;

  constructor(
    private readonly session: Session,
    private readonly target: Target,
    private readonly states: ReadonlyMap<Address, ObjectState>,
    /** Those that the ledger remembers. An old commit may be from before they were made. */
    marks: Marks,
  ) {
    this.#places = placesToSearch(session, target);
    const jobs = [...states].map(([address, state]) => [address, { file: state.file, pins: inputsOf(state) }] as const);
    this.#pins = { jobs: new Map(jobs.filter(([, { pins }]) => Object.keys(pins).length > 0)), marks };
  }

  async find(address: Address, state: ObjectState): Promise<FoundObject | undefined> {
    for (const place of this.#placesFor(state)) {
      const found = this.#findIn(await this.#read(place), address, state);
      if (found) return found;
    }
    return undefined;
  }

  /** Like `find`, but it looks only where a search has been already. */
  async findAtHand(address: Address, state: ObjectState): Promise<FoundObject | undefined> {
    for (const reading of this.#readings.values()) {
      const found = this.#findIn(await reading, address, state);
      if (found) return found;
    }
    return undefined;
  }

  /** Why `find` came back with nothing, as a sentence. */
  async whyNotFound(address: Address, state: ObjectState): Promise<string> {
    const places = this.#placesFor(state);
    const readings = await Promise.all(places.map((place) => this.#read(place)));
    const isLocked = (reading: Reading | undefined): boolean =>
      reading?.locked.has(reading.graph.objects.get(address)?.file ?? state.file) === true;
    if (readings.some(isLocked)) return "Its file is encrypted, and no key at hand opens it.";
    const secrets = Object.entries(state.overrides ?? {}).flatMap(([name, stored]) => (stored ? [] : name));
    if (secrets.length > 0)
      return `It was given a secret input, which is not stored: pass --var for ${secrets.join(", ")}.`;

    const { release, since } = this.target;
    const commit = release ? release.commit : since[0]?.previousCommit;
    if (!commit) return "It was not applied from a git commit, and its file has changed since.";
    const hasCommit = places.some((place, at) => place.commit === commit && readings[at]);
    if (!hasCommit) return `This folder is not in a clone that has commit ${abbreviated(commit)}.`;
    return `Commit ${abbreviated(commit)} does not have it as it was applied, as after uncommitted edits.`;
  }

  #findIn(reading: Reading | undefined, address: Address, state: ObjectState): FoundObject | undefined {
    const object = reading?.graph.objects.get(address);
    if (!reading || object?.digest !== state.digest || object.encrypted) return undefined;
    // What was never committed, such as a token that delivers into this variable, may have been part of it.
    const isLacking = (before: Address): boolean => this.states.has(before) && !reading.graph.objects.has(before);
    const mayReceive = kindFor(address)?.loader.imply !== undefined;
    if (mayReceive && state.after?.some(isLacking)) return undefined;
    const home = { folder: reading.folder, objects: reading.graph.objects };
    return { object: { ...object, home }, source: reading.sources.get(object.file) };
  }

  /** A rollback may be run from any folder, and one that is not the project's is not worth walking. */
  #placesFor({ file }: ObjectState): Place[] {
    const isOnDisk = existsSync(join(this.session.config.dir, file));
    return this.#places.filter(({ commit }) => commit !== undefined || isOnDisk);
  }

  #read(place: Place): Promise<Reading | undefined> {
    const reading = this.#readings.get(place) ?? this.#load(place);
    this.#readings.set(place, reading);
    return reading;
  }

  async #load(place: Place): Promise<Reading | undefined> {
    const { flags, env } = this.session;
    const plainEnv = Object.fromEntries(Object.entries(env).filter(([name]) => !name.startsWith("NOMAD_VAR_")));
    try {
      const config = this.#configOf(place);
      if (!config) return undefined;
      const folder = loadFolder({
        config,
        flags: place.takesOverrides ? flags : { ...flags, vars: undefined, varFiles: undefined },
        env: { ...(place.takesOverrides ? env : plainEnv), NOMAD_NAMESPACE: place.namespace },
        pins: this.#pins,
      });
      return await openAll(folder);
    } catch (error) {
      if (error instanceof HlxError) return undefined;
      throw error;
    }
  }

  #configOf({ commit, path }: Place): Config | undefined {
    const { config, flags } = this.session;
    if (commit === undefined) return config;
    const tree = config.repository && CommitTree.open(config.repository, commit);
    if (!tree || !config.repository) return undefined;
    return readConfig(join(config.repository.root, path), { ...flags, project: config.project }, tree);
  }
}

/** The likeliest first: the target's own commit, then those around it, then the disk. */
function placesToSearch({ flags, env }: Session, { release, since }: Target): Place[] {
  const releases = [...(release ? [release] : []), ...since];
  const commits = releases.flatMap(({ commit, previousCommit, path = "", namespace }) => {
    const inOrder = release?.commit === commit ? [commit, previousCommit] : [previousCommit, commit];
    return inOrder.flatMap((each) => (each ? { commit: each, path, namespace } : []));
  });
  const distinct = new Map(commits.map((place) => [JSON.stringify(place), place]));
  const places = [...distinct.values(), { path: "", namespace: releases[0]?.namespace ?? "default" }];
  const hasOverrides =
    Boolean(flags.vars ?? flags.varFiles) || Object.keys(env).some((name) => name.startsWith("NOMAD_VAR_"));
  return places.flatMap((place) => [
    { ...place, takesOverrides: false },
    ...(hasOverrides ? [{ ...place, takesOverrides: true }] : []),
  ]);
}

/** All that a job was given from outside its files, but for the secrets, which are not stored. */
function inputsOf({ pins, overrides = {} }: ObjectState): Pins {
  const stored = Object.entries(overrides).flatMap(([name, input]) => (input ? [[name, input] as const] : []));
  return { ...pins, ...Object.fromEntries(stored) };
}

async function openAll(folder: Folder): Promise<Reading> {
  const locked = new Set<string>();
  const objects: DesiredObject[] = [];
  for (const [file, declared] of folder.declared) {
    try {
      objects.push(...(declared.some(({ encrypted }) => encrypted) ? await folder.open(file) : declared));
    } catch (error) {
      if (!(error instanceof HlxError)) throw error;
      if (isMissingKey(error)) locked.add(file);
      objects.push(...declared);
    }
  }
  const sources = new Map(folder.sources().map((source) => [source.file, source]));
  return {
    folder,
    sources,
    locked,
    graph: withTriggers(buildGraph(objects, KINDS, folder.config), KINDS, folder.config),
  };
}
