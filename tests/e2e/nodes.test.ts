import { beforeAll, describe, expect, test } from "bun:test";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Agent } from "../../lib/sandbox/agent.ts";
import { block } from "../support/acl.ts";
import { atLeast, until, useCluster } from "../support/cluster.ts";
import { consumerJob, nodeJob } from "../support/csi.ts";
import { csiVolume } from "../support/csi-volumes.ts";
import { folder } from "../support/folder.ts";
import { batch, system } from "../support/jobs.ts";
import { project, runJob, runningAllocations } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";
import { edit, release } from "../support/releases.ts";
import { asRoot } from "../support/root.ts";

// The servers declare a node down within 6 s of its death, and not within Nomad's usual 30.
const cluster = useCluster({ serverConfig: 'server {\nmin_heartbeat_ttl = "1s"\nheartbeat_grace = "4s"\n}' });
const agents: Record<string, Agent> = {};
const FILE = "data.volume.hcl";
const CREATE = "/v1/volume/host/create";
const EVERY_NODE = { "hlx.hcl": block('resource "host_volume/*"', { mode: "every-node" }) };

const volume = (name: string, more = "") => `type = "host"\nname = "${name}"\nplugin_id = "mkdir"\n${more}\n`;
const constraint = (attribute: string, operator: string, value = "") =>
  block("constraint", { attribute, operator, value });
const WITH_EXEC = 'options = { "driver.allowlist" = "raw_exec,exec" }\n';
const ON_SSD = constraint("${meta.disk}", "=", "ssd");
const user = (name: string, source: string, job = "") =>
  system(name, { job, group: block('volume "data"', { type: "host", source }) });

const nodeNamed = async (name: string) => (await cluster.get("/v1/nodes")).find(({ Name }) => Name === name);
const warnings = async (app, code: string) =>
  (await app.plan()).findings.filter((each) => each.code === code).map(({ message }) => message);

/** The volumes of a name, by the names of their nodes. */
async function copies(name: string) {
  const nodes = await cluster.get("/v1/nodes");
  const stubs = (await cluster.get("/v1/volumes?type=host")).filter(({ Name }) => Name === name);
  const found = {};
  for (const { ID, NodeID } of stubs)
    found[nodes.find((node) => node.ID === NodeID)?.Name ?? "gone"] = await cluster.get(`/v1/volume/host/${ID}`);
  expect(Object.keys(found)).toHaveLength(stubs.length);
  return found as Record<string, { ID: string; HostPath: string; Parameters: object | null }>;
}
const nodesWith = async (name: string) => Object.keys(await copies(name)).sort();

function fill({ HostPath }: { HostPath: string }) {
  writeFileSync(join(HostPath, "precious"), "");
  return join(HostPath, "precious");
}

beforeAll(async () => {
  const meta = (disk: string, level: string, more = "") => `client {\n${block("meta", { disk, level })}${more}}`;
  const configs = {
    ash: meta("ssd", "9", block('host_volume "static"', { path: folder().dir }) + WITH_EXEC),
    birch: meta("ssd", "10"),
    cedar: meta("hdd", "1.2.0-beta"),
  };
  const start = async ([name, config]: [string, string]) => [name, await cluster.addClient(name, config)];
  Object.assign(agents, Object.fromEntries(await Promise.all(Object.entries(configs).map(start))));
}, 120_000);

test.concurrent("a system job names the nodes that lack its volume, unless its constraints rule them out", async () => {
  const app = project(cluster, { "a.nomad.hcl": user("partial", "static") });
  const message = 'does not run on 2 of its 3 nodes: birch and cedar lack host volume "static"';
  expect((await app.apply()).output.replace(/\s+/g, " ")).toContain(message);
  expect((await app.must(["status"])).output.replace(/\s+/g, " ")).toContain(message);

  app.write("a.nomad.hcl", user("partial", "static", ON_SSD));
  expect(await warnings(app, "system-skips-nodes")).toEqual([expect.stringContaining("1 of its 2 nodes: birch lacks")]);
  app.write("a.nomad.hcl", user("partial", "static", constraint("${node.unique.name}", "regexp", "^a")));
  expect(await warnings(app, "system-skips-nodes")).toEqual([]);
  await app.must(["destroy", "--yes"]);
});

asRoot(test.concurrent, "a system job names the nodes that lack its driver", async () => {
  const app = project(cluster, { "a.nomad.hcl": system("isolated").replace('"raw_exec"', '"exec"') });
  await until(async () => (await nodeNamed("ash")).Drivers.exec?.Healthy, "the exec driver");
  expect(await warnings(app, "system-skips-nodes")).toEqual([
    expect.stringContaining("birch and cedar lack a healthy exec driver"),
  ]);
});

test.concurrent("a system job names the nodes that lack its volume's CSI plugin", async () => {
  const plugin = nodeJob({ root: folder().dir, nodeOnly: true }).replace("{\n", () => `{\n${ON_SSD}`);
  await runJob(cluster, plugin);
  await until(async () => (await cluster.get("/v1/plugin/csi/dirs"))?.NodesHealthy === 2, "the plugin", 90_000);
  const app = project(cluster, { [FILE]: csiVolume("shared") });
  await app.apply();
  app.write("a.nomad.hcl", consumerJob({ volume: "shared", type: "system" }));
  expect(await warnings(app, "system-skips-nodes")).toContainEqual(
    expect.stringContaining('cedar lacks a healthy CSI plugin "dirs"'),
  );
});

describe.if(atLeast("1.10"))("a volume on every node", () => {
  test.concurrent("takes over the single volume that held a system job to one node", async () => {
    const app = project(cluster, { [FILE]: volume("grown"), "a.nomad.hcl": user("grown", "grown") });
    expect(await warnings(app, "system-skips-nodes")).toEqual([
      expect.stringContaining("only one of ash, birch and cedar"),
    ]);
    await app.apply();
    const [first] = Object.values(await copies("grown"));

    app.write("hlx.hcl", EVERY_NODE["hlx.hcl"]);
    expect((await app.plan()).findings).toEqual([]);
    await app.apply();
    expect(Object.values(await copies("grown")).map(({ ID }) => ID)).toContain(first.ID);
    await until(async () => (await runningAllocations(cluster, "grown")).length === 3, "the job to spread");
    expect(await app.changes("--full")).toEqual([]);
    expect((await app.must(["status"])).stdout).toContain("on 3 nodes");

    app.write(FILE, volume("grown", block("parameters", { mode: "0755" })));
    expect(await warnings(app, "volume-edit-refused")).toHaveLength(1);
    await app.must(["destroy", "--yes"]);
    expect(await nodesWith("grown")).toEqual(["ash", "birch", "cedar"]);
  });

  test.concurrent("goes where its constraints say, with the printed policy, and leaves a stranger alone", async () => {
    const NodeID = (await nodeNamed("cedar")).ID;
    await cluster.api("PUT", CREATE, { Volume: { Name: "fast", PluginID: "mkdir", NodeID } });
    const proxy = await startProxy(cluster);
    const app = project(proxy, { ...EVERY_NODE, [FILE]: volume("fast", ON_SSD) });
    const env = { NOMAD_TOKEN: await cluster.tokenFor((await app.must(["token", "policy", "apply"])).stdout) };
    let writes = 0;
    proxy.fault = ({ path }) => (path === CREATE && writes++ === 0 ? "lose-reply" : undefined);
    expect((await app.must(["apply", "--yes"], { env })).stdout).toContain("Creates it on 2 nodes: ash and birch.");
    expect(await nodesWith("fast")).toEqual(["ash", "birch", "cedar"]);
    await app.must(["destroy", "--yes", "--delete-volumes"], { env });
    expect(await nodesWith("fast")).toEqual(["cedar"]);
    await proxy.stop();
  });

  for (const [name, command] of [
    ["applied", ["apply", "--yes", "--delete-volumes"]],
    ["reconciled", ["reconcile"]],
  ] as const)
    test.concurrent(`loses no copy when the mode is removed and ${name}, and owns only the oldest`, async () => {
      const app = project(cluster, { [FILE]: volume(name) });
      await app.apply();
      const [oldest] = await nodesWith(name);
      app.write("hlx.hcl", EVERY_NODE["hlx.hcl"]);
      await app.apply();
      const before = await copies(name);
      const files = Object.values(before).map(fill);
      const others = Object.keys(before).filter((node) => node !== oldest);

      app.write("hlx.hcl", "");
      expect(await warnings(app, "volume-skips-nodes")).toEqual([expect.stringContaining("the others stay, unowned")]);
      await app.must([...command]);
      expect(files.map(existsSync)).toEqual([true, true, true]);
      expect((await app.plan()).findings).toEqual([]);

      await app.must(["destroy", "--yes", "--delete-volumes"]);
      expect(await nodesWith(name)).toEqual(others.sort());
      expect(others.map((node) => existsSync(join(before[node].HostPath, "precious")))).toEqual([true, true]);
    });

  test.concurrent("takes its copies back, with their data, when the mode is set again", async () => {
    const app = project(cluster, { ...EVERY_NODE, [FILE]: volume("again") });
    await app.apply();
    const before = await copies("again");
    const files = Object.values(before).map(fill);
    app.write("hlx.hcl", "");
    app.write(FILE, volume("again", block("parameters", { mode: "0755" })));
    await app.apply();
    expect(Object.values(await copies("again")).filter(({ Parameters }) => Parameters)).toHaveLength(1);

    app.write("hlx.hcl", EVERY_NODE["hlx.hcl"]);
    await app.apply();
    expect(Object.values(await copies("again")).filter(({ Parameters }) => Parameters)).toHaveLength(3);
    expect(files.map(existsSync)).toEqual([true, true, true]);
    await app.must(["destroy", "--yes", "--delete-volumes"]);
    expect(await nodesWith("again")).toEqual([]);
  });

  test.concurrent("chooses the nodes that Nomad's own scheduler does", async () => {
    const cases = [
      ["!=", "9"],
      [">", "9"],
      ["<=", "9.5"],
      ["regexp", "^1"],
      ["set_contains_any", "9, 10"],
      ["set_contains", "9"],
      ["version", ">= 1.0, < 10"],
      ["version", "~> 9.0"],
      ["version", ">= 1.2.0-alpha"],
      ["semver", "< 9.0.0"],
      ["is_not_set", ""],
    ];
    const texts = cases.map(([operator, value]) => constraint("${meta.level}", operator, value));
    const files = Object.fromEntries(texts.map((text, at) => [`${at}.volume.hcl`, volume(`case-${at}`, text)]));
    const { changes } = await project(cluster, { ...EVERY_NODE, ...files }).plan();
    for (const [at, text] of texts.entries()) {
      const { notes = [] } = changes.find(({ address }) => address.endsWith(`/case-${at}`));
      for (const name of Object.keys(agents)) {
        const JobHCL = system("oracle", { job: text + constraint("${node.unique.name}", "=", name) });
        const Job = await cluster.api("POST", "/v1/jobs/parse", { JobHCL });
        const plan = await cluster.api("POST", "/v1/job/oracle/plan", { Job });
        expect(notes.join().includes(name), `${cases[at]} on ${name}`).toBe(!plan.FailedTGAllocs);
      }
    }
  });

  test.concurrent("gives one reason for all the nodes that refuse it alike", async () => {
    const app = project(cluster, { ...EVERY_NODE, [FILE]: volume("refused", block("parameters", { mode: "banana" })) });
    const { code, output } = await app.run(["apply", "--yes"]);
    expect([code, output.match(/On nodes? [^:]+/g)]).toEqual([1, ["On nodes ash, birch and cedar"]]);
  });

  test.concurrent("says which nodes cannot have it, and refuses the keys of a single volume", async () => {
    const app = project(cluster, { ...EVERY_NODE, [FILE]: volume("static") });
    expect(await warnings(app, "volume-skips-nodes")).toEqual([expect.stringMatching(/1 node: ash.*another volume/)]);
    app.write(FILE, volume("nowhere", 'node_pool = "empty"'));
    await app.apply();
    expect(await app.changes()).toEqual([]);
    expect(await warnings(app, "volume-skips-nodes")).toEqual([expect.stringContaining("No node that is up")]);
    app.write(FILE, volume("nowhere", 'node_id = "1"'));
    expect((await app.run(["validate"])).output).toContain("node_id is for a volume on one node");

    const misplaced = { "hlx.hcl": block('resource "job/*"', { mode: "every-node" }), "a.nomad": system("a") };
    expect(await warnings(project(cluster, misplaced), "every-node-unused")).toHaveLength(1);
  });

  test.concurrent("owns the copies of a run that was killed, and keeps them through --atomic and a rollback", async () => {
    const proxy = await startProxy(cluster);
    const app = project(proxy, { ...EVERY_NODE, [FILE]: volume("killed", ON_SSD) });
    const doomed = app.spawn(["apply", "--yes"]);
    proxy.fault = ({ path }) => (path === CREATE ? { after: () => doomed.kill("SIGKILL") } : undefined);
    await doomed.done;
    proxy.reset();
    expect((await app.must(["destroy", "--yes", "--delete-volumes"])).stdout).toContain("DELETES ITS DATA");

    await release(app, { [FILE]: volume("undone", ON_SSD) });
    edit(app, { [FILE]: volume("undone"), "a.nomad.hcl": batch("fails", { script: "exit 1" }) });
    app.write("hlx.hcl", EVERY_NODE["hlx.hcl"] + block('resource "job/*"', { depends_on: ["host_volume/*"] }));
    expect((await app.run(["apply", "--yes", "--atomic"])).output).toContain("A volume keeps its edits");
    await app.must(["rollback", "--yes", "--to", "1"]);
    expect(await nodesWith("undone")).toEqual(["ash", "birch", "cedar"]);
    await app.must(["destroy", "--yes", "--delete-volumes"]);
    expect(await nodesWith("undone")).toEqual([]);
    await proxy.stop();
  });

  test("is planned from the lists alone, until a stranger's node comes to match", async () => {
    const NodeID = (await nodeNamed("cedar")).ID;
    await cluster.api("PUT", CREATE, { Volume: { Name: "quiet", PluginID: "mkdir", NodeID } });
    const proxy = await startProxy(cluster);
    const wanted = block("parameters", { mode: "0755" }) + constraint("${meta.level}", "regexp", "^[0-9]+$");
    const app = project(proxy, { ...EVERY_NODE, [FILE]: volume("quiet", wanted) });
    await app.apply();

    // Nomad rewrites nodes and volumes some time after a change, and a plan is right to look at those again.
    const indexes = async () =>
      [...(await cluster.get("/v1/nodes")), ...(await cluster.get("/v1/volumes?type=host"))]
        .map(({ ID, ModifyIndex }) => `${ID} ${ModifyIndex}`)
        .join();
    await until(async () => {
      const before = await indexes();
      await app.must(["reconcile"]);
      proxy.reset();
      expect(await app.changes()).toEqual([]);
      return before === (await indexes());
    }, "a plan during which the cluster stood still");
    expect(proxy.requests.filter(({ path }) => /^\/v1\/(node|volume)\//.test(path))).toEqual([]);

    await cluster.api("POST", `/v1/client/metadata?node_id=${NodeID}`, { Meta: { level: "2" } });
    await until(async () => (await cluster.get(`/v1/node/${NodeID}`)).Meta.level === "2", "the servers to hear of it");
    expect(await app.changes()).toEqual(["update host_volume/default/quiet (drift)"]);
    await app.must(["destroy", "--yes", "--delete-volumes"]);
    await proxy.stop();
  });

  test("a node that is lost during an apply blocks nothing, and is caught up once it is back", async () => {
    const proxy = await startProxy(cluster);
    const app = project(proxy, { ...EVERY_NODE, "old.volume.hcl": volume("old") });
    await app.apply();
    const precious = fill((await copies("old")).cedar);

    app.write("old.volume.hcl", volume("old", block("parameters", { mode: "0755" })));
    app.write(FILE, volume("new"));
    app.write("a.nomad.hcl", user("survivor", "new"));
    let loss: Promise<void> | undefined;
    const loseCedar = () => (loss ??= agents.cedar.stop());
    proxy.fault = ({ path }) => (path === CREATE ? { before: loseCedar } : undefined);
    await app.apply();
    expect(await nodesWith("new")).toEqual(["ash", "birch"]);
    expect(await runningAllocations(cluster, "survivor")).toHaveLength(2);
    expect(await app.changes()).toEqual([]);
    expect(await warnings(app, "volume-skips-nodes")).toEqual([
      expect.stringContaining("not updated on 1 node: cedar"),
    ]);
    await app.must(["status", "--check"]);

    await agents.cedar.restart();
    await until(async () => (await nodeNamed("cedar")).Status === "ready", "the node to be back");
    await app.must(["reconcile"]);
    expect((await copies("old")).cedar.Parameters).toEqual({ mode: "0755" });
    expect(existsSync(precious)).toBe(true);
    await until(async () => (await runningAllocations(cluster, "survivor")).length === 3, "the job to spread");
    await app.must(["destroy", "--yes"]);
    await proxy.stop();
  });

  test("a node that dies under a system job and never returns keeps its data, and its successor gets a copy", async () => {
    const proxy = await startProxy(cluster);
    const app = project(proxy, { ...EVERY_NODE, [FILE]: volume("churn"), "a.nomad.hcl": user("churn", "churn") });
    const isSubmission = ({ method, path }) => method !== "GET" && path === "/v1/job/churn";
    proxy.fault = (request) => (isSubmission(request) ? { before: () => agents.birch.stop() } : undefined);
    await app.apply("--timeout", "60s");
    expect(await runningAllocations(cluster, "churn")).toHaveLength(2);
    await app.must(["status", "--check"]);
    const before = await copies("churn");
    const [kept, deleted] = [fill(before.birch), fill(before.ash)];

    const gone = (await nodeNamed("birch")).ID;
    await cluster.api("POST", `/v1/node/${gone}/purge`);
    await cluster.addClient("dogwood");
    expect(await app.changes()).toEqual(["update host_volume/default/churn (drift)"]);
    await app.must(["reconcile"]);
    expect(await nodesWith("churn")).toEqual(["ash", "cedar", "dogwood", "gone"]);

    const { stdout } = await app.must(["destroy", "--yes", "--delete-volumes"]);
    expect(stdout).toContain(`It stays, unowned, on 1 node: ${gone.slice(0, 8)}`);
    expect([existsSync(kept), existsSync(deleted)]).toEqual([true, false]);
    await proxy.stop();
  });
});
