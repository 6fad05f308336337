import { expect, test } from "bun:test";
import type { Entry } from "../../lib/ledger/entry.ts";
import { Ledger } from "../../lib/ledger/ledger.ts";
import { Client } from "../../lib/nomad/client.ts";
import { readSettings } from "../../lib/nomad/settings.ts";
import { useCluster } from "../support/cluster.ts";
import { periodic } from "../support/jobs.ts";
import { project } from "../support/project.ts";
import { seeded } from "../support/seeded.ts";

const cluster = useCluster();

const connect = () => new Client(readSettings(cluster.env));
const open = (name: string, client = connect()) => Ledger.open(client, { project: name, namespace: "default" });

/** Its digest does not compress, so its length decides how soon a shard is full. */
function entry(below: (bound: number) => number, length: number): Entry {
  return { file: "a.hcl", index: 1, digest: Array.from({ length }, () => below(36).toString(36)).join("") };
}

test("a ledger reads back as it was saved while its entries come, grow and go", async () => {
  const below = seeded(4);
  const model = new Map<string, Entry>();
  for (let round = 1; round <= 8; round++) {
    const ledger = await open("grows");
    for (let change = 0; change < 400; change++) {
      const address = `job/default/${below(1000)}`;
      const next = below(5) > 0 ? entry(below, 60 * round) : undefined;
      ledger.set(address, next);
      if (next) model.set(address, next);
      else model.delete(address);
    }
    await ledger.save();
    expect(new Map((await open("grows")).entries())).toEqual(model);
  }
  expect((await cluster.get("/v1/vars?prefix=hlx/grows/shard")).length).toBeGreaterThan(1000 / 150);
});

test("a crash between any two writes of a split loses no entry", async () => {
  const addresses = Array.from({ length: 140 }, (_, at) => `job/default/${at}`);
  let allowed = 0;
  for (let crashed = true; crashed; allowed++) {
    const [below, client, name] = [seeded(5), connect(), `split-${allowed}`];
    const ledger = await open(name, client);
    for (const address of addresses) ledger.set(address, entry(below, 10));
    await ledger.save();
    for (const address of addresses) ledger.set(address, entry(below, 400));
    let left = allowed;
    client.writeGate = async () => {
      if (left-- <= 0) throw new Error("crash");
    };
    crashed = await ledger.save().then(
      () => false,
      () => true,
    );
    expect((await open(name)).size).toBe(addresses.length);
  }
  expect(allowed).toBeGreaterThan(4);
});

test("of two writers, the second is refused", async () => {
  const [first, second] = [await open("raced"), await open("raced")];
  first.set("job/default/a", entry(seeded(6), 10));
  second.set("job/default/b", entry(seeded(7), 10));
  await first.save();
  await expect(second.save()).rejects.toMatchObject({ code: "ledger-conflict" });
});

test("a lost shard stops every run until it is repaired, and its objects are then adopted again", async () => {
  const app = project(cluster, { "a.nomad.hcl": periodic("kept") });
  await app.submit();
  await cluster.api("DELETE", `/v1/var/hlx/${app.name}/shard/0`);
  expect(await app.run(["plan"])).toMatchObject({ code: 1, stderr: expect.stringContaining("shard/0 is missing") });
  await app.must(["repair-ledger"]);
  expect(await app.changes()).toEqual(["adopt job/default/kept"]);
});
