import { expect, test } from "bun:test";
import { mapLimited } from "../../lib/core/concurrency.ts";
import { useCluster } from "../support/cluster.ts";
import { service } from "../support/jobs.ts";
import { type JobEdit, jobEdits } from "../support/model/job-fields.ts";
import { project, runJob } from "../support/project.ts";

// With no scheduler, the server spends its time on the test's requests.
const cluster = useCluster({ serverConfig: "server {\n  num_schedulers = 0\n}" });

const BOOKKEEPING = /^(Version|SubmitTime|Status|Stable|(Create|Modify|JobModify)Index)$/;

/** What Nomad stores for this file. Undefined if it refuses it, as old versions do new fields. */
async function store(name: string, hcl: string) {
  try {
    await runJob(cluster, hcl);
  } catch (error) {
    if (!(error instanceof Error && "status" in error)) throw error;
    return undefined;
  }
  const isNoise = (key: string, value: unknown) =>
    BOOKKEEPING.test(key) || (key === "ID" && /^[\da-f-]{36}$/.test(`${value}`));
  const job = await cluster.get(`/v1/job/${name}`);
  return JSON.parse(JSON.stringify(job, (key, value) => (isNoise(key, value) ? undefined : value)));
}

async function actionsFor(edits: JobEdit[], side: "before" | "after") {
  const files = Object.fromEntries(edits.map((edit) => [`${edit.name}.nomad.hcl`, edit[side]]));
  const { changes, findings } = (
    await project(cluster, files).run(["plan", "--format", "json", "--keep-going"])
  ).json();
  if (changes.length === 0) throw new Error(`The plan failed: ${JSON.stringify(findings.slice(-3))}`);
  return new Map<string, string>(changes.map(({ address, action }) => [address.split("/")[2], action]));
}

test("a plan shows an edit to any field of a job exactly when Nomad would store something else", async () => {
  const all = jobEdits();
  const stored = new Map<JobEdit, unknown>();
  await mapLimited(all, 8, async (edit) => stored.set(edit, await store(edit.name, edit.before)));
  const edits = all.filter((edit) => stored.get(edit));
  const wholeBlocks = edits.filter(({ what }) => what === "remove all");
  const [unedited, edited] = [await actionsFor(wholeBlocks, "before"), await actionsFor(edits, "after")];

  const wrong: string[] = [];
  let checked = 0;
  await mapLimited(edits, 8, async (edit) => {
    const { name, block, what } = edit;
    if (what === "remove all" && unedited.get(name) !== "adopt")
      wrong.push(`${unedited.get(name)}: no edit, in ${block}`);
    const after = await store(name, edit.after);
    if (!after) return;
    checked++;
    if (edited.get(name) !== (Bun.deepEquals(after, stored.get(edit)) ? "adopt" : "update"))
      wrong.push(`${edited.get(name)}: ${what}, in ${block}`);
  });
  expect(wrong).toEqual([]);
  expect(checked).toBeGreaterThan(all.length * (cluster.atLeast("1.11") ? 0.9 : 0.7));
});

test("scaling a group whose policy has no minimum is not drift, and an edit leaves the minimum alone", async () => {
  const file = (VALUE: string) =>
    service("scaled", { count: 2, env: { VALUE }, group: "scaling {\nmax = 9\n}", update: { max_parallel: 0 } });
  const app = project(cluster, { "scaled.nomad.hcl": file("a") });
  await app.submit();
  await cluster.api("POST", "/v1/job/scaled/scale", { Count: 5, Target: { Group: "main" } });
  expect(await app.changes("--full")).toEqual([]);

  app.write("scaled.nomad.hcl", file("b"));
  await app.submit();
  expect((await cluster.get("/v1/job/scaled")).TaskGroups).toMatchObject([{ Count: 5, Scaling: { Min: 2 } }]);
});

test("a change that Nomad's planner misses is masked like any other", async () => {
  const check = (secret: string) =>
    `check {\ntype = "script"\ncommand = "a"\nargs = ["--password", "${secret}"]\ninterval = "9s"\ntimeout = "1s"\n}`;
  const file = (secret: string) => service("masked", { task: `service {\nname = "a"\n${check(secret)}\n}` });
  await runJob(cluster, file("first-hunter2"));
  const { output } = await project(cluster, { "masked.nomad.hcl": file("second-hunter2") }).must(["plan"]);
  expect(output).toContain("Args[1]");
  expect(output).not.toContain("hunter2");
});
