// Spares a job file that has not changed the parsing and evaluation that an earlier run gave it.
import { canonical, digestOf } from "../../core/digest.ts";
import { isForOtherRegion } from "../../folder/config.ts";
import type { DesiredObject, LoadContext } from "../../folder/desired.ts";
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
  answers: [name: string, digest: string][];
  /** It has neither its text nor the values of its inputs. What is sent to Nomad never comes from the cache. */
  job: DesiredObject<Omit<JobSpec, "source" | "embedded" | "provenance">>;
}

/** Gives what `read` would, and calls it only if the cache has no answer, or once the job's text is needed. */
export function throughCache(source: Source, context: LoadContext, read: () => Reading | undefined): Job | undefined {
  const { cache, config, namespace, pins } = context;
  if (!cache || source.isSecret || Object.keys(pins).length > 0) return read()?.job;

  const key = digestOf(`${source.file}\0${namespace}\0${canonical(config.sensitive)}`, source.stored);
  const cached = cache.get(key) as Cached | undefined;
  if (cached) {
    const inputs = context.inputs.for(source);
    // It stops at the first that differs, since reading the job might fail there and ask for no more.
    const isCurrent = cached.answers.every(([name, digest]) => publicAnswer(name, inputs, context) === digest);
    if (isCurrent && !inputs.hidesOverrides) return restored(cached, source, read);
  }
  const reading = read();
  const entry = reading && entryFor(reading, source, context);
  if (entry) cache.set(key, entry);
  return reading?.job;
}

/** Undefined unless the job follows from its file and from plain inputs in the folder, and from nothing else. */
function entryFor({ job, inputs, askedForFiles }: Reading, source: Source, context: LoadContext): Cached | undefined {
  const { source: _text, embedded: _values, provenance, ...spec } = job.spec;
  if (provenance.reveal() || job.encrypted || spec.volatile || askedForFiles || inputs.hidesOverrides) return undefined;
  // Such a job is spared some errors, which it must get once the settings change.
  if (isForOtherRegion(context.config, job.region)) return undefined;
  const askedAgain = context.inputs.for(source);
  const answers: Cached["answers"] = [];
  for (const name of inputs.asked) {
    const digest = publicAnswer(name, askedAgain, context);
    if (digest === undefined) return undefined;
    answers.push([name, digest]);
  }
  return { answers, job: { ...job, spec } };
}

/** Asks for an input. Undefined if it is secret, may lie in an encrypted file, or comes from outside the folder. */
function publicAnswer(name: string, inputs: JobInputs, { config }: LoadContext): string | undefined {
  const before = inputs.answers.length;
  const input = inputs.get(name);
  const answers = inputs.answers.slice(before);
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
    provenance: new Secret(undefined),
  };
  return { ...job, spec };
}
