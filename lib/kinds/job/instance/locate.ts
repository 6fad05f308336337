import { HlxError, type Place } from "../../../core/error.ts";
import { Faults } from "../../../core/finding.ts";

/** Where the job of an instance comes from. */
export interface JobOrigin {
  /** As in `instance "shop" (key "a")`. */
  title: string;
  /** A likely cause of any error in the job. */
  hint?: string;
  /** The place in a template that wrote this place of the job. With no line, that of the job as a whole. */
  locate(line: number | undefined, column?: number): Place;
}

/** An error about an instance's job, moved to the template's own file and line. */
export function inTemplate(error: HlxError, origin: JobOrigin, mask = (text: string): string => text): HlxError {
  const move = ({ code, message, hint, place }: HlxError): HlxError => {
    const located = place.file === undefined ? origin.locate(place.line, place.column) : place;
    const hints = [hint && mask(hint), origin.hint].filter(Boolean);
    const details = { ...located, input: place.input, hint: hints.join(" ") || undefined };
    return new HlxError(code, `${mask(message)} This is in ${origin.title}.`, details);
  };
  if (!(error instanceof Faults)) return move(error);
  const [first, ...rest] = error.all;
  return new Faults([move(first), ...rest.map(move)]);
}
