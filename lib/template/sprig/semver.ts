// Versions as Sprig reads them. npm's semver differs in partial versions, `!=`, commas and prereleases.
import { invalid } from "../../hcl/fault.ts";
import { compareText } from "../../hcl/text.ts";
import { type Functions, fn, type GoFunction } from "../go/function.ts";
import { GoObject, type GoValue, SizedInt } from "../go/value.ts";

const SUFFIXES = String.raw`(?:-([\dA-Za-z-]+(?:\.[\dA-Za-z-]+)*))?(?:\+([\dA-Za-z-]+(?:\.[\dA-Za-z-]+)*))?`;
const VERSION = new RegExp(String.raw`^v?(\d+(?:\.\d+){0,2})${SUFFIXES}$`);
const CONSTRAINT = new RegExp(String.raw`^(!=|>=|=>|<=|=<|~>|[=<>~^]?)v?([\dxX*]+(?:\.[\dxX*]+){0,2})${SUFFIXES}$`);
const MAX_LENGTH = 512;

class Version extends GoObject {
  readonly type = "*semver.Version";
  override readonly kind = "ptr";

  constructor(
    /** Major, minor and patch. */
    readonly numbers: bigint[],
    readonly prerelease = "",
    readonly metadata = "",
    readonly original = "",
  ) {
    super();
  }

  override toString(): string {
    return this.numbers.join(".") + (this.prerelease && `-${this.prerelease}`) + (this.metadata && `+${this.metadata}`);
  }

  method(name: string): GoFunction | undefined {
    const [major = 0n, minor = 0n, patch = 0n] = this.numbers;
    const against = (judge: (order: number) => GoValue): GoFunction =>
      fn(["any"], (other) => judge(compare(this, other instanceof Version ? other : invalid("Expected a version"))));
    const methods: Functions = {
      Major: fn([], () => new SizedInt("uint64", major)),
      Minor: fn([], () => new SizedInt("uint64", minor)),
      Patch: fn([], () => new SizedInt("uint64", patch)),
      Prerelease: fn([], () => this.prerelease),
      Metadata: fn([], () => this.metadata),
      Original: fn([], () => this.original),
      String: fn([], () => String(this)),
      IncMajor: fn([], () => new Version([major + 1n, 0n, 0n])),
      IncMinor: fn([], () => new Version([major, minor + 1n, 0n])),
      IncPatch: fn([], () => new Version([major, minor, this.prerelease ? patch : patch + 1n])),
      Compare: against(BigInt),
      LessThan: against((order) => order < 0),
      GreaterThan: against((order) => order > 0),
      Equal: against((order) => order === 0),
    };
    return Object.hasOwn(methods, name) ? methods[name] : undefined;
  }
}

export const SEMVER_FUNCTIONS: Functions = {
  semver: fn(["string"], parseVersion),
  semverCompare: fn(["string", "string"], (constraints, text) => {
    if (constraints.length > MAX_LENGTH) invalid("The constraint is too long");
    const version = parseVersion(text);
    const verdicts = constraints
      .split("||")
      .map((group) => splitConstraints(group).map((each) => meets(version, each)));
    return verdicts.some((group) => group.every(Boolean));
  }),
};

function parseVersion(text: string): Version {
  const [, numbers, prerelease, metadata] = (text.length <= MAX_LENGTH && VERSION.exec(text)) || [];
  if (numbers === undefined || /(^|\.)0\d+(\.|$)/.test(prerelease ?? "")) invalid("This is not a semantic version");
  return new Version(padded(numbers.split(".")), prerelease, metadata, text);
}

function padded(numbers: string[]): bigint[] {
  return [0, 1, 2].map((at) => BigInt(numbers[at] ?? 0));
}

function splitConstraints(group: string): string[] {
  const ranged = group.trim().replace(/(\S+)\s+-\s+([^\s,]+)/g, ">=$1 <=$2");
  return ranged.replace(/([=<>~^])\s+/g, "$1").split(/\s*,\s*|\s+/);
}

/** A bound may stop short, as `1.2` and `1.x` do. It then stands for every version that starts that way. */
function meets(version: Version, constraint: string): boolean {
  const [, operator, numbers, prerelease] = CONSTRAINT.exec(constraint) ?? [];
  const parts = numbers?.split(".") ?? [];
  const wildcard = parts.findIndex((part) => /^[xX*]$/.test(part));
  const given = wildcard === -1 ? parts : parts.slice(0, wildcard);
  if (numbers === undefined || given.some((part) => /\D/.test(part))) invalid("The constraint is not valid");
  const bound = new Version(padded(given), prerelease);
  const isPartial = given.length < 3;
  const order = compare(version, bound);
  const shares = (count: number): boolean => bound.numbers.slice(0, count).every((n, at) => n === version.numbers[at]);

  if (operator === "!=" && !isPartial) return order !== 0;
  if (version.prerelease && !bound.prerelease) return false;
  const isAnything = given.length === 0 || (!isPartial && bound.numbers.every((each) => each === 0n));
  const isWithinTilde = order >= 0 && (isAnything || shares(Math.min(given.length, 2)));
  switch (operator) {
    case "!=":
      return !shares(given.length || 3) || (given.length !== 1 && version.prerelease !== bound.prerelease);
    case ">":
      return order > 0 && !(isPartial && given.length > 0 && shares(given.length));
    case "<":
      return order < 0;
    case ">=":
    case "=>":
      return order >= 0;
    case "<=":
    case "=<":
      return order <= 0 || (isPartial && shares(given.length || 2));
    case "~":
    case "~>":
      return isWithinTilde;
    case "^": {
      const significant = bound.numbers.findIndex((each) => each > 0n) + 1;
      return order >= 0 && shares(significant || given.length || 3);
    }
    default:
      return isPartial ? isWithinTilde : order === 0;
  }
}

function compare(left: Version, right: Version): number {
  for (const [at, number] of left.numbers.entries()) {
    if (number !== right.numbers[at]) return number < (right.numbers[at] ?? 0n) ? -1 : 1;
  }
  if (!left.prerelease || !right.prerelease) return Number(!left.prerelease) - Number(!right.prerelease);
  const [ours, theirs] = [left.prerelease.split("."), right.prerelease.split(".")];
  for (const [at, part] of ours.entries()) {
    const other = theirs[at];
    if (other === undefined) return 1;
    if (part !== other) return compareIdentifiers(part, other);
  }
  return ours.length < theirs.length ? -1 : 0;
}

/** Numbers compare as numbers, and come before words. */
function compareIdentifiers(left: string, right: string): number {
  const [isLeftNumber, isRightNumber] = [/^\d+$/.test(left), /^\d+$/.test(right)];
  if (isLeftNumber && isRightNumber) return BigInt(left) < BigInt(right) ? -1 : 1;
  return isLeftNumber === isRightNumber ? compareText(left, right) : Number(isRightNumber) - Number(isLeftNumber);
}
