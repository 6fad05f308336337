export const HIDDEN = "(sensitive)";

/** A value that printing, logging and serialising cannot reach. Only `reveal` gives it up. */
export class Secret<T = string> {
  readonly #value: T;
  #compute: (() => T) | undefined;

  constructor(value: T) {
    this.#value = value;
  }

  /** For a value that is costly to work out and seldom needed. */
  static deferred<T>(compute: () => T): Secret<T> {
    const secret = new Secret(undefined as T);
    secret.#compute = compute;
    return secret;
  }

  reveal(): T {
    return this.#compute ? this.#compute() : this.#value;
  }

  toString(): string {
    return HIDDEN;
  }

  toJSON(): string {
    return HIDDEN;
  }

  [Symbol.for("nodejs.util.inspect.custom")](): string {
    return HIDDEN;
  }
}
