// The planner and the executor, called directly. The objects are toys in memory; Nomad only stores the ledger.
import { describe, expect, test } from "bun:test";
import { HlxError } from "../../lib/core/error.ts";
import { type ExecuteOptions, execute } from "../../lib/engine/execute.ts";
import type { PlanOptions } from "../../lib/engine/plan.ts";
import { makePlan } from "../../lib/engine/planner.ts";
import { readConfig } from "../../lib/folder/config.ts";
import { Folder } from "../../lib/folder/folder.ts";
import { loadFiles } from "../../lib/folder/load.ts";
import { MemoryTree } from "../../lib/folder/tree/memory.ts";
import { Ledger } from "../../lib/ledger/ledger.ts";
import { Client } from "../../lib/nomad/client.ts";
import { Cluster } from "../../lib/nomad/cluster.ts";
import { readSettings } from "../../lib/nomad/settings.ts";
import { useCluster } from "../support/cluster.ts";
import { refuse, type ToySpec, toyKind } from "../support/toy-kind.ts";

const nomad = useCluster({ client: false });
let projects = 0;

type Toys = Record<string, ToySpec>;

/** A project of its own. Addresses are shared by all projects, so each erases its ledger when its test ends. */
function toyProject() {
  const toy = toyKind();
  const name = `toys-${++projects}`;
  const client = new Client(readSettings({ NOMAD_ADDR: nomad.address, NOMAD_TOKEN: nomad.token }));
  const openLedger = () => Ledger.open(client, { project: name, namespace: "default" });

  async function prepare(toys: Toys, options: PlanOptions) {
    const files = Object.entries(toys).map(([toy, spec]) => [`/${name}/${toy}.toy.json`, JSON.stringify(spec)]);
    const tree = new MemoryTree({ [`/${name}/hlx.hcl`]: `name = "${name}"\n`, ...Object.fromEntries(files) });
    const folder = new Folder(loadFiles(readConfig(`/${name}`, {}, tree), [toy.kind], {}, {}), {}, {});
    const ledger = await openLedger();
    const cluster = new Cluster(client);
    const plan = await makePlan({ folder, cluster, ledger, kinds: [toy.kind], options, review: async () => [] });
    return { plan, ledger, masker: folder.masker };
  }

  return {
    ...toy,
    /** What Nomad holds at this moment, and so what the next run would find after a crash. */
    savedEntry: async (toy: string) => (await openLedger()).get(`toy/${toy}`),
    async plan(toys: Toys, options: PlanOptions = {}) {
      const { plan } = await prepare(toys, options);
      return { ...plan, summary: plan.changes.map(({ action, address }) => `${action} ${address}`) };
    },
    async apply(toys: Toys, options: Partial<ExecuteOptions> = {}) {
      const { plan, ledger, masker } = await prepare(toys, { allowMassPurge: true });
      toy.log.length = 0;
      const defaults = { parallelism: 8, timeoutMs: 60_000, detach: false, signal: new AbortController().signal };
      const outcome = await execute(plan, { ...defaults, emit: () => undefined, ledger, masker, ...options });
      const ends = Object.fromEntries(outcome.results.map(({ address, type }) => [address.slice("toy/".length), type]));
      return { ...outcome, ends };
    },
    [Symbol.asyncDispose]: async () => (await openLedger()).erase(),
  };
}

/** Against the alphabet, so that no order by name passes: `a` needs `b`, which needs `c`. */
const CHAIN: Toys = { a: { needs: ["b"] }, b: { needs: ["c"] }, c: {} };

describe("the planner", () => {
  test("puts each change after what it depends on, and writes nothing", async () => {
    await using toys = toyProject();
    const plan = await toys.plan(CHAIN);
    expect(plan.summary).toEqual(["create toy/c", "create toy/b", "create toy/a"]);
    expect(plan.changes.map(({ dependsOn }) => dependsOn)).toEqual([[], ["toy/c"], ["toy/b"]]);
    expect(toys.log).toEqual([]);
    expect(await toys.savedEntry("a")).toBeUndefined();
  });

  test("keeps the order through an object that does not change", async () => {
    await using toys = toyProject();
    await toys.apply(CHAIN);
    expect((await toys.plan(CHAIN)).steps).toEqual([]);
    const plan = await toys.plan({ ...CHAIN, a: { needs: ["b"], value: "new" }, c: { value: "new" } });
    expect(plan.changes).toMatchObject([{ address: "toy/c" }, { address: "toy/a", dependsOn: ["toy/c"] }]);
  });

  test("tells an edit from drift, adopts what matches, and leaves alone what it does not own", async () => {
    await using toys = toyProject();
    await toys.apply({ edited: {}, drifted: {} });
    toys.stored.set("toy/drifted", { index: 100, value: "by hand" });
    toys.stored.set("toy/found", { index: 101, value: undefined });
    toys.stored.set("toy/foreign", { index: 102, value: undefined });
    const { changes } = await toys.plan({ edited: { value: "new" }, drifted: {}, found: {} });
    expect(changes.map(({ address, action, cause }) => `${address} ${action} ${cause}`).sort()).toEqual([
      "toy/drifted update drift",
      "toy/edited update file",
      "toy/found adopt file",
    ]);
  });

  test("brings along the dependencies of a target, and nothing else", async () => {
    await using toys = toyProject();
    expect((await toys.plan(CHAIN, { targets: ["toy/b"] })).summary).toEqual(["create toy/c", "create toy/b"]);
  });
});

describe("the executor", () => {
  test("starts a step once its dependencies are done, and independent steps together", async () => {
    await using toys = toyProject();
    // `c` cannot end until `free` has started, so one step at a time would hang.
    const freeStarted = Promise.withResolvers<void>();
    toys.before["write free"] = freeStarted.resolve;
    toys.before["write c"] = () => freeStarted.promise.then(() => Bun.sleep(5));
    expect((await toys.apply({ ...CHAIN, free: {} })).ok).toBe(true);
    expect(toys.log).toEqual(["write free", "write c", "write b", "write a"]);
  });

  test("holds back only the dependants of a failure, and owns none of them", async () => {
    await using toys = toyProject();
    toys.before["write c"] = refuse;
    const { ok, ends, results } = await toys.apply({ ...CHAIN, free: {} });
    expect([ok, ends]).toEqual([false, { c: "failed", b: "held", a: "held", free: "done" }]);
    expect(results).toContainEqual(expect.objectContaining({ address: "toy/b", message: "toy/c failed" }));
    expect(toys.log).toEqual(["write free"]);
    for (const name of ["a", "b", "c"]) expect(await toys.savedEntry(name)).toBeUndefined();

    delete toys.before["write c"];
    expect((await toys.apply({ ...CHAIN, free: {} })).ends).toEqual({ c: "done", b: "done", a: "done" });
  });

  test("purges after every write, against the order of creation", async () => {
    await using toys = toyProject();
    await toys.apply({ kept: {}, x: {}, y: { needs: ["x"] }, z: { needs: ["y"] } });
    toys.before["write kept"] = () => Bun.sleep(5);
    toys.before["purge z"] = () => Bun.sleep(5);
    await toys.apply({ kept: { value: "new" } });
    expect(toys.log).toEqual(["write kept", "purge z", "purge y", "purge x"]);
    expect(await toys.savedEntry("x")).toBeUndefined();
  });

  test("keeps what a failed purge depends on, and still owns both", async () => {
    await using toys = toyProject();
    await toys.apply({ ...CHAIN, kept: {} });
    toys.before["purge b"] = refuse;
    expect((await toys.apply({ kept: {} })).ends).toEqual({ a: "done", b: "failed", c: "held" });
    expect([...toys.stored.keys()].sort()).toEqual(["toy/b", "toy/c", "toy/kept"]);
    for (const name of ["b", "c"]) expect(await toys.savedEntry(name)).toBeDefined();
  });

  test("saves its intent before a write, with no digest until the write has happened", async () => {
    await using toys = toyProject();
    let atWrite: unknown;
    toys.before["write a"] = async () => {
      atWrite = await toys.savedEntry("a");
    };
    await toys.apply({ a: {} });
    expect(atWrite).toMatchObject({ file: "a.toy.json", digest: "", index: 0, memo: "writing" });
    expect(await toys.savedEntry("a")).toMatchObject({ digest: expect.stringMatching(/./), index: 1, memo: "written" });
  });

  test("runs a follow-up after every write and before the purges, with its own write saved", async () => {
    await using toys = toyProject();
    await toys.apply({ old: {} });
    let atFollowUp: unknown;
    toys.before["follow up b"] = async () => {
      atFollowUp = await toys.savedEntry("b");
    };
    toys.before["write a"] = () => Bun.sleep(50);
    const { results } = await toys.apply({ a: { needs: ["b"] }, b: { followUp: true } });
    expect(toys.log).toEqual(["write b", "write a", "follow up b", "purge old"]);
    expect(results.map(({ address }) => address)).toEqual(["toy/b", "toy/a", "toy/old"]);
    expect(atFollowUp).toMatchObject({ memo: "written" });
    expect(await toys.savedEntry("b")).toMatchObject({ memo: "followed up" });
  });

  test("skips the follow-up of a failed write, and reports a failed follow-up in its write's place", async () => {
    await using toys = toyProject();
    toys.before["write a"] = refuse;
    toys.before["follow up b"] = refuse;
    expect((await toys.apply({ a: { followUp: true }, b: { followUp: true } })).ends).toEqual({
      a: "failed",
      b: "failed",
    });
    expect(toys.log).toEqual(["write b"]);
    expect(await toys.savedEntry("b")).toMatchObject({ memo: "written" });
  });

  test("when cancelled, finishes and records the write under way, and starts nothing more", async () => {
    await using toys = toyProject();
    await toys.apply({ old: {} });
    const [cancel, reason] = [new AbortController(), new HlxError("interrupted", "Interrupted.")];
    toys.before["write c"] = () => cancel.abort(reason);
    const { ends, stopped } = await toys.apply(CHAIN, { signal: cancel.signal });
    expect(ends).toEqual({ c: "done", b: "held", a: "held", old: "held" });
    expect(stopped).toBe(reason);
    expect(toys.log).toEqual(["write c"]);
    expect((await toys.plan(CHAIN)).summary).toEqual(["create toy/b", "create toy/a", "purge toy/old"]);
  });

  test("when cancelled during a wait, leaves the next run to wait for that object", async () => {
    await using toys = toyProject();
    const cancel = new AbortController();
    const emit = ({ type }) => type === "waiting" && cancel.abort(new HlxError("interrupted", "Interrupted."));
    const { results } = await toys.apply({ a: { hangs: true } }, { signal: cancel.signal, emit });
    expect(results).toMatchObject([{ type: "held", written: true }]);
    expect(await toys.plan({ a: { hangs: true } })).toMatchObject({ summary: [], steps: [{ type: "health" }] });
  });

  test("stops the whole run at a bug in a kind", async () => {
    await using toys = toyProject();
    const bug = new TypeError("a bug");
    toys.before["write a"] = () => Promise.reject(bug);
    const { results, stopped } = await toys.apply({ a: {}, b: {} }, { parallelism: 1 });
    expect(results).toMatchObject([{ type: "failed", code: "internal" }, { type: "held" }]);
    expect(stopped).toBe(bug);
    expect(toys.log).toEqual([]);
  });
});
