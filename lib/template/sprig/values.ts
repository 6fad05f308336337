// Defaults, types and failure.
import { invalid } from "../../hcl/fault.ts";
import { withShape } from "../go/builtins.ts";
import { type Caller, type Functions, fn, selective, variadic } from "../go/function.ts";
import { deepEqual, type GoValue, isTrue, kindOf, typeOf } from "../go/value.ts";

const isSet = (value: GoValue, caller: Caller): boolean => isTrue(withShape(value, caller));

export const VALUE_FUNCTIONS: Functions = {
  default: selective(
    variadic(["any"], "any", (fallback, [given], caller) => (isSet(given, caller) ? given : fallback)),
  ),
  empty: selective(fn(["any"], (value, caller) => !isSet(value, caller))),
  coalesce: selective(variadic([], "any", (values, caller) => values.find((value) => isSet(value, caller)))),
  all: selective(variadic([], "any", (values, caller) => values.every((value) => isSet(value, caller)))),
  any: selective(variadic([], "any", (values, caller) => values.some((value) => isSet(value, caller)))),
  ternary: selective(fn(["any", "any", "bool"], (yes, no, condition) => (condition ? yes : no))),
  typeOf: selective(fn(["any"], typeOf)),
  typeIs: selective(fn(["string", "any"], (type, value) => typeOf(value) === type)),
  typeIsLike: selective(fn(["string", "any"], (type, value) => [type, `*${type}`].includes(typeOf(value)))),
  kindOf: selective(fn(["any"], kindOf)),
  kindIs: selective(fn(["string", "any"], (kind, value) => kindOf(value) === kind)),
  deepEqual: fn(["any", "any"], (left, right, { host }) => deepEqual(left, right, host.budget)),
  fail: fn(["string"], invalid),
};
