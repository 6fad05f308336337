import type { Code } from "../../core/codes/index.ts";
import { NomadError } from "../failure.ts";

/** A failure of the way to Nomad. Like any other, it says whether the request may be sent again. */
export function sshFailure(code: Code, message: string, hint: string, retry: NomadError["retry"] = "no"): NomadError {
  return new NomadError(code, message, 0, "", retry, hint);
}
