import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { block, deliver, policy, putPolicy, READ, role, token } from "../support/acl.ts";
import { atLeast, useCluster } from "../support/cluster.ts";
import { periodic, variable } from "../support/jobs.ts";
import { project } from "../support/project.ts";
import { type Files, workFolder } from "../support/workbench.ts";

const cluster = useCluster();
const READER = { policies: ["read"] };
const reads = (path: string) => `TOKEN={{ with nomadVar "${path}" }}{{ .token }}{{ end }}`;
const reader = (name: string, path = `nomad/jobs/${name}`) => periodic(name, { template: reads(path) });
const paths = (path: string, ...capabilities: string[]) =>
  block('namespace "default"', {}, block("variables", {}, block(`path "${path}"`, { capabilities })));

/** Each finding of `validate`, as `severity code`. */
async function found(files: Files): Promise<string[]> {
  const { findings } = await workFolder({ "read.policy.hcl": READ, ...files }).validate();
  return findings.map(({ severity, code }) => `${severity} ${code}`);
}

test("a management token that reaches a job is a warning", async () => {
  const admin = (path: string) => ({ "t.hcl": token("admin", { type: "management" }, deliver(path)) });
  expect(await found(admin("nomad/jobs/web"))).toEqual(["warning management-token-delivered"]);
  expect(await found(admin("ops"))).toEqual([]);
  expect(await found({ ...admin("ops"), "web.nomad.hcl": reader("web", "ops") })).toContain(
    "warning management-token-delivered",
  );
});

test("a token in nomad/jobs is a warning, because every workload can read it", async () => {
  expect(await found({ "t.hcl": token("t", READER, deliver("nomad/jobs")) })).toEqual(["warning token-shared"]);
  expect(await found({ "t.hcl": token("t", READER, deliver("nomad/jobs/web")) })).toEqual([]);
});

test("a token that only one job reads gets a hint that job_acl needs none", async () => {
  const files = { "t.hcl": token("t", READER, deliver("nomad/jobs/web")), "web.nomad.hcl": reader("web") };
  expect(await found(files)).toEqual(["note workload-identity"]);
  expect(await found({ ...files, "t.hcl": token("t", READER, deliver("nomad/jobs/web"), deliver("ops")) })).toEqual([]);
});

test("a task that would never see its rotated token is a warning", async () => {
  const files = (change_mode: string) => ({
    "t.hcl": token("t", { ...READER, ttl: "1h" }, deliver("nomad/jobs/web")),
    "web.nomad.hcl": periodic("web", {
      task: block("template", { destination: "secrets/env", env: true, change_mode, data: reads("nomad/jobs/web") }),
    }),
  });
  expect(await found(files("noop"))).toContain("warning token-not-reloaded");
  expect(await found(files("restart"))).not.toContain("warning token-not-reloaded");
});

test("a key that is set twice is an error", async () => {
  const one = token("one", READER, deliver("app"));
  expect(await found({ "t.hcl": one, "v.nv.hcl": variable("app", { token: "x" }) })).toContain(
    "error delivery-conflict",
  );
  expect(await found({ "t.hcl": one + token("two", READER, deliver("app")) })).toEqual(["error delivery-conflict"]);
  expect(await found({ "t.hcl": one + token("two", READER, deliver("app", "other")) })).toEqual([]);
});

test("a policy that grants more than it seems to is a warning, and a narrow one is not", async () => {
  const broad = [
    block('namespace "*"', { policy: "write" }),
    block('namespace "default"', { capabilities: ["alloc-node-exec"] }),
    block('namespace "*"', { capabilities: ["csi-register-plugin"] }),
    block("operator", { policy: "write" }),
    paths("*", "read"),
    paths("nomad/jobs/*", "read"),
  ];
  for (const rules of broad)
    expect(await found({ "p.hcl": policy("p", rules) }), rules).toEqual(["warning policy-broad"]);
  for (const rules of [block("node", { policy: "write" }), paths("*", "list"), paths("nomad/jobs/web", "read")])
    expect(await found({ "p.hcl": policy("p", rules) }), rules).toEqual([]);
});

test("without a cluster, only a near miss of a declared name is reported", async () => {
  expect(await found({ "r.hcl": role("r", "raed") })).toEqual(["warning missing-reference"]);
  expect(await found({ "r.hcl": role("r", "somewhere-else") })).toEqual([]);
});

test("a block that could never work is an error", async () => {
  const unsound = [
    token("t", {}),
    token("t", { ...READER, type: "management" }),
    token("t", { ...READER, ttl: "1h", rotate_after: "2h" }),
    token("t", { ...READER, ttl: "soon" }),
    token("t", READER, deliver("hlx/project/head")),
    token("t", READER, block("deliver", { path: "app" })),
    role("r"),
    policy("under_score"),
    policy("p", READ, block("job_acl", { job_id: "web", task: "app" })),
    block('acl_tokn "t"', READER),
  ];
  for (const text of unsound) expect((await found({ "t.hcl": text })).join(), text).toStartWith("error");
});

test("a task that reads a variable it may not is a warning, until the folder or the cluster grants it", async () => {
  const app = project(cluster, {
    "web.nomad.hcl": reader("web", "shared/db"),
    "v.nv.hcl": variable("shared/db", { a: "1" }),
  });
  const isWarned = async () => (await app.plan()).findings.some(({ code }) => code === "variable-forbidden");
  const grant = (job_id: string) => policy("db", paths("shared/*", "read"), block("job_acl", { job_id }));
  app.write("acl.hcl", grant("other"));
  expect(await isWarned()).toBe(true);
  app.write("acl.hcl", grant("web"));
  expect(await isWarned()).toBe(false);
  app.remove("acl.hcl");
  await putPolicy(cluster, "db", paths("shared/db", "read"), { JobACL: { Namespace: "default", JobID: "web" } });
  expect(await isWarned()).toBe(false);
  app.write("db.policy.hcl", READ);
  expect(await isWarned()).toBe(true);
});

test("the manual's examples load as one folder, and plan", async () => {
  const manual = readFileSync(join(import.meta.dir, "../../docs/acls.md"), "utf8");
  const examples = [...manual.matchAll(/```hcl\n(# (\S+)\n[\s\S]*?)```/g)].map(([, text, file]) => [file, text]);
  expect(examples).toHaveLength(manual.split("```hcl").length - 1);
  const app = project(cluster, Object.fromEntries(examples));
  expect((await app.must(["validate"])).output).not.toContain("warning");
  if (!atLeast("1.5")) app.remove("acl/login.hcl");
  expect(await app.changes()).toContain("create acl_token/proxy");
});
