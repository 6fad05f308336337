import type { Input } from "../jobspec/inputs.ts";
import type { TemplateFile } from "./rendered.ts";

export type ClearInput = Exclude<Input, { encrypted: true }>;

/** What the project and an instance say of one of a template's variables. */
export interface TemplateInput {
  /** Undefined if nothing that can be read sets it. */
  given: ClearInput | undefined;
  /** The instance's own variable file that gave it, which the template's tool reads by its own rules. */
  varFile?: VarFile;
  /** It comes from a secret file, or a mark names it. A mark covers a default too. */
  isSecret: boolean;
  /** An encrypted file that is not open may set it, so `given` is only a guess. */
  isEncrypted: boolean;
}

export interface VarFile {
  /** Lower case, without encryption marks. */
  name: string;
  text(): string;
}

export interface TemplateInputs {
  get(name: string): TemplateInput;
  /** The names that the instance itself sets, and those with the project's. */
  names(): { own: string[]; all: string[] };
  /** Is told of each variable that holds a secret, with the texts to mask. */
  noteSecret(name: string, texts: string[]): void;
  /** Is told of each declared variable that has neither a value nor a default. */
  noteUnset(name: string): void;
}

const WORDS = new WeakMap<TemplateFile, Set<string>>();

/**
 * The variables for a template that declares none: all that its instance sets, and those of the project that it
 * mentions. So an input meant for another job never changes this one. For `a.b`, a mention of `a` counts.
 */
export function namesFor(template: TemplateFile, inputs: TemplateInputs): string[] {
  const { own, all } = inputs.names();
  const words = WORDS.get(template) ?? new Set([/[\p{L}\p{N}_]+/gu, /[\p{L}\p{N}_-]+/gu].flatMap(wordsIn(template)));
  WORDS.set(template, words);
  const mentioned = all.filter((name) => words.has(name.split(".")[0] ?? name));
  return [...new Set([...own, ...mentioned])].sort();
}

function wordsIn({ text }: TemplateFile): (pattern: RegExp) => string[] {
  return (pattern) => text.match(pattern) ?? [];
}
