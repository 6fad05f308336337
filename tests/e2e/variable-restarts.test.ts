import { expect, test } from "bun:test";
import { atLeast, until, useCluster } from "../support/cluster.ts";
import { service, variable } from "../support/jobs.ts";
import { outsideCause } from "../support/outside-cause.ts";
import { project, runningAllocations } from "../support/project.ts";

// So many runs at once, all from one address, would use up Nomad's connections.
const cluster = useCluster({
  serverConfig: "limits { http_max_conns_per_client = 0 }",
  client: true,
  clientConfig: 'client {\ntemplate {\nwait {\nmin = "1s"\nmax = "2s"\n}\n}\n}',
});

const APPLY = ["apply", "--yes"];
const setting = (name: string, mode: string, more = {}) => variable(`nomad/jobs/${name}`, { mode, ...more });

/** A service that exits unless its variable says "good". */
function reader(
  name: string,
  {
    settings = 'splay = "1s"',
    count = 1,
    read = `nomadVar "nomad/jobs/${name}"`,
    run = "exec sleep 3600",
    restart = "",
  } = {},
) {
  const data = JSON.stringify(`{{ with ${read} }}{{ .mode }}{{ end }}`);
  const task = `template {\ndestination = "local/mode"\ndata = ${data}\n${settings}\n}\n${restart}`;
  const job = service(name, { count, task, script: `grep -q good local/mode || exit 1; ${run}` });
  return project(cluster, { "a.nomad.hcl": job, "v.nv.hcl": setting(name, "good") });
}

const restartsOf = async (name: string) =>
  (await cluster.get(`/v1/job/${name}/allocations`))[0].TaskStates.app.Restarts;
const codesIn = async (app: ReturnType<typeof project>) => (await app.plan()).findings.map(({ code }) => code);

test.concurrent("a variable that kills its reader fails the run, and a good value brings the reader back", async () => {
  const app = reader("killed");
  await app.apply();
  app.write("v.nv.hcl", setting("killed", "bad"));
  const { code, stderr } = await app.run(APPLY);
  expect(stderr).toMatch(/job\/default\/killed failed\n.*(variable\/default\/nomad\/jobs\/killed restarted it)/);
  expect(code).toBe(1);
  expect((await app.run(["reconcile"])).code).toBe(1);

  app.write("v.nv.hcl", setting("killed", "good"));
  await app.must(["reconcile"]);
  expect(await runningAllocations(cluster, "killed")).toHaveLength(1);
});

test.concurrent("a reader is awaited even when only its variable is targeted", async () => {
  const app = reader("aimed");
  await app.apply();
  app.write("v.nv.hcl", setting("aimed", "bad"));
  expect((await app.run([...APPLY, "--target", "variable/*"])).code).toBe(1);
});

test.concurrent("a reader is awaited when its path reaches nomadVar through a pipe", async () => {
  const app = reader("piped", { read: 'env "NOMAD_JOB_ID" | printf "nomad/jobs/%s" | nomadVar' });
  await app.apply();
  app.write("v.nv.hcl", setting("piped", "bad"));
  expect((await app.run(APPLY)).stderr).toContain("job/default/piped failed");
});

test.concurrent.each([
  ["no longer reads it", "edited", (app) => app.write("a.nomad.hcl", service("edited")), ["--target", "variable/*"]],
  ["is gone", "fileless", (app) => app.remove("a.nomad.hcl"), ["--no-purge"]],
])("the version that runs is awaited, although the job's file %s", async (_how, name, change, flags) => {
  const app = reader(name);
  await app.apply();
  change(app);
  app.write("v.nv.hcl", setting(name, "bad"));
  const { code, stderr } = await app.run([...APPLY, ...flags]);
  expect([code, stderr]).toEqual([1, expect.stringContaining(`job/default/${name} failed`)]);
});

test.concurrent("a job that stops reading a variable in the run that changes it is judged by its new version", async () => {
  const app = reader("weaned");
  await app.apply();
  app.write("a.nomad.hcl", service("weaned"));
  app.write("v.nv.hcl", setting("weaned", "bad"));
  await app.apply();
});

test.concurrent.each([
  ["bad", 1],
  ["good too", 0],
])(
  "a reader that is between restarts must come up again: with the value %s, the exit code is %d",
  async (mode, code) => {
    const name = `between-${code}`;
    const cause = outsideCause();
    cause.mend();
    const restart = 'restart {\nattempts = 1\ndelay = "12s"\ninterval = "1h"\nmode = "fail"\n}';
    const app = reader(name, { run: cause.service, restart });
    await app.apply();
    cause.break();
    await until(async () => (await runningAllocations(cluster, name)).length === 0);
    cause.mend();
    app.write("v.nv.hcl", setting(name, mode));
    const result = await app.run([...APPLY, "--target", "variable/*"]);
    expect(result.code, result.output).toBe(code);
    expect(await runningAllocations(cluster, name)).toHaveLength(1 - code);
  },
);

test.concurrent("a variable's edit is not done while its reader is dead", async () => {
  const app = reader("dead");
  await app.apply();
  for (const mode of ["bad", "worse"]) {
    app.write("v.nv.hcl", setting("dead", mode));
    expect((await app.run([...APPLY, "--target", "variable/*"])).code).toBe(1);
  }
});

test.concurrent("it is done once the reader has restarted, and the plan warns that all of it restarts at once", async () => {
  const app = reader("restarts", { count: 2 });
  await app.apply();
  app.write("v.nv.hcl", setting("restarts", "good too"));
  expect(await codesIn(app)).toEqual(["restarts-all"]);
  await app.apply();
  expect(await restartsOf("restarts")).toBe(1);
  expect(await app.plan()).toMatchObject({ changes: [], unsettled: [] });
});

test.concurrent("a change that the template does not show ends the wait with no restart", async () => {
  const app = reader("unmoved");
  await app.apply();
  app.write("v.nv.hcl", setting("unmoved", "good", { unread: "1" }));
  await app.apply();
  expect(await restartsOf("unmoved")).toBe(0);
});

test.concurrent.each([
  ["does not restart", "deaf", 'change_mode = "noop"'],
  ["spreads its restarts", "spread", 'splay = "10m"'],
])("there is no warning for a reader that %s", async (_how, name, settings) => {
  const app = reader(name, { settings, count: 2 });
  await app.submit();
  app.write("v.nv.hcl", setting(name, "good too"));
  expect(await codesIn(app)).toEqual([]);
});

test.concurrent.if(atLeast("1.11"))("a secret block reads its variable, for order, findings and purging", async () => {
  const task = 'secret "db" {\nprovider = "nomad"\npath = "apps/secret-block"\n}';
  const app = project(cluster, { "a.nomad.hcl": service("secret-block", { task, count: 0 }) });
  expect(await codesIn(app)).toContain("variable-missing");
  app.write("v.nv.hcl", variable("apps/secret-block", { a: "1" }));
  expect(await codesIn(app)).toContain("variable-forbidden");
  expect((await app.plan()).changes.at(-1).depends_on).toEqual(["variable/default/apps/secret-block"]);
  await app.apply();
  app.remove("v.nv.hcl");
  expect((await app.plan()).kept).toMatchObject([{ reason: "in-use" }]);
  app.write("a.nomad.hcl", service("secret-block", { count: 0 }));
  await app.apply();
  expect(await cluster.get("/v1/var/apps/secret-block")).toBeUndefined();
});
