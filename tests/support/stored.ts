import type { Cluster } from "./start-cluster.ts";

/** All that a project's ledger holds, unpacked. */
export async function ledgerText(cluster: Cluster, project: string): Promise<string> {
  let text = "";
  for (const { Path } of await cluster.get(`/v1/vars?prefix=hlx/${project}/`)) {
    const { Items } = await cluster.get(`/v1/var/${Path}`);
    text += JSON.stringify({ ...Items, data: "" });
    if (Items?.data) text += Buffer.from(Bun.gunzipSync(Buffer.from(Items.data, "base64")));
  }
  return text;
}

/** The policy of a pull request's token: it reads jobs and the ledger, and may not ask Nomad's planner. */
export const READ_ONLY_POLICY = `namespace "*" {
  policy = "read"
  variables {
    path "*" { capabilities = ["list"] }
    path "hlx/*" { capabilities = ["list", "read"] }
  }
}`;
