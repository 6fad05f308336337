import { resolve } from "node:path";
import { type Data, isRecord } from "../core/data.ts";
import type { Environment } from "../core/environment.ts";
import { HlxError, type Place } from "../core/error.ts";
import type { Finding } from "../core/finding.ts";
import { parseYaml } from "../core/parse-data.ts";
import { didYouMean } from "../core/words.ts";
import type { Value } from "../hcl/value.ts";
import { describeInput, type Input, inputValue, readInputsFile } from "../jobspec/inputs.ts";
import { inputOf, NO_PINS, type Pins } from "./command-line.ts";
import { CONFIG_FILE, type Config, type InputLevel } from "./config.ts";
import { parseDotenv } from "./dotenv.ts";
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
  ownFile: string;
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

export type VarFileReader = (text: string) => Map<string, Value>;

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

/** One source of inputs: a flag, the environment, a file, or the `vars` of hlx.hcl. */
interface Layer {
  origin: string;
  source?: Source;
  read?: VarFileReader;
  /** Where `values` are written, for those with no source. */
  place?: Place;
  values?: Map<string, Input>;
  /** Names that some job declared. */
  asked: Set<string>;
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

  for(job: Source, pins: Pins = NO_PINS, instance?: InstanceInputs): JobInputs {
    const stem = stemOf(job.file);
    const files = this.#files.get(stem.toLowerCase()) ?? [];
    // A job often has a plain file and an encrypted one. The plain one may hold stand-ins for the secrets.
    const isPlain = ({ source }: Layer): number => Number(!source?.encryption);
    const beside = files.map((file) => this.#ownLayer(file)).sort((a, b) => isPlain(a) - isPlain(b));
    const varFiles = instance ? this.#varFileLayers(instance) : [];
    const own = instance ? [this.#varsLayer(instance), ...varFiles, ...beside] : beside;
    const fromFiles = [...own, ...this.#config];
    const layers = [...this.#above, pinLayer(pins), ...fromFiles];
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
      ownFile: instance ? "the instance's vars" : (files[0] ?? `${stem}.vars.hcl`),
      overrides: new Map(),
      hidesOverrides: this.#above.some(({ source }) => source?.isCiphertext),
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

function namesIn(layers: Layer[]): string[] {
  const names: string[] = [];
  for (const layer of layers) if (!layer.source?.isCiphertext) names.push(...valuesOf(layer).keys());
  return names;
}

interface Lookup {
  input?: Input;
  /** The highest layer that is known to set the input. */
  layer?: Layer;
  /** What the job's digest must cover. */
  answers: (string | Uint8Array)[];
  /** The encrypted files that rank above `layer`. */
  unopened: Source[];
}

function lookUp(name: string, layers: Layer[]): Lookup {
  const found: Lookup = { answers: [], unopened: [] };
  for (const layer of layers) {
    const { source, origin } = layer;
    if (source?.encryption) found.answers.push(source.digested);
    if (source?.isCiphertext) {
      // It may not set this name, so the layers below still count towards the digest.
      found.unopened.push(source);
      found.input = { origin, secret: true, encrypted: true };
      continue;
    }
    const input = valuesOf(layer).get(name);
    if (!input) continue;
    if (!input.secret) found.answers.push(name, describeInput(input));
    return { ...found, layer, input: found.input ?? input };
  }
  return found;
}

function pinLayer(pins: Pins): Layer {
  const values = new Map(Object.entries(pins).map(([name, stored]) => [name, inputOf(stored)]));
  return { origin: "a pin", values, asked: new Set() };
}

/** SOPS and inline vault values leave a file's names readable. A file that is encrypted whole shows none. */
function isKnownToSet(layer: Layer, name: string): boolean {
  if (!layer.source?.isCiphertext) return valuesOf(layer).has(name);
  const text = Buffer.from(layer.source.stored).toString();
  return [...text.matchAll(/^(?:\s*")?([\w-]+)"?\s*[:=]/gm)].some(([, key]) => key === name);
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

function textLayer(origin: string, pairs: string[]): Layer {
  const values = new Map<string, Input>();
  for (const pair of pairs) {
    const at = pair.indexOf("=");
    if (at < 1)
      throw new HlxError("bad-flag", `${origin} takes NAME=VALUE.`, { hint: "For example: --var domain=example.com" });
    values.set(pair.slice(0, at), { origin, secret: false, text: pair.slice(at + 1) });
  }
  return { origin, values, asked: new Set() };
}

function dataInputs(data: Record<string, Data | undefined>, origin: string, secret: boolean): Map<string, Input> {
  return new Map(
    Object.entries(data).map(([name, each]) => [name, { origin, secret, value: inputValue(each ?? null) }]),
  );
}

function valuesOf(layer: Layer): Map<string, Input> {
  const { source, origin } = layer;
  if (layer.values || !source) return layer.values ?? new Map();
  const secret = source.encryption !== undefined;
  layer.values = inFile(origin, () => {
    if (source.name.endsWith(".env")) {
      return new Map(
        Object.entries(parseDotenv(source.text())).map(([name, text]): [string, Input] => [
          name,
          { origin, secret, text },
        ]),
      );
    }
    if (!/\.ya?ml$/.test(source.name)) {
      return new Map(
        [...(layer.read ?? readInputsFile)(source.text())].map(([name, value]) => [name, { origin, secret, value }]),
      );
    }
    const data = keepingSpelling(parseYaml(source.text(), false), parseYaml(source.text(), true)) ?? {};
    if (isRecord(data)) return dataInputs(data, origin, secret);
    throw new HlxError("invalid", "An inputs file must be a map of names to values.", {
      line: 1,
      hint: "Write each input as name: value.",
    });
  });
  return layer.values;
}

/** YAML reads `1.10` as 1.1 and `007` as 7. As text they still fit a number, and reach a string unharmed. */
function keepingSpelling(typed: Data, spelt: Data | undefined): Data {
  if (typeof typed === "number") return typeof spelt === "string" && spelt !== String(typed) ? spelt : typed;
  if (Array.isArray(typed))
    return typed.map((each, at) => keepingSpelling(each, Array.isArray(spelt) ? spelt[at] : undefined));
  if (!isRecord(typed) || !isRecord(spelt)) return typed;
  return Object.fromEntries(Object.entries(typed).map(([key, each]) => [key, keepingSpelling(each, spelt[key])]));
}

function inFile<T>(file: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (error instanceof HlxError) error.place.file ??= file;
    throw error;
  }
}
