import { quote } from "../hcl/literal.ts";

type Attribute = string | number | boolean | string[] | null | undefined;

/** Writes HCL in one of its two dialects. Each function gives lines. */
export interface SpecWriter {
  /** Leaves out what is unset or empty. */
  attributes(values: Record<string, Attribute>): string[];
  /** A block of the user's own keys, where an empty value counts too. */
  map(name: string, values: Record<string, string> | null | undefined): string[];
}

/** HCL1 has no `$${`, and takes all between `${` and `}` as written, escapes included. */
function quoteHcl1(text: string): string {
  return JSON.stringify(text).replace(/\$(?=\{(?![\w.-]*\}))/g, "\\u0024");
}

function writer(quoted: (text: string) => string): SpecWriter {
  const literal = (value: NonNullable<Attribute>): string => {
    if (Array.isArray(value)) return `[${value.map(quoted).join(", ")}]`;
    return typeof value === "string" ? quoted(value) : `${value}`;
  };
  const aligned = (entries: [string, NonNullable<Attribute>][]): string[] => {
    const pairs = entries.map(([key, value]) => [/^[a-z_][\w-]*$/i.test(key) ? key : quoted(key), value] as const);
    const width = pairs.reduce((most, [key]) => Math.max(most, key.length), 0);
    return pairs.map(([key, value]) => `${key.padEnd(width)} = ${literal(value)}`);
  };
  const isSet = (entry: [string, Attribute]): entry is [string, NonNullable<Attribute>] =>
    typeof entry[1] === "boolean" || typeof entry[1] === "number" || Boolean(entry[1]?.length);
  return {
    attributes: (values) => aligned(Object.entries(values).filter(isSet)),
    map: (name, values) => block(name, aligned(Object.entries(values ?? {}))),
  };
}

/** For Nomad's own specs. */
export const hcl1: SpecWriter = writer(quoteHcl1);
/** For hlx's blocks. */
export const hcl2: SpecWriter = writer(quote);

/** Nothing if it would be empty. */
export function block(head: string, ...sections: string[][]): string[] {
  const lines = spaced(sections);
  return lines.length === 0 ? [] : [`${head} {`, ...lines.map((line) => line && `  ${line}`), "}"];
}

export function document(...sections: string[][]): string {
  return `${spaced(sections).join("\n")}\n`;
}

function spaced(sections: string[][]): string[] {
  return sections.filter(({ length }) => length > 0).flatMap((lines, at) => (at === 0 ? lines : ["", ...lines]));
}
