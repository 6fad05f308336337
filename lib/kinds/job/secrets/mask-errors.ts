import { quotedInput } from "../../../core/codes/index.ts";
import { HlxError } from "../../../core/error.ts";
import type { SecretPlace } from "../../../jobspec/trace.ts";
import { NomadError } from "../../../nomad/failure.ts";
import { Redactor } from "../../../secrets/redact.ts";
import type { Provenance } from "./provenance.ts";

/** The same failure, with its place and its kind, and without what it quotes of a secret. */
export function maskJobError(error: HlxError, provenance: Provenance | undefined, redactor: Redactor): HlxError {
  const { code, message, hint, place } = error;
  if (error instanceof NomadError) {
    // Its class tells the engine whether to go on, so the error itself is kept.
    if (error.said !== "") error.message = redactor.redact(message);
    return error;
  }
  if (quotedInput(code) === undefined) return error;

  const { file, line } = place;
  const places = provenance?.trace?.places ?? [];
  if (line === undefined) {
    const quoted = places.find(({ values }) => new Redactor(values, []).isQuotedIn(message));
    return new HlxError(code, redactor.redact(message), { ...place, line: quoted?.firstLine, hint });
  }
  const secretPlace = places.find((each) => covers(each, line));
  // Giving a variable its value can move its block to after the file's last line.
  const isMoved = line > (provenance?.trace?.lineCount ?? Number.POSITIVE_INFINITY);
  if (!secretPlace && !isMoved && !provenance?.isSecretFile)
    return new HlxError(code, redactor.redact(message), { ...place, hint });

  // The parser's errors start with their kind. The column is left out too, as it can give away a secret's length.
  const kind = redactor.redact(message.split(/[:;\n]/)[0] ?? "").replace(/\.$/, "");
  const where = secretPlace ? ` in ${secretPlace.name}` : "";
  return new HlxError(code, `${kind}${where}. The rest of Nomad's message is left out, as it may quote a secret.`, {
    file,
    line,
    hint: hint ?? "Check the secret's value against what is expected here.",
  });
}

function covers({ firstLine, lastLine }: SecretPlace, line: number): boolean {
  return firstLine <= line && line <= lastLine;
}
