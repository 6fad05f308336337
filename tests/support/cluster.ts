import { afterAll, beforeAll } from "bun:test";
import { type Cluster, type ClusterOptions, startCluster } from "./start-cluster.ts";

export { atLeast, type Cluster, type ClusterOptions, NOMAD_VERSION, startCluster } from "./start-cluster.ts";
export { until } from "./until.ts";

/** One cluster for the enclosing file or `describe`. The object is empty until the first test runs. */
export function useCluster(options: ClusterOptions = {}) {
  const cluster = {} as Cluster;
  beforeAll(async () => {
    Object.defineProperties(cluster, Object.getOwnPropertyDescriptors(await startCluster(options)));
  }, 300_000);
  afterAll(() => cluster.stop?.(), 60_000);
  return cluster;
}
