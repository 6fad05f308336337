import { run } from "./process.ts";

/** Runs git in a folder, as a throwaway author. */
export async function git(dir: string, ...args: string[]) {
  const result = await run(["git", "-c", "user.name=test", "-c", "user.email=test@localhost", ...args], { cwd: dir });
  if (result.code !== 0) throw new Error(`git ${args.join(" ")} failed:\n${result.output}`);
  return result.stdout.trim();
}

/** Commits all that is in a folder to its main branch, making the repository if need be. Returns the commit. */
export async function commitAll(dir: string) {
  await git(dir, "init", "--quiet", "--initial-branch=main");
  await git(dir, "add", "--all");
  await git(dir, "commit", "--quiet", "--allow-empty", "--message=change");
  return git(dir, "rev-parse", "HEAD");
}
