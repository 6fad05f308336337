import { beforeEach, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { block, policy } from "../support/acl.ts";
import { atLeast, useCluster } from "../support/cluster.ts";
import { nodePool, service, variable } from "../support/jobs.ts";
import { project } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";
import { release } from "../support/releases.ts";

const cluster = useCluster();
const PATH = "/v1/operator/scheduler/configuration";
const ADDRESS = "scheduler_config/default";
const FILE = "scheduler.hcl";
const APPLY = ["apply", "--yes"];

const config = (values: Record<string, unknown>, more = "") => block("scheduler_config", values, more);
const SPREAD = config({ scheduler_algorithm: "spread" });
const live = async () => (await cluster.get(PATH)).SchedulerConfig;
const setByHand = async (fields: object) => cluster.api("PUT", PATH, { ...(await live()), ...fields });

beforeEach(async () => {
  await cluster.api("PUT", PATH, { SchedulerAlgorithm: "binpack", PreemptionConfig: { SystemSchedulerEnabled: true } });
  for (const { Path } of await cluster.get("/v1/vars")) await cluster.api("DELETE", `/v1/var/${Path}`);
});

test("it sets the keys that it has, repairs only those, and is forgotten with its file", async () => {
  await setByHand({ MemoryOversubscriptionEnabled: true });
  const preemption = block("preemption_config", { system_scheduler_enabled: false });
  const app = project(cluster, {
    [FILE]: config({ scheduler_algorithm: "spread" }, preemption),
    "web.nomad.hcl": service("web"),
  });
  const [first, second] = (await app.plan()).changes;
  expect([first.address, second.depends_on]).toEqual([ADDRESS, [ADDRESS]]);
  expect((await app.submit()).output).toContain('system_scheduler_enabled: "true" => "false"');
  const applied = { SchedulerAlgorithm: "spread", PreemptionConfig: { SystemSchedulerEnabled: false } };
  expect(await live()).toMatchObject({ ...applied, MemoryOversubscriptionEnabled: true });

  await setByHand({ MemoryOversubscriptionEnabled: false });
  expect(await app.changes()).toEqual([]);
  await setByHand({ SchedulerAlgorithm: "binpack" });
  expect(await app.changes()).toEqual([`update ${ADDRESS} (drift)`]);
  await app.submit();

  app.remove(FILE);
  expect(await app.changes()).toEqual([`forget ${ADDRESS}`]);
  await app.submit();
  expect(await app.changes()).toEqual([]);
  expect(await live()).toMatchObject({ ...applied, MemoryOversubscriptionEnabled: false });
});

test("it may share a file with ACL blocks", async () => {
  const app = project(cluster, { "all.hcl": policy("reader") + SPREAD });
  expect((await app.changes()).sort()).toEqual(["create acl_policy/reader", `update ${ADDRESS}`]);
});

test.if(atLeast("1.6"))("it may share a file with a pool, and a pool's or an agent's block is not it", async () => {
  const app = project(cluster, {
    "inner.hcl": `node_pool "inner" {\n${SPREAD}}\n`,
    "agent.hcl": `server {\ndefault_${SPREAD}}\n`,
  });
  expect(await app.changes()).toEqual(["create node_pool/inner"]);
  app.write("both.hcl", nodePool("edge") + SPREAD);
  expect((await app.changes()).sort()).toEqual([
    "create node_pool/edge",
    "create node_pool/inner",
    `update ${ADDRESS}`,
  ]);
});

test.each([
  [config({ scheduler_algorithm: "spred" }), 'Did you mean "spread"'],
  [config({ memory_oversubscription: true }), 'Unknown key "memory_oversubscription"'],
  [config({}, block("preemption_config", { batch_scheduler_enabled: "yes" })), "must be true or false"],
  [config({ node_limit_for_feasibility_checks: -1 }), "must be a whole number"],
  ['scheduler_config "mine" {}\n', "takes no name"],
  [SPREAD + SPREAD, "this is a second"],
  [`name = "apps"\n${SPREAD}`, '"name" does not belong'],
])("a bad block is an error with its line: %#", async (text, message) => {
  const { code, output } = await project(cluster, { [FILE]: text }).run(["validate"]);
  expect(code).toBe(1);
  expect(output).toContain(message);
  expect(output).toMatch(/scheduler\.hcl:\d/);
});

test("a key that this Nomad lacks is an error, and one that it has is set", async () => {
  const app = project(cluster, { [FILE]: config({ node_limit_for_feasibility_checks: 7 }) });
  const { output } = await app.run(APPLY);
  const { NodeLimitForFeasibilityChecks: limit } = await live();
  if (limit === undefined) expect(output).toContain("has no node_limit_for_feasibility_checks");
  else expect(limit).toBe(7);
});

test("a lost reply is no failure, and a write that races another overwrites nothing", async () => {
  const proxy = await startProxy(cluster);
  const app = project(proxy, { [FILE]: SPREAD });
  const onFirstWrite = (fault) => {
    let writes = 0;
    proxy.fault = ({ method, path }) => (method === "PUT" && path === PATH && writes++ === 0 ? fault : undefined);
  };
  onFirstWrite({ before: () => setByHand({ MemoryOversubscriptionEnabled: true }) });
  expect((await app.run(APPLY)).output).toContain("changed in the cluster after the plan was made");
  onFirstWrite("lose-reply");
  await app.apply();
  expect(await live()).toMatchObject({ SchedulerAlgorithm: "spread", MemoryOversubscriptionEnabled: true });
  await proxy.stop();
});

test("--atomic puts back what it changed, and keeps what someone else set meanwhile", async () => {
  const proxy = await startProxy(cluster);
  const app = project(proxy, {
    [FILE]: SPREAD,
    "last.nv.hcl": variable("last", { a: "1" }),
    "hlx.hcl": block('resource "variable/*"', { depends_on: [ADDRESS] }),
  });
  proxy.fault = async ({ method, path }) => {
    if (method !== "PUT" || path !== "/v1/var/last") return undefined;
    await setByHand({ MemoryOversubscriptionEnabled: true });
    return { status: 400, body: "no" };
  };
  expect((await app.run([...APPLY, "--atomic"])).output).toContain(`${ADDRESS} restored`);
  expect(await live()).toMatchObject({ SchedulerAlgorithm: "binpack", MemoryOversubscriptionEnabled: true });
  await proxy.stop();
});

test("a rollback takes back an edited key and an added one, and can itself be rolled back", async () => {
  const app = project(cluster);
  await release(app, { [FILE]: SPREAD });
  await release(app, { [FILE]: config({ scheduler_algorithm: "binpack", memory_oversubscription_enabled: true }) });
  await app.must(["rollback", "--yes"]);
  await app.must(["reconcile"]);
  expect(await live()).toMatchObject({ SchedulerAlgorithm: "spread", MemoryOversubscriptionEnabled: false });
  await app.must(["rollback", "--yes"]);
  expect(await live()).toMatchObject({ SchedulerAlgorithm: "binpack", MemoryOversubscriptionEnabled: true });
});

test("import writes it once it differs from the defaults, or on request", async () => {
  const asked = project(cluster);
  expect((await asked.must(["import", "."])).stdout).not.toContain("scheduler");
  expect((await asked.must(["import", ".", "--target", ADDRESS])).stdout).toContain("1 scheduler configuration");

  await setByHand({ PreemptionConfig: { BatchSchedulerEnabled: true }, RejectJobRegistration: true });
  const app = project(cluster);
  expect((await app.must(["import", "."])).stdout).toContain("reject_job_registration is true");
  const text = readFileSync(join(app.dir, "scheduler/config.hcl"), "utf8");
  expect(text).toMatch(/ batch_scheduler_enabled += true/);
  expect(text).not.toContain("reject_job_registration");
  expect(await app.changes()).toContain(`adopt ${ADDRESS}`);
});

test("the printed policies plan and apply it, and a token without them still plans", async () => {
  const app = project(cluster, { "other.nv.hcl": variable("other", { a: "1" }) });
  const as = async (command: string) => {
    const rules = (await app.must(["token", "policy", command])).stdout;
    return { env: { NOMAD_TOKEN: await cluster.tokenFor(rules) } };
  };
  const earlier = await as("plan");
  app.write(FILE, SPREAD);
  const [planner, applier] = [await as("plan"), await as("apply")];

  expect((await app.must(["plan"], earlier)).output).toContain("needs a token with an operator policy");
  expect((await app.must(["plan"], planner)).output).toContain('"binpack" => "spread"');
  await expect(cluster.api("PUT", PATH, {}, { token: planner.env.NOMAD_TOKEN })).rejects.toThrow();
  await app.must(APPLY, applier);
  expect((await live()).SchedulerAlgorithm).toBe("spread");
  expect((await app.must(["plan"], earlier)).output).toContain("drift in them would go unnoticed");
  app.remove(FILE);
  expect((await app.must(["plan"], earlier)).output).toContain(`forget ${ADDRESS}`);
});
