import { formatDuration } from "../core/duration.ts";
import { readRights } from "../nomad/rights.ts";
import { type Check, failed, ok, warning } from "./check.ts";
import { leader } from "./leader.ts";

/** A long apply could outlast a token with less than this left. */
const SOON_MS = 60 * 60_000;

export const token: Check = {
  id: "token",
  title: "Token",
  after: leader,
  async run(context) {
    const cluster = await context.cluster();
    const { acls, token } = await cluster.identity();
    if (!acls) return ok("ACLs are off, so none is needed.");
    if (!token && cluster.client.settings.token) return ok("It is a workload identity.");
    if (!token) {
      const fix = "Set NOMAD_TOKEN to a token's Secret ID. On a new cluster, run `hlx token bootstrap`.";
      const isOpen = (await readRights(cluster)).allows("namespace", "default", "read-job");
      return (isOpen ? warning : failed)("no-token", "ACLs are on, and NOMAD_TOKEN is not set.", fix);
    }
    const what = `${token.Name ? `"${token.Name}"` : "It"} is a ${token.Type} token`;
    if (!token.ExpirationTime) return ok(`${what} that never expires.`);
    const left = Date.parse(token.ExpirationTime) - Date.now();
    const message = `${what} that expires in ${formatDuration(left)}.`;
    return left < SOON_MS ? warning("token-expiring", message, "Get a new one before a long apply.") : ok(message);
  },
};
