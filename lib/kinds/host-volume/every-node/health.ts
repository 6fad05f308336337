import { type Address, scopeOf } from "../../../core/address.ts";
import { count } from "../../../core/words.ts";
import type { Verdict } from "../../../engine/wait.ts";
import { isUp, listNodesAfresh } from "../../../nomad/api/nodes.ts";
import { listHostVolumesIn } from "../../../nomad/api/volumes.ts";
import type { Client } from "../../../nomad/client.ts";
import { assessHealth } from "../live.ts";
import { namesakesOf } from "./survey.ts";

/** Only the nodes that are up count. A copy that is missing is drift, which the comparison finds. */
export async function assessEveryNode(address: Address, client: Client): Promise<Verdict> {
  const [all, nodes] = await Promise.all([
    listHostVolumesIn(client, scopeOf(address).namespace),
    listNodesAfresh(client),
  ]);
  const up = new Set(nodes.filter(isUp).map(({ ID }) => ID));
  const verdicts = namesakesOf(address, all)
    .filter(({ NodeID }) => up.has(NodeID))
    .map(assessHealth);
  const trouble = verdicts.find(({ state }) => state !== "ready");
  return trouble ?? { state: "ready", reason: `on ${count(verdicts.length, "node")}` };
}
