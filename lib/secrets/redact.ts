import { Masker } from "./mask.ts";
import { HIDDEN } from "./secret.ts";

const WORD = /[\p{L}\p{N}]+/gu;
const QUOTATION = /"(?:[^"\\]|\\.)*"|(?<!\w)'[^'\n]*'(?!\w)/gs;
/** A number as Go prints it, with any unit: `512`, `1.5`, `1m30s`. */
const QUANTITY = /(?<![\w.-])-?\d[\d.]*(?:(?:ns|µs|ms|s|m|h)[\d.]*)*(?<!\.)(?![\w-])/g;
/** Shorter words are parts of other words by chance. */
const SHORTEST_PART = 4;

/**
 * Takes what may come from a secret out of another program's message. Such a message can quote any piece of a value,
 * in any case, so a search for whole values is not enough.
 */
export class Redactor {
  readonly #masker = new Masker();
  readonly #secretText: string;
  readonly #secretWords: Set<string>;
  readonly #publicText: string;
  readonly #publicWords: Set<string>;
  readonly #hasSecretQuantity: boolean;

  constructor(secrets: string[], publicTexts: string[]) {
    const known = new Set(publicTexts);
    this.#masker.add(secrets.filter((secret) => !known.has(secret)));
    this.#secretText = secrets.join("\n").toLowerCase();
    this.#secretWords = new Set(this.#secretText.match(WORD));
    this.#publicText = publicTexts.join("\n");
    this.#publicWords = new Set(this.#publicText.toLowerCase().match(WORD));
    this.#hasSecretQuantity = secrets.some((secret) => secret.match(QUANTITY)?.[0] === secret);
  }

  /** Keeps a quotation only if it is known to be public, and any other word unless it is a piece of a secret. */
  redact(message: string): string {
    const withoutQuotations = this.#masker
      .known(message)
      .replace(QUOTATION, (quotation) =>
        this.#publicText.includes(quotation.slice(1, -1)) ? quotation : `"${HIDDEN}"`,
      );
    return withoutQuotations
      .split(HIDDEN)
      .map((piece) => this.#redactQuantities(this.#redactWords(piece)))
      .join(HIDDEN);
  }

  /** Whether a message has a piece of a secret in it. */
  isQuotedIn(message: string): boolean {
    return this.#masker.known(message) !== message || this.#redactWords(message) !== message;
  }

  #redactWords(text: string): string {
    return text.replace(WORD, (word) => (this.#isSecretWord(word.toLowerCase()) ? HIDDEN : word));
  }

  /** A secret number can come back converted: 90s as 1m30s, or as nanoseconds. */
  #redactQuantities(text: string): string {
    return this.#hasSecretQuantity ? text.replace(QUANTITY, HIDDEN) : text;
  }

  #isSecretWord(word: string): boolean {
    if (this.#publicWords.has(word)) return false;
    if (this.#secretWords.has(word)) return true;
    if (word.length < SHORTEST_PART) return false;
    if (this.#secretText.includes(word)) return true;
    for (const secret of this.#secretWords) if (secret.length >= SHORTEST_PART && word.includes(secret)) return true;
    return false;
  }
}
