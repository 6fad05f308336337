import type { TemplateFile } from "../rendered.ts";
import type { GoValue } from "./value.ts";

/** A named template: a file's top level, or a `define`. */
export interface Template {
  origin: TemplateFile;
  nodes: Node[];
}

/** `at` is an offset into the template's file. */
export type Node =
  | { kind: "text"; at: number; text: string }
  | { kind: "action"; at: number; pipeline: Pipeline }
  | { kind: "template"; at: number; name: string; pipeline: Pipeline | undefined }
  | { kind: "break" | "continue"; at: number }
  | Branch;

export interface Branch {
  kind: "if" | "with" | "range";
  at: number;
  pipeline: Pipeline;
  body: Node[];
  otherwise: Node[];
}

export interface Pipeline {
  kind: "pipeline";
  /** The variables before `:=` or `=`. */
  variables: string[];
  isAssignment: boolean;
  commands: Command[];
}

export interface Command {
  at: number;
  head: Operand;
  args: Operand[];
}

export type Operand =
  | Constant
  | Pipeline
  | { kind: "dot" }
  | { kind: "variable"; name: string }
  | { kind: "function"; name: string; at: number }
  | { kind: "fields"; subject: Operand; names: string[] };

export interface Constant {
  kind: "constant";
  /** `null` for `nil`. Undefined for an integer too large for `int`. */
  value: GoValue;
  /** Set for an integer. */
  exact?: bigint;
}
