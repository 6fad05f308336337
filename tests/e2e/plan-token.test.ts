import { expect, test } from "bun:test";
import { chmodSync, existsSync } from "node:fs";
import { join } from "node:path";
import { atLeast, useCluster } from "../support/cluster.ts";
import { keyHolder } from "../support/encrypt.ts";
import { folder } from "../support/folder.ts";
import { periodic, service, system, variable } from "../support/jobs.ts";
import { project } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";

const cluster = useCluster();

/** The environment of a run that has only the policy that hlx printed. */
async function tokenFor(work, command: string, ...flags: string[]) {
  const { stdout } = await work.must(["token", "policy", command, ...flags]);
  return { NOMAD_TOKEN: await cluster.tokenFor(stdout) };
}

const planAs = async (work, env, ...flags: string[]) =>
  (await work.must(["plan", "--format", "json", ...flags], { env })).json();

test("the plan policy lets a token plan, but neither read a variable nor write anything", async () => {
  const work = project(cluster, { "a.nomad": service("pt-a"), "a.nv.hcl": variable("pt/a", { one: "first-value" }) });
  await work.submit();
  const env = await tokenFor(work, "plan");
  expect((await planAs(work, env)).changes).toEqual([]);

  work.write("a.nomad", service("pt-a", { env: { MODE: "new" } }));
  work.write("a.nv.hcl", variable("pt/a", { one: "first-value", two: "second-value" }));
  work.write("b.nv.hcl", variable("pt/b", { three: "third-value" }));
  const plan = await planAs(work, env);
  expect(plan.changes.map(({ action, address }) => `${action} ${address}`)).toEqual([
    "update variable/default/pt/a",
    "create variable/default/pt/b",
    "update job/default/pt-a",
  ]);
  expect(plan.changes[0].diff).toEqual([{ path: ["two"], op: "add", sensitive: true }]);
  expect(plan.changes[2].diff).toEqual([{ path: ['group "main"', 'task "app"', "Env[MODE]"], op: "add", new: "new" }]);
  expect(/not checked/.test(plan.changes[2].notes.join())).toBe(!atLeast("1.11.2"));

  const as = { token: env.NOMAD_TOKEN };
  await expect(cluster.api("GET", "/v1/var/pt/a", undefined, as)).rejects.toThrow(/403/);
  await expect(cluster.api("DELETE", "/v1/job/pt-a", undefined, as)).rejects.toThrow(/403/);
  expect((await work.run(["apply", "--yes", "--detach"], { env })).code).toBe(1);
  expect((await cluster.get("/v1/job/pt-a")).Version).toBe(0);
});

test("with no key, a changed encrypted variable shows as changed, with its visible key names", async () => {
  const holder = await keyHolder();
  const file = "variables/pt/db.sops.yaml";
  const work = project(cluster, { [file]: await holder.sops("db.yaml", "user: admin-user\npassword: old-password\n") });
  await work.must(["apply", "--yes"], { env: holder.env });
  const env = await tokenFor(work, "plan");
  expect((await planAs(work, env)).changes).toEqual([]);

  work.write(file, await holder.sops("db.yaml", "password: new-password\nhost: db-host\n"));
  const [change] = (await planAs(work, env)).changes;
  expect(change).toMatchObject({ action: "update", address: "variable/default/pt/db", cause: "file" });
  expect(change.diff.map(({ op, path }) => `${op} ${path}`)).toEqual(["add host", "remove user"]);
  expect(change.notes.join()).toContain("password");
});

const RICH = {
  job: 'meta { team = "ops" }\nconstraint {\nattribute = "${attr.kernel.name}"\nvalue = "linux"\n}',
  group: `network {\nport "http" { to = 80 }\n}
service {\nprovider = "nomad"\nport = "http"\ntags = ["a"]\ncheck {\ntype = "tcp"\ninterval = "5s"\ntimeout = "1s"\n}\n}
scaling {\nmin = 1\nmax = 3\nenabled = false\n}`,
  task: 'artifact { source = "http://127.0.0.1:1/file" }\nkill_timeout = "7s"',
  template: 'one\n{{ with nomadVar "nomad/jobs" }}{{ end }}\nthree',
  env: { A: "1", B: "2" },
};

test("without plan-job, jobs are compared locally, and the plan says that placement was not checked", async () => {
  const work = project(cluster, {
    "a.nomad": service("pt-rich", RICH),
    "b.nomad": system("pt-system"),
    "c.nomad": periodic("pt-periodic"),
  });
  await work.submit();
  const env = await tokenFor(work, "plan", "--nomad-version", "1.9.7");
  expect((await planAs(work, env, "--full")).changes).toEqual([]);

  const edits = {
    "Env[B]": { env: { A: "1" } },
    EmbeddedTmpl: { template: RICH.template.replace("three", "four") },
    MemoryMB: { memory: 32 },
    Count: { count: 2 },
    KillTimeout: { task: RICH.task.replace("7s", "9s") },
    GetterSource: { task: 'kill_timeout = "7s"' },
    Tags: { group: RICH.group.replace('["a"]', '["a", "b"]') },
    "Meta[team]": { job: RICH.job.replace("ops", "dev") },
    AutoRevert: { update: { auto_revert: true } },
  };
  for (const [field, edit] of Object.entries(edits)) {
    work.write("a.nomad", service("pt-rich", { ...RICH, ...edit }));
    const { changes } = await planAs(work, env);
    expect(
      changes.map(({ address }) => address),
      field,
    ).toEqual(["job/default/pt-rich"]);
    expect(
      changes[0].diff.map(({ path }) => path.at(-1)),
      field,
    ).toContain(field);
    expect(changes[0].notes.join()).toContain("Placement and restarts were not checked");
  }

  work.write("a.nomad", service("pt-rich", RICH));
  await cluster.api("DELETE", "/v1/job/pt-system");
  expect((await planAs(work, env)).changes).toMatchObject([{ address: "job/default/pt-system", cause: "drift" }]);
});

test("ACL objects that the plan token cannot see are reported as not checked, and edits to them still show", async () => {
  const policy = (access) => `acl_policy "pt-nodes" {\nrules = "node { policy = \\"${access}\\" }"\n}\n`;
  const work = project(cluster, { "acl.hcl": policy("read") });
  await work.apply();
  const env = await tokenFor(work, "plan");
  expect(await planAs(work, env)).toMatchObject({ changes: [], unchecked: ["acl_policy/pt-nodes"] });
  work.write("acl.hcl", policy("write"));
  expect((await planAs(work, env)).changes).toMatchObject([{ action: "update", address: "acl_policy/pt-nodes" }]);
});

test("the apply policy covers the whole life of the folder, and nothing outside it", async () => {
  const work = project(cluster, { "a.nomad": service("pt-life"), "a.nv.hcl": variable("pt/life", { a: "value-one" }) });
  const env = await tokenFor(work, "apply");
  await work.must(["apply", "--yes", "--detach"], { env });
  work.write("a.nv.hcl", variable("pt/life", { a: "value-two" }));
  await cluster.api("DELETE", "/v1/job/pt-life");
  expect((await work.must(["reconcile", "--detach"], { env })).stdout.trim().split("\n")).toHaveLength(2);
  expect((await planAs(work, env, "--full")).changes).toEqual([]);
  const outside = cluster.api("PUT", "/v1/var/pt/other", { Items: { a: "b" } }, { token: env.NOMAD_TOKEN });
  await expect(outside).rejects.toThrow(/403/);
  await work.must(["destroy", "--yes"], { env });
  expect(await cluster.get("/v1/job/pt-life")).toBeUndefined();
  expect(await cluster.get(`/v1/vars?prefix=hlx/${work.name}/`)).toEqual([]);
});

test("a branch cannot send the token elsewhere, by its own address or by a redirect", async () => {
  const [elsewhere, front] = [await startProxy(cluster), await startProxy(cluster)];
  const work = project(front, { "hlx.hcl": `address = "${elsewhere.address}"\n`, "a.nomad": service("pt-addr") });
  await work.must(["plan"]);
  front.fault = ({ url }) => ({ status: 307, headers: { Location: elsewhere.address + url } });
  const redirected = await work.run(["plan"]);
  expect(redirected.code).toBe(1);
  expect(redirected.stderr).toContain("redirects");
  expect(elsewhere.requests).toEqual([]);
  await Promise.all([elsewhere.stop(), front.stop()]);
});

test("a branch cannot make plan run code or read outside the repository", async () => {
  const outside = folder({ secret: "outside-marker" });
  const ran = join(outside.dir, "ran");
  const work = project(cluster, {
    "bunfig.toml": 'preload = ["./hook.js"]\n',
    "hook.js": `require("fs").writeFileSync(${JSON.stringify(ran)}, "")`,
    ".env": "ANSIBLE_VAULT_PASSWORD_FILE=./hook.sh\n",
    "ansible.cfg": "[defaults]\nvault_password_file = ./hook.sh\n",
    "hook.sh": `#!/bin/sh\ntouch ${ran}\n`,
    ".git/config": `[core]\nfsmonitor = ./hook.sh\n[http]\nextraheader = git-marker\n`,
    "variables/pt/v.yaml": await (await keyHolder()).vault("a: b\n"),
    "a.nomad": service("pt-out", { task: `meta { a = file("${outside.dir}/secret") }` }),
    "b.nomad": service("pt-git", { task: 'meta { a = file(".git/config") }' }),
  });
  chmodSync(join(work.dir, "hook.sh"), 0o755);
  const result = await work.run(["plan", "--format", "json", "--keep-going"]);
  expect(result.json().findings.filter(({ code }) => code === "outside-folder")).toHaveLength(2);
  expect(result.output).not.toMatch(/outside-marker|git-marker/);
  expect(existsSync(ran)).toBe(false);
});
