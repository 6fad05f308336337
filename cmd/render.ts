import { resolve, sep } from "node:path";
import type { Command } from "commander";
import { hasErrors } from "../lib/core/finding.ts";
import { count, listOf } from "../lib/core/words.ts";
import { type JobRendering, renderJobs, writeJobs } from "../lib/project/render.ts";
import { printable } from "../lib/render/style.ts";
import * as shared from "./shared/flags.ts";
import { EXIT, stderr, stdout } from "./shared/output.ts";
import { showSkipped } from "./shared/show.ts";

interface Flags extends shared.SharedFlags {
  out?: string;
  showSecrets?: boolean;
}

export function define(program: Command): void {
  const render = shared
    .command(program, "render [dir]", "Print each job as HCL for Nomad. It needs no cluster.", [
      "hlx render ./cluster --target 'job/default/shop-*'",
      "hlx render ./cluster --out /tmp/jobs --show-secrets",
    ])
    .option("--target <glob>", "only these addresses; repeats", shared.repeated)
    .option("--out <folder>", "write NAMESPACE/NAME.nomad.hcl files there")
    .option("--show-secrets", "print secrets in the clear");
  shared.folderFlags(render).action(run);
}

async function run(dir: string | undefined, flags: Flags): Promise<void> {
  const folder = shared.openFolder(dir, flags);
  const { jobs, findings } = await renderJobs(folder, { targets: flags.target, showSecrets: flags.showSecrets });
  showSkipped(folder, flags);
  stderr.findings(findings);
  if (hasErrors(findings)) {
    process.exitCode = EXIT.failed;
    return;
  }

  if (flags.out === undefined) print(jobs);
  else {
    await writeJobs(jobs, flags.out, flags.showSecrets === true);
    stderr.say(`Wrote ${count(jobs.length, "job")} to ${flags.out}.`);
    if (resolve(flags.out).startsWith(folder.config.dir + sep))
      stderr.say("That is inside the project. Unless .hlxignore lists it, hlx takes those files for jobs too.");
  }
  const masked = jobs.filter(({ isMasked }) => isMasked).map(({ address }) => address);
  if (masked.length > 0)
    stderr.say(`Secrets are hidden in ${listOf(masked, 3)}. To run such a job, add --show-secrets.`);
  if (jobs.length === 0) stderr.say("The folder declares no job.");
}

function print(jobs: JobRendering[]): void {
  for (const [position, { address, text, format }] of jobs.entries()) {
    // JSON has no comments, and a job on its own must stay fit to run.
    const heading = format === "hcl" || jobs.length > 1 ? [`# ${printable(address)}`] : [];
    stdout.lines([...(position > 0 ? [""] : []), ...heading, ...text.trimEnd().split("\n").map(printable)]);
  }
}
