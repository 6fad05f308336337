import { resolve } from "node:path";
import type { Environment } from "../core/environment.ts";
import { HlxError } from "../core/error.ts";
import type { Finding } from "../core/finding.ts";
import { didYouMean } from "../core/words.ts";
import type { Value } from "../hcl/value.ts";
import type { Input } from "../jobspec/inputs.ts";
import { NO_PINS, type Pins } from "./command-line.ts";
import { CONFIG_FILE, type Config, type InputLevel } from "./config.ts";
import {
  dataInputs,
  inFile,
  isKnownToSet,
  type Layer,
  type Lookup,
  lookUp,
  namesIn,
  pinLayer,
  textLayer,
  type VarFileReader,
  valuesOf,
} from "./input-layers.ts";
import { plainName, type Source } from "./source.ts";
import type { SourceCache } from "./source-cache.ts";
import { exists, type FileTree } from "./tree/file-tree.ts";

export const INPUTS_FILE = /\.vars\.(hcl|json|ya?ml|env)$/i;

const JOB_NAME = /\.(nomad|hcl|job)(\.|$)/i;

export interface InputFlags {
  /** `NAME=VALUE` */
  vars?: string[];
  varFiles?: string[];
  /** Keep the inputs of `vars` and `varFiles` in the cluster. */
  pin?: boolean;
  /** Globs for the environment variables that templates may read. */
  allowEnv?: string[];
}

/** The inputs of one job. It notes what the job was given, for its digest. */
export interface JobInputs {
  get(name: string): Input | undefined;
  /** The names that were asked for, in order. */
  asked: readonly string[];
  answers: (string | Uint8Array)[];
  encrypted: Set<Source>;
  /** The file that gave each input, for those that came from one. */
  files: Map<string, Source>;
  /** The name of its own inputs file, whether or not that exists. */
  ownFile(): string;
  /** The inputs that came from the flags or the environment, and whether the run asks to pin each. */
  overrides: Map<string, { input: Input; isToPin: boolean }>;
  /** A `--var-file` that is still encrypted may override any input. */
  hidesOverrides: boolean;
  /** What `answers` would be with no flags, no environment and no pins. */
  answersFromFiles(): (string | Uint8Array)[];
  /** Asks as `get` does, and tells what lies behind the answer. */
  explain(name: string): Explained;
  /** The names that the job's instance and own file set, and those with the project's. */
  names(): { own: string[]; all: string[] };
  /** Makes the job depend on every encrypted file that could give it an input. */
  consultEveryFile(): void;
}

export interface Explained {
  /** From the highest source that can be read. */
  given: Exclude<Input, { encrypted: true }> | undefined;
  /** That source is one of its instance's `var_files`. */
  isFromVarFile: boolean;
  /** The encrypted files that rank above it. */
  unopened: Source[];
}

/** What an instance gives its job. These rank below the job's pins, and above the inputs file of its source. */
export interface InstanceInputs {
  /** The same for every element of a `for_each`. */
  block: { title: string; file: string; lineOf(key: string): number };
  values: ReadonlyMap<string, Value>;
  /** Absolute paths. They rank below `values`, and a later one beats an earlier. */
  varFiles: string[];
  /** For a file that its tool does not read as Nomad would. */
  readerFor(name: string): VarFileReader | undefined;
}

/** Every source of job inputs. The flags beat the environment, then the job's pins, then its own file, then the chosen env, then the top of hlx.hcl. */
export class Inputs {
  /** The flags and the environment, which rank above a job's own files. Each list has its highest rank first. */
  readonly #above: Layer[];
  /** The chosen `env` block of hlx.hcl. */
  readonly #env: Layer[];
  /** All of hlx.hcl: `#env`, then its top level. */
  readonly #config: Layer[];
  /** For each of the jobs' own files, the inputs that it sets although the chosen env sets them too. */
  readonly #overrides = new Map<string, Set<string>>();
  readonly #own = new Map<string, Layer>();
  /** For each instance block, one layer with every name that its `vars` set for any element. */
  readonly #blocks = new Map<InstanceInputs["block"], Required<Omit<Layer, "source" | "read">>>();
  readonly #files: Map<string, string[]>;
  /** Those of `#above` whose inputs this run pins. */
  readonly #toPin: Layer[];

  constructor(
    private readonly sources: SourceCache,
    files: string[],
    private readonly config: Config,
    flags: InputFlags,
    env: Environment,
  ) {
    const inputFiles = files.filter((file) => INPUTS_FILE.test(plainName(file)));
    this.#files = Map.groupBy(inputFiles, (file) => stemOf(file).toLowerCase());
    const fromEnv = Object.entries(env).flatMap(([key, text]) =>
      key.startsWith("NOMAD_VAR_") ? `${key.slice("NOMAD_VAR_".length)}=${text}` : [],
    );
    const fromFiles = (flags.varFiles ?? [])
      .map((path) => this.#fileLayer(varFilePath(config.boundary.tree, path)))
      .reverse();
    const fromFlags = [textLayer("--var", flags.vars ?? []), ...fromFiles];
    this.#above = [...fromFlags, textLayer("NOMAD_VAR_*", fromEnv)];
    this.#toPin = flags.pin ? fromFlags : [];
    this.#env = config.envInputs ? this.#levelLayers(config.envInputs) : [];
    this.#config = [...this.#env, ...this.#levelLayers(config.inputs)];
  }

  /** A `--var-file` that is still encrypted may override any input. */
  get hidesOverrides(): boolean {
    return this.#above.some(({ source }) => source?.isCiphertext);
  }

  /** Whether an inputs file lies beside a job's file. */
  hasOwnFile(job: Source): boolean {
    return this.#filesBeside(job).length > 0;
  }

  for(job: Source, pins: Pins = NO_PINS, instance?: InstanceInputs): JobInputs {
    const files = this.#filesBeside(job);
    // A job often has a plain file and an encrypted one. The plain one may hold stand-ins for the secrets.
    const isPlain = ({ source }: Layer): number => Number(!source?.encryption);
    const beside = files.map((file) => this.#ownLayer(file)).sort((a, b) => isPlain(a) - isPlain(b));
    const varFiles = instance ? this.#varFileLayers(instance) : [];
    const own = instance ? [this.#varsLayer(instance), ...varFiles, ...beside] : beside;
    const fromFiles = [...own, ...this.#config];
    const layers = this.#above.concat(pins === NO_PINS ? [] : pinLayer(pins), fromFiles);
    const asked: string[] = [];

    const ask = (name: string): Lookup => {
      asked.push(name);
      for (const layer of layers) layer.asked.add(name);
      this.#noteOverride(name, own);
      const found = lookUp(name, layers);
      const { input, layer, answers, unopened } = found;
      inputs.answers.push(...answers);
      for (const source of unopened) inputs.encrypted.add(source);
      if (layer?.source) inputs.files.set(name, layer.source);
      if (input && layer && this.#above.includes(layer)) {
        inputs.overrides.set(name, { input, isToPin: this.#toPin.includes(layer) });
      }
      return found;
    };
    const inputs: JobInputs = {
      asked,
      answers: [],
      encrypted: new Set(),
      files: new Map(),
      ownFile: () => (instance ? "the instance's vars" : (files[0] ?? `${stemOf(job.file)}.vars.hcl`)),
      overrides: new Map(),
      hidesOverrides: this.hidesOverrides,
      answersFromFiles: () => asked.flatMap((name) => lookUp(name, fromFiles).answers),
      get: (name) => ask(name).input,
      explain: (name) => {
        const { layer, unopened } = ask(name);
        const given = layer && (valuesOf(layer).get(name) as Explained["given"]);
        return { given, isFromVarFile: layer !== undefined && varFiles.includes(layer), unopened };
      },
      names: () => ({ own: namesIn(own), all: namesIn(layers) }),
      // Nothing sets this name, so the search for it passes every layer.
      consultEveryFile: () => void ask(""),
    };
    return inputs;
  }

  /** Inputs that no job declares. */
  unused(): Finding[] {
    const layers: Layer[] = [...this.#above, ...this.#blocks.values(), ...this.#own.values(), ...this.#config];
    return layers.flatMap(({ origin, source, place, values, asked }) =>
      [...(values?.keys() ?? [])]
        .filter((name) => !asked.has(name))
        .map((name) => ({
          severity: "warning",
          code: "unused-input",
          file: source?.file ?? (origin === CONFIG_FILE ? origin : undefined),
          ...place,
          message: `No job declares the input "${name}", set by ${origin}.${didYouMean(name, asked)}`,
          hint: `Remove it, or add variable "${name}" {} to the job that needs it.`,
        })),
    );
  }

  /** Those of `files` that no job takes. One whose job is among the `skipped` files is left out along with it. */
  untaken(files: string[], skipped: Map<string, string>): Finding[] {
    const skippedJobs = [...skipped.keys()].filter((file) => JOB_NAME.test(file) && !INPUTS_FILE.test(plainName(file)));
    const hasSkippedJob = (file: string): boolean =>
      skippedJobs.some((job) => job.toLowerCase().startsWith(`${stemOf(file).toLowerCase()}.`));
    return files
      .filter((file) => !this.sources.used.has(file) && !hasSkippedJob(file))
      .map((file) => ({
        severity: "warning",
        code: "unused-inputs-file",
        file,
        message: `No job takes this file's inputs: there is no HCL job in ${stemOf(file)}.nomad.hcl or the like.`,
        hint: "Name it after its job's file. For an environment, list it in var_files of that env in hlx.hcl.",
      }));
  }

  /** Inputs of the chosen env that lose to a job's own file, which every env shares. */
  overridden(): Finding[] {
    return [...this.#overrides].flatMap(([file, names]) =>
      [...names].map((name) => ({
        severity: "warning",
        code: "env-input-overridden",
        file,
        message: `This file sets the input "${name}", so the value that env "${this.config.env}" gives it is not used for this job.`,
        hint: "Move the value from here to the variable's default, or to the top-level vars in hlx.hcl.",
      })),
    );
  }

  #filesBeside(job: Source): string[] {
    return this.#files.size > 0 ? (this.#files.get(stemOf(job.file).toLowerCase()) ?? []) : [];
  }

  #noteOverride(name: string, own: Layer[]): void {
    const fromEnv = this.#env.find((layer) => isKnownToSet(layer, name));
    const winner = fromEnv && [...this.#above, ...own].find((layer) => isKnownToSet(layer, name));
    if (!winner || !own.includes(winner) || winner.origin === fromEnv.origin) return;
    const file = winner.place?.file ?? winner.origin;
    this.#overrides.set(file, (this.#overrides.get(file) ?? new Set<string>()).add(name));
  }

  /** Highest rank first. */
  #levelLayers({ vars, varFiles }: InputLevel): Layer[] {
    const written: Layer = { origin: CONFIG_FILE, values: dataInputs(vars, CONFIG_FILE, false), asked: new Set() };
    return [written, ...varFiles.map((file) => this.#fileLayer(this.#listedPath(file))).reverse()];
  }

  #listedPath(file: string): string {
    const path = resolve(this.sources.top, file);
    inFile(CONFIG_FILE, () => this.sources.boundary.check(path, `"${file}" in var_files`));
    if (exists(this.config.boundary.tree, path)) return path;
    throw new HlxError("file-missing", `var_files lists "${file}", which does not exist.`, {
      file: CONFIG_FILE,
      hint: "Its path is relative to the top of the folder.",
    });
  }

  #ownLayer(file: string): Layer {
    const layer = this.#own.get(file) ?? this.#fileLayer(resolve(this.sources.top, file));
    this.#own.set(file, layer);
    return layer;
  }

  #varsLayer({ block, values }: InstanceInputs): Layer {
    const origin = block.title;
    let whole = this.#blocks.get(block);
    if (!whole) {
      whole = { origin, place: { file: block.file, line: block.lineOf("vars") }, values: new Map(), asked: new Set() };
      this.#blocks.set(block, whole);
    }
    const own = new Map<string, Input>();
    for (const [name, value] of values) {
      const input = { origin, secret: false, value };
      own.set(name, input);
      whole.values.set(name, input);
    }
    return { origin, place: whole.place, values: own, asked: whole.asked };
  }

  /** Highest rank first. */
  #varFileLayers({ varFiles, readerFor }: InstanceInputs): Layer[] {
    return varFiles.toReversed().map((path) => {
      const read = readerFor(plainName(path).toLowerCase());
      const key = `${path} ${read?.name}`;
      const layer = this.#own.get(key) ?? this.#fileLayer(path, read);
      this.#own.set(key, layer);
      return layer;
    });
  }

  #fileLayer(path: string, read?: VarFileReader): Layer {
    const file = this.sources.nameOf(path);
    this.sources.used.add(file);
    const layer: Layer = { origin: file, source: inFile(file, () => this.sources.read(path)), read, asked: new Set() };
    if (layer.source) layer.source.holdsInputs = true;
    if (!layer.source?.isCiphertext) valuesOf(layer);
    return layer;
  }
}

function varFilePath(tree: FileTree, path: string): string {
  if (exists(tree, resolve(path))) return resolve(path);
  throw new HlxError("bad-flag", `--var-file names ${path}, which does not exist.`, {
    hint: "Its path is relative to where you run hlx.",
  });
}

/** `jobs/web` for `jobs/web.nomad.hcl` and for `jobs/web.vars.hcl`. */
function stemOf(file: string): string {
  return file.slice(0, file.lastIndexOf("/") + 1) + plainName(file).replace(/(\.(nomad|vars|job))?\.\w+$/i, "");
}
