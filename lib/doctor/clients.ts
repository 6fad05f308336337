import { count, listOf } from "../core/words.ts";
import { listNodes, type NodeStub } from "../nomad/api/nodes.ts";
import { type Check, type Outcome, orElse, warning } from "./check.ts";
import { type DoctorContext, Unavailable } from "./context.ts";
import { token } from "./token.ts";

export interface ClientNode extends NodeStub {
  NodePool?: string;
  SchedulingEligibility: string;
}

export async function nodesOf(context: DoctorContext): Promise<ClientNode[]> {
  const nodes = await listNodes(await context.cluster());
  if (!nodes) throw new Unavailable('the token lacks node { policy = "read" }.');
  return nodes as ClientNode[];
}

export function namesOf(nodes: NodeStub[]): string {
  return listOf(nodes.map(({ Name }) => Name).sort());
}

export const clients: Check = {
  id: "clients",
  title: "Clients",
  after: token,
  async run(context) {
    const nodes = await nodesOf(context);
    if (nodes.length === 0)
      return warning("no-clients", "The cluster has none, so no job can run.", "Start a Nomad client.");
    const down = nodes.filter(({ Status }) => Status !== "ready");
    const ineligible = nodes.filter((node) => node.Status === "ready" && node.SchedulingEligibility !== "eligible");
    const problems: Outcome[] = [];
    if (down.length > 0) {
      problems.push(warning("client-down", `Not ready: ${namesOf(down)}.`, "Check the Nomad agent there."));
    }
    if (ineligible.length > 0) {
      const fix = "After a drain, run `nomad node eligibility -enable NODE_ID`.";
      problems.push(warning("client-ineligible", `Taking no new work: ${namesOf(ineligible)}.`, fix));
    }
    return orElse(problems, `${count(nodes.length, "client")} ready.`);
  },
};
