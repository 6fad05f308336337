import { test } from "bun:test";
import { useCluster } from "../support/cluster.ts";
import { playPurgeEpisode } from "../support/model/purges.ts";
import { testSeeds } from "../support/model/seeds.ts";

const cluster = useCluster({ client: true, serverConfig: "limits { http_max_conns_per_client = 0 }" });

testSeeds(
  "nothing in use or not meant to go is purged",
  [1, 2, 3, 4],
  (seed) => playPurgeEpisode(cluster, seed),
  test.concurrent,
);
