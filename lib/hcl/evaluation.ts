import { HlxError } from "../core/error.ts";
import { throwAll } from "../core/finding.ts";
import type { Attribute, Call, Span } from "./ast.ts";
import { type Failure, Fault } from "./fault.ts";
import type { FileHost } from "./files.ts";
import type { Builtin } from "./functions/builtin.ts";
import { positionOf } from "./position.ts";
import { sentences, withFullStop } from "./sentence.ts";
import type { Tree } from "./tree.ts";
import { Unknown, type Value } from "./value.ts";

/** Roughly a count of the expressions and elements visited. A large real job needs a thousandth of it. */
const MAX_WORK = 10_000_000;
const MAX_REPORTED = 20;
const FAILURE_COST = 200;
const SLOW_MATCH_MS = 1;
const WORK_PER_MS = 5_000;

/** The names that loops and dynamic blocks bind, innermost first. */
export interface Scope {
  name: string;
  value: Value;
  secret: boolean;
  outer: Scope | undefined;
}

/** What references outside any scope mean. */
export interface Globals {
  /** The member names of a root such as `var`, or undefined if `root` is not one. */
  members(root: string): Iterable<string> | undefined;
  member(root: string, name: string): Value | undefined;
  /** The value of a reference whose root is not defined. */
  fallback(reference: Span): Value;
}

/** One outcome of a filesystem call. */
export interface FileResult {
  args: string[];
  /** Undefined if the call failed. */
  value: Value | undefined;
  /** The call was in a branch not taken, so the value has only the right type. */
  standIn: boolean;
}

export interface Settings {
  /** Whether something that hlx cannot compute is an error, rather than unknown. */
  strict: boolean;
  functions: boolean;
  files: FileHost | undefined;
  /** Functions that add to Nomad's or replace them, for another tool's dialect. */
  builtins?: ReadonlyMap<string, Builtin>;
  /** Is charged for the work too, so that it bounds many evaluations together. */
  budget?: { spend(work: number): void };
  /** `false && x` and `true || x` hold even if x fails, as in OpenTofu. */
  shortCircuits?: boolean;
  /**
   * Give the known parts of a text, list or map, where an unknown part would make all of it unknown. The result may
   * lack entries that the true value has, so it serves only to show what does not depend on the unknown part.
   */
  keepsKnownParts?: boolean;
}

/** Is told what evaluating a file finds. */
export interface Observer {
  /** The expression of an argument or a local has read a secret. */
  onSecretRead(attribute: Attribute): void;
  onValue(block: Tree, name: string, value: Value, readsSecret: boolean): void;
}

/**
 * The state of evaluating one file. As in HashiCorp's evaluator, an error is recorded and gives an
 * unknown value, so the filesystem calls beside it are still reached.
 */
export class Evaluation {
  readonly settings: Settings;
  globals: Globals | undefined;
  observer: Observer | undefined;
  source = "";
  failures: Failure[] = [];
  depth = 0;
  /** Inside a conditional's other branch, which is evaluated only for its type. */
  untaken = false;
  /** Set whenever a secret is read. Callers clear it to learn what one expression depends on. */
  tainted = false;
  /** A function was called whose result differs every time. */
  volatile = false;
  /** Encrypted data hid the path of a file. */
  incomplete = false;
  /** The outcomes of each filesystem call in the file, by their arguments. */
  fileResults: Map<Call, Map<string, FileResult>> | undefined;
  private secretTexts: Set<string> | undefined;
  private work = 0;

  constructor(settings: Settings) {
    this.settings = settings;
  }

  /** The texts that were read from a secret, or computed from one. */
  get secrets(): Set<string> {
    this.secretTexts ??= new Set();
    return this.secretTexts;
  }

  /** Counts work against the limit for one file, so that no file can keep hlx busy for long. */
  charge(work: number): void {
    this.work += work;
    this.settings.budget?.spend(work);
    if (this.work > MAX_WORK) throw new Fault("limit", "Evaluating this file takes too much work");
  }

  /** Charges by the clock, for matching a pattern: how long that takes cannot be told from its size. */
  timed<Result>(match: () => Result): Result {
    const started = performance.now();
    const result = match();
    const elapsed = performance.now() - started;
    if (elapsed > SLOW_MATCH_MS) this.charge(elapsed * WORK_PER_MS);
    return result;
  }

  /** Records a failure, and gives the unknown value that takes the place of the result. */
  fail(at: Span, kind: Failure["kind"], message: string, details?: Pick<Failure, "code" | "hint" | "cause">): Unknown {
    const failure: Failure = { kind, message, source: this.source, offset: at.start, ...details };
    this.failures.push(failure);
    this.work += FAILURE_COST;
    return new Unknown(failure);
  }

  /** Turns what an operation threw into an unknown value. A limit ends the evaluation. */
  recover(error: unknown, at: Span): Unknown {
    if (!(error instanceof Fault)) throw error;
    if (error.kind === "invalid") return this.fail(at, "plain", error.message);
    const failure: Failure = { kind: "fatal", message: error.message, source: this.source, offset: at.start };
    if (error.kind === "limit") throw toError(failure);
    if (this.settings.strict) this.failures.push(failure);
    this.work += FAILURE_COST;
    return new Unknown(failure);
  }

  /** Runs code that may or may not be reached, depending on `unknown`. Its own errors prove nothing. */
  speculate<Result>(unknown: Unknown, run: () => Result): Result {
    const mark = this.failures.length;
    const result = run();
    const raised = this.failures.splice(mark);
    // Encrypted and unset values get a second evaluation once they are known. Any other is left to
    // a caller that cannot read files, so a file that hlx could not supply must be reported now.
    if (typeof unknown.cause !== "string") {
      for (const failure of raised)
        if (failure.kind === "fatal" || failure.kind === "blocked") this.failures.push(failure);
    }
    return result;
  }

  /**
   * Throws the first failure that matters: any when strict, else only one that cost a filesystem call.
   * Other files that could not be read come with it, since they are faults of their own.
   */
  finish(): void {
    const first = this.failures.find(({ kind }) => this.settings.strict || kind !== "plain");
    if (!first) return;
    const unread = this.failures.filter(({ code, kind }) => code && kind !== "blocked");
    const distinct = new Map([first, ...unread].map((failure) => [`${failure.offset} ${failure.message}`, failure]));
    if (distinct.size > 1) throwAll([...distinct.values()].slice(0, MAX_REPORTED).map(toError));
    throw toError(first);
  }
}

function toError({ code = "evaluation", message, hint, source, offset }: Failure): HlxError {
  const worded = hint ? { message: withFullStop(message), hint } : sentences(message);
  return new HlxError(code, worded.message, { hint: worded.hint, ...positionOf(source, offset) });
}
