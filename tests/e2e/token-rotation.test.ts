import { afterAll, beforeAll, expect, test } from "bun:test";
import { block, deliver, itemsAt, policy, putPolicy, secretsOf, token, tokensNamed } from "../support/acl.ts";
import { until, useCluster } from "../support/cluster.ts";
import { folder } from "../support/folder.ts";
import { service } from "../support/jobs.ts";
import { project, runningAllocations } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";

const cluster = useCluster({ client: true });
let proxy: Awaited<ReturnType<typeof startProxy>>;
beforeAll(async () => {
  proxy = await startProxy(cluster);
  await putPolicy(cluster, "read");
});
afterAll(() => proxy.stop());

async function applied(name: string, values: Record<string, unknown> = {}) {
  const app = project(cluster, { "token.hcl": token(name, { policies: ["read"], ...values }, deliver(name)) });
  await app.apply();
  const [first = ""] = await secretsOf(cluster, name);
  return {
    ...app,
    first,
    rotate: (...flags: string[]) => app.must(["token", "rotate", name, ...flags]),
    live: () => secretsOf(cluster, name),
    delivered: async (): Promise<string> => (await itemsAt(cluster, name)).token,
    untilDue: () => until(async () => (await app.changes()).length > 0, "something to be due"),
  };
}

/** Waits for the clock, which is what `grace` and `rotate_after` go by. */
const elapse = (ms: number) => Bun.sleep(ms + 50);

test("rotate delivers a new secret, and the old one works for ten more minutes", async () => {
  const app = await applied("manual");
  expect((await app.rotate()).stdout).toContain("keeps working for 10m");
  expect(await app.changes()).toEqual([]);
  await app.apply();
  expect(await app.live()).toEqual([app.first, await app.delivered()]);

  await app.rotate("--now");
  expect(await app.live()).toEqual([await app.delivered()]);
  expect(await app.changes()).toEqual([]);
});

test("a later run revokes the old token once its grace is over", async () => {
  const app = await applied("grace", { grace: "1s" });
  await app.rotate();
  await app.untilDue();
  expect(await app.changes()).toEqual(["update acl_token/grace (expiry)"]);
  expect(await app.live()).toHaveLength(2);
  await app.apply();
  expect(await app.live()).toEqual([await app.delivered()]);
  expect(await app.changes()).toEqual([]);
});

test("a token rotates when due, and old ones do not pile up if every run rotates", async () => {
  const app = await applied("due", { rotate_after: "300ms", grace: "300ms" });
  let previous = app.first;
  for (let run = 0; run < 3; run++) {
    await elapse(300);
    expect(await app.changes()).toEqual(["rotate acl_token/due (expiry)", "update variable/default/due (expiry)"]);
    await app.apply();
    expect(await app.live()).toEqual([previous, await app.delivered()]);
    previous = await app.delivered();
  }
});

test("a token with a ttl is due at half of it", async () => {
  const app = await applied("half", { ttl: "10h" });
  const [{ AccessorID }] = await tokensNamed(cluster, "half");
  const planAtAge = async (hours: number) => {
    const back = (time: string) => new Date(Date.parse(time) - hours * 3_600_000).toISOString();
    const aged = (await cluster.get("/v1/acl/tokens"))
      .filter((stub) => stub.AccessorID === AccessorID)
      .map((stub) => ({ ...stub, CreateTime: back(stub.CreateTime), ExpirationTime: back(stub.ExpirationTime) }));
    proxy.fault = ({ path }) => (path === "/v1/acl/tokens" ? { status: 200, body: JSON.stringify(aged) } : undefined);
    return (await app.must(["plan"], { cluster: proxy })).stdout;
  };
  expect(await planAtAge(4.9)).toContain("No changes.");
  expect(await planAtAge(5.1)).toContain("rotate acl_token/half");
});

test("nothing is revoked while delivery fails, and the grace runs from the delivery", async () => {
  const app = await applied("stuck", { grace: "200ms" });
  proxy.fault = ({ method, path }) =>
    method === "PUT" && path === "/v1/var/stuck" ? { status: 403, body: "Permission denied" } : undefined;
  for (const command of [
    ["token", "rotate", "stuck"],
    ["apply", "--yes"],
    ["apply", "--yes"],
  ]) {
    expect((await app.run(command, { cluster: proxy })).code).toBe(1);
    expect(await app.live()).toEqual([app.first, expect.any(String)]);
    await elapse(200);
  }
  expect(await app.delivered()).toBe(app.first);
  expect((await app.must(["token", "list"])).stdout).toContain("(pending)");
  await app.apply();
  expect(await app.live()).toEqual([app.first, await app.delivered()]);
  await app.untilDue();
  await app.apply();
  expect(await app.live()).toEqual([await app.delivered()]);
});

test("--now revokes a leaked token even if delivery fails", async () => {
  const app = await applied("leaked");
  proxy.fault = ({ method, path }) =>
    method === "PUT" && path === "/v1/var/leaked" ? { status: 403, body: "Permission denied" } : undefined;
  expect((await app.run(["token", "rotate", "leaked", "--now"], { cluster: proxy })).code).toBe(1);
  expect(await app.live()).not.toContain(app.first);
  await app.apply();
  expect(await app.live()).toEqual([await app.delivered()]);
});

test("a variable put back to the old secret is repaired before that secret is revoked", async () => {
  const app = await applied("reverted", { grace: "200ms" });
  await app.rotate();
  await app.untilDue();
  await cluster.api("PUT", "/v1/var/reverted", { Items: { token: app.first } });
  await app.apply();
  expect(await app.live()).toEqual([app.first, await app.delivered()]);
});

test("rotate asks before it applies an edit too, and reports a file that does not load", async () => {
  const app = await applied("edited");
  app.write("token.hcl", token("edited", { type: "management" }, deliver("edited")));
  expect((await app.run(["token", "rotate", "edited"])).stderr).toContain("Pass --yes");
  app.write("token.hcl", token("edited", { polices: ["read"] }));
  expect((await app.run(["token", "rotate", "edited"])).stderr).toContain('Unknown key "polices"');
  expect(await app.live()).toEqual([app.first]);
});

/** Calls Nomad over and over with the token that the task has at that moment, and logs each answer. */
const CALLER = `
import { appendFileSync, readFileSync } from "node:fs";
for (;;) {
  const token = readFileSync(process.env.NOMAD_SECRETS_DIR + "/token", "utf8");
  const call = (method, path) => fetch(process.env.API + path, { method, headers: { "X-Nomad-Token": token } });
  const list = await call("GET", "/v1/services");
  const write = await call("DELETE", "/v1/job/caller");
  const line = { token, list: list.status, services: await list.text(), write: write.status };
  appendFileSync(process.env.LOG, JSON.stringify(line) + "\\n");
  await Bun.sleep(50);
}`;

test("a task lists services with its token, may not write, and fails no call across a rotation", async () => {
  const scratch = folder({ "caller.js": CALLER, log: "" });
  const calls = () =>
    scratch
      .read("log")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const data = '{{ with nomadVar "nomad/jobs/caller" }}{{ .token }}{{ end }}';
  const declare = (grace: string) =>
    policy("caller", block('namespace "default"', { capabilities: ["read-job"] })) +
    token("caller", { policies: ["caller"], ttl: "1h", grace }, deliver("nomad/jobs/caller"));
  const app = project(cluster, {
    "acl.hcl": declare("1s"),
    "caller.nomad.hcl": service("caller", {
      script: `exec ${process.execPath} ${scratch.dir}/caller.js`,
      env: { API: cluster.address, LOG: `${scratch.dir}/log` },
      memory: 256,
      group: block("service", { name: "found", provider: "nomad" }),
      task: block("template", { destination: "secrets/token", change_mode: "noop", data }),
    }),
  });
  await app.apply();
  const allocations = await runningAllocations(cluster, "caller");
  await until(() => calls().at(-1)?.services.includes('"found"'), "the task to list its service");

  await app.must(["token", "rotate", "caller"]);
  const [old, next] = await secretsOf(cluster, "caller");
  await until(() => calls().at(-1).token === next, "the task to use the new token");
  await until(async () => (await app.changes()).length > 0, "the grace to end");
  await app.apply();
  expect(await secretsOf(cluster, "caller")).toEqual([next]);
  const before = calls().length;
  await until(() => calls().length > before + 5, "calls after the revocation");

  expect([...new Set(calls().map(({ token, list, write }) => `${token} ${list} ${write}`))]).toEqual([
    `${old} 200 403`,
    `${next} 200 403`,
  ]);
  expect(await runningAllocations(cluster, "caller")).toEqual(allocations);
  await app.must(["destroy", "--yes"]);
});

// It comes last, because it leaves the only node drained.
test("a token with a narrow node policy drains a node, and can do nothing else", async () => {
  const app = project(cluster, {
    "drain.policy.hcl": block("node", { policy: "write" }),
    "token.hcl": token("drain", { policies: ["drain"] }),
    "job.nomad.hcl": service("evicted"),
  });
  await app.apply();
  expect(await runningAllocations(cluster, "evicted")).toHaveLength(1);
  const env = { NOMAD_TOKEN: (await app.must(["token", "show", "drain"])).stdout.trim() };
  const [{ ID }] = await cluster.get("/v1/nodes");
  const drained = await cluster.nomad(["node", "drain", "-enable", "-yes", "-force", "-detach", ID], { env });
  expect(drained.code, drained.output).toBe(0);
  await until(async () => (await runningAllocations(cluster, "evicted")).length === 0, "the node to empty");
  await expect(cluster.api("DELETE", "/v1/job/evicted", undefined, { token: env.NOMAD_TOKEN })).rejects.toThrow("403");
});
