import { beforeAll, expect, test } from "bun:test";
import { gzipSync } from "node:zlib";
import { deleteLedger, ledgerPaths } from "../support/acl.ts";
import { useCluster } from "../support/cluster.ts";
import { MANY_RUNS } from "../support/csi-volumes.ts";
import { ALL_OBJECTS, addStandingMethods, DESTROY, type Estate, estate, SUBMIT } from "../support/estate.ts";
import { isWrite, through } from "../support/fault-points.ts";
import { variable } from "../support/jobs.ts";

const cluster = useCluster({ serverConfig: MANY_RUNS });
beforeAll(() => addStandingMethods(cluster));

type Items = Record<string, string>;

async function applied(app = estate(cluster)) {
  await app.must(SUBMIT);
  return app;
}

const drop = ({ name }: Estate, part: string) => cluster.api("DELETE", `/v1/var/hlx/${name}/${part}`);

async function edit({ name }: Estate, part: string, change: (items: Items) => Items) {
  const path = `/v1/var/hlx/${name}/${part}`;
  const { Items } = await cluster.get(path);
  await cluster.api("PUT", path, { Items: { ...Items, ...change(Items) } });
}

/** Runs a command, and gives the paths that it wrote, the lock's aside. */
function watched(app: Estate, args: string[]) {
  return through(cluster, undefined, async (proxy) => ({
    ...(await app.run(args, { cluster: proxy })),
    writes: proxy.requests.flatMap((request) =>
      isWrite(request) && !request.path.endsWith("/lock") ? request.path : [],
    ),
  }));
}

async function expectRefused(app: Estate, commands: string[][], ...words: string[]) {
  for (const args of commands) {
    const { code, stderr, writes } = await watched(app, args);
    for (const word of words) expect(stderr.replace(/\s+/g, " ")).toContain(word);
    expect({ code, writes }).toEqual({ code: 1, writes: [] });
  }
}

/** Apply writes only the ledger, so nothing restarts and no token is made. */
async function expectRebuilt(app: Estate) {
  const { code, output, writes } = await watched(app, SUBMIT);
  expect(code, output).toBe(0);
  expect(writes.filter((path) => !path.startsWith("/v1/var/hlx/"))).toEqual([]);
  expect(await app.changes("--full")).toEqual([]);
}

const flipped = (data: string) =>
  Buffer.from(data, "base64")
    .map((byte, at) => (at === 60 ? byte ^ 1 : byte))
    .toBase64();

const DAMAGE: [string, (app: Estate) => Promise<unknown>, string][] = [
  ["a missing shard", (app) => drop(app, "shard/0"), "shard/0 is missing"],
  ["a missing head", (app) => drop(app, "head"), "head is missing"],
  ["a corrupt head", (app) => edit(app, "head", () => ({ shards: "many" })), "head is corrupt"],
  ["a head that counts too many shards", (app) => edit(app, "head", () => ({ shards: "2" })), "shard/1 is missing"],
  ["one flipped bit", (app) => edit(app, "shard/0", ({ data }) => ({ data: flipped(data) })), "shard/0 is corrupt"],
  ["a cut shard", (app) => edit(app, "shard/0", ({ data }) => ({ data: data.slice(0, -12) })), "shard/0 is corrupt"],
  ...[{ "job/default/a": 1 }, { "job/default/a": { file: "a", digest: "", index: 0, after: 7 } }].map(
    (entries): (typeof DAMAGE)[number] => [
      `a shard that holds ${JSON.stringify(entries)}`,
      (app) => edit(app, "shard/0", () => ({ data: gzipSync(JSON.stringify(entries)).toString("base64") })),
      "shard/0 is corrupt",
    ],
  ),
];

test.concurrent.each(DAMAGE)(
  "%s stops every run, until repair-ledger and apply mend it",
  async (_what, damage, words) => {
    const app = await applied();
    await damage(app);
    const job = app.read("job.nomad.hcl");
    app.remove("job.nomad.hcl");
    await expectRefused(app, [["plan"], SUBMIT, DESTROY, ["reconcile"]], words, "hlx repair-ledger");

    app.write("job.nomad.hcl", job);
    expect((await app.must(["repair-ledger"])).stdout.replace(/\s+/g, " ")).toContain(words);
    await expectRebuilt(app);
    expect(await app.objects()).toEqual(ALL_OBJECTS);
    await app.expectDestroyed();
  },
);

test.concurrent.each(["head", "shard/0"])("a %s of a newer format is neither used nor repaired", async (part) => {
  const app = await applied();
  await edit(app, part, () => ({ format: "2" }));
  app.remove("job.nomad.hcl");
  await expectRefused(app, [["plan"], SUBMIT, DESTROY, ["repair-ledger"], ["forget", "*"]], "format 2", "Upgrade hlx");
});

test.concurrent("a wholly lost ledger is rebuilt by adoption, and nothing restarts", async () => {
  const app = await applied();
  await deleteLedger(cluster, app.name);
  expect((await app.changes()).map((line) => line.split(" ")[0])).toEqual(ALL_OBJECTS.map(() => "adopt"));
  await expectRebuilt(app);
  await app.expectDestroyed();
});

test.concurrent("repair keeps the sound shards, and what was only in the lost one stays in the cluster", async () => {
  const files = (name: string) =>
    Object.fromEntries(Array.from({ length: 160 }, (_, at) => [`${at}.nv.hcl`, variable(`${name}/${at}`, { a: "1" })]));
  const app = await applied(estate(cluster, files));
  expect(await ledgerPaths(cluster, app.name)).toContain(`hlx/${app.name}/shard/1`);
  await drop(app, "shard/1");
  await app.must(["repair-ledger"]);
  const lost = (await app.plan()).changes;
  expect(lost.map(({ action }) => action)).toEqual(Array(10).fill("adopt"));

  app.remove(lost[0].file);
  await expectRebuilt(app);
  await app.must(DESTROY);
  expect(await app.remains()).toHaveLength(1);
});

test.concurrent("a corrupt history stops nothing", async () => {
  const app = await applied();
  await edit(app, "history", () => ({ data: "garbage" }));
  app.revise();
  await app.must(SUBMIT);
  expect((await app.must(["history"])).stdout).toContain("apply");
  await app.expectDestroyed();
});

test.concurrent("another project's damaged ledger is a warning", async () => {
  const neighbour = await applied(estate(cluster, (name) => ({ "a.nv.hcl": variable(name, { a: "1" }) })));
  await drop(neighbour, "shard/0");
  const { output } = await estate(cluster).must(SUBMIT);
  expect(output).toContain(`What project ${neighbour.name} owns could not be checked`);
});
