import type { Code } from "../core/codes/index.ts";
import type { HlxError } from "../core/error.ts";
import type { DoctorContext } from "./context.ts";

/** One line of the checklist. */
export interface Outcome {
  status: "ok" | "warning" | "failed" | "skipped";
  message: string;
  /** Stable, for warnings and failures. */
  code?: Code;
  fix?: string;
}

export interface Check {
  id: string;
  title: string;
  /** The check that must have run without failing. */
  after?: Check;
  /** An HlxError that it throws is its failure. With no outcome, it does not apply and is not shown. */
  run(context: DoctorContext): Promise<Outcome | Outcome[]>;
}

export function ok(message: string): Outcome {
  return { status: "ok", message };
}

export function skipped(message: string): Outcome {
  return { status: "skipped", message };
}

export function warning(code: Code, message: string, fix: string | undefined): Outcome {
  return { status: "warning", code, message, fix };
}

export function failed(code: Code, message: string, fix: string | undefined): Outcome {
  return { status: "failed", code, message, fix };
}

export function failureOf({ code, message, hint }: HlxError): Outcome {
  return failed(code, message, hint);
}

/** The problems, or a line that says `fine` if there are none. */
export function orElse(problems: Outcome[], fine: string): Outcome[] {
  return problems.length > 0 ? problems : [ok(fine)];
}
