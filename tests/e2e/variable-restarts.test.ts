import { expect, test } from "bun:test";
import { atLeast, useCluster } from "../support/cluster.ts";
import { service, variable } from "../support/jobs.ts";
import { project, runningAllocations } from "../support/project.ts";

const cluster = useCluster({
  client: true,
  clientConfig: 'client {\ntemplate {\nwait {\nmin = "1s"\nmax = "2s"\n}\n}\n}',
});

const APPLY = ["apply", "--yes"];
const setting = (name: string, mode: string, more = {}) => variable(`nomad/jobs/${name}`, { mode, ...more });

/** A service that exits unless its variable says "good". */
function reader(name: string, { settings = 'splay = "1s"', count = 1 } = {}) {
  const data = JSON.stringify(`{{ with nomadVar "nomad/jobs/${name}" }}{{ .mode }}{{ end }}`);
  const task = `template {\ndestination = "local/mode"\ndata = ${data}\n${settings}\n}`;
  const job = service(name, { count, task, script: "grep -q good local/mode && exec sleep 3600; exit 1" });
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
