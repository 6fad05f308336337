// The bare API calls that a deploy needs, with no checks, ledger or output: `floor quiet|full|apply` in the folder.
import { readdirSync, readFileSync } from "node:fs";
import { mapLimited } from "../../lib/core/concurrency.ts";

const { NOMAD_ADDR, NOMAD_TOKEN = "", NOMAD_NAMESPACE = "default" } = process.env;
const mode = process.argv[2];
const WIDTH = 16;

async function call<T>(method: string, path: string, body?: unknown): Promise<T> {
  const init = { method, headers: { "X-Nomad-Token": NOMAD_TOKEN }, body: body && JSON.stringify(body), proxy: false };
  const reply = await fetch(`${NOMAD_ADDR}/v1/${path}?namespace=${NOMAD_NAMESPACE}`, init as unknown as RequestInit);
  if (!reply.ok) throw new Error(`${method} ${path}: ${reply.status} ${await reply.text()}`);
  return (await reply.json()) as T;
}

function read(dir: string): string[] {
  return readdirSync(dir).map((name) => readFileSync(`${dir}/${name}`, "utf8"));
}

if (mode === "quiet") {
  const lists = Promise.all([call("GET", "jobs"), call("GET", "vars")]);
  for (const text of [...read("jobs"), ...read("variables")]) Bun.CryptoHasher.hash("sha256", text);
  await lists;
} else {
  await mapLimited(read("variables"), WIDTH, (text) => {
    const variable = JSON.parse(text) as { Path: string };
    return mode === "apply" ? call("PUT", `var/${variable.Path}`, variable) : call("GET", `var/${variable.Path}`);
  });
  await mapLimited(read("jobs"), WIDTH, async (JobHCL) => {
    const Job = await call<{ ID: string }>("POST", "jobs/parse", { JobHCL });
    await call("POST", `job/${Job.ID}/plan`, { Job, Diff: mode === "full" });
    if (mode === "apply") await call("POST", "jobs", { Job });
  });
}
