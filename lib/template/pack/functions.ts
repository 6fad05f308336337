// The functions of a pack's templates.
import { posix } from "node:path";
import { invalid } from "../../hcl/fault.ts";
import { joinBounded } from "../budget.ts";
import { BUILTINS } from "../go/builtins.ts";
import { sprintf } from "../go/format.ts";
import { type Caller, type Functions, fn, refused, selective } from "../go/function.ts";
import { ANY, GoList, GoMap, type GoValue, stringList, typeOf } from "../go/value.ts";
import { SPRIG } from "../sprig/index.ts";
import { readFile } from "../sprig/outside.ts";
import { PackContext, PackData, SELF } from "./context.ts";

const SPEW_OPTIONS = [
  ...["Indent", "MaxDepth", "DisableMethods", "DisablePointerMethods", "DisablePointerAddresses"],
  ...["DisableCapacities", "ContinueOnMethod", "SortKeys", "SpewKeys"],
];

export const PACK_FUNCTIONS: Functions = {
  ...BUILTINS,
  ...SPRIG,
  vars: selective(fn(["any"], (context) => dataOf(context).variables)),
  var: selective(
    fn(["string", "any"], (path, context, caller) => {
      const value = lookUp(dataOf(context).variables, path, caller);
      return value === undefined ? "" : value;
    }),
  ),
  must_var: selective(
    fn(["string", "any"], (path, context, caller) => {
      const value = lookUp(dataOf(context).variables, path, caller);
      return value === undefined ? invalid(`The pack has no variable "${path}"`) : value;
    }),
  ),
  metas: selective(fn(["any"], (context) => dataOf(context).metas)),
  meta: selective(fn(["string", "any"], (path, context, caller) => metaOf(path, context, caller) ?? "")),
  must_meta: selective(
    fn(["string", "any"], (path, context, caller) => metaOf(path, context, caller) ?? invalid(`There is no "${path}"`)),
  ),
  deps: selective(fn(["any"], (context) => new PackContext(new Map(dependenciesOf(context))))),
  deps_tree: selective(fn(["any"], (context) => stringList(treeOf(context, "")))),
  fileContents: fn(["string"], readFile),
  fileRelative: fn(["string", "any"], (file, context, caller) =>
    readFile(posix.join(dataOf(context).metadata.path, file), caller),
  ),
  toStringList: fn(["any"], (value) => {
    // nomad-pack looks inside only a list of mixed type. Any other, such as one from splitList, gets two pairs of brackets.
    const items = value instanceof GoList && value.element === ANY ? value.items : [value];
    return `[${joinBounded(items, ", ", (item) => sprintf("%q", [item]))}]`;
  }),
  tpl: selective(fn(["string", "any"], (text, dot, caller) => caller.renderText(text, dot ?? undefined))),
  /** Each rendering replaces it, since the path is that of the pack at the top. */
  packPath: fn([], () => invalid("No pack is being rendered")),
  ...refused(
    ["nomadNamespaces", "nomadNamespace", "nomadRegions", "nomadVariables", "nomadVariable"],
    "a template cannot ask the cluster",
    "Pass the value in as a variable, or read it at run time in a template block, with nomadVar.",
  ),
  ...refused(
    ["spewDump", "spewPrintf", "customSpew", ...SPEW_OPTIONS.map((option) => `with${option}`)],
    "it only serves to debug nomad-pack",
    "Use toPrettyJson.",
  ),
};

function dataOf(context: GoValue): PackData {
  const data = context instanceof PackContext ? context.data : context;
  if (data instanceof PackData) return data;
  return invalid(`Expected the pack's context, got ${typeOf(context)}. Inside a range or a with, write $ for the dot`);
}

/** Follows a path such as `resources.cpu`. Undefined if it leads nowhere. */
function lookUp(map: GoMap, path: string, caller: Caller): GoValue {
  caller.host.budget.spend(path.length >> 4);
  return path.split(".").reduce<GoValue>((at, key) => (at instanceof GoMap ? caller.read(at, key) : undefined), map);
}

function metaOf(path: string, context: GoValue, caller: Caller): string | undefined {
  const value = lookUp(dataOf(context).metas, path, caller);
  return typeof value === "string" ? value : undefined;
}

function dependenciesOf(context: GoValue): ReturnType<GoMap["sorted"]> {
  if (!(context instanceof PackContext)) invalid(`Expected the pack's context, got ${typeOf(context)}`);
  return context.sorted().filter(([key]) => key !== SELF);
}

function treeOf(context: GoValue, prefix: string): string[] {
  return dependenciesOf(context).flatMap(([key, inner]) => [`${prefix}.${key}`, ...treeOf(inner, `${prefix}.${key}`)]);
}
