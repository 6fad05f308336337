// Loads the jobs that a folder's `instance` blocks declare.
import { codeOf, HlxError } from "../../core/error.ts";
import { Faults, throwAll } from "../../core/finding.ts";
import { didYouMean } from "../../core/words.ts";
import type { Body } from "../../hcl/ast.ts";
import { interceptReads } from "../../hcl/intercept-reads.ts";
import { Budget } from "../../template/budget.ts";
import { NO_PINS, type Pins } from "../command-line.ts";
import { CONFIG_FILE, isForOtherRegion } from "../config.ts";
import type { DesiredObject, LoadableKind, LoadContext, Loader } from "../desired.ts";
import type { Inputs, InstanceInputs } from "../inputs.ts";
import type { Source } from "../source.ts";
import type { SourceCache } from "../source-cache.ts";
import type { AllowedEnv } from "./allowed-env.ts";
import { type Instance, InstanceBlock } from "./block.ts";
import { inputsOfInstance } from "./inputs.ts";
import type { InstanceJob, Instantiated } from "./job.ts";
import { INSTANCE_BLOCK } from "./names.ts";
import { InstancePaths } from "./paths.ts";
import { readWithPins } from "./pins.ts";
import { type JobTemplate, Templates } from "./templates.ts";

const MAX_JOBS = 10_000;
/** For all the instances of a folder. The largest public pack takes under 10,000. */
const MAX_SHARED_STEPS = 30_000_000;

export interface InstanceSetting {
  sources: SourceCache;
  inputs: Inputs;
  context: LoadContext;
  kinds: readonly LoadableKind[];
  env: AllowedEnv;
  /** Every file that the folder is known to hold. */
  files: string[];
}

/** What one instance file declares. A block that fails does not keep the others from loading. */
export interface LoadedInstances {
  objects: DesiredObject[];
  errors: HlxError[];
}

interface Member {
  job: InstanceJob;
  inputs: InstanceInputs;
  /** How it was first read, before any file was decrypted. */
  keyless?: Instantiated;
}

type Reading = Instantiated | HlxError;

export class Instances {
  readonly #templates: Templates;
  readonly #members = new Map<string, Member[]>();
  readonly #budget = new Budget(MAX_SHARED_STEPS);
  readonly #instantiate: NonNullable<Loader["instantiate"]>;
  /** What an instance that is broken may have meant for its source. */
  readonly #suspected = new Set<string>();
  /** Each source that has loaded, as it is written. */
  readonly #found = new Set<string>();
  /** A template that has run into a limit would do so again for each of its instances. */
  readonly #runaways = new Map<JobTemplate, HlxError>();
  /** The error that spent the last of the budget. */
  #overspent: HlxError | undefined;
  #jobCount = 0;

  constructor(private readonly setting: InstanceSetting) {
    const instantiate = setting.kinds.find(({ loader }) => loader.instantiate)?.loader.instantiate;
    if (!instantiate) throw new Error("No kind makes objects of instances.");
    this.#instantiate = instantiate;
    this.#templates = new Templates(setting.sources);
  }

  /** Whether a file holds a job for some instance. */
  isSource(file: string): boolean {
    return this.#templates.jobFiles.has(file) || this.#suspected.has(file);
  }

  /** Whether a file lies in a pack that some instance uses. A pack around an instance file is the project itself. */
  isInPack(file: string): boolean {
    const isWithin = (path: string, dir: string): boolean => dir === "." || path.startsWith(`${dir}/`);
    for (const dir of this.#templates.packs) {
      if (isWithin(file, dir) && !this.#members.keys().some((each) => isWithin(each, dir))) return true;
    }
    return false;
  }

  /** Undefined for a file with no instance blocks. */
  load(source: Source): LoadedInstances | undefined {
    const paths = new InstancePaths(this.setting.sources, source);
    const members: Member[] = [];
    const errors: HlxError[] = [];
    try {
      const blocks = this.#blocksOf(source);
      if (blocks.length === 0) return undefined;
      for (const block of blocks) attempt(errors, block, () => this.#addMembers(block, paths, members, errors));
    } catch (error) {
      if (!(error instanceof HlxError)) throw error;
      errors.push(error);
    }
    this.#members.set(source.file, members);
    const readings = this.#jobCount > MAX_JOBS ? [] : this.#readAll(source.file, members);
    for (const [at, member] of members.entries()) {
      const reading = readings[at];
      if (reading instanceof HlxError) errors.push(reading);
      else member.keyless = reading;
    }
    const { config } = this.setting.context;
    errors.push(...clashesAmong(members.filter(({ keyless }) => !isForOtherRegion(config, keyless?.object?.region))));
    if (errors.length > 0) this.#suspectSources(source, paths);
    const objects = members.flatMap(({ keyless }) => keyless?.object ?? []);
    return { objects, errors: distinct(errors) };
  }

  /** The objects of a loaded file, with those read again that rested on encrypted files. */
  reload(file: string): DesiredObject[] {
    const members = this.#members.get(file) ?? [];
    const encrypted = members.filter(({ keyless }) => keyless?.object?.encrypted);
    const readings = this.#readAll(file, encrypted);
    throwAll(distinct(readings.filter((reading) => reading instanceof HlxError)));
    const opened = new Map(encrypted.map((member, at) => [member, readings[at] as Instantiated]));
    return members.flatMap((member) => {
      const { keyless } = member;
      const reading = opened.get(member);
      return (reading && keyless ? withKeylessDigest(reading, keyless) : keyless?.object) ?? [];
    });
  }

  #blocksOf(source: Source): InstanceBlock[] {
    if (source.encryption) {
      throw new HlxError("invalid", "A file of instances cannot be encrypted.", {
        hint: "Decrypt it, and move its secrets to an encrypted file in var_files.",
      });
    }
    const body = source.hcl();
    if (source.name !== CONFIG_FILE) refuseSettings(body);
    const files = interceptReads(this.setting.context.includes(source), (content, path) => {
      if (content !== "encrypted" && !content.secret) return content;
      throw new HlxError("invalid", `"${path}" holds secrets, which an instance block cannot read.`, {
        hint: "List it in var_files, or read it in the template.",
      });
    });
    const blocks = body.blocks.filter(({ type }) => type === INSTANCE_BLOCK);
    return blocks.map((block) => new InstanceBlock(block, source.file, files, this.#budget));
  }

  #addMembers(block: InstanceBlock, paths: InstancePaths, members: Member[], errors: HlxError[]): void {
    const { env } = this.setting;
    // Even with an empty for_each, the source must exist, and is no job of its own.
    const fixed = block.fixedSource();
    const shared = fixed && this.#templatesOf(fixed, block, paths);
    for (const instance of block.expand()) {
      const before = members.length;
      attempt(errors, block, () => {
        const templates = shared ?? this.#templatesOf(instance, block, paths);
        for (const template of templates) {
          const inputs = inputsOfInstance(block, instance, template, paths);
          members.push({ job: { instance, template, env, budget: this.#budget }, inputs });
        }
      });
      this.#count(Math.max(members.length - before, 1));
    }
  }

  #count(jobs: number): void {
    this.#jobCount += jobs;
    if (this.#jobCount <= MAX_JOBS) return;
    throw new HlxError("template-limit", `The folder's instances make more than the limit of ${MAX_JOBS} jobs.`, {
      hint: "Check for_each, or split the project.",
    });
  }

  #templatesOf(wanted: Pick<Instance, "source" | "engine">, block: InstanceBlock, paths: InstancePaths): JobTemplate[] {
    const line = block.lineOf("source");
    try {
      const templates = this.#templates.of(wanted, paths);
      if (templates) this.#found.add(wanted.source);
      if (templates) return templates;
    } catch (error) {
      if (error instanceof HlxError && error.place.file === undefined) error.place.line ??= line;
      throw error;
    }
    const suggestion = didYouMean(wanted.source, this.setting.files);
    throw new HlxError("file-missing", `The source "${wanted.source}" matches no file.${suggestion}`, {
      line,
      hint: "Its path is relative to this file's folder, or else to the top folder. To purge its jobs, remove the block.",
    });
  }

  /** Under --keep-going, the source of a broken block would otherwise be deployed as a job of its own. */
  #suspectSources(source: Source, paths: InstancePaths): void {
    const text = Buffer.from(source.bytes).toString();
    for (const [, written = ""] of text.matchAll(/^[^\S\n]*source\s*=\s*"([^"\n]*)/gm)) {
      if (this.#found.has(written)) continue;
      for (const file of paths.mayMean(written, this.setting.files)) this.#suspected.add(file);
    }
  }

  #readAll(file: string, members: Member[]): Reading[] {
    const { projectPins } = this.setting.context;
    if (projectPins.jobs.size === 0) return members.map((member) => this.#read(member, NO_PINS));
    const jobs = members.map((member) => ({
      hasFixedId: member.job.instance.jobId !== undefined,
      read: (pins: Pins) => this.#read(member, pins),
    }));
    return readWithPins(file, jobs, projectPins, {
      addressOf: (reading) => (reading instanceof HlxError ? undefined : reading.object?.address),
      hasFailed: (reading) => reading instanceof HlxError,
    });
  }

  #read({ job, inputs: own }: Member, pins: Pins): Reading {
    const { context, inputs } = this.setting;
    const runaway = this.#overspent ?? this.#runaways.get(job.template);
    if (runaway) return runaway;
    try {
      return this.#instantiate(job, {
        ...context,
        cache: undefined,
        pins,
        namespace: job.instance.namespace ?? context.namespace,
        inputs: { for: (source) => inputs.for(source, pins, own) },
      });
    } catch (error) {
      if (!(error instanceof HlxError)) throw error;
      if (this.#budget.isSpent) this.#overspent = error;
      if (codeOf(error) === "template-limit") this.#runaways.set(job.template, error);
      return error;
    }
  }
}

function refuseSettings({ attributes, blocks }: Body): void {
  const others = [...attributes, ...blocks.map(({ type, line }) => ({ name: type, line }))];
  throwAll(
    others
      .filter((each) => "expression" in each || each.name !== INSTANCE_BLOCK)
      .map(
        ({ name, line }) =>
          new HlxError("unknown-key", `Unknown key "${name}".${didYouMean(name, [INSTANCE_BLOCK])}`, {
            line,
            hint: `This file holds only instance blocks. Settings go in ${CONFIG_FILE}.`,
          }),
      ),
  );
}

/** Two members with one address are most often two keys of a `for_each` that lacks a job_id. Neither is deployed. */
function clashesAmong(members: Member[]): HlxError[] {
  const certain = members.filter(({ keyless }) => keyless?.object && !keyless.object.encrypted?.guessed);
  return [...Map.groupBy(certain, ({ keyless }) => keyless?.object?.address)].flatMap(([address, same]) => {
    const [first, second] = same.map(({ job }) => job.instance);
    if (!first || !second) return [];
    for (const member of same) member.keyless = undefined;
    const by = first === second ? `by two templates of ${first.title}` : `by ${first.title} and by ${second.title}`;
    return new HlxError("duplicate", `${address} is declared twice: ${by}.`, {
      line: second.line,
      hint: "Give each job its own name or namespace. job_id and namespace apply to every job of a source.",
    });
  });
}

/** Adds any expected failure of `work` to `errors`. One with no place of its own is the block's. */
function attempt(errors: HlxError[], { block }: InstanceBlock, work: () => void): void {
  try {
    work();
  } catch (error) {
    if (!(error instanceof HlxError)) throw error;
    if (error.place.file === undefined) error.place.line ??= block.line;
    errors.push(error);
  }
}

/** The first error at each place: a fault in a template is one fault, however many instances it breaks. */
function distinct(errors: HlxError[]): HlxError[] {
  const each = errors.flatMap((error) => (error instanceof Faults ? error.all : error));
  const byPlace = Map.groupBy(each, ({ code, place }) =>
    [code, place.file, place.line, place.column, place.input].join(),
  );
  return [...byPlace.values()].map(([first]) => first as HlxError);
}

/**
 * The ledger must hold the digest that a run without the key will compute. That digest stands for the job only if
 * decrypting has led to no input, file or variable that it does not cover.
 */
function withKeylessDigest({ object, answers }: Instantiated, keyless: Instantiated): DesiredObject | undefined {
  const covered = new Set(keyless.answers);
  if (!object || !keyless.object || !answers.every((answer) => covered.has(answer))) return object;
  return { ...object, digest: keyless.object.digest, filesDigest: keyless.object.filesDigest };
}
