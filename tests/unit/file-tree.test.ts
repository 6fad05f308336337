import { expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { findRepository } from "../../lib/core/git.ts";
import { readConfig } from "../../lib/folder/config.ts";
import { loadFiles } from "../../lib/folder/load.ts";
import { CommitTree } from "../../lib/folder/tree/commit.ts";
import { DISK } from "../../lib/folder/tree/disk.ts";
import { MemoryTree } from "../../lib/folder/tree/memory.ts";
import { KINDS } from "../../lib/kinds/index.ts";
import { folder } from "../support/folder.ts";
import { commitAll, git } from "../support/git.ts";
import { nodePool, service } from "../support/jobs.ts";

const FILES = {
  "hlx.hcl": 'name = "trees"\nvar_files = ["common.yaml"]\n',
  "common.yaml": "tag: v1\n",
  ".hlxignore": "old/\n",
  "old/gone.nomad.hcl": service("gone"),
  "jobs/web.nomad.hcl": `variable "tag" {}\n${service("web", {
    task: 'meta {\ntag = var.tag\nall = join(",", [for f in fileset("conf", "*") : file("conf/${f}")])\n}',
  })}`,
  "jobs/conf/a.txt": "a",
  "jobs/conf/b.txt": "b",
  "pools.hcl": nodePool("one") + nodePool("two"),
  "variables/app.yaml": "key: value\n",
};

function load(dir, tree) {
  const { declared, findings, skipped, sources } = loadFiles(readConfig(dir, {}, tree), KINDS.toReversed(), {}, {});
  return {
    objects: [...declared.values()].flat().map(({ address, file, digest }) => ({ address, file, digest })),
    errors: findings.map(({ code, file }) => `${code} ${file}`),
    skipped: [...skipped.keys()].filter((file) => file !== ".git/").sort(),
    used: [...sources.used].sort(),
  };
}

test("the disk, a commit and memory load the same objects, and say what they read", async () => {
  const { dir, write, remove } = folder(FILES);
  const commit = await commitAll(dir);
  const fromDisk = load(dir, DISK);
  expect(fromDisk.objects.map(({ address }) => address)).toEqual([
    "job/default/web",
    "node_pool/one",
    "node_pool/two",
    "variable/default/app",
  ]);
  expect(fromDisk.used).toEqual(["common.yaml", "jobs/conf/a.txt", "jobs/conf/b.txt"]);
  expect(fromDisk.errors).toEqual([]);

  write("jobs/conf/a.txt", "edited");
  remove("variables");
  expect(load(dir, DISK).objects).not.toEqual(fromDisk.objects);
  expect(load(dir, CommitTree.open(findRepository(dir), commit))).toEqual(fromDisk);
  const inMemory = Object.fromEntries(Object.entries(FILES).map(([file, text]) => [join("/nowhere", file), text]));
  expect(load("/nowhere", new MemoryTree(inMemory))).toEqual(fromDisk);
});

test("a commit's symlinks are followed as the disk's are, and held to the same bounds", async () => {
  const { dir } = folder({ ".shared/web.nomad.hcl": service("web") });
  symlinkSync(".shared", join(dir, "apps"));
  symlinkSync("nothing", join(dir, "dangling.d"));
  symlinkSync("loop.nomad", join(dir, "loop.nomad"));
  const commit = await commitAll(dir);
  const fromCommit = load(dir, CommitTree.open(findRepository(dir), commit));
  expect(fromCommit.objects.map(({ file }) => file)).toEqual(["apps/web.nomad.hcl"]);
  expect(fromCommit.errors.sort()).toEqual(["unreadable dangling.d", "unreadable loop.nomad"]);
  expect(fromCommit.objects).toEqual(load(dir, DISK).objects);
});

test("a commit brings its submodules, and one that was not fetched is an error", async () => {
  const shared = folder({ "web.nomad.hcl": service("web") });
  await commitAll(shared.dir);
  const { dir, remove } = folder();
  await commitAll(dir);
  await git(dir, "-c", "protocol.file.allow=always", "submodule", "--quiet", "add", shared.dir, "shared");
  const commit = await commitAll(dir);
  const open = () => load(dir, CommitTree.open(findRepository(dir), commit));
  expect(open().objects.map(({ file }) => file)).toEqual(["shared/web.nomad.hcl"]);
  remove("shared");
  expect(open().errors).toEqual(["incomplete-checkout shared"]);
});

test("a commit that the clone lacks has no tree", async () => {
  const { dir } = folder();
  await commitAll(dir);
  expect(CommitTree.open(findRepository(dir), "0123456789".repeat(4))).toBeUndefined();
});
