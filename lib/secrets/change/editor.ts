import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { basename, join } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { codeOf, HlxError } from "../../core/error.ts";
import { type Draft, plainName, type Saved } from "./draft.ts";

const SIGNALS: NodeJS.Signals[] = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];

/** Told why the edited text cannot be saved. The editor reopens when it returns; it throws to give up. */
export type OnRejected = (error: HlxError) => Promise<void>;

/** Lets the user edit `draft` in a private temporary file, until the result can be saved. */
export async function editDraft(draft: Draft, path: string, env: Environment, onRejected: OnRejected): Promise<Saved> {
  const folder = makePrivateFolder(env);
  const file = join(folder, basename(plainName(path)) || "secret");
  let editor: Bun.Subprocess | undefined;
  const stopGuarding = guard(folder, () => editor?.kill());
  try {
    writeFileSync(file, draft.plaintext, { mode: 0o600 });
    let rejected: Buffer | undefined;
    for (;;) {
      editor = startEditor(file, env);
      const status = await editor.exited;
      if (status !== 0) throw editorFailed(path, `exited with status ${status}`);
      const edited = readEdited(file, path);
      try {
        return await draft.save(edited);
      } catch (error) {
        // Leaving the mistake as it is means giving up. It also keeps a scripted editor from looping.
        if (!(error instanceof HlxError) || error.code === "file-changed" || rejected?.equals(edited)) throw error;
        rejected = edited;
        await onRejected(error);
      }
    }
  } finally {
    stopGuarding();
  }
}

/** In memory where the system has such a place, so that plaintext never reaches a disk. */
function makePrivateFolder(env: Environment): string {
  for (const parent of [env.XDG_RUNTIME_DIR, "/dev/shm"]) {
    try {
      if (parent) return mkdtempSync(join(parent, "hlx-edit-"));
    } catch {
      // Missing or read-only: try the next.
    }
  }
  return mkdtempSync(join(tmpdir(), "hlx-edit-"));
}

/** Sees that `folder` goes however the process ends. Returns the function that removes it in the normal way. */
function guard(folder: string, stopEditor: () => void): () => void {
  // No handler runs on SIGKILL or a crash. But this shell's input then closes, and it removes the folder.
  const janitor =
    process.platform === "win32"
      ? undefined
      : Bun.spawn(["/bin/sh", "-c", 'read -r _; rm -rf -- "$0"', folder], {
          env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
          detached: true,
          stdio: ["pipe", "ignore", "ignore"],
        });
  const remove = (): void => {
    rmSync(folder, { recursive: true, force: true });
    janitor?.kill();
    process.off("exit", remove);
    for (const signal of SIGNALS) process.off(signal, interrupt);
  };
  const interrupt = (signal: NodeJS.Signals): void => {
    stopEditor();
    remove();
    process.exit(128 + constants.signals[signal]);
  };
  process.on("exit", remove);
  for (const signal of SIGNALS) process.prependListener(signal, interrupt);
  return remove;
}

function startEditor(file: string, env: Environment): Bun.Subprocess {
  const windows = process.platform === "win32";
  const installed = ["editor", "vim", "nano", "vi"].find((name) => Bun.which(name, { PATH: env.PATH ?? "" }));
  const fallback = windows ? "notepad" : (installed ?? "vi");
  const editor = env.SOPS_EDITOR || env.VISUAL || env.EDITOR || fallback;
  // Through the shell, as git does it, since the setting may carry arguments: `code --wait`.
  const command = windows ? ["cmd", "/c", ...editor.split(" "), file] : ["/bin/sh", "-c", `exec ${editor} "$0"`, file];
  return Bun.spawn(command, { env, stdio: ["inherit", "inherit", "inherit"] });
}

function readEdited(file: string, path: string): Buffer {
  try {
    return readFileSync(file);
  } catch (error) {
    throw editorFailed(path, `left no file to read (${codeOf(error)})`);
  }
}

function editorFailed(path: string, reason: string): HlxError {
  return new HlxError("editor-failed", `The editor ${reason}, so ${path} is unchanged.`, {
    file: path,
    hint: "To choose an editor, set EDITOR, as in EDITOR='code --wait'.",
  });
}
