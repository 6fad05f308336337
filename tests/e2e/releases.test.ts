import { expect, test } from "bun:test";
import { token } from "../support/acl.ts";
import { useCluster } from "../support/cluster.ts";
import { commitAll } from "../support/git.ts";
import { periodic, variable } from "../support/jobs.ts";
import { runLastRelease } from "../support/last-release.ts";
import { project } from "../support/project.ts";
import { reader, release, runsOf, tagged } from "../support/releases.ts";
import { ledgerText } from "../support/stored.ts";

const cluster = useCluster({ serverConfig: "limits { http_max_conns_per_client = 0 }" });
const live = reader(cluster);
const numbers = async (app) => (await runsOf(app)).map((run) => run.release);

test.concurrent("a change to what is declared is a release, and a repair, a rotation or a comment is none", async () => {
  const app = project(cluster, {
    "job.nomad.hcl": tagged(periodic, "counted"),
    "v.nv.hcl": variable("counted", { a: "1" }),
    "token.hcl": token("counted", { type: "management" }),
  });
  const first = await release(app);
  await cluster.api("DELETE", "/v1/var/counted");
  await app.must(["reconcile"]);
  await app.must(["token", "rotate", "counted", "--yes"]);
  await release(app, { "v.nv.hcl": `# a comment\n${app.read("v.nv.hcl")}` });
  app.write("v.nv.hcl", variable("counted", { a: "top-secret-value" }));
  await app.apply("--var", "tag=v2");

  const runs = await runsOf(app);
  expect(runs.map((run) => [run.release, run.uncommitted])).toEqual([
    [2, true],
    [null, undefined],
    [null, undefined],
    [1, false],
  ]);
  expect(runs[3].commit).toBe(first);
  const [full] = await runsOf(app, "--release", "2");
  expect(full).toMatchObject({ release: 2, inputs: { tag: "v2" }, job_versions: { "job/default/counted": 1 } });
  const { stdout } = await app.must(["history", "--release", "2"]);
  expect(stdout).toMatch(/release 2, .*with uncommitted edits[\s\S]*tag = v2[\s\S]*job\/default\/counted: version 1/);
  expect(await ledgerText(cluster, app.name)).not.toContain("top-secret-value");

  const missing = await app.run(["history", "--release", "9"]);
  expect([missing.code, missing.stderr]).toEqual([1, expect.stringContaining("has releases 1 to 2")]);
});

test.concurrent("repairs never push a release out of the history, and only the oldest releases go", async () => {
  const app = project(cluster, { "v.nv.hcl": variable("crowded", { a: "0" }) });
  await release(app);
  await release(app, { "v.nv.hcl": variable("crowded", { a: "1" }) });
  for (let repair = 0; repair < 51; repair++) {
    await cluster.api("DELETE", "/v1/var/crowded");
    await app.must(["reconcile"]);
  }
  expect((await numbers(app)).slice(-3)).toEqual([null, 2, 1]);
  await app.must(["rollback", "--yes"]);
  expect(await live.items("crowded")).toEqual({ a: "0" });

  for (let number = 4; number <= 52; number++) {
    app.write("v.nv.hcl", variable("crowded", { a: String(number) }));
    await app.apply();
  }
  expect((await numbers(app)).filter(Boolean).at(-1)).toBe(3);
  expect((await app.run(["rollback", "--yes", "--to", "2"])).stderr).toContain("has releases 3 to 52");
}, 180_000);

test.concurrent("a release too large for one variable is kept whole", async () => {
  const paths = Array.from({ length: 400 }, (_, at) => `large/${at}-${crypto.randomUUID()}`);
  const files = (a) => Object.fromEntries(paths.map((path, at) => [`${at}.nv.hcl`, variable(path, { a })]));
  const app = project(cluster, files("1"));
  await release(app);
  await release(app, files("2"));
  expect((await cluster.get(`/v1/vars?prefix=hlx/${app.name}/release/2`)).length).toBeGreaterThan(1);
  await app.must(["rollback", "--yes"]);
  expect(await live.items(paths[399])).toEqual({ a: "1" });
  await app.must(["destroy", "--yes"]);
  expect(await cluster.get(`/v1/vars?prefix=hlx/${app.name}/`)).toEqual([]);
}, 180_000);

test.concurrent("a project of the last release keeps its history, and its first release can be rolled back", async () => {
  const app = project(cluster, { "v.nv.hcl": variable("old", { a: "1" }), "j.nomad.hcl": tagged(periodic, "old") });
  const asBefore = (...args) => runLastRelease(args, { cwd: app.dir, env: cluster.env });
  await commitAll(app.dir);
  await asBefore("apply", "--yes");
  expect(await numbers(app)).toEqual([null]);
  expect((await app.run(["rollback", "--yes"])).stderr).toContain("has no release");

  await release(app, { "v.nv.hcl": variable("old", { a: "2" }) }, "--var", "tag=v2", "--pin");
  await app.must(["rollback", "--yes"]);
  expect([await live.items("old"), await live.tag("old")]).toEqual([{ a: "1" }, "v1"]);
  expect(await numbers(app)).toEqual([2, 1, null]);
  expect((await asBefore("history")).stdout).toContain("rollback succeeded");
}, 180_000);
