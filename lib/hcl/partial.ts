import { asString } from "./convert.ts";
import { Fault } from "./fault.ts";
import { checkLength, Mapping, Sequence, Unknown, unknownIn, type Value } from "./value.ts";

/** Stands where a part of a text is not known. */
export const HOLE = "hlx-unknown-part";

/** Text of which only some parts are known. Outside this file it acts as any other unknown value. */
export class PartialText extends Unknown {
  constructor(
    cause: Unknown["cause"],
    readonly text: string,
  ) {
    super(cause);
  }
}

/** The value with text in place of each unknown part. */
function withHoles(value: Value): Value {
  if (value instanceof PartialText) return value.text;
  if (value instanceof Unknown) return HOLE;
  if (!unknownIn(value)) return value;
  if (value instanceof Sequence) return new Sequence(value.items.map(withHoles), value.kind, value.element);
  if (!(value instanceof Mapping)) return value;
  const entries = Array.from(value.entries, ([key, member]): [string, Value] => [key, withHoles(member)]);
  return new Mapping(new Map(entries), value.kind, value.element);
}

/** Joins the parts of a template, of which `unknown` is one. */
export function concatenateWithHoles(parts: Value[], unknown: Unknown): PartialText {
  let text = "";
  for (const part of parts) {
    text += asString(withHoles(part));
    checkLength(text.length);
  }
  return new PartialText(unknown.cause, text);
}

/** What a function makes of arguments with holes in them, if that is text. Otherwise just `unknown`. */
export function callWithHoles(args: Value[], unknown: Unknown, call: (args: Value[]) => Value): Unknown {
  try {
    const result = call(args.map(withHoles));
    return typeof result === "string" ? new PartialText(unknown.cause, result) : unknown;
  } catch (error) {
    if (error instanceof Fault && error.kind !== "limit") return unknown;
    throw error;
  }
}
