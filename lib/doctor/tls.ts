import { X509Certificate } from "node:crypto";
import { formatDuration } from "../core/duration.ts";
import { codeOf } from "../core/error.ts";
import { isLoopback } from "../nomad/settings.ts";
import { address } from "./address.ts";
import { type Check, failed, type Outcome, ok, warning } from "./check.ts";

const RENEW = "Issue a new one, and point NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY at it.";

export const tls: Check = {
  id: "tls",
  title: "TLS",
  after: address,
  async run(context) {
    const { settings, options } = (await context.cluster()).client;
    const ageing = typeof settings.tls?.cert === "string" ? ageOf(settings.tls.cert) : undefined;
    if (ageing?.status === "failed") return ageing;
    await context.leader().catch((error: unknown) => codeOf(error)?.startsWith("tls") && Promise.reject(error));
    const { hostname } = new URL(settings.base);
    if (!settings.tls) {
      if (!settings.token || isLoopback(hostname)) return ok("Not in use.");
      const message = `The token crosses the network unencrypted${options.tunnel ? " after the last SSH hop" : ""}.`;
      return warning("tls-off", message, "Turn on TLS in Nomad, or reach it on loopback with --ssh.");
    }
    if (settings.tls.rejectUnauthorized === false) {
      const fix = "Unset it, and set NOMAD_CACERT to the cluster's CA certificate.";
      return warning("tls-unverified", "NOMAD_SKIP_VERIFY is set, so anyone could pose as Nomad.", fix);
    }
    return ageing ?? ok(`The certificate is valid for ${settings.tls.serverName ?? hostname}.`);
  },
};

/** Speaks up in the last tenth of a certificate's life, which suits both those of a day and those of a year. */
function ageOf(pem: string): Outcome | undefined {
  let certificate: X509Certificate;
  try {
    certificate = new X509Certificate(pem);
  } catch {
    return failed("tls-client", "NOMAD_CLIENT_CERT holds no certificate.", "Check that it does not name the key.");
  }
  const [from, to] = [Date.parse(certificate.validFrom), Date.parse(certificate.validTo)];
  const left = to - Date.now();
  if (left <= 0) return failed("tls-client", `The client certificate expired ${formatDuration(-left)} ago.`, RENEW);
  if (left > (to - from) / 10) return undefined;
  return warning("tls-expiring", `The client certificate expires in ${formatDuration(left)}.`, RENEW);
}
