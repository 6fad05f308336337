import { HlxError } from "../core/error.ts";
import { Fault } from "../hcl/fault.ts";
import { positionOf } from "../hcl/position.ts";
import { withFullStop } from "../hcl/sentence.ts";
import type { TemplateFile } from "./rendered.ts";

const LIMIT_HINT = "Look for a loop, a recursion or a repeat that does not end.";

/** Gives a failure its place in a template. With `readsSecret`, it says only `what` failed, and not why. */
export function placeError(
  error: unknown,
  origin: TemplateFile,
  offset: number,
  { what, readsSecret }: { what?: string; readsSecret?: boolean } = {},
): unknown {
  if (error instanceof RangeError) return placeError(new Fault("limit", "It nests too deep"), origin, offset, { what });
  if (!(error instanceof Fault || error instanceof HlxError)) return error;
  if (error instanceof HlxError && error.place.line !== undefined && error.place.file !== undefined) return error;

  const place = { file: origin.file, ...positionOf(origin.text, offset) };
  if (error instanceof Fault && error.kind === "limit") {
    return new HlxError("template-limit", withFullStop(error.message), { ...place, hint: LIMIT_HINT });
  }
  if (readsSecret) {
    const message = `${what ?? "This action"} fails on a secret. The reason is left out, as it may quote the secret.`;
    return new HlxError("template", message, { ...place, hint: "Check the secret's value and its type." });
  }
  if (error instanceof HlxError) return new HlxError(error.code, error.message, { ...place, hint: error.hint });
  return new HlxError("template", withFullStop(what ? `${what}: ${error.message}` : error.message), place);
}
