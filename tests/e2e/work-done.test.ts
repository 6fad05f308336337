// What a run spares itself, and what it must still get right without it. The benchmark times these.
import { expect, test } from "bun:test";
import { truncateSync } from "node:fs";
import { join } from "node:path";
import { atLeast, useCluster } from "../support/cluster.ts";
import { keyHolder } from "../support/encrypt.ts";
import { through } from "../support/fault-points.ts";
import { HLX_BIN } from "../support/hlx.ts";
import { cleanEnv } from "../support/process.ts";
import { jobFile, workbench } from "../support/workbench.ts";

const cluster = useCluster();

const parsesIn = ({ stderr }) => stderr.match(/^debug: POST \/v1\/jobs\/parse/gm)?.length ?? 0;

test.skipIf(!atLeast("1.6"))("Nomad parses a job once to create it, and once for a full plan", async () => {
  const env = Object.fromEntries([..."ABCDEFGHIJ"].map((name) => [name, '"1"']));
  const work = await workbench(cluster, { "web.nomad": jobFile("web", { env }) });
  expect(parsesIn(await work.apply(["--debug"]))).toBe(1);
  const full = await work.run(["plan", "--full", "--detailed-exitcode", "--debug"]);
  expect([full.code, parsesIn(full)]).toEqual([0, 1]);
});

async function undoneEdit(work) {
  work.write("web.nomad", jobFile("web", { job: "priority = 60" }));
  work.write("hlx.hcl", 'resource "variable/*/last" {\n  depends_on = ["*"]\n}\n');
  work.write("variables/last.yaml", "a: b\n");
  const refusesLast = ({ method, path }) =>
    method === "PUT" && path.endsWith("/last") ? { status: 400, body: "no" } : undefined;
  const { output } = await through(cluster, refusesLast, (proxy) => work.tryApply(["--atomic"], proxy.env));
  expect(output).toContain("web restored");
  work.remove("hlx.hcl");
  work.remove("variables/last.yaml");
}

test.each([
  ["just created", async () => {}],
  ["stopped and repaired", (work) => work.nomad(["job", "stop", "-detach", "web"]).then(() => work.apply())],
  ["edited and restored by --atomic", undoneEdit],
])("a token that may not plan tells a written-out default from an edit, in a job that was %s", async (_, history) => {
  const work = await workbench(cluster, { "web.nomad": jobFile("web") });
  await work.apply();
  await history(work);
  const rules = `namespace "${work.namespace}" {\n  capabilities = ["list-jobs", "read-job", "parse-job"]\n}
    namespace "default" {\n  variables {\n path "hlx/*" {\n capabilities = ["read", "list"]\n}\n}\n}`;
  const reader = { NOMAD_TOKEN: await cluster.tokenFor(rules) };

  work.write("web.nomad", jobFile("web", { job: 'priority = 50\ntype = "service"' }));
  expect(await work.changes([], reader)).toEqual([]);
  work.write("web.nomad", jobFile("web", { job: "priority = 51" }));
  expect(await work.changes([], reader)).toEqual(["update job/web"]);
});

test("an edit ships although the job was once run again by hand from a source that reads like the edit", async () => {
  const work = await workbench(cluster, {
    "web.nomad": jobFile("web", { top: 'variable "tag" {\n  default = "new"\n}', env: { TAG: "var.tag" } }),
    "web.vars.hcl": 'tag = "old"\n',
  });
  await work.apply();
  await work.nomad(["job", "stop", "-purge", "-detach", "web"]);
  await work.nomad(["job", "run", "-detach", "-var-file", "web.vars.hcl", "web.nomad"]);
  expect(await work.changes()).toEqual([]);

  work.remove("web.vars.hcl");
  await work.apply();
  expect((await work.task()).Env).toEqual({ TAG: "new" });
});

test("a plan does not fill its memory with files that are too large to be for Nomad", async () => {
  const work = await workbench(cluster, { "web.nomad": `${"# A remark.\n".repeat(10_000)}${jobFile("web")}` });
  for (let at = 0; at < 40; at++) {
    work.write(`data/${at}.json`, "[");
    truncateSync(join(work.dir, `data/${at}.json`), 20e6);
  }
  const child = Bun.spawn([HLX_BIN, "plan"], {
    cwd: work.dir,
    env: cleanEnv({ ...cluster.env, NOMAD_NAMESPACE: work.namespace }),
  });
  const [output] = await Promise.all([child.stdout.text(), child.exited]);
  expect(output).toContain("1 to create");
  expect(child.resourceUsage()?.maxRSS).toBeLessThan(300e6);
});

test("a job's diff hides a value from any encrypted file, although that file is unchanged and unrelated", async () => {
  const keys = await keyHolder();
  const files = {
    "flat.yaml": "a: hush-flat\nport: 8675309\nb_unencrypted: hush-clear\n",
    "wrapped.yaml": "path: some/place\nitems:\n  a: hush-wrapped\n",
    "lines.yaml": "a: |\n  hush-first-line\n  hush-second-line\n",
    "remark.yaml": "# A comment.\na: hush-remark\n",
    "data.json": '{"a": "hush-json"}',
    "pairs.env": "a=hush-dotenv\n",
  };
  const work = await workbench(cluster, { "web.nomad": jobFile("web") });
  for (const [name, text] of Object.entries(files)) work.write(`variables/${name}`, await keys.sops(name, text));
  await work.apply([], keys.env);

  const secrets = [
    ...Object.values(files)
      .join("\n")
      .matchAll(/hush[\w-]+|8675309/g),
  ].map(([value]) => value);
  const values = [...secrets, "some/place"].map((value, at) => [`V${at}`, `"before ${value} after"`]);
  work.write("web.nomad", jobFile("web", { env: Object.fromEntries(values) }));
  const { output } = await work.run(["plan"], keys.env);
  expect(output.match(/before \(sensitive\) after/g)).toHaveLength(secrets.length);
  expect(output).toContain("before some/place after");
  expect(await work.changes()).toEqual(["update job/web"]);
});
