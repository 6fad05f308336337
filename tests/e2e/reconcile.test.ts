import { afterAll, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { atLeast, until, useCluster } from "../support/cluster.ts";
import { folder } from "../support/folder.ts";
import { commitAll, git } from "../support/git.ts";
import { hlx } from "../support/hlx.ts";
import { batch, service, variable } from "../support/jobs.ts";
import { project } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";

// So many runs at once, all from one address, would use up Nomad's connections.
const cluster = useCluster({ serverConfig: "limits { http_max_conns_per_client = 0 }", client: true });
const edit = (path: string) => cluster.api("PUT", `/v1/var/${path}`, { Items: { a: "by-hand" } });
const valueAt = async (path: string) => (await cluster.get(`/v1/var/${path}`))?.Items.a;
const variables = (prefix: string, ...names: string[]) =>
  Object.fromEntries(names.map((name) => [`${name}.nv.hcl`, variable(`${prefix}/${name}`, { a: "from-file" })]));

const posts = [];
const slack = Bun.serve({
  hostname: "127.0.0.1",
  port: 0,
  async fetch(request) {
    posts.push({
      path: new URL(request.url).pathname,
      type: request.headers.get("content-type"),
      ...(await request.json()),
    });
    return new Response("ok", { status: request.url.endsWith("broken") ? 500 : 200 });
  },
});
afterAll(() => slack.stop(true));

test.concurrent("it is silent and writes nothing when in sync, and prints one line for each change", async () => {
  const proxy = await startProxy(cluster);
  const work = project(proxy, { ...variables("rc/quiet", "a", "b"), "a.nomad": service("rc-quiet") });
  expect((await work.must(["reconcile"])).output.trim().split("\n").sort()).toEqual([
    "created job/default/rc-quiet (file)",
    "created variable/default/rc/quiet/a (file)",
    "created variable/default/rc/quiet/b (file)",
  ]);
  proxy.reset();
  expect(await work.run(["reconcile"])).toMatchObject({ code: 0, output: "" });
  expect(await work.run(["reconcile", "--check"])).toMatchObject({ code: 0, output: "" });
  await edit("rc/quiet/a");
  expect(await work.run(["reconcile", "--check"])).toMatchObject({
    code: 2,
    output: "would update variable/default/rc/quiet/a (drift)\n",
  });
  expect(proxy.requests.filter(({ method }) => method !== "GET")).toEqual([]);
  expect((await work.must(["reconcile"])).output).toBe("updated variable/default/rc/quiet/a (drift)\n");
  expect(await valueAt("rc/quiet/a")).toBe("from-file");
  await proxy.stop();
});

test.concurrent("a version that failed and was reverted is not tried again, until its file changes or someone applies", async () => {
  const update = { auto_revert: true, healthy_deadline: "4s", progress_deadline: "6s" };
  const work = project(cluster, {
    "a.nomad": service("rc-revert", { update: { auto_revert: true } }),
    ...variables("rc/revert", "a"),
  });
  await work.apply();
  work.write("a.nomad", service("rc-revert", { update, script: "exit 1" }));
  expect(await work.run(["reconcile"])).toMatchObject({ code: 1, stdout: expect.stringContaining("reverted") });
  const version = async () => (await cluster.get("/v1/job/rc-revert")).Version;
  const reverted = await version();

  await edit("rc/revert/a");
  const again = await work.run(["reconcile"]);
  expect(again).toMatchObject({ code: 1, stdout: expect.stringContaining("failed before") });
  expect(await version()).toBe(reverted);
  expect(await valueAt("rc/revert/a")).toBe("from-file");

  await work.submit();
  expect(await version()).toBe(reverted + 1);
  // This time nobody watched it fail, so only Nomad knows.
  await until(async () => (await version()) === reverted + 2, "the second revert");
  expect(await work.run(["reconcile"])).toMatchObject({ code: 1, stdout: expect.stringContaining("failed before") });
  work.write("a.nomad", service("rc-revert", { env: { FIXED: "yes" } }));
  expect((await work.must(["reconcile"])).stdout).toBe("updated job/default/rc-revert (file)\n");
});

test.concurrent("a failed batch job is reported on each run, but not run again", async () => {
  const work = project(cluster, { "a.nomad": batch("rc-batch", { script: "exit 1" }) });
  expect((await work.run(["reconcile"])).code).toBe(1);
  expect(await work.run(["reconcile"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("failed job/default/rc-batch"),
  });
  expect(await cluster.get("/v1/job/rc-batch/allocations")).toHaveLength(1);
});

test.concurrent("it rotates a token that is due, and a later run revokes the old one", async () => {
  const acl = `acl_policy "rc-due" {\nrules = "node { policy = \\"read\\" }"\n}
acl_token "rc-due" {\npolicies = ["rc-due"]\nrotate_after = "8s"\ngrace = "1s"\ndeliver {\npath = "rc/due"\nkey = "a"\n}\n}\n`;
  const work = project(cluster, { "acl.hcl": acl });
  await work.apply();
  const first = await valueAt("rc/due");
  const next = (words) => until(async () => (await work.must(["reconcile"])).stdout.includes(words), words);
  await next("rotated acl_token/rc-due (expiry)");
  expect(await valueAt("rc/due")).not.toBe(first);
  await until(async () => {
    await work.must(["reconcile"]);
    return cluster.api("GET", "/v1/nodes", undefined, { token: first }).then(
      () => false,
      () => true,
    );
  }, "the old token to be revoked");
});

test.concurrent.if(atLeast("1.10"))("it never deletes volume data", async () => {
  const work = project(cluster, {
    ...variables("rc/data", "a", "b"),
    "v.hcl": 'type = "host"\nname = "rc-data"\nplugin_id = "mkdir"\n',
  });
  await work.apply();
  work.remove("v.hcl");
  expect((await work.run(["reconcile", "--delete-volumes"])).code).toBe(1);
  expect((await work.must(["reconcile"])).stdout).toBe("forgotten host_volume/default/rc-data (file)\n");
  expect(await cluster.get("/v1/volumes?type=host")).toMatchObject([{ Name: "rc-data" }]);
});

test.concurrent("a suspended object is left alone until it is resumed or the time is up, and status shows it", async () => {
  const work = project(cluster, variables("rc/pause", "a", "b"));
  await work.apply();
  const address = "variable/default/rc/pause/a";
  expect((await work.run(["suspend", "variable/default/rc/puase/a"])).stderr).toContain("Did you mean");
  await work.must(["suspend", address, "--for", "2h", "--reason", "restoring a backup"]);
  await Promise.all([edit("rc/pause/a"), edit("rc/pause/b")]);
  expect((await work.must(["reconcile"])).stdout).toBe("updated variable/default/rc/pause/b (drift)\n");
  const status = (await work.must(["status"])).stdout;
  expect(status).toMatch(/pause\/a +drifted, suspended/);
  expect(status).toMatch(/for another (2h|1h59m).*restoring a backup/);
  await work.must(["resume", address]);

  await work.must(["suspend", work.dir]);
  expect(await work.run(["reconcile"])).toMatchObject({ code: 0, output: "" });
  expect(await valueAt("rc/pause/a")).toBe("by-hand");
  await work.must(["suspend", "--for", "1s"]);
  await until(async () => (await work.must(["reconcile"])).stdout.includes(address), "the suspension to end");
});

test.concurrent("it reconciles from git, and a failed fetch purges nothing", async () => {
  const repository = folder({
    "README.md": "",
    "prod/hlx.hcl": 'name = "rc-git"\n',
    "prod/a.nv.hcl": variable("rc/git/a", { a: "from-file" }),
  });
  const commit = await commitAll(repository.dir);
  const url = `file://${repository.dir}`;
  const reconcile = (...args: string[]) => hlx(["reconcile", "--allow-mass-purge", ...args], { cluster });
  expect((await reconcile("prod", "--git", url, "--ref", "main")).stdout).toBe(
    "created variable/default/rc/git/a (file)\n",
  );
  const { runs } = (await hlx(["history", "--project", "rc-git", "--format", "json"], { cluster })).json();
  expect(runs).toMatchObject([{ command: "reconcile", commit, result: "succeeded" }]);

  const empty = folder();
  await git(empty.dir, "init", "--quiet");
  for (const args of [
    ["prod", "--git", url, "--ref", "absent"],
    ["prod", "--git", `${url}-absent`],
    ["absent", "--git", url],
    ["..", "--git", url],
    ["--git", empty.dir],
  ]) {
    const result = await reconcile(...args, "--project", "rc-git");
    expect(result.code, args.join(" ")).toBe(1);
    expect(result.stderr).toStartWith("error:");
  }
  expect(await valueAt("rc/git/a")).toBe("from-file");
});

test.concurrent("it notifies of changes and of new failures only, with no secret and no mention", async () => {
  const work = project(cluster, { "a.nv.hcl": variable("rc/notify", { a: "notify-marker" }) });
  const reconcile = () => work.run(["reconcile", "--notify", `${slack.url}news`]);
  const news = () => posts.filter(({ path }) => path === "/news");
  await reconcile();
  await reconcile();
  expect(news()).toEqual([
    {
      path: "/news",
      type: "application/json",
      text: `hlx reconcile changed ${work.name}:\n• created variable/default/rc/notify (file)`,
    },
  ]);

  work.write("<!channel>.nomad", 'job "x" {\n a = "notify-marker\n}');
  for (let run = 0; run < 2; run++) expect((await reconcile()).code).toBe(1);
  expect(news()).toHaveLength(2);
  expect(news()[1].text).toContain("&lt;!channel&gt;.nomad:2");
  expect(news()[1].text).not.toContain("notify-marker");
  work.remove("<!channel>.nomad");
  await reconcile();
  work.write("<!channel>.nomad", 'job "x" {');
  await reconcile();
  expect(news()).toHaveLength(3);

  work.remove("<!channel>.nomad");
  await edit("rc/notify");
  const refused = await work.run(["reconcile"], { env: { HLX_NOTIFY_URL: `${slack.url}webhook-secret/broken` } });
  expect(refused.stderr).toContain("answered 500");
  expect(refused.output).not.toContain("webhook-secret");
});

test.concurrent("it writes metrics, also when it fails, and JSON events one to a line", async () => {
  const work = project(cluster, variables("rc/metrics", "a", "b"));
  const file = join(folder().dir, "hlx.prom");
  const { stdout } = await work.must(["reconcile", "--metrics-file", file, "--format", "json"]);
  expect(
    stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  ).toMatchObject([
    { format: 1, event: "done", action: "create", cause: "file" },
    { format: 1, event: "done", action: "create", cause: "file" },
  ]);
  const labels = `project="${work.name}",env=""`;
  const metrics = readFileSync(file, "utf8");
  for (const line of metrics.trimEnd().split("\n"))
    expect(line).toMatch(/^(# (HELP|TYPE) hlx_\w+ .+|hlx_\w+\{[^}]+\} [\d.]+)$/);
  expect(metrics).toContain(`hlx_reconcile_success{${labels}} 1\n`);
  expect(metrics).toContain(`hlx_changes_applied{${labels},action="create"} 2\n`);

  const down = await work.run(["reconcile", "--metrics-file", file, "--format", "json"], { cluster: undefined });
  expect(down.code).toBe(1);
  expect(down.json()).toMatchObject({ event: "finding", code: "unreachable" });
  expect(readFileSync(file, "utf8")).toContain(`hlx_reconcile_success{${labels}} 0\n`);
});

test.concurrent("history says when, who, which commit, what and how it ended, and stays bounded", async () => {
  const work = project(cluster, { "a.nomad": batch("rc-history", { script: "exit 1" }) });
  const commit = await commitAll(work.dir);
  await work.run(["apply", "--yes"], { env: { USER: "deployer" } });
  const text = (await work.must(["history"])).stdout;
  expect(text).toMatch(/^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC {2}apply failed\nby deployer@/);
  expect(text).toContain(`commit ${commit.slice(0, 10)}\n  create failed: job/default/rc-history`);
  for (let run = 0; run < 51; run++) {
    work.write("v.nv.hcl", variable("rc/history", { run: String(run) }));
    await work.apply("--target", "variable/*");
  }
  const { runs } = (await work.must(["history", "--format", "json"])).json();
  expect(runs).toHaveLength(50);
  expect(runs.every(({ result }) => result === "succeeded")).toBe(true);
});
