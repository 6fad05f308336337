import { describe, expect, test } from "bun:test";
import { cpSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { useCluster } from "../support/cluster.ts";
import { folder } from "../support/folder.ts";
import { git } from "../support/git.ts";
import { periodic, variable } from "../support/jobs.ts";
import { runLastRelease } from "../support/last-release.ts";
import { type Env, run } from "../support/process.ts";
import { project } from "../support/project.ts";
import { asRoot } from "../support/root.ts";

const cluster = useCluster();
const NO_GIT = { PATH: "/nowhere" };
const NOON = "2024-01-01T12:00:00Z";
type App = ReturnType<typeof project>;

/** Every commit has the same time unless one is given, so that only ancestry can put them in order. */
async function commit({ dir }: App, date = NOON, ...flags: string[]) {
  await git(dir, "add", "--all");
  const command = ["git", "-c", "user.name=t", "-c", "user.email=t@localhost", "commit", "--allow-empty", "-m", "m"];
  expect((await run([...command, ...flags], { cwd: dir, env: { GIT_COMMITTER_DATE: date } })).code).toBe(0);
  return git(dir, "rev-parse", "HEAD");
}

/** A repository at commit A, which has the job `old`. `change` adds the job `new` and edits `old`. */
async function started({ applied = true } = {}) {
  const laptop = project(cluster);
  const { name } = laptop;
  const edit = (version: string) => laptop.write("old.nomad", periodic(`${name}-old`, { env: { V: version } }));
  laptop.write("hlx.hcl", `name = "${name}"\n`);
  for (const each of ["v", "w"]) laptop.write(`${each}.nv.hcl`, variable(`${name}/${each}`, { a: "1" }));
  edit("A");
  await git(laptop.dir, "init", "--quiet", "--initial-branch=main");
  const a = await commit(laptop);
  if (applied) await laptop.submit();

  const state = async () => [
    (await cluster.get(`/v1/job/${name}-old`))?.TaskGroups[0].Tasks[0].Env.V,
    (await cluster.get(`/v1/job/${name}-new`)) !== undefined,
  ];
  return {
    laptop,
    name,
    a,
    edit,
    state,
    change() {
      edit("B");
      laptop.write("new.nomad", periodic(`${name}-new`));
    },
    async clone(...flags: string[]) {
      const cron = project(cluster);
      await git(cron.dir, "clone", "--quiet", ...flags, `file://${laptop.dir}`, ".");
      return cron;
    },
    async expectHeld(cron: App, named: string, env: Env = {}) {
      const before = await state();
      const { code, output } = await cron.run(["reconcile", "--detach"], { env });
      expect([code, await state()]).toEqual([1, before]);
      expect(output).toContain(named.slice(0, 10));
      return output;
    },
  };
}

const reconcile = (app: App, ...flags: string[]) => app.must(["reconcile", "--detach", ...flags]);

describe("reconcile from an older commit", () => {
  test("changes nothing of the newer one's, run after run, still repairs drift, and goes on once it has pulled", async () => {
    const { laptop, name, change, clone, state, expectHeld } = await started();
    const cron = await clone("--depth=1");
    change();
    const b = await commit(laptop);
    await laptop.submit();

    await cluster.api("DELETE", `/v1/var/${name}/v`);
    await expectHeld(cron, b);
    expect(await cluster.get(`/v1/var/${name}/v`)).toBeDefined();
    await expectHeld(cron, b);
    await expectHeld(cron, b, NO_GIT);
    expect(await state()).toEqual(["B", true]);

    await git(cron.dir, "pull", "--quiet");
    expect((await reconcile(cron)).output).toBe("");
  });

  test("is known after an apply that had nothing to do, and when most of the project is newer", async () => {
    const { laptop, name, a, clone, expectHeld } = await started();
    laptop.remove("old.nomad");
    await commit(laptop);
    const cron = await clone();
    await git(laptop.dir, "read-tree", "-u", "--reset", a);
    const reverted = await commit(laptop);
    expect((await laptop.submit()).stdout).toContain("No changes");
    await expectHeld(cron, reverted);

    for (const id of [1, 2, 3, 4]) laptop.write(`${id}.nv.hcl`, variable(`${name}/${id}`, { a: "1" }));
    const grown = await commit(laptop);
    await laptop.submit();
    expect(await expectHeld(cron, grown)).not.toContain("--allow-mass-purge");
  });

  test("is known by its time when neither clone has heard of the other's commit", async () => {
    const { laptop, change, clone, expectHeld } = await started({ applied: false });
    const cron = await clone("--depth=1");
    await commit(laptop);
    change();
    const b = await commit(laptop, "2024-01-02T12:00:00Z");
    await (await clone("--depth=1")).submit();
    await expectHeld(cron, b);
  });

  test("is known in a partial clone, which fetches nothing", async () => {
    const { laptop, change, clone, expectHeld } = await started({ applied: false });
    await git(laptop.dir, "config", "uploadpack.allowFilter", "true");
    const cron = await clone("--filter=blob:none");
    await commit(laptop);
    change();
    const b = await commit(laptop, "2024-01-02T12:00:00Z");
    await (await clone("--depth=1")).submit();
    const packs = () => readdirSync(join(cron.dir, ".git/objects/pack")).sort();
    const before = packs();
    await expectHeld(cron, b);
    expect(packs()).toEqual(before);
  });

  asRoot(test, "is known in a clone that another user owns", async () => {
    const { laptop, change, clone, expectHeld } = await started({ applied: false });
    const cron = await clone();
    await commit(laptop);
    change();
    const b = await commit(laptop, "2024-01-02T12:00:00Z");
    await (await clone("--depth=1")).submit();
    expect((await run(["chown", "-R", "65534", cron.dir])).code).toBe(0);
    await expectHeld(cron, b);
  });

  test("is known by ancestry when its clock ran fast, and in a worktree", async () => {
    const { laptop, change, expectHeld } = await started();
    await commit(laptop, "2037-01-01T00:00:00Z");
    const cron = project(cluster);
    await git(laptop.dir, "worktree", "add", "--quiet", "--detach", cron.dir);
    change();
    const b = await commit(laptop);
    await laptop.submit();
    await expectHeld(cron, b);
  });

  test("is known in a copy with no git, until that is refreshed", async () => {
    const { laptop, change, state, expectHeld } = await started();
    const cron = project(cluster);
    cpSync(laptop.dir, cron.dir, { recursive: true, filter: (path) => !path.endsWith(".git") });
    change();
    const b = await commit(laptop);
    await laptop.submit();
    await expectHeld(cron, b);
    cron.write("old.nomad", laptop.read("old.nomad"));
    await reconcile(cron);
    expect(await state()).toEqual(["B", false]);
  });

  test("is known when the last release applied the newer one", async () => {
    const { laptop, change, clone, expectHeld } = await started({ applied: false });
    const apply = () => runLastRelease(["apply", "--yes", "--detach"], { cwd: laptop.dir, env: cluster.env });
    await apply();
    const cron = await clone();
    change();
    const b = await commit(laptop);
    await apply();
    await expectHeld(cron, b);
  });

  test("with --git, waits for a commit that was applied before it was pushed", async () => {
    const { laptop, a, change, state } = await started();
    await git(laptop.dir, "branch", "pushed", a);
    change();
    const b = await commit(laptop);
    await laptop.submit();
    const args = ["reconcile", "--detach", "--git", `file://${laptop.dir}`, "--ref", "pushed"];
    const held = await project(cluster).run(args);
    expect([held.code, held.output, await state()]).toEqual([1, expect.stringContaining(b.slice(0, 10)), ["B", true]]);

    // The clock of the commit that follows is slow, and another commit lies between the two.
    await commit(laptop);
    laptop.remove("new.nomad");
    await git(laptop.dir, "branch", "--force", "pushed", await commit(laptop, "2020-01-01T00:00:00Z"));
    await project(cluster).must(args);
    expect(await state()).toEqual(["B", false]);
  });
});

describe("a newer commit goes through", () => {
  type Rewrite = (laptop: App, a: string) => Promise<unknown>;
  const backTo = (laptop: App, a: string) => git(laptop.dir, "read-tree", "-u", "--reset", a);

  test.each<[string, Rewrite]>([
    ["a revert", (laptop, a) => backTo(laptop, a).then(() => commit(laptop))],
    ["a force-push", (laptop, a) => backTo(laptop, a).then(() => commit(laptop, NOON, "--amend"))],
    [
      "a squash of all history",
      async (laptop, a) => {
        await backTo(laptop, a);
        await git(laptop.dir, "checkout", "--quiet", "--orphan", "squashed");
        await commit(laptop, "2024-01-02T12:00:00Z");
      },
    ],
  ])("%s, after which the commit that it replaced is old", async (_, rewrite) => {
    const { laptop, a, change, clone, state, expectHeld } = await started();
    change();
    await commit(laptop);
    await laptop.submit();
    const atB = await clone();
    await rewrite(laptop, a);
    await reconcile(await clone("--depth=1"));
    expect(await state()).toEqual(["A", false]);
    await expectHeld(atB, await git(laptop.dir, "rev-parse", "HEAD"));
  });

  test("even after one whose clock ran fast", async () => {
    const { laptop, change, edit, clone, state } = await started();
    change();
    await commit(laptop, "2037-01-01T00:00:00Z");
    await laptop.submit();
    edit("C");
    await commit(laptop, new Date().toISOString(), "--amend");
    await reconcile(await clone("--depth=1"));
    expect(await state()).toEqual(["C", true]);
  });
});

test("apply from an old commit warns and proceeds, and cron then works there; a targeted one moves nothing back", async () => {
  const { laptop, name, change, edit, clone, state, expectHeld } = await started();
  const [old, cron] = [await clone(), await clone()];
  change();
  const b = await commit(laptop);
  await laptop.submit();

  const readOnly = await cluster.tokenFor((await laptop.must(["token", "policy", "plan"])).stdout);
  const planned = await old.must(["plan", "--format", "json"], { env: { NOMAD_TOKEN: readOnly } });
  expect(planned.json().findings).toContainEqual(
    expect.objectContaining({ severity: "warning", code: "stale-folder" }),
  );

  await old.submit("--target", `job/default/${name}-old`);
  await expectHeld(cron, b);
  expect((await old.submit()).stderr).toContain(b.slice(0, 10));
  expect(await state()).toEqual(["A", false]);
  edit("edited at A");
  cron.write("old.nomad", laptop.read("old.nomad"));
  await reconcile(cron);
  expect(await state()).toEqual(["edited at A", false]);
});

describe("uncommitted edits that were applied", () => {
  test("are left alone by another clone of that commit, until a commit follows", async () => {
    const { laptop, a, change, clone, state, expectHeld } = await started();
    const cron = await clone();
    change();
    await laptop.submit();
    expect(await expectHeld(cron, a)).toContain("uncommitted");

    laptop.remove("new.nomad");
    await commit(laptop);
    await git(cron.dir, "pull", "--quiet");
    await reconcile(cron);
    expect(await state()).toEqual(["B", false]);
  });

  test("include a deletion, and an apply from a copy with no git", async () => {
    const { laptop, a, name, clone, expectHeld } = await started();
    const cron = await clone();
    laptop.remove("w.nv.hcl");
    await laptop.submit();
    await expectHeld(cron, a);
    expect(await cluster.get(`/v1/var/${name}/w`)).toBeUndefined();

    await cron.submit();
    laptop.remove(".git");
    await laptop.submit();
    await expectHeld(cron, a);
  });

  test("may be taken back in their own checkout", async () => {
    const { laptop, change, state } = await started();
    change();
    await reconcile(laptop);
    await git(laptop.dir, "stash", "--quiet", "--include-untracked");
    await reconcile(laptop);
    expect(await state()).toEqual(["A", false]);
  });

  test("do not include stray files or converted line endings", async () => {
    const { edit, laptop, clone, state } = await started({ applied: false });
    const windows = await clone("--config=core.autocrlf=true");
    windows.write("notes.json", "{}");
    await windows.submit();
    edit("edited in place");
    await reconcile(laptop);
    expect(await state()).toEqual(["edited in place", false]);
  });
});

test("a quiet run starts no git", async () => {
  const { laptop, edit } = await started();
  const spy = folder();
  spy.write("git", `#!/bin/sh\necho >> ${spy.dir}/ran\nexit 1\n`);
  await run(["chmod", "+x", `${spy.dir}/git`]);
  await laptop.must(["reconcile"], { env: { PATH: spy.dir } });
  expect(() => spy.read("ran")).toThrow();
  edit("B");
  await laptop.must(["reconcile"], { env: { PATH: spy.dir } });
  expect(spy.read("ran")).not.toBe("");
});
