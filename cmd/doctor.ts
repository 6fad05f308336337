import { type Command, Option } from "commander";
import { DoctorContext } from "../lib/doctor/context.ts";
import type { Result } from "../lib/doctor/index.ts";
import { renderResult, summarise } from "../lib/render/doctor.ts";
import { JSON_FORMAT } from "../lib/render/json.ts";
import * as shared from "./shared/flags.ts";
import { EXIT, stdout } from "./shared/output.ts";

interface Flags extends shared.SharedFlags {
  format: "text" | "json";
  nodes?: boolean;
  nodeUser?: string;
}

export function define(program: Command): void {
  const doctor = shared
    .command(program, "doctor [dir]", "Check the connection, rights, versions and nodes.", [
      "hlx doctor ./cluster",
      "hlx doctor --nodes --ssh ada@bastion --node-user root",
    ])
    .option("--nodes", "also check each client for NFS, over SSH; changes nothing")
    .addOption(new Option("--node-user <name>", "whom to log in to the clients as").implies({ nodes: true }))
    .addOption(shared.formatFlag("text", "json"));
  shared.connectionFlags(shared.folderFlags(doctor)).action(run);
}

async function run(dir: string | undefined, flags: Flags): Promise<void> {
  // The checks bring in the SSH library, which `hlx --help` has no need of.
  const { examine } = await import("../lib/doctor/index.ts");
  const context = new DoctorContext(dir ?? ".", { ...flags, ...shared.sessionFlags(flags) }, process.env);
  const checks: Result[] = [];
  for await (const result of examine(context)) {
    checks.push(result);
    if (flags.format === "text") stdout.lines(renderResult(result, stdout.style));
  }
  const ok = checks.every(({ status }) => status !== "failed");
  if (!ok) process.exitCode = EXIT.failed;
  const report = { format: JSON_FORMAT, project: context.config?.project ?? null, ok, checks };
  stdout.lines(flags.format === "json" ? [JSON.stringify(report, null, 2)] : ["", summarise(checks)]);
}
