import type { Client } from "../client.ts";
import type { Deployment } from "./jobs.ts";

/** Promotes the canaries of every group. Nomad refuses while one is not healthy. */
export function promoteDeployment(client: Client, deployment: Deployment): Promise<void> {
  return steer(client, "promote", deployment, { All: true });
}

/** Nomad stops its canaries, and reverts the job if a group has `auto_revert`. */
export function failDeployment(client: Client, deployment: Deployment): Promise<void> {
  return steer(client, "fail", deployment, {});
}

async function steer(client: Client, verb: string, { ID, Namespace }: Deployment, more: object): Promise<void> {
  await client.write({
    method: "POST",
    path: `/v1/deployment/${verb}/${ID}`,
    query: { namespace: Namespace },
    body: { DeploymentID: ID, ...more },
    repeatable: false,
  });
}
