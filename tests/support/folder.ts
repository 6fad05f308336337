import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

const root = realpathSync(mkdtempSync(join(tmpdir(), "hlx-test-")));

// `bun test` fires no exit event, and a hung test file is killed. The end of a pipe covers both.
const janitor = Bun.spawn(["/bin/sh", "-c", 'trap "" TERM; read -r _; rm -rf "$0"', root], {
  detached: true,
  stdio: ["pipe", "ignore", "ignore"],
});
janitor.unref();
// Collecting the subprocess would close its pipe early.
Object.assign(globalThis, { [root]: janitor });

/** A temporary folder, removed at exit. Its name is the project's name, so it is unique unless one is given. */
export function folder(files: Record<string, string | Uint8Array> = {}, name = `p${crypto.randomUUID().slice(0, 8)}`) {
  const dir = join(mkdtempSync(join(root, "f")), name);
  mkdirSync(dir);

  function write(path: string, content: string | Uint8Array) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content);
  }
  for (const [path, content] of Object.entries(files)) write(path, content);

  return {
    dir,
    name,
    write,
    read: (path: string) => readFileSync(join(dir, path), "utf8"),
    remove: (path: string) => rmSync(join(dir, path), { recursive: true }),
  };
}
