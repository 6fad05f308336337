// How a function that templates can call is declared, and how its arguments are checked.
import { HlxError } from "../../core/error.ts";
import { invalid } from "../../hcl/fault.ts";
import type { TemplateHost } from "../host.ts";
import type { Taint } from "../rendered.ts";
import type { Constant } from "./ast.ts";
import { type GoKey, GoMap, type GoValue, SizedInt, typeOf } from "./value.ts";

/** What a function may ask of the rendering that calls it. */
export interface Caller {
  readonly host: TemplateHost;
  /** Says that the result has this taint. */
  addTaint(taint: Taint): void;
  /** A map's value, with its taint passed on to the result. Undefined if the key is absent. */
  read(map: GoMap, key: GoKey): GoValue;
  /** Says that a map is being changed, so that it takes on the taint of whatever leads to the change. */
  noteChange(map: GoMap): void;
  /** Renders text as a template, with the same functions and named templates. */
  renderText(text: string, dot: GoValue): string;
}

interface ParameterTypes {
  any: GoValue;
  string: string;
  bool: boolean;
  int: number;
  int64: bigint;
  float64: number;
  dict: GoMap;
}

export type Parameter = keyof ParameterTypes;
type Arguments<Parameters extends Parameter[]> = { [At in keyof Parameters]: ParameterTypes[Parameters[At]] };

export interface GoFunction {
  parameters: Parameter[];
  /** The type of any further arguments. */
  rest?: Parameter;
  /** It looks into maps only through `Caller.read`, so a secret elsewhere in an argument does not taint its result. */
  isSelective?: boolean;
  run(args: unknown[], caller: Caller): GoValue;
}

export type Functions = Record<string, GoFunction>;

export function fn<const Parameters extends Parameter[]>(
  parameters: Parameters,
  run: (...args: [...Arguments<Parameters>, Caller]) => GoValue,
): GoFunction {
  return { parameters, run: (args, caller) => run(...(args as Arguments<Parameters>), caller) };
}

export function variadic<const Parameters extends Parameter[], Rest extends Parameter>(
  parameters: Parameters,
  rest: Rest,
  run: (...args: [...Arguments<Parameters>, ParameterTypes[Rest][], Caller]) => GoValue,
): GoFunction {
  const { length } = parameters;
  return {
    parameters,
    rest,
    run: (args, caller) =>
      run(...(args.slice(0, length) as Arguments<Parameters>), args.slice(length) as ParameterTypes[Rest][], caller),
  };
}

export function selective(declared: GoFunction): GoFunction {
  return { ...declared, isSelective: true };
}

/** Functions that the real tool has and hlx does not. A template may name them, as long as it does not call them. */
export function refused(names: string[], reason: string, hint: string): Functions {
  const refuse = (name: string): GoFunction =>
    variadic([], "any", () => {
      throw new HlxError("template-unsupported", `hlx does not run the function "${name}": ${reason}.`, { hint });
    });
  return Object.fromEntries(names.map((name) => [name, selective(refuse(name))]));
}

/** A literal number takes the type of its parameter, as an untyped constant does in Go. */
export function constantFor(parameter: Parameter, { value, exact }: Constant): GoValue {
  const isWhole = typeof value === "number" && Number.isSafeInteger(value);
  const integer = isWhole ? BigInt(value) : exact;
  if (parameter === "float64" && exact !== undefined) return Number(exact);
  if (parameter === "int" && integer !== undefined) return integer;
  if (parameter === "int64" && integer !== undefined) return new SizedInt("int64", integer);
  if (exact !== undefined && value === undefined) invalid("The number overflows int");
  return value === null ? undefined : value;
}

/** Go converts nothing here: not even an `int64` fits an `int`. */
export function toArgument(parameter: Parameter, value: GoValue): unknown {
  if (parameter === "any") return value ?? null;
  if (parameter === "dict" && value === undefined) return new GoMap();
  const wanted = parameter === "dict" ? "map[string]interface {}" : parameter;
  if (typeOf(value) !== wanted) {
    const found = value === undefined || value === null ? "no value" : typeOf(value);
    invalid(`Wrong type for an argument: expected ${wanted}, got ${found}`);
  }
  if (value instanceof SizedInt) return value.value;
  return parameter === "int" ? Number(value) : value;
}
