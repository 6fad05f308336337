// The bare API calls that a deploy needs, with no checks, ledger or output: `floor quiet|full|apply` in the folder.
import { readdirSync, readFileSync } from "node:fs";
import { mapLimited } from "../../lib/core/concurrency.ts";
import { DOMAIN, itemsOf } from "./values.ts";

const { NOMAD_ADDR, NOMAD_TOKEN = "" } = process.env;
const mode = process.argv[2];
const WIDTH = 32;
const VARIABLES = "variables/nomad/jobs";

async function call<T>(method: string, path: string, body?: unknown): Promise<T> {
  // Asking for small replies uncompressed, as hlx does, nearly halves the server's work.
  const headers = { "X-Nomad-Token": NOMAD_TOKEN, "Accept-Encoding": mode === "quiet" ? "gzip" : "identity" };
  const init = { method, headers, body: body && JSON.stringify(body), proxy: false };
  const reply = await fetch(`${NOMAD_ADDR}/v1/${path}`, init as unknown as RequestInit);
  if (!reply.ok) throw new Error(`${method} ${path}: ${reply.status} ${await reply.text()}`);
  return (await reply.json()) as T;
}

if (mode === "quiet") {
  const lists = Promise.all([call("GET", "jobs"), call("GET", "vars")]);
  for (const dir of ["jobs", VARIABLES]) {
    for (const name of readdirSync(dir)) Bun.CryptoHasher.hash("sha256", readFileSync(`${dir}/${name}`));
  }
  await lists;
} else {
  await mapLimited(readdirSync(VARIABLES), WIDTH, (name) => {
    const id = name.replace(".sops.yaml", "");
    const Path = `nomad/jobs/${id}`;
    return mode === "apply" ? call("PUT", `var/${Path}`, { Path, Items: itemsOf(id) }) : call("GET", `var/${Path}`);
  });
  await mapLimited(readdirSync("jobs"), WIDTH, async (name) => {
    const JobHCL = readFileSync(`jobs/${name}`, "utf8");
    const Job = await call<{ ID: string }>("POST", "jobs/parse", { JobHCL, Variables: `domain = "${DOMAIN}"` });
    await call("POST", `job/${Job.ID}/plan`, { Job, Diff: mode === "full" });
    if (mode === "apply") await call("POST", "jobs", { Job });
  });
}
