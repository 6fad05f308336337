import type { Scalar } from "./value.ts";

/** Offsets into the source text, in UTF-16 units. `end` is exclusive. */
export interface Span {
  start: number;
  end: number;
}

export interface Body {
  attributes: Attribute[];
  blocks: Block[];
  /** Set on the body of a whole file that has no function call. */
  callsNothing?: boolean;
}

export interface Attribute {
  name: string;
  line: number;
  expression: Expression;
  /** The whole text that was parsed, which turns an expression's offsets into a line and column. */
  source: string;
}

export interface Block extends Span {
  type: string;
  labels: string[];
  body: Body;
  line: number;
  /** The offset of the opening brace. */
  open: number;
}

export type Expression =
  | Literal
  | Variable
  | Template
  | Group
  | Tuple
  | ObjectConstructor
  | Call
  | Traversal
  | Unary
  | Chain
  | Conditional
  | Loop;

export interface Literal extends Span {
  kind: "literal";
  value: Scalar;
}

export interface Variable extends Span {
  kind: "variable";
  name: string;
}

export interface Template extends Span {
  kind: "template";
  parts: Expression[];
}

/** Parentheses, or a string that is one interpolation and so keeps its value's type. */
export interface Group extends Span {
  kind: "group";
  inner: Expression;
}

export interface Tuple extends Span {
  kind: "tuple";
  items: Expression[];
}

export interface ObjectConstructor extends Span {
  kind: "object";
  entries: { key: Expression; value: Expression }[];
}

export interface Call extends Span {
  kind: "call";
  name: string;
  args: Expression[];
  /** The last argument is followed by `...`. */
  spread: boolean;
}

/** `.name` and `[key]` are both an index. A splat applies the next `reach` steps to each element. */
export type Step = { kind: "index"; key: Expression; end: number } | { kind: "splat"; reach: number; end: number };

export interface Traversal extends Span {
  kind: "traversal";
  subject: Expression;
  steps: Step[];
}

export interface Unary extends Span {
  kind: "unary";
  operator: "-" | "!";
  operand: Expression;
}

export type Operator = "||" | "&&" | "==" | "!=" | "<" | "<=" | ">" | ">=" | "+" | "-" | "*" | "/" | "%";

/** Binary operations applied left to right. A list, so that a long sum is not a deep tree. */
export interface Chain extends Span {
  kind: "chain";
  first: Expression;
  rest: { operator: Operator; operand: Expression }[];
}

export interface Conditional extends Span {
  kind: "conditional";
  condition: Expression;
  whenTrue: Expression;
  whenFalse: Expression;
}

export interface LoopHead {
  keyName: string | undefined;
  valueName: string;
  collection: Expression;
}

/** A `for` expression, or a template's `for` directive, whose result is text. */
export interface Loop extends Span, LoopHead {
  kind: "loop";
  result: "tuple" | "object" | "groups" | "text";
  key: Expression | undefined;
  value: Expression;
  filter: Expression | undefined;
}

export function findAttribute(body: Body, name: string): Attribute | undefined {
  return body.attributes.find((attribute) => attribute.name === name);
}
