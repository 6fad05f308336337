import { codeOf } from "../core/error.ts";
import { LEADER_PATH } from "../nomad/api/agent.ts";
import { garbled } from "../nomad/failure.ts";
import { type Check, ok } from "./check.ts";
import { ssh } from "./ssh.ts";

export const address: Check = {
  id: "address",
  title: "Address",
  after: ssh,
  async run(context) {
    const { settings } = (await context.cluster()).client;
    try {
      if (typeof (await context.leader()) !== "string") throw garbled(`GET ${LEADER_PATH}`);
    } catch (error) {
      // With these something did answer, and later checks say what is wrong.
      if (!/^(tls.*|no-leader|unknown-region|refused|permission-denied)$/.test(codeOf(error) ?? "")) throw error;
    }
    return ok(`${settings.address} answers.`);
  },
};
