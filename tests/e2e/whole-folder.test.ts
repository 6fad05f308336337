import { describe, expect, test } from "bun:test";
import { mkdirSync, renameSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { useCluster } from "../support/cluster.ts";
import { folder } from "../support/folder.ts";
import { commitAll, git } from "../support/git.ts";
import { run } from "../support/process.ts";
import { type Files, jobFile, template, workbench, workFolder } from "../support/workbench.ts";

const cluster = useCluster();
const LOCAL = ["-c", "protocol.file.allow=always"];
const POINTER = `version https://git-lfs.github.com/spec/v1\noid sha256:${"ab".repeat(32)}\nsize 12345\n`;
const reading = (expression: string) => jobFile("web", { task: template(expression) });

async function repository(files: Files) {
  const made = workFolder(files);
  await commitAll(made.dir);
  return made;
}

async function cloneOf(source: { dir: string }, ...flags: string[]) {
  const clone = workFolder();
  await git(clone.dir, ...LOCAL, "clone", "--quiet", ...flags, source.dir, ".");
  return clone;
}

async function sparseClone(source: { dir: string }, ...patterns: string[]) {
  const clone = await cloneOf(source);
  await git(clone.dir, "sparse-checkout", "set", ...patterns);
  return clone;
}

describe("a checkout that lacks part of the repository", () => {
  const FILES = { "a.nomad": jobFile("a"), "more/x.nomad": jobFile("x"), "docs/guide.md": "Hello" };

  test.each([[[]], [["--sparse-index"]]])("a sparse one is an error that names the file %p", async (flags) => {
    const clone = await sparseClone(await repository(FILES), "--cone", ...flags, "docs");
    expect(await clone.validate()).toMatchObject({ code: 1, places: ["incomplete-checkout more/x.nomad"] });
    expect((await clone.validate([], { PATH: "/nowhere" })).places).toEqual(["incomplete-checkout"]);
  });

  test("it is whole if it leaves out only what hlx would skip", async () => {
    const clone = await sparseClone(await repository(FILES), "--cone", "more");
    expect(await clone.validate()).toMatchObject({ code: 0, places: [] });
    const ignoring = await sparseClone(await repository({ ...FILES, ".hlxignore": "more/" }), "--cone", "docs");
    expect(await ignoring.validate()).toMatchObject({ code: 0, places: [] });
  });

  test("so is a folder beside those that are left out", async () => {
    const clone = await sparseClone(await repository(FILES), "--cone", "more");
    await git(clone.dir, "sparse-checkout", "set", "--no-cone", "/more/");
    expect(await clone.validate(["more"])).toMatchObject({ code: 0, places: [] });
  });

  test("hlx.hcl may not be left out", async () => {
    const clone = await sparseClone(await repository({ ...FILES, "hlx.hcl": "" }), "--no-cone", "*.nomad");
    expect((await clone.validate()).places).toEqual(["incomplete-checkout hlx.hcl"]);
  });

  test.each([
    'try(file("conf/a.txt"), "none")',
    'fileexists("conf/a.txt") ? "yes" : "no"',
    'join(",", [for each in fileset(".", "conf/*") : file(each)])',
    'join(",", fileset("conf", "*"))',
  ])("nor what a job looks for with %s", async (expression) => {
    const source = await repository({ "web.nomad": reading(expression), "conf/a.txt": "a" });
    expect((await source.validate()).code).toBe(0);
    const clone = await sparseClone(source, "--no-cone", "*.nomad");
    expect((await clone.validate()).findings).toMatchObject([{ code: "incomplete-checkout", file: "web.nomad" }]);
  });

  test("a submodule must be fetched, and not be behind", async () => {
    const inner = await repository({ "x.nomad": jobFile("x") });
    inner.write("y.nomad", jobFile("y"));
    await commitAll(inner.dir);
    const outer = await repository({ "a.nomad": jobFile("a") });
    await git(outer.dir, ...LOCAL, "submodule", "add", "--quiet", inner.dir, "apps");
    await commitAll(outer.dir);

    const clone = await cloneOf(outer);
    const incomplete = { code: 1, places: ["incomplete-checkout apps"] };
    expect(await clone.validate()).toMatchObject(incomplete);
    expect(await clone.validate([], { PATH: "/nowhere" })).toMatchObject(incomplete);
    await git(clone.dir, ...LOCAL, "submodule", "update", "--init", "--quiet");
    expect((await clone.validate()).code).toBe(0);
    await git(join(clone.dir, "apps"), "commit", "--quiet", "--allow-empty", "--message=ahead");
    expect((await clone.validate()).code).toBe(0);
    await git(join(clone.dir, "apps"), "checkout", "--quiet", "HEAD~2");
    expect(await clone.validate()).toMatchObject(incomplete);

    const exported = await cloneOf(outer);
    exported.remove(".git");
    expect(await exported.validate()).toMatchObject(incomplete);
    exported.write(".hlxignore", "apps/");
    expect((await exported.validate()).code).toBe(0);
  });

  test("a symlink may not be checked out as a text file", async () => {
    const source = workFolder({ ".store/x.nomad": jobFile("x"), "README.md": "Hello" });
    source.link("apps.d", ".store");
    source.link("GUIDE.md", "README.md");
    await commitAll(source.dir);
    expect((await source.validate()).code).toBe(0);
    const clone = await cloneOf(source, "--config=core.symlinks=false");
    expect((await clone.validate()).places).toEqual(["incomplete-checkout apps.d"]);
  });

  test("reading it runs nothing that the repository's settings name", async () => {
    const clone = await sparseClone(await repository(FILES), "--cone", "more");
    const trace = folder();
    await git(clone.dir, "config", "core.fsmonitor", `touch ${trace.dir}/ran; false`);
    expect((await clone.validate()).code).toBe(0);
    expect(() => trace.read("ran")).toThrow();
  });
});

describe("what stands where a file was", () => {
  async function deployed() {
    const work = await workbench(cluster, {
      "a.nomad.hcl": jobFile("a"),
      "a.conf": "listen 80;\n",
      "b.nomad": jobFile("b"),
      "c.nomad": jobFile("c"),
      ".store/x.nomad": jobFile("x"),
      "variables/y.yaml": "path: app/yy\nitems:\n  key: value\n",
      "variables/flat.yaml": "key: value\n",
    });
    work.link("apps.d", ".store");
    work.link("example.com", ".site");
    work.write(".site/site.nomad", jobFile("site"));
    await work.apply();
    const rename = (from: string, to: string) => {
      mkdirSync(dirname(join(work.dir, to)), { recursive: true });
      renameSync(join(work.dir, from), join(work.dir, to));
    };
    return { ...work, rename };
  }
  type Work = Awaited<ReturnType<typeof deployed>>;
  const replacing = (path: string, make: (path: string) => unknown) => async (work: Work) => {
    work.remove(path);
    await make(join(work.dir, path));
  };

  test.each<[string, (work: Work) => unknown, string]>([
    ["a folder link that dangles", (work) => work.remove(".store"), "unreadable apps.d"],
    ["one that is named like a file", (work) => work.remove(".site"), "unreadable example.com"],
    ["a link as a text file", replacing("apps.d", (path) => Bun.write(path, ".store")), "unreadable apps.d"],
    ["a FIFO", replacing("b.nomad", (path) => run(["mkfifo", path])), "unreadable b.nomad"],
    ["a folder", replacing("b.nomad", mkdirSync), "unreadable b.nomad"],
    ["a cut file", (work) => work.write("variables/y.yaml", "path: app/yy\n"), "cut-short variables/y.yaml"],
    ["a file cut sooner", (work) => work.write("variables/y.yaml", "path: ap"), "cut-short variables/y.yaml"],
    ["a misspelt ending", (work) => work.rename("a.nomad.hcl", "a.nomad.hlc"), "misnamed a.nomad.hlc"],
    ["one in another folder", (work) => work.rename("b.nomad", "jobs/b.noamd"), "misnamed jobs/b.noamd"],
    ["an editor's backup", (work) => work.rename("a.nomad.hcl", "a.nomad.hcl~"), "misnamed a.nomad.hcl~"],
    ["a temporary name", (work) => work.rename("a.nomad.hcl", "a.nomad.hcl.tmp"), "misnamed a.nomad.hcl.tmp"],
    ["a lost ending", (work) => work.rename("b.nomad", "b"), "misnamed b"],
    ["a misspelt folder", (work) => work.rename("variables", "varaibles"), "misnamed varaibles/y.yaml"],
    ["an LFS pointer", (work) => work.write("variables/flat.yaml", POINTER), "stand-in variables/flat.yaml"],
  ])("%s is an error, and nothing is purged or created", async (_, damage, place) => {
    const work = await deployed();
    await damage(work);
    const { code, places, findings } = await work.plan();
    expect([code, places]).toEqual([1, expect.arrayContaining([place])]);
    expect(findings.some(({ severity }) => severity === "error")).toBe(true);
    expect((await work.tryApply(["--keep-going", "--allow-mass-purge"])).code).toBe(1);
    for (const id of ["a", "b", "x", "site"]) expect((await work.job(id)).Stop).toBe(false);
    expect([await work.items("app/yy"), await work.items("y")]).toEqual([{ key: "value" }, undefined]);
  });

  test("deleting, switching off, archiving and ignoring a file all purge", async () => {
    const work = await deployed();
    work.rename("a.nomad.hcl", "a.nomad.hcl.disabled");
    work.rename("b.nomad", "b.nomad.paused");
    work.remove("c.nomad");
    work.remove("apps.d");
    work.rename("variables/flat.yaml", "archive/flat.yaml");
    work.write(".hlxignore", "example.com");
    work.remove(".site");
    symlinkSync("nowhere", join(work.dir, "notes.txt"));
    const purged = ["job/a", "job/b", "job/c", "job/site", "job/x", "variable/flat"];
    expect((await work.changes()).sort()).toEqual(purged.map((address) => `purge ${address}`));
  });

  test("a deletion waits while git is at work, or has checked nothing out", async () => {
    const work = await deployed();
    await commitAll(work.dir);
    work.remove("c.nomad");
    work.write(".git/index.lock", "");
    expect((await work.plan()).places).toEqual(["incomplete-checkout c.nomad"]);
    work.remove(".git/index.lock");
    expect(await work.changes()).toEqual(["purge job/c"]);
    work.remove(".git/index");
    expect((await work.plan()).places).toEqual(["incomplete-checkout c.nomad"]);
  });

  test("a variable may have an item named path, and may change its own path", async () => {
    const work = await deployed();
    work.write("variables/mount.yaml", "path: /srv/data\n");
    work.write("variables/y.yaml", "path: app/zz\nitems:\n  key: value\n");
    const { actions, places } = await work.plan();
    expect(actions.sort()).toEqual(["create variable/app/zz", "create variable/mount", "purge variable/app/yy"]);
    expect(places).toEqual([]);
  });
});

test.each([
  ["a Git LFS pointer", POINTER],
  ["a git-annex pointer", "/annex/objects/SHA256E-s5--abc.txt\n"],
  ["still locked by git-crypt", "\0GITCRYPT\0abc"],
])("an included file that is %s is an error, even under try()", async (what, content) => {
  const work = workFolder({ "web.nomad": reading('try(file("app.conf"), "")'), "app.conf": content });
  const { findings } = await work.validate();
  expect(findings).toMatchObject([{ code: "stand-in", message: expect.stringContaining(`app.conf is ${what}`) }]);
});

test("a pointer that nothing reads, and a file that only quotes one, are fine", async () => {
  const files = { "web.nomad": reading('file("lfs.md")'), "lfs.md": `# LFS\n${POINTER}`, "data.json": POINTER };
  expect(await workFolder(files).validate()).toMatchObject({ code: 0, places: [] });
});

test("an empty job file, a misspelt ending and an exclude that matches nothing get warnings", async () => {
  const work = workFolder({
    "hlx.hcl": 'exclude = ["old", "*.draft.nomad", "olde", "**/*.wip.nomad"]\ninclude = ["*"]',
    "a.draft.nomad": "",
    "old/b.nomad": "",
    "empty.nomad.hcl": "\n",
    "web.vars.hlc": "",
    "variables/new.yaml": "path: app/new\n",
  });
  const { code, places, findings } = await work.validate();
  expect([code, places]).toEqual([
    0,
    [
      "empty-file empty.nomad.hcl",
      "exclude-unmatched hlx.hcl",
      "cut-short variables/new.yaml",
      "misspelt-ending web.vars.hlc",
    ],
  ]);
  expect(findings[1].message).toContain('"olde"');
});
