import type { Code } from "../core/codes/index.ts";
import { codeOf, HlxError, messageOf } from "../core/error.ts";
import type { Settings } from "./settings.ts";

/** A request that did not succeed. `status` is 0 when no whole reply arrived. */
export class NomadError extends HlxError {
  constructor(
    code: Code,
    message: string,
    readonly status: number,
    /** Nomad's own words. Empty for a 409, whose body holds the variable's current secret. */
    readonly said: string,
    /** `safe`: nothing was done. `unsure`: it may have been. `no`: asking again will not help. */
    readonly retry: "safe" | "unsure" | "no",
    hint?: string,
  ) {
    super(code, message, { hint });
  }
}

export function isDenied(error: unknown): boolean {
  return error instanceof NomadError && error.code === "permission-denied";
}

export function isConflict(error: unknown): boolean {
  return error instanceof NomadError && error.code === "conflict";
}

/** Whether Nomad refused a request with these words. It answers most refusals with 500, so only the text tells. */
export function nomadSaid(error: unknown, words: RegExp): error is NomadError {
  return error instanceof NomadError && words.test(error.said);
}

/** Whether a failure is about the way to the cluster rather than about one object. */
export function isOutage(error: unknown): boolean {
  return error instanceof NomadError && (error.status === 0 || error.retry !== "no");
}

/** Turns "permission denied" into undefined, for reads that only add detail. */
export function unlessDenied<T>(promise: Promise<T>): Promise<T | undefined> {
  return promise.catch((error: unknown) => (isDenied(error) ? undefined : Promise.reject(error)));
}

const NO_LEADER = /No cluster leader|not the leader|not ready to serve|keyring has not been initialized/i;
const CUT_OFF =
  /leadership lost|leadership transfer|failed to get conn|rpc error: (EOF|stream closed|session shutdown)|raft is already shutdown|timed out enqueuing|(read|write|dial) tcp .*(reset|refused|timeout|broken pipe)/i;

export function refusal(request: string, status: number, body: string): NomadError {
  // A web page, or a bare "not found", comes from a proxy or some other server.
  const foreign = /^\s*</.test(body) || /^(404:? (page )?)?not found\s*$/i.test(body);
  // Nomad's errors are plain text. JSON, and any body of a 409, may hold a variable's items.
  const mayQuote = status !== 409 && !foreign && !/^\s*\{/.test(body);
  const said = mayQuote ? body.trim().slice(0, 8000) : "";
  const fail = (code: Code, message: string, retry: NomadError["retry"], hint?: string): NomadError =>
    new NomadError(code, message, status, said, retry, hint);

  if (status === 429) return fail("busy", `Nomad is turning requests away (429 for ${request}).`, "safe", TRY_AGAIN);
  const isRedirect = status >= 300 && status < 400;
  const isGatewayError = status > 501;
  if (foreign || isRedirect || isGatewayError) {
    const message = `Something other than Nomad answered ${request} with HTTP ${status}.`;
    const hint = "Check NOMAD_ADDR, and any proxy in front of Nomad. hlx follows no redirects.";
    return fail("bad-reply", message, status >= 500 || status === 200 ? "unsure" : "no", hint);
  }
  if (status === 409) return fail("conflict", `${request} conflicts with another writer.`, "no", TRY_AGAIN);
  const isDenialAs500 = status === 500 && /^(rpc error: )*Permission denied$/.test(said);
  if (status === 403 || status === 401 || isDenialAs500) {
    const hint = "Set NOMAD_TOKEN to a token with enough rights; `hlx token policy apply` prints the policy it needs.";
    return fail("permission-denied", `Nomad denied ${request}: ${said || "no reason given"}.`, "no", hint);
  }
  if (/HTTP request to an HTTPS server/.test(said)) {
    return fail("tls", "Nomad expects TLS at this address.", "no", "Start NOMAD_ADDR with https://.");
  }
  if (/No path to region/.test(said)) {
    const hint = "Check NOMAD_REGION, and `region` in hlx.hcl. `nomad server members` lists the regions.";
    return fail("unknown-region", "The cluster cannot reach the region that was asked for.", "no", hint);
  }
  if (status === 500 && (NO_LEADER.test(said) || CUT_OFF.test(said))) {
    const hint = "Check the servers with `nomad server members`, then run hlx again.";
    return fail(
      "no-leader",
      `The cluster has no working leader: ${said}`,
      CUT_OFF.test(said) ? "unsure" : "safe",
      hint,
    );
  }
  const reason = said.replace(/^(rpc error: )+/, "").replace(/^1 error occurred:\s*\* /, "") || `HTTP ${status}`;
  return fail("refused", `Nomad refused ${request}: ${reason}`, "no");
}

const TRY_AGAIN = "Run hlx again; it carries on where it stopped.";

export function garbled(request: string): NomadError {
  const hint = "Check NOMAD_ADDR, and any proxy in front of Nomad.";
  return new NomadError("bad-reply", `The reply to ${request} was cut short or is not Nomad's.`, 0, "", "unsure", hint);
}

/** Puts a network or TLS failure into words. */
export function unreachable(request: string, cause: unknown, { address, tls }: Settings): NomadError {
  const reason = `${codeOf(cause) ?? ""} ${cause instanceof Error ? cause.name : ""} ${messageOf(cause)}`;
  const fail = (code: Code, message: string, retry: NomadError["retry"], hint: string): NomadError =>
    new NomadError(code, message, 0, "", retry, hint);

  if (/ALTNAME|HOSTNAME_MISMATCH/.test(reason)) {
    const hint = "Set NOMAD_TLS_SERVER_NAME to a name on it, such as server.global.nomad.";
    return fail("tls-name", `The certificate at ${address} is for another name.`, "no", hint);
  }
  if (/CERT_HAS_EXPIRED|CERT_NOT_YET_VALID/.test(reason)) {
    return fail(
      "tls",
      `The certificate at ${address} is out of date.`,
      "no",
      "Renew it, or check this machine's clock.",
    );
  }
  if (/SELF_SIGNED|UNABLE_TO_(VERIFY|GET)|CERT_UNTRUSTED|CERT_SIGNATURE/.test(reason)) {
    const hint = "Set NOMAD_CACERT to the cluster's CA certificate.";
    return fail("tls-ca", `The certificate at ${address} is signed by an unknown authority.`, "no", hint);
  }
  if (/WRONG_VERSION_NUMBER/.test(reason)) {
    return fail("tls", `${address} does not speak TLS.`, "no", "Start NOMAD_ADDR with http://.");
  }
  if (tls && /EPROTO|ERR_SSL|ERR_BORINGSSL|CERTIFICATE/.test(reason)) {
    const [what, hint] = tls.cert
      ? ["did not accept the client certificate", "Check that the cluster's CA signed NOMAD_CLIENT_CERT."]
      : ["probably wants a client certificate", "Set NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY."];
    const message = `The TLS handshake failed: ${address} ${what}.`;
    return fail("tls-client", message, "no", `${hint} If Nomad runs without TLS, use http://.`);
  }
  if (/TimeoutError/.test(reason)) {
    const hint = `${TRY_AGAIN} HLX_REQUEST_TIMEOUT sets how long it waits.`;
    return fail("timeout", `Nomad at ${address} did not answer ${request} in time.`, "unsure", hint);
  }
  if (/ConnectionRefused|ECONNREFUSED|FailedToOpenSocket|ENOENT|ENOTFOUND|EAI_AGAIN|UNREACH|EACCES/.test(reason)) {
    const hint = "Set NOMAD_ADDR to a running Nomad agent, or try the folder with `hlx sandbox`.";
    return fail("unreachable", `Cannot connect to Nomad at ${address}.`, "safe", hint);
  }
  return fail("connection-lost", `The connection to ${address} broke during ${request}.`, "unsure", TRY_AGAIN);
}
