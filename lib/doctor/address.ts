import type { Code } from "../core/codes/index.ts";
import { HlxError } from "../core/error.ts";
import { LEADER_PATH } from "../nomad/api/agent.ts";
import { garbled } from "../nomad/failure.ts";
import { type Check, ok } from "./check.ts";
import { ssh } from "./ssh.ts";

/** With these something did answer at the address, and a later check says what is wrong. */
const ANSWERED = new Set<Code>([
  "tls",
  "tls-ca",
  "tls-name",
  "tls-client",
  "no-leader",
  "unknown-region",
  "refused",
  "permission-denied",
]);

export const address: Check = {
  id: "address",
  title: "Address",
  after: ssh,
  async run(context) {
    const { settings } = (await context.cluster()).client;
    try {
      if (typeof (await context.leader()) !== "string") throw garbled(`GET ${LEADER_PATH}`);
    } catch (error) {
      if (!(error instanceof HlxError) || !ANSWERED.has(error.code)) throw error;
    }
    return ok(`${settings.address} answers.`);
  },
};
