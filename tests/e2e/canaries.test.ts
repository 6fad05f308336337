import { expect, test } from "bun:test";
import { until, useCluster } from "../support/cluster.ts";
import { inTerminal } from "../support/hlx.ts";
import { dependsOn, type JobOptions, periodic, service, variable } from "../support/jobs.ts";
import { project, runningAllocations } from "../support/project.ts";

const cluster = useCluster({ client: true, serverConfig: "limits { http_max_conns_per_client = 0 }" });

const APPLY = ["apply", "--yes"];
const input = (name: string) => `variable "${name}" {\n  default = "v1"\n}\n`;
const web = (name: string, RELEASE: string, { update, ...options }: JobOptions = {}) =>
  service(name, { count: 2, update: { canary: 1, ...update }, env: { RELEASE }, ...options });
const decide = (verb: string, name: string) => [verb, `job/default/${name}`, "--yes"];
const jobOf = (name: string) => cluster.get(`/v1/job/${name}`);
const envOf = async (name: string) => (await jobOf(name)).TaskGroups[0].Tasks[0].Env;

/** The release that each running allocation has. */
async function serving(name: string): Promise<string[]> {
  const ids = await runningAllocations(cluster, name);
  const allocations = await Promise.all(ids.map((id) => cluster.get(`/v1/allocation/${id}`)));
  return allocations.map(({ Job }) => Job.TaskGroups[0].Tasks[0].Env.RELEASE).sort();
}

/** A project whose release 2 waits as a canary, and holds back the new job `NAME-after`. */
async function waiting(name: string, options: JobOptions = {}) {
  const app = project(cluster, { "web.nomad.hcl": web(name, "1", options) });
  await app.apply();
  const old = await runningAllocations(cluster, name);
  app.write("web.nomad.hcl", web(name, "2", options));
  app.write("after.nomad.hcl", periodic(`${name}-after`));
  app.write("hlx.hcl", dependsOn(`${name}-after`, name));
  return { ...app, old, applied: await app.run(APPLY) };
}

test.concurrent("promote rolls out, goes on to what was held back, and applies no other edit", async () => {
  const app = await waiting("go");
  for (const said of [app.applied.stdout, app.applied.stderr, (await app.run(["status"])).stdout])
    expect(said).toMatch(/hlx promote[\s\S]*hlx abort/);
  app.write("other.nv.hcl", variable("go/other", { a: "1" }));
  const { stderr } = await app.run(["promote", "job/default/go"]);
  expect([stderr, await serving("go")]).toEqual([expect.stringContaining("--yes"), ["1", "1", "2"]]);

  const rules = (await app.must(["token", "policy", "apply"])).stdout;
  await app.must(decide("promote", "go"), { env: { NOMAD_TOKEN: await cluster.tokenFor(rules) } });
  expect((await cluster.get("/v1/job/go/deployment")).Status).toBe("successful");
  await until(async () => String(await serving("go")) === "2,2");
  expect(await app.plan()).toMatchObject({ changes: [{ address: "variable/default/go/other" }], unsettled: [] });
  expect((await app.must(["history"])).stdout).toContain("promoted job/default/go");
  for (const verb of ["promote", "abort"])
    expect((await app.run(decide(verb, "go"))).stderr).toContain("promoted already");
});

test.concurrent("on a terminal it shows what follows, asks once, and takes no for an answer", async () => {
  const app = await waiting("ask");
  const answer = async (verb: string, text: string) => {
    const terminal = inTerminal([verb, "job/*/ask"], { cluster, cwd: app.dir });
    await terminal.waitFor(/\[y\/N\]/);
    const shown = terminal.output();
    terminal.type(`${text}\r`);
    return { shown, ...(await terminal.done) };
  };
  for (const verb of ["promote", "abort"]) expect((await answer(verb, "n")).code).toBe(1);
  expect(await serving("ask")).toEqual(["1", "1", "2"]);
  expect(await answer("promote", "y")).toMatchObject({
    code: 0,
    shown: expect.stringContaining("create job/default/ask-after"),
  });
  expect(await jobOf("ask-after")).toBeDefined();
});

test.concurrent("promote waits for a canary that was only submitted, and then makes the purge that waited", async () => {
  const template = '{{ with nomadVar "nomad/jobs/slow" }}{{ .a }}{{ end }}';
  const app = project(cluster, {
    "web.nomad.hcl": web("slow", "1", { template }),
    "var.nv.hcl": variable("nomad/jobs/slow", { a: "1" }),
  });
  await app.apply();
  app.write("web.nomad.hcl", web("slow", "2", { update: { min_healthy_time: "6s" } }));
  app.remove("var.nv.hcl");
  await app.submit();
  await until(async () => (await cluster.get("/v1/job/slow/deployment")).JobVersion === 1);
  await app.must(decide("promote", "slow"));
  expect(await cluster.get("/v1/var/nomad/jobs/slow")).toBeUndefined();
});

test.concurrent("promote fails, and goes no further, if the rest of the rollout does", async () => {
  const script = 'test "$RELEASE$NOMAD_ALLOC_INDEX" = 21 && exit 1; exec sleep 3600';
  const app = await waiting("half", { script });
  expect(await app.run(decide("promote", "half"))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("half failed"),
  });
  expect(await jobOf("half-after")).toBeUndefined();
});

test.concurrent.each([
  ["--var", "given", []],
  ["--var --pin", "pinned", ["--pin"]],
])("promote keeps the inputs of apply %s, and gives them to what was held back", async (_flags, name, flags) => {
  const files = (RELEASE: string) => ({
    "before.nomad.hcl": input("tag") + periodic(`${name}-before`, { task: "env {\nTAG = var.tag\n}" }),
    "web.nomad.hcl": input("tag") + service(name, { update: { canary: 1 }, task: "env {\nRELEASE = var.tag\n}" }),
    "after.nomad.hcl":
      input("tag") +
      input("own") +
      periodic(`${name}-after`, { task: `env {\nALL = "\${var.tag} \${var.own} ${RELEASE}"\n}` }),
    "hlx.hcl": dependsOn(name, `${name}-before`) + dependsOn(`${name}-after`, name),
  });
  const app = project(cluster, files("old"));
  await app.apply();
  app.write("after.nomad.hcl", files("new")["after.nomad.hcl"]);
  await app.run([...APPLY, "--var", "tag=v2", "--var", "own=v3", ...flags]);
  await app.run(["reconcile"]);
  expect(await envOf(`${name}-after`)).toEqual({ ALL: "v1 v1 old" });

  await app.must(decide("promote", name));
  const expectRelease = async () =>
    expect([await envOf(`${name}-before`), await envOf(name), await envOf(`${name}-after`)]).toEqual([
      { TAG: "v2" },
      { RELEASE: "v2" },
      { ALL: "v2 v3 new" },
    ]);
  await expectRelease();
  await app.must(["reconcile"]);
  await expectRelease();
  expect((await jobOf(name)).Version).toBe(1);
  expect(await app.changes()).toHaveLength(flags.length > 0 ? 0 : 3);
});

test.concurrent("a dependant that was given a secret input waits until that is given again", async () => {
  const app = await waiting("hush");
  app.write("after.nomad.hcl", input("key") + periodic("hush-after", { task: "env {\nKEY = var.key\n}" }));
  app.write("hlx.hcl", `${dependsOn("hush-after", "hush")}sensitive {\ninputs = ["key"]\n}\n`);
  await app.run([...APPLY, "--var", "key=correct-horse"]);
  const { code, stderr } = await app.run(decide("promote", "hush"));
  expect([code, stderr]).toEqual([1, expect.stringMatching(/hush promoted[\s\S]*hush-after is left as it is/)]);
  expect(await jobOf("hush-after")).toBeUndefined();
});

test.concurrent("promote submits no file that has changed since the canary started", async () => {
  const app = await waiting("moved");
  app.write("web.nomad.hcl", web("moved", "3"));
  expect((await app.run(decide("promote", "moved"))).stderr).toContain("differs from its canary");
  expect([await envOf("moved"), await jobOf("moved-after")]).toEqual([{ RELEASE: "2" }, undefined]);
});

test.concurrent.each([
  ["without", "stop", false],
  ["with", "revert", true],
])(
  "abort %s auto_revert leaves the old allocations serving, and only apply tries again",
  async (_with, name, auto_revert) => {
    const app = await waiting(name, { update: { auto_revert } });
    app.write("broken.nomad.hcl", "job {");
    await app.must(decide("abort", name));
    app.remove("broken.nomad.hcl");
    expect([await runningAllocations(cluster, name), await envOf(name)]).toEqual([app.old, { RELEASE: "1" }]);

    const { Version } = await jobOf(name);
    app.write("other.nv.hcl", variable(`${name}/other`, { a: "1" }));
    for (const _run of [1, 2])
      expect(await app.run(["reconcile"])).toMatchObject({ code: 1, stdout: expect.stringContaining("aborted") });
    expect([(await jobOf(name)).Version, await jobOf(`${name}-after`)]).toEqual([Version, undefined]);
    expect(await cluster.get(`/v1/var/${name}/other`)).toBeDefined();

    expect((await app.run(APPLY)).stderr).toContain("hlx promote");
    expect(await serving(name)).toEqual(["1", "1", "2"]);
  },
);

test.concurrent.each([
  ["a new version", "newer", "3", ["1", "1", "3"]],
  ["the old file", "older", "1", ["1", "1"]],
])("after an abort, reconcile follows %s", async (_what, name, release, expected) => {
  const app = await waiting(name);
  await app.must(decide("abort", name));
  app.write("web.nomad.hcl", web(name, release));
  await app.run(["reconcile"]);
  expect(await serving(name)).toEqual(expected);
  expect((await jobOf(`${name}-after`)) !== undefined).toBe(release === "1");
});

test.concurrent("abort finishes what a killed abort, or a failed canary, has left", async () => {
  const app = await waiting("left");
  const { ID } = await cluster.get("/v1/job/left/deployment");
  await cluster.api("POST", `/v1/deployment/fail/${ID}`, { DeploymentID: ID });
  expect((await app.run(decide("promote", "left"))).stderr).toContain("ended in failure");
  await app.must(decide("abort", "left"));
  expect([await runningAllocations(cluster, "left"), await envOf("left")]).toEqual([app.old, { RELEASE: "1" }]);
});

test.concurrent("a wrong address, or a job with no canary, is refused", async () => {
  const app = project(cluster, { "a.nomad.hcl": periodic("plain-a"), "b.nomad.hcl": periodic("plain-b") });
  await app.apply();
  const refusals = [
    ["plain-a", 'Did you mean "job/default/plain-a"'],
    ["job/*", "matches several jobs"],
    ["job/default/plain-a", "has no canary to"],
  ];
  for (const verb of ["promote", "abort"]) {
    for (const [address, words] of refusals)
      expect(await app.run([verb, address, "--yes"])).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(words),
      });
  }
});
