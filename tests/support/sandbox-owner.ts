// Starts a sandbox with a running task, prints its folder and waits. A line on stdin stops it; tests also kill it.
import { startSandbox } from "../../lib/sandbox/sandbox.ts";
import { request } from "./api.ts";
import { until } from "./until.ts";

const [binary = "", marker = ""] = Bun.argv.slice(2);
const sandbox = await startSandbox({ binary, client: true });

// The first sleep is orphaned at once, the second is in a pipeline, and none of them heeds SIGTERM.
const script = `trap "" TERM; (sleep ${marker} &); sleep ${marker} | sleep ${marker}`;
const task = { Name: "t", Driver: "raw_exec", Config: { command: "/bin/sh", args: ["-c", script] } };
const job = { ID: "stubborn", Datacenters: ["dc1"], TaskGroups: [{ Name: "g", Tasks: [task] }] };
await request(sandbox, "POST", "/v1/jobs", { Job: job });
await until(async () => (await request(sandbox, "GET", "/v1/allocations"))[0].ClientStatus === "running", "the task");
console.log(sandbox.dir);

for await (const _line of console) break;
await sandbox.stop();
