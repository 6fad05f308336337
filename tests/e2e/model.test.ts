import { afterAll, beforeAll, test } from "bun:test";
import { atLeast, useCluster } from "../support/cluster.ts";
import { MANY_RUNS, runPlugin } from "../support/csi-volumes.ts";
import { keyHolder } from "../support/encrypt.ts";
import { folder } from "../support/folder.ts";
import { playEpisode } from "../support/model/episode.ts";
import { KINDS, type KindName } from "../support/model/model.ts";
import type { Stage } from "../support/model/world.ts";
import { startProxy } from "../support/proxy.ts";

/** scripts/soak.ts sets these. */
const SOAK_SEED = process.env.HLX_SOAK_SEED;
const SOAK_MS = Number(process.env.HLX_SOAK_MINUTES ?? 0) * 60_000;
const SEEDS = [1, 2];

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

if (SOAK_SEED === undefined) {
  test.each(SEEDS)("every promise holds through the random steps of seed %d", async (seed) => {
    await playEpisode(stage, seed);
  });
} else {
  const soak = async () => {
    const deadline = Date.now() + SOAK_MS;
    let seed = Number(SOAK_SEED);
    let steps = 0;
    do {
      steps += await playEpisode(stage, seed);
      console.log(`Seeds ${SOAK_SEED} to ${seed++} passed: ${steps} steps`);
    } while (Date.now() < deadline);
  };
  test("every promise holds through one seed after another", soak, SOAK_MS + 600_000);
}
