import { type Data, isRecord } from "../core/data.ts";
import { HlxError, type Place } from "../core/error.ts";
import { parseYaml } from "../core/parse-data.ts";
import type { Value } from "../hcl/value.ts";
import { describeInput, type Input, inputValue, readInputsFile } from "../jobspec/inputs.ts";
import { inputOf, type Pins } from "./command-line.ts";
import { parseDotenv } from "./dotenv.ts";
import type { Source } from "./source.ts";

export type VarFileReader = (text: string) => Map<string, Value>;

/** One source of inputs: a flag, the environment, a file, or the `vars` of hlx.hcl. */
export interface Layer {
  origin: string;
  source?: Source;
  read?: VarFileReader;
  /** Where `values` are written, for those with no source. */
  place?: Place;
  values?: Map<string, Input>;
  /** Names that some job declared. */
  asked: Set<string>;
}

export function namesIn(layers: Layer[]): string[] {
  const names: string[] = [];
  for (const layer of layers) if (!layer.source?.isCiphertext) names.push(...valuesOf(layer).keys());
  return names;
}

export interface Lookup {
  input?: Input;
  /** The highest layer that is known to set the input. */
  layer?: Layer;
  /** What the job's digest must cover. */
  answers: (string | Uint8Array)[];
  /** The encrypted files that rank above `layer`. */
  unopened: Source[];
}

export function lookUp(name: string, layers: Layer[]): Lookup {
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

export function pinLayer(pins: Pins): Layer {
  const values = new Map(Object.entries(pins).map(([name, stored]) => [name, inputOf(stored)]));
  return { origin: "a pin", values, asked: new Set() };
}

/** SOPS and inline vault values leave a file's names readable. A file that is encrypted whole shows none. */
export function isKnownToSet(layer: Layer, name: string): boolean {
  if (!layer.source?.isCiphertext) return valuesOf(layer).has(name);
  const text = Buffer.from(layer.source.stored).toString();
  return [...text.matchAll(/^(?:\s*")?([\w-]+)"?\s*[:=]/gm)].some(([, key]) => key === name);
}

export function textLayer(origin: string, pairs: string[]): Layer {
  const values = new Map<string, Input>();
  for (const pair of pairs) {
    const at = pair.indexOf("=");
    if (at < 1)
      throw new HlxError("bad-flag", `${origin} takes NAME=VALUE.`, { hint: "For example: --var domain=example.com" });
    values.set(pair.slice(0, at), { origin, secret: false, text: pair.slice(at + 1) });
  }
  return { origin, values, asked: new Set() };
}

export function dataInputs(
  data: Record<string, Data | undefined>,
  origin: string,
  secret: boolean,
): Map<string, Input> {
  return new Map(
    Object.entries(data).map(([name, each]) => [name, { origin, secret, value: inputValue(each ?? null) }]),
  );
}

export function valuesOf(layer: Layer): Map<string, Input> {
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

export function inFile<T>(file: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (error instanceof HlxError) error.place.file ??= file;
    throw error;
  }
}
