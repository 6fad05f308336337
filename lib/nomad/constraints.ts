// Nomad has no call that says which nodes meet a constraint, so its rules are followed here.
import type { Constraint, Node } from "./api/nodes.ts";

/** Whether a node meets every constraint that is about one node alone. */
export function meetsConstraints(node: Node, constraints: Constraint[] | null | undefined): boolean {
  return (constraints ?? []).every(({ LTarget, Operand, RTarget }) =>
    holds(resolve(LTarget ?? "", node), Operand || "=", resolve(RTarget ?? "", node)),
  );
}

/** Undefined for an attribute that the node lacks. */
function resolve(target: string, node: Node): string | undefined {
  if (!target.startsWith("${")) return target;
  const [, source, key = ""] = /^\$\{(node|attr|meta)\.(.*)\}$/.exec(target) ?? [];
  const own = {
    "unique.id": node.ID,
    "unique.name": node.Name,
    datacenter: node.Datacenter,
    class: node.NodeClass,
    pool: node.NodePool,
  };
  const sources: Record<string, Record<string, string | undefined> | null> = {
    node: own,
    attr: node.Attributes,
    meta: node.Meta,
  };
  const values = sources[source ?? ""] ?? {};
  return Object.hasOwn(values, key) ? values[key] : undefined;
}

function holds(left: string | undefined, operator: string, right: string | undefined): boolean {
  if (operator === "distinct_hosts" || operator === "distinct_property") return true;
  if (operator === "is_set") return left !== undefined;
  if (operator === "is_not_set") return left === undefined;
  if (operator === "!=" || operator === "not") return (left ?? "") !== (right ?? "");
  if (left === undefined || right === undefined) return false;
  switch (operator) {
    case "=":
    case "==":
    case "is":
      return left === right;
    case "regexp":
      return matchesPattern(left, right);
    case "set_contains":
    case "set_contains_all":
      return itemsOf(right).every((item) => itemsOf(left).includes(item));
    case "set_contains_any":
      return itemsOf(right).some((item) => itemsOf(left).includes(item));
    case "version":
    case "semver":
      return itemsOf(right).every((bound) => isWithinBound(left, bound, operator));
    default:
      return isOrdered(operator, compareValues(left, right));
  }
}

function itemsOf(list: string): string[] {
  return list.split(",").map((item) => item.trim());
}

/** To Nomad, a pattern that does not compile matches nothing. */
function matchesPattern(text: string, pattern: string): boolean {
  const { RE2JS } = require("re2js") as typeof import("re2js");
  try {
    return RE2JS.compile(pattern).matcher(text).find();
  } catch {
    return false;
  }
}

/** `order` is negative if the left side is the lesser. */
function isOrdered(operator: string, order: number): boolean {
  if (operator === "<") return order < 0;
  if (operator === "<=") return order <= 0;
  if (operator === ">") return order > 0;
  return operator === ">=" && order >= 0;
}

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/** As numbers if both are, and otherwise as text. */
function compareValues(left: string, right: string): number {
  if (NUMBER.test(left) && NUMBER.test(right)) return Number(left) - Number(right);
  return left < right ? -1 : Number(left > right);
}

interface Version {
  numbers: number[];
  prerelease: string | undefined;
}

function parseVersion(text: string): Version | undefined {
  const [, numbers, prerelease] = /^v?(\d+(?:\.\d+)*)(?:(?:-|(?=[a-z]))([\w.~-]+))?(?:\+[\w.~-]+)?$/i.exec(text) ?? [];
  return numbers === undefined ? undefined : { numbers: numbers.split(".").map(Number), prerelease };
}

/** Compares the first `length` numbers, of which a missing one is 0. */
function compareNumbers(a: Version, b: Version, length = Math.max(a.numbers.length, b.numbers.length)): number {
  const differences = Array.from({ length }, (_, at) => (a.numbers[at] ?? 0) - (b.numbers[at] ?? 0));
  return differences.find((difference) => difference !== 0) ?? 0;
}

/** A release comes after its prereleases. */
function comparePrereleases({ prerelease: a }: Version, { prerelease: b }: Version): number {
  if (a === undefined || b === undefined) return Number(a === undefined) - Number(b === undefined);
  const [left, right] = [a.split("."), b.split(".")];
  const orders = left.slice(0, right.length).map((part, at) => compareValues(part, right[at] ?? ""));
  return orders.find((order) => order !== 0) ?? left.length - right.length;
}

/** `bound` is such as `>= 1.2` or `~> 1.2.3`. */
function isWithinBound(text: string, bound: string, dialect: "version" | "semver"): boolean {
  const [, operator = "=", limitText = ""] = /^(~>|[<>!]=|[<>=])?\s*(.*)$/.exec(bound) ?? [];
  const [version, limit] = [parseVersion(text), parseVersion(limitText)];
  if (!version || !limit) return false;
  const order = compareNumbers(version, limit) || comparePrereleases(version, limit);
  if (operator === "=") return order === 0;
  if (operator === "!=") return order !== 0;
  if (dialect === "semver") return isOrdered(operator, order);

  // Under `version`, a prerelease is ordered only among the prereleases of the same release.
  if (version.prerelease && (!limit.prerelease || compareNumbers(version, limit) !== 0)) return false;
  if (operator !== "~>") return isOrdered(operator, order);
  if (limit.prerelease && !version.prerelease) return false;
  return order >= 0 && compareNumbers(version, limit, limit.numbers.length - 1) === 0;
}
