import { seeded } from "../seeded.ts";

/** For each symbol, the ways to write it. `<name>` in one stands for another symbol. */
export type Grammar = Record<string, { leaves: string[]; branches?: string[] }>;

const SYMBOL = /<([a-z]+)>/g;

/** Texts drawn from a grammar, the same ones for the same seed. */
export function generate(grammar: Grammar, start: string, options: { seed: number; count: number; depth: number }) {
  const below = seeded(options.seed);
  const expand = (text: string, depth: number): string =>
    text.replace(SYMBOL, (written, name) => {
      if (!grammar[name]) return written;
      const { leaves, branches = [] } = grammar[name];
      const choices = branches.length > 0 && depth > 0 && below(4) > 0 ? branches : leaves;
      return expand(choices[below(choices.length)], depth - 1);
    });
  return Array.from({ length: options.count }, () => expand(start, options.depth));
}

/** The lines of a text, each split at `  ;  `. */
export function choices(text: string): string[] {
  return text.split(/\n| {2}; {2}/).flatMap((choice) => choice.trim() || []);
}
