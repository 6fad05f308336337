// The inputs that reach a job from outside its files: overrides, which one run gives, and pins, which the ledger keeps.
import type { Address } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import { evaluateConstant } from "../hcl/document.ts";
import { writeLiteral } from "../hcl/literal.ts";
import { parseExpression } from "../hcl/parse.ts";
import type { Input } from "../jobspec/inputs.ts";
import { type Marks, NO_MARKS } from "../secrets/marks.ts";

/** An input as the ledger keeps it: the text of a `--var`, or the HCL literal of a value from a `--var-file`. */
export type StoredInput = { text: string } | { literal: string };

/** By the input's name. */
export type Pins = Readonly<Record<string, StoredInput>>;

export const NO_PINS: Pins = {};

/** The pins of a project's jobs. */
export interface ProjectPins {
  /** With `replayed`, `pins` also holds the overrides of an earlier run, and `replayed` tells the two apart. */
  jobs: ReadonlyMap<Address, { file: string; pins: Pins; replayed?: CommandLineInputs }>;
  /** The `sensitive` marks that the ledger remembers. They count as those of hlx.hcl do. */
  marks: Marks;
}

export const NO_PROJECT_PINS: ProjectPins = { jobs: new Map(), marks: NO_MARKS };

/** What a job took from outside its files. A job that took nothing has none of these fields. */
export interface CommandLineInputs {
  pins?: Pins;
  /** From `--var`, `--var-file` and `NOMAD_VAR_*`. Null stands for a value that is secret, or too long to keep. */
  overrides?: Readonly<Record<string, StoredInput | null>>;
  /** The digest that the job would have with neither. */
  filesDigest?: string;
}

/** An input that the command line or a pin gave. */
export interface GivenInput {
  input: Input;
  isSecret: boolean;
}

/** A ledger entry must fit in one Nomad variable, whatever its inputs. */
const MAX_STORED_LENGTH = 2000;

export function inputOf(stored: StoredInput): Input {
  const about = { origin: "a pin", secret: false };
  if ("text" in stored) return { ...about, text: stored.text };
  return { ...about, value: evaluateConstant(parseExpression(stored.literal), stored.literal) };
}

/** As a person would write it after `NAME=`. */
export function textOf(stored: StoredInput): string {
  return "text" in stored ? stored.text : stored.literal;
}

export function storedOverride({ input, isSecret }: GivenInput): StoredInput | null {
  if (isSecret || "encrypted" in input) return null;
  const stored = "text" in input ? { text: input.text } : { literal: writeLiteral(input.value) };
  return textOf(stored).length > MAX_STORED_LENGTH ? null : stored;
}

export function storedPin(name: string, given: GivenInput): StoredInput {
  const stored = storedOverride(given);
  if (stored) return stored;
  if (!given.isSecret) {
    throw new HlxError("not-pinnable", `The input "${name}" is longer than ${MAX_STORED_LENGTH} characters.`, {
      hint: "A pin is for a short value, such as an image's tag. Put this one in an inputs file.",
    });
  }
  throw new HlxError("not-pinnable", `The input "${name}" is a secret, so it cannot be pinned.`, {
    hint: `Anyone who may plan can read a pin. Put it in an encrypted inputs file. If it is pinned already, run \`hlx unpin ${name}\`.`,
  });
}

/** Just these fields of a job or of its ledger entry. */
export function commandLineOf({ pins, overrides, filesDigest }: CommandLineInputs): CommandLineInputs {
  return { pins, overrides, filesDigest };
}

/** The digest of an object's files, which is its whole digest unless it took inputs from elsewhere. */
export function filesDigestOf({ digest, filesDigest }: { digest: string } & CommandLineInputs): string {
  return filesDigest ?? digest;
}
