// Spares a job file that has not changed the parsing and evaluation that an earlier run gave it.
import { digestOf } from "../../core/digest.ts";
import { isForOtherRegion } from "../../folder/config.ts";
import type { DesiredObject, LoadContext } from "../../folder/desired.ts";
import type { FileCache } from "../../folder/file-cache.ts";
import type { JobInputs } from "../../folder/inputs.ts";
import type { Source } from "../../folder/source.ts";
import { Secret } from "../../secrets/secret.ts";
import type { JobSpec } from "./identify.ts";
import { isSecretInput } from "./secrets/provenance.ts";

type Job = DesiredObject<JobSpec>;

/** A job, and what reading it asked of the world outside its file. */
export interface Reading {
  job: Job;
  inputs: JobInputs;
  /** It called a filesystem function. */
  askedForFiles: boolean;
}

interface Cached {
  /** Each input that the job asked for, in order, with a digest of the answer. */
  answers: { name: string; digest: string }[];
  /** It has neither its text nor the values of its inputs. What is sent to Nomad never comes from the cache. */
  job: DesiredObject<Omit<JobSpec, "source" | "embedded" | "provenance">>;
}

/** The answers of each load for the jobs that have no inputs file of their own, which all get the same. */
const sharedAnswers = new WeakMap<FileCache, Map<string, string | undefined>>();

const NO_PROVENANCE = new Secret(undefined);

/** The job that `read` would give, if the cache has it. `read` is called only once the job's text is needed. */
export function recallJob(source: Source, context: LoadContext, read: () => Reading | undefined): Job | undefined {
  const cache = usableCache(context);
  const cached = cache?.get<Cached>("job", source);
  if (!cache || !cached) return undefined;
  // A job takes the inputs file beside it, and fails with it, even if it asks for no input.
  if (cache.inputs.hasOwnFile(source)) cache.inputs.for(source);
  // It stops at the first that differs, since reading the job might fail there and ask for no more.
  const isCurrent = cached.answers.every((answer) => answer.digest === answerFor(answer.name, source, cache, context));
  if (!isCurrent) return undefined;
  source.markAsText();
  return restored(cached, source, read);
}

/** Has the cache keep a job that has just been read, if that is safe. */
export function rememberJob(reading: Reading, source: Source, context: LoadContext): void {
  const cache = source.isSecret ? undefined : usableCache(context);
  const entry = cache && entryFor(reading, source, cache, context);
  if (entry) cache.set("job", source, entry);
}

function usableCache({ cache, pins }: LoadContext): FileCache | undefined {
  return cache && Object.keys(pins).length === 0 && !cache.inputs.hidesOverrides ? cache : undefined;
}

/** Undefined unless the job follows from its file and from plain inputs in the folder, and from nothing else. */
function entryFor(
  { job, inputs, askedForFiles }: Reading,
  source: Source,
  cache: FileCache,
  context: LoadContext,
): Cached | undefined {
  const { source: _text, embedded: _values, provenance, ...spec } = job.spec;
  if (provenance.reveal() || job.encrypted || spec.volatile || askedForFiles) return undefined;
  // Such a job is spared some errors, which it must get once the settings change.
  if (isForOtherRegion(context.config, job.region)) return undefined;
  const answers: Cached["answers"] = [];
  for (const name of inputs.asked) {
    const digest = answerFor(name, source, cache, context);
    if (digest === undefined) return undefined;
    answers.push({ name, digest });
  }
  return { answers, job: { ...job, spec } };
}

function answerFor(name: string, source: Source, cache: FileCache, context: LoadContext): string | undefined {
  const { inputs } = cache;
  if (inputs.hasOwnFile(source)) return publicAnswer(name, inputs.for(source), context);
  const answers = sharedAnswers.getOrInsertComputed(cache, () => new Map());
  return answers.getOrInsertComputed(name, () => publicAnswer(name, inputs.for(source), context));
}

/** Asks for an input. Undefined if it is secret, may lie in an encrypted file, or comes from outside the folder. */
function publicAnswer(name: string, inputs: JobInputs, { config }: LoadContext): string | undefined {
  const input = inputs.get(name);
  const { answers } = inputs;
  if (input && isSecretInput(name, input, inputs, config.sensitive)) return undefined;
  const passedEncryptedFile = answers.some((answer) => typeof answer !== "string");
  return passedEncryptedFile || inputs.overrides.has(name) ? undefined : digestOf(answers.join("\0"));
}

function restored({ job }: Cached, source: Source, read: () => Reading | undefined): Job {
  let whole: JobSpec | undefined;
  const readWhole = (): JobSpec => {
    whole ??= read()?.job.spec;
    source.dropReadings();
    if (!whole) throw new Error(`The cache has a job for ${job.file}, which declares none.`);
    return whole;
  };
  const spec: JobSpec = {
    ...job.spec,
    source: Secret.deferred(() => readWhole().source.reveal()),
    embedded: Secret.deferred(() => readWhole().embedded?.reveal() ?? []),
    provenance: NO_PROVENANCE,
  };
  return { ...job, spec };
}
