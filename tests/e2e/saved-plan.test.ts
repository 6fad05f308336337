import { expect, test } from "bun:test";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { useCluster } from "../support/cluster.ts";
import { keyHolder } from "../support/encrypt.ts";
import { folder } from "../support/folder.ts";
import { batch, service, variable } from "../support/jobs.ts";
import { project, runJob } from "../support/project.ts";

const cluster = useCluster();

async function save(work, flags: string[] = [], env = {}) {
  const file = join(folder().dir, "reviewed.plan");
  await work.must(["plan", "--out", file, ...flags], { env });
  return {
    file,
    apply: (more: string[] = [], options = {}) => work.run(["apply", "--plan", file, "--detach", ...more], options),
  };
}

function expectStale(result, words: string) {
  expect(result.code).toBe(1);
  expect(result.stderr).toContain("out of date");
  expect(result.stderr).toContain(words);
}

test("a saved plan is applied without asking, holds no secret, and cannot be applied twice", async () => {
  const work = project(cluster, {
    "a.nomad": service("sp-a", { env: { COPY: "plan-marker" } }),
    "a.nv.hcl": variable("sp/a", { key: "plan-marker" }),
  });
  const saved = await save(work);
  expect(readFileSync(saved.file, "utf8")).not.toContain("plan-marker");
  expect(await cluster.get("/v1/job/sp-a")).toBeUndefined();
  expect((await saved.apply()).code).toBe(0);
  expect((await cluster.get("/v1/var/sp/a")).Items).toEqual({ key: "plan-marker" });
  expect(await work.changes()).toEqual([]);
  expectStale(await saved.apply(), "sp/a");
});

test("it is refused once the folder, an included file or an input has changed", async () => {
  const job = `variable "mode" {}\n${service("sp-folder", { task: 'meta {\nmode = var.mode\ntext = file("note.txt")\n}' })}`;
  const work = project(cluster, { "a.nomad": job, "note.txt": "one" });
  const saved = await save(work, ["--var", "mode=a"]);
  expectStale(await saved.apply(["--var", "mode=b"]), "folder");
  work.write("note.txt", "two");
  expectStale(await saved.apply(["--var", "mode=a"]), "folder");
  expect(await cluster.get("/v1/job/sp-folder")).toBeUndefined();
  work.write("note.txt", "one");
  expect((await saved.apply(["--var", "mode=a"])).code).toBe(0);
});

test("it is refused once an object that it touches has changed, even into what was planned", async () => {
  const work = project(cluster, { "a.nomad": service("sp-touch") });
  await work.submit();
  const planned = service("sp-touch", { env: { V: "2" } });
  work.write("a.nomad", planned);
  const saved = await save(work);
  await runJob(cluster, service("sp-touch", { env: { V: "by hand" } }));
  expectStale(await saved.apply(), "job/default/sp-touch");
  expect((await cluster.get("/v1/job/sp-touch")).TaskGroups[0].Tasks[0].Env).toEqual({ V: "by hand" });
  await runJob(cluster, planned);
  expectStale(await saved.apply(), "job/default/sp-touch");
});

test("autoscaling does not make it stale, and drift elsewhere is left alone", async () => {
  const scaled = (V) => batch("sp-scaled", { env: { V }, group: "scaling {\nmin = 1\nmax = 9\n}" });
  const work = project(cluster, { "a.nomad": scaled("1"), "b.nv.hcl": variable("sp/other", { a: "from-file" }) });
  await work.submit();
  work.write("a.nomad", scaled("2"));
  const saved = await save(work);
  await cluster.api("POST", "/v1/job/sp-scaled/scale", { Count: 4, Target: { Group: "main" } });
  await cluster.api("PUT", "/v1/var/sp/other", { Items: { a: "by-hand" } });
  const result = await saved.apply();
  expect(result.code, result.output).toBe(0);
  expect((await cluster.get("/v1/job/sp-scaled")).TaskGroups[0]).toMatchObject({
    Count: 4,
    Tasks: [{ Env: { V: "2" } }],
  });
  expect(await work.changes()).toEqual(["update variable/default/sp/other (drift)"]);
});

test("a plan made with the read-only token and no key is applied by a run that has both", async () => {
  const holder = await keyHolder();
  const files = async (value) => ({
    "variables/sp/changed.yaml": await holder.sops("a.yaml", `key: ${value}\n`),
    "variables/sp/same.yaml": await holder.sops("a.yaml", "key: unchanged-value\n"),
    "a.nomad": service("sp-keyless", { env: { V: String(value.length) } }),
  });
  const work = project(cluster, await files("first"));
  await work.must(["apply", "--yes", "--detach"], { env: holder.env });
  const untouched = (await cluster.get("/v1/var/sp/same")).ModifyIndex;
  for (const [path, text] of Object.entries(await files("second"))) work.write(path, text);
  const NOMAD_TOKEN = await cluster.tokenFor((await work.must(["token", "policy", "plan"])).stdout);
  const saved = await save(work, [], { NOMAD_TOKEN });
  const result = await saved.apply([], { env: holder.env });
  expect(result.code, result.output).toBe(0);
  expect((await cluster.get("/v1/var/sp/changed")).Items).toEqual({ key: "second" });
  expect((await cluster.get("/v1/var/sp/same")).ModifyIndex).toBe(untouched);
});

test("it keeps its --target, and purges only what was reviewed", async () => {
  const files = Object.fromEntries(
    ["a", "b", "c", "d", "e"].map((name) => [`${name}.nv.hcl`, variable(`sp/t/${name}`, { name })]),
  );
  const work = project(cluster, files);
  await work.apply();
  work.remove("a.nv.hcl");
  work.remove("b.nv.hcl");
  expect((await (await save(work, ["--target", "variable/default/sp/t/a"])).apply()).code).toBe(0);
  expect(await work.changes()).toEqual(["purge variable/default/sp/t/b"]);
});

test("a damaged, newer or foreign plan gets a clear error", async () => {
  const work = project(cluster, { "a.nv.hcl": variable("sp/bad", { a: "b" }) });
  const saved = await save(work);
  expect((await saved.apply(["--project", "other"])).stderr).toContain("not other");
  const text = readFileSync(saved.file, "utf8");
  writeFileSync(saved.file, text.slice(0, 50));
  expect((await saved.apply()).stderr).toContain("damaged");
  writeFileSync(saved.file, JSON.stringify({ ...JSON.parse(text), hlx_plan: 2 }));
  expect((await saved.apply()).stderr).toContain("A newer hlx");
  expect(await cluster.get("/v1/var/sp/bad")).toBeUndefined();
});
