import {
  type CommandLineInputs,
  inputOf,
  type StoredInput,
  storedOverride,
  storedPin,
} from "../../folder/command-line.ts";
import type { LoadContext } from "../../folder/desired.ts";
import type { JobInputs } from "../../folder/inputs.ts";
import { marksOfInput } from "../../secrets/marks.ts";
import { isSecretInput } from "./secrets/provenance.ts";

/**
 * The pins and overrides of a job that has asked for all its inputs. Throws if the run would pin a secret.
 * `digestWith` gives the job's digest for a list of answers.
 */
export function commandLineInputsOf(
  inputs: JobInputs,
  context: LoadContext,
  digestWith: (answers: JobInputs["answers"]) => string,
): CommandLineInputs {
  const isFromFilesAlone = inputs.overrides.size + Object.keys(context.pins).length === 0 && !inputs.hidesOverrides;
  if (isFromFilesAlone) return {};

  const marks = context.config.sensitive;
  const pins = new Map(Object.entries(context.pins));
  const overrides = new Map<string, StoredInput | null>();
  for (const [name, { input, isToPin }] of inputs.overrides) {
    // Whether this input or an encrypted one wins is known once the files are open.
    if ("encrypted" in input) continue;
    const given = { input, isSecret: isSecretInput(name, input, inputs, marks) };
    if (isToPin) pins.set(name, storedPin(name, given));
    else overrides.set(name, storedOverride(given));
  }
  // An input may have been marked as sensitive since it was pinned.
  for (const [name, stored] of pins) {
    storedPin(name, { input: inputOf(stored), isSecret: marksOfInput(marks, name).length > 0 });
  }
  return {
    pins: pins.size > 0 ? Object.fromEntries(pins) : undefined,
    overrides: overrides.size > 0 ? Object.fromEntries(overrides) : undefined,
    filesDigest: digestWith(inputs.answersFromFiles()),
  };
}
