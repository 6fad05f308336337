import type { Data } from "../core/data.ts";
import { HlxError } from "../core/error.ts";
import { evaluateConstant } from "../hcl/document.ts";
import { Fault } from "../hcl/fault.ts";
import { decodeJson } from "../hcl/json.ts";
import { writeLiteral } from "../hcl/literal.ts";
import { parseExpression, parseHcl } from "../hcl/parse.ts";
import { withFullStop } from "../hcl/sentence.ts";
import { fromData, Mapping, type Value } from "../hcl/value.ts";

export type { Value } from "../hcl/value.ts";

/**
 * A value for a job's variable. `text` is from `--var` or `NOMAD_VAR_*`, and takes its type from the
 * variable. `value` is from a file. `encrypted` is in an encrypted file that is not open yet.
 */
export type Input = { origin: string; secret: boolean } & ({ text: string } | { value: Value } | { encrypted: true });

/** Reads HCL or JSON, as `nomad job run -var-file` does. */
export function readInputsFile(text: string): Map<string, Value> {
  if (/^\s*\{/.test(text)) return readJsonInputs(text.replace(/^\ufeff/, ""));
  const { attributes, blocks } = parseHcl(text);
  if (blocks[0]) {
    throw new HlxError("syntax", "An inputs file cannot hold blocks.", {
      line: blocks[0].line,
      hint: "Write each input as name = value. Variables are declared in the job.",
    });
  }
  return new Map(attributes.map(({ name, expression }) => [name, evaluateConstant(expression, text)]));
}

function readJsonInputs(text: string): Map<string, Value> {
  try {
    const value = decodeJson(text);
    const inputs = new Map(value instanceof Mapping ? value.entries : []);
    // HCL's JSON syntax keeps this key for comments.
    inputs.delete("//");
    return inputs;
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    throw new HlxError("syntax", withFullStop(error.message), {
      ...locateJsonFault(text),
      hint: "Look for a missing or extra comma, quote or bracket.",
    });
  }
}

/** JSON.parse gives no position. JSON is nearly an HCL expression, so HCL's parser usually stops at the same fault. */
function locateJsonFault(text: string): HlxError["place"] {
  try {
    parseExpression(text);
  } catch (error) {
    if (error instanceof HlxError) return error.place;
  }
  return { line: 1, column: 1 };
}

export function inputValue(data: Data): Value {
  return fromData(data);
}

/** The same text for the same value, whatever its origin or the order of its keys. It holds the value in clear. */
export function describeInput(input: Input): string {
  return descriptions.getOrInsertComputed(input, describe);
}

/** An input of the project is described for every job that takes it. */
const descriptions = new WeakMap<Input, string>();

function describe(input: Input): string {
  if ("text" in input) return `text ${JSON.stringify(input.text)}`;
  return "value" in input ? `value ${writeLiteral(input.value)}` : "encrypted";
}
