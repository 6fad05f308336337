import { expect, test } from "bun:test";
import { block } from "../support/acl.ts";
import { useCluster } from "../support/cluster.ts";
import { project } from "../support/project.ts";

const cluster = useCluster({ version: "1.11.3" });

function pool(ttl: string): string {
  return block('node_pool "edge"', { node_identity_ttl: ttl });
}

test("an edit of minutes to an identity TTL of days is applied", async () => {
  const app = project(cluster, { "pool.hcl": pool("72h") });
  await app.submit();
  app.write("pool.hcl", pool("72h30m"));
  await app.submit();
  expect((await cluster.get("/v1/node/pool/edge")).NodeIdentityTTL).toBe(72.5 * 3600 * 1e9);
});
