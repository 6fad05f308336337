import { afterAll, beforeAll } from "bun:test";
import { atLeast, useCluster } from "../support/cluster.ts";
import { MANY_RUNS, runPlugin } from "../support/csi-volumes.ts";
import { keyHolder } from "../support/encrypt.ts";
import { folder } from "../support/folder.ts";
import { playEpisode } from "../support/model/episode.ts";
import { KINDS, type KindName } from "../support/model/model.ts";
import { testSeeds } from "../support/model/seeds.ts";
import type { Stage } from "../support/model/world.ts";
import { startProxy } from "../support/proxy.ts";

/** Before 1.6.3 a CSI volume cannot be edited without calling its plugin again, which the model does not follow. */
const SINCE: Partial<Record<KindName, string>> = {
  acl_auth_method: "1.5",
  acl_binding_rule: "1.5",
  node_pool: "1.6",
  csi_volume: "1.6.3",
  host_volume: "1.10",
};
const kinds = KINDS.filter((kind) => atLeast(SINCE[kind] ?? "1.4"));

const cluster = useCluster({ client: kinds.includes("csi_volume"), serverConfig: MANY_RUNS });
let stage: Stage;

beforeAll(async () => {
  stage = { cluster, kinds, pluginRoot: folder().dir, proxy: await startProxy(cluster), keys: await keyHolder() };
  if (kinds.includes("csi_volume")) await runPlugin(cluster, { root: stage.pluginRoot });
}, 240_000);
afterAll(() => stage?.proxy.stop());

testSeeds("every promise holds", [1, 2], (seed) => playEpisode(stage, seed));
