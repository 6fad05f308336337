import type { Code } from "../core/codes/index.ts";
/**
 * Why an operation on values gave no result. It has no position: the evaluator adds that.
 * "invalid" is an error in HCL too; "unsupported" is valid HCL that hlx does not compute.
 */
export class Fault extends Error {
  readonly kind: "invalid" | "unsupported" | "limit";

  constructor(kind: Fault["kind"], message: string) {
    super(message);
    this.kind = kind;
  }
}

export function invalid(message: string): never {
  throw new Fault("invalid", message);
}

export function unsupported(what: string): never {
  throw new Fault("unsupported", `hlx cannot evaluate ${what}`);
}

/** A fault with its place. The line is worked out only if it is reported, as `try` discards most. */
export interface Failure {
  /**
   * "plain" and "file" are errors that `try` catches, the second from a filesystem call.
   * "blocked" is a filesystem call whose argument was lost to `cause`. Nothing catches "fatal".
   */
  kind: "plain" | "file" | "blocked" | "fatal";
  message: string;
  source: string;
  offset: number;
  code?: Code;
  hint?: string;
  cause?: Failure;
}
