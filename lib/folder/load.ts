import { sep } from "node:path";
import type { Environment } from "../core/environment.ts";
import { codeOf } from "../core/error.ts";
import { type Finding, findingsOf } from "../core/finding.ts";
import { NO_PINS, NO_PROJECT_PINS, type ProjectPins } from "./command-line.ts";
import { type Config, defaultNamespaceOf } from "./config.ts";
import type { DesiredObject, LoadableKind, LoadContext } from "./desired.ts";
import { FileCache } from "./file-cache.ts";
import { identifyFile } from "./identify.ts";
import { Includes } from "./includes.ts";
import { type InputFlags, Inputs } from "./inputs.ts";
import { allowedEnv } from "./instances/allowed-env.ts";
import type { Instances } from "./instances/load.ts";
import { isInstanceFile } from "./instances/names.ts";
import { findUnusedTemplates } from "./instances/unused.ts";
import type { LoadCache } from "./load-cache.ts";
import type { ReadAhead } from "./read-ahead.ts";
import { OTHER_ENDING, selectFiles } from "./select.ts";
import type { Source } from "./source.ts";
import { SourceCache } from "./source-cache.ts";

export const NO_KNOWN_KIND = "not a kind of file that hlx knows";

/** What a folder's files declare, and what was read to find that out. */
export interface LoadedFiles {
  /** The objects of each file. One file may declare many. */
  declared: Map<string, DesiredObject[]>;
  /** Why each of the other files declares nothing. */
  skipped: Map<string, string>;
  /** Those skipped files that were read, and are of no known kind. */
  unrecognised: Set<string>;
  findings: Finding[];
  /** The errors of each file that did not load whole. Those of an instance may lie in its template. */
  failed: ReadonlyMap<string, Finding[]>;
  /** Missing if the folder has no file of instances. */
  instances?: Instances;
  /** What a file that was not loaded would declare, were it a file of instances. */
  readInstances(source: Source): DesiredObject[];
  /** Every file that was read. */
  sources: SourceCache;
  /** With these, a file can be identified again once it is decrypted. */
  kinds: readonly LoadableKind[];
  context: LoadContext;
}

/** Work that has been done already. It changes how long a load takes, and not what it gives. */
export interface HeadStart {
  cache?: LoadCache;
  ahead?: ReadAhead;
}

/**
 * Reads a folder into objects. It depends on nothing but its arguments and the file tree that `config` was read from.
 * It writes nothing, asks no cluster and decrypts nothing. Files are offered to `kinds` in the order given.
 */
export function loadFiles(
  config: Config,
  kinds: readonly LoadableKind[],
  flags: InputFlags,
  env: Environment,
  projectPins: ProjectPins = NO_PROJECT_PINS,
  { cache, ahead }: HeadStart = {},
): LoadedFiles {
  const selection = ahead?.selection ?? selectFiles(config, kinds);
  const sources = new SourceCache(config.dir, config.boundary, config.sensitive, ahead?.contents);
  const inputs = new Inputs(sources, selection.inputs, config, flags, env);
  const namespace = defaultNamespaceOf(config, env) ?? "default";
  const context: LoadContext = {
    config,
    inputs,
    pins: NO_PINS,
    projectPins,
    namespace,
    includes: (source) => new Includes(sources, source),
    cache: cache && new FileCache(cache, inputs, { namespace, sensitive: config.sensitive }),
  };

  const { skipped } = selection;
  const declared = new Map<string, DesiredObject[]>();
  const failed = new Map<string, Finding[]>();
  const unrecognised = new Set<string>();
  const skip = (file: string, reason: string): void => {
    unrecognised.add(file);
    skipped.set(file, reason);
  };

  // Instances come first, since their sources are no jobs of their own.
  const instanceFiles = [config.instanceFile ?? [], selection.files.filter(isInstanceFile)].flat();
  const newInstances = (): Instances => {
    const { Instances } = require("./instances/load.ts") as typeof import("./instances/load.ts");
    const files = [...selection.files, ...skipped.keys()];
    return new Instances({ sources, inputs, context, kinds, files, env: allowedEnv(env, flags.allowEnv) });
  };
  const readInstances = (source: Source): DesiredObject[] => newInstances().load(source)?.objects ?? [];
  const instances = instanceFiles.length > 0 ? newInstances() : undefined;
  for (const file of instanceFiles) {
    try {
      const { objects, errors = [] } = instances?.load(sources.read(config.dir + sep + file, file)) ?? {};
      if (objects) declared.set(file, objects);
      if (objects) skipped.delete(file);
      else skip(file, "without any instance block");
      if (errors.length > 0)
        failed.set(
          file,
          errors.flatMap((error) => findingsOf(error, { file })),
        );
    } catch (error) {
      failed.set(file, findingsOf(error, { file }));
    }
  }

  for (const file of selection.files) {
    if (instances && (instanceFiles.includes(file) || instances.isSource(file))) continue;
    if (instances?.isInPack(file)) {
      skip(file, "part of a pack");
      continue;
    }
    try {
      const source = sources.read(config.dir + sep + file, file);
      const objects = identifyFile(source, kinds, context);
      source.dropReadings();
      if (objects) declared.set(file, objects);
      else skip(file, NO_KNOWN_KIND);
    } catch (error) {
      const reason = whyNotForNomad(file, error);
      if (reason) skip(file, reason);
      else failed.set(file, findingsOf(error, { file }));
    }
  }
  for (const file of sources.used) {
    if (instanceFiles.includes(file) || instances?.isSource(file)) continue;
    declared.delete(file);
    failed.delete(file);
    skip(file, "read by another file");
  }
  const templates = [...selection.files, ...skipped.keys()].filter((file) => instances?.isSource(file));
  for (const file of templates) skipped.set(file, "the source of an instance");

  // A job that did not load may well declare the inputs that look unused.
  const unusedInputs =
    failed.size > 0 ? [] : [...inputs.unused(), ...inputs.untaken(selection.expectedInputs, skipped)];
  const findings = [
    ...selection.findings,
    ...[...failed.values()].flat(),
    ...unusedInputs,
    ...inputs.overridden(),
    ...emptyJobFiles(unrecognised, sources),
    ...findUnusedTemplates({
      sources,
      unread: [...skipped.keys()].filter((file) => skipped.get(file) === OTHER_ENDING || unrecognised.has(file)),
      errors: [...failed.values()].flat(),
      isUsed: (file) => sources.used.has(file) || instances?.isInPack(file) === true || instanceFiles.includes(file),
    }),
  ];
  return { declared, skipped, unrecognised, findings, failed, instances, readInstances, sources, kinds, context };
}

/** Repositories hold large JSON of every sort. Unless its name or place marks it, one that cannot be read is skipped. */
function whyNotForNomad(file: string, error: unknown): string | undefined {
  const isMarked = /\.(nv|nomad|namespace)\.|(^|\/)variables\//i.test(file);
  if (isMarked || !/\.json$/i.test(file)) return undefined;
  if (codeOf(error) === "too-large") return "too large to be a Nomad file";
  if (codeOf(error) === "stand-in") return "a stand-in for its content";
  return undefined;
}

function emptyJobFiles(unrecognised: Set<string>, sources: SourceCache): Finding[] {
  const isEmptyJobFile = (file: string): boolean => {
    const source = sources.cached(file);
    if (!source || sources.used.has(file)) return false;
    const isNamedAsJob = /\.(nomad(\.hcl|\.json)?|job)$/.test(source.name);
    return isNamedAsJob && !source.mentions(/^[^\S\n]*(?!#|\/\/)\S/m);
  };
  return [...unrecognised].filter(isEmptyJobFile).map((file) => ({
    severity: "warning",
    code: "empty-file",
    file,
    message: "This job file is empty, or holds only comments.",
    hint: "Restore its job, or delete it.",
  }));
}
