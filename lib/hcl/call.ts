import type { Call, Expression } from "./ast.ts";
import { asItems, convert } from "./convert.ts";
import type { Evaluation } from "./evaluation.ts";
import { Fault, invalid, unsupported } from "./fault.ts";
import { callFileFunction, FILE_FUNCTIONS } from "./filesystem.ts";
import type { Builtin } from "./functions/builtin.ts";
import { COLLECTION_FUNCTIONS } from "./functions/collections.ts";
import { ENCODING_FUNCTIONS } from "./functions/encoding.ts";
import { NUMBER_FUNCTIONS } from "./functions/numbers.ts";
import { STRING_FUNCTIONS } from "./functions/strings.ts";
import { callWithHoles } from "./partial.ts";
import { normalize } from "./text.ts";
import { readType } from "./types.ts";
import { checkWeight, Unknown, unknownIn, type Value, weightOf } from "./value.ts";

type Evaluate = (argument: Expression) => Value;

const BUILTINS = new Map<string, Builtin>(
  Object.entries({ ...STRING_FUNCTIONS, ...COLLECTION_FUNCTIONS, ...NUMBER_FUNCTIONS, ...ENCODING_FUNCTIONS }),
);
/** Their result differs at every call. */
const VOLATILE = new Set(["uuidv4", "bcrypt"]);
/** Their result holds the elements of each argument, so leaving one argument out leaves the others as they are. */
const COMBINING = new Set(["concat", "merge"]);
const CALL_COST = 8;

export function evaluateCall(run: Evaluation, call: Call, evaluate: Evaluate): Value {
  const { name } = call;
  if (!run.settings.functions) invalid("Functions are not allowed here");
  if (name === "try" && !call.spread) return evaluateTry(run, call.args, evaluate);
  if (name === "can") return evaluateCan(run, call.args, evaluate);
  if (name === "convert") return evaluateConvert(run, call.args, evaluate);

  // Cleared, so that a filesystem call can tell whether its own path is a secret.
  const wasTainted = run.tainted;
  run.tainted = false;
  try {
    const args = evaluateArguments(call, evaluate);
    run.charge(CALL_COST + args.length);
    if (FILE_FUNCTIONS.has(name)) return callFileFunction(run, call, args);
    if (VOLATILE.has(name) && !run.untaken) run.volatile = true;
    return run.settings.keepsKnownParts ? callForKnownParts(run, name, args) : callBuiltin(run, name, args);
  } finally {
    run.tainted ||= wasTainted;
  }
}

function evaluateArguments({ args, spread }: Call, evaluate: Evaluate): Value[] {
  const values = args.map(evaluate);
  const last = values[values.length - 1] ?? null;
  if (!spread || last instanceof Unknown) return values;
  return values.slice(0, -1).concat(asItems(last));
}

function callForKnownParts(run: Evaluation, name: string, args: Value[]): Value {
  const known = args.filter((argument) => !(argument instanceof Unknown));
  const result = callBuiltin(run, name, COMBINING.has(name) && known.length > 0 ? known : args);
  const hasUnknownArgument = args.some((argument) => unknownIn(argument));
  if (!(result instanceof Unknown) || !hasUnknownArgument) return result;
  return callWithHoles(args, result, (filled) => callBuiltin(run, name, filled));
}

function callBuiltin(run: Evaluation, name: string, args: Value[]): Value {
  const builtin = run.settings.builtins?.get(name) ?? BUILTINS.get(name) ?? unsupported(`the function ${name}()`);
  for (const argument of args) {
    const unknown = builtin.looks === "deep" || argument instanceof Unknown ? unknownIn(argument) : undefined;
    if (unknown) return unknown;
    if (builtin.looks !== "once") run.charge(weightOf(argument));
  }
  if (args.length < builtin.min || args.length > builtin.max) invalid(`Wrong number of arguments for ${name}()`);
  try {
    const result = builtin.run(args, run);
    checkWeight(weightOf(result));
    if (builtin.looks !== "once") run.charge(weightOf(result));
    return typeof result === "string" ? normalize(result) : result;
  } catch (error) {
    if (error instanceof Fault && error.kind === "invalid") invalid(`${name}(): ${error.message}`);
    throw error;
  }
}

/** Undefined if the expression fails. */
function attempt(run: Evaluation, expression: Expression, evaluate: Evaluate): Value | undefined {
  const mark = run.failures.length;
  const value = evaluate(expression);
  if (run.failures.length === mark) return value;
  const raised = new Set(run.failures.splice(mark));
  let failed = false;
  for (const failure of raised) {
    // A blocked call is a real error only if what blocked it failed inside this very attempt.
    const isCaught = failure.cause ? raised.has(failure.cause) : failure.kind !== "fatal";
    if (isCaught) failed = true;
    else run.failures.push(failure);
  }
  return failed ? undefined : value;
}

function evaluateTry(run: Evaluation, args: Expression[], evaluate: Evaluate): Value {
  for (const [at, argument] of args.entries()) {
    const value = attempt(run, argument, evaluate);
    if (value === undefined) continue;
    const unknown = unknownIn(value);
    if (!unknown) return value;
    run.speculate(unknown, () => args.slice(at + 1).map(evaluate));
    return unknown;
  }
  return invalid("No argument of try() succeeded");
}

function evaluateCan(run: Evaluation, [argument, extra]: Expression[], evaluate: Evaluate): Value {
  if (!argument || extra) invalid("Wrong number of arguments for can()");
  const value = attempt(run, argument, evaluate);
  return value === undefined ? false : (unknownIn(value) ?? true);
}

function evaluateConvert(run: Evaluation, [argument, type, extra]: Expression[], evaluate: Evaluate): Value {
  if (!argument || !type || extra) invalid("Wrong number of arguments for convert()");
  const value = evaluate(argument);
  run.charge(weightOf(value));
  return convert(value, readType(type));
}
