import { type Check, failed, ok } from "./check.ts";
import { tls } from "./tls.ts";

export const leader: Check = {
  id: "leader",
  title: "Leader",
  after: tls,
  async run(context) {
    const address = await context.leader();
    if (address) return ok(`${address} leads the cluster.`);
    const fix = "Most of the servers must be up and reach each other. Check their logs, and `nomad server members`.";
    return failed("no-leader", "The cluster has no leader.", fix);
  },
};
