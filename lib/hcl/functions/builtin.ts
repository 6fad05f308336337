import type { Evaluation } from "../evaluation.ts";
import type { Value } from "../value.ts";

export interface Builtin {
  min: number;
  max: number;
  /**
   * How far into its arguments the function looks. "deep" needs all of them known. "shallow" only moves
   * elements around, so they may be unknown. "once" picks one element, so size costs it nothing.
   */
  looks: "deep" | "shallow" | "once";
  run(args: Value[], evaluation: Evaluation): Value;
}

/** A function that takes exactly the parameters that `run` declares. */
export function fixed(run: (...args: Value[]) => Value, looks: Builtin["looks"] = "deep"): Builtin {
  return { min: run.length, max: run.length, looks, run: (args) => run(...args) };
}

export function variadic(min: number, run: Builtin["run"], looks: Builtin["looks"] = "deep"): Builtin {
  return { min, max: Number.POSITIVE_INFINITY, looks, run };
}
