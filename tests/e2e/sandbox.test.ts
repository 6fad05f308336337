import { afterAll, beforeAll, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { findNomad } from "../../lib/sandbox/find.ts";
import { request } from "../support/api.ts";
import { NOMAD_VERSION, until } from "../support/cluster.ts";
import { batch, service, variable } from "../support/jobs.ts";
import { project } from "../support/project.ts";

/** Stands for the real cluster that the environment points at. */
let requests = 0;
const real = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response(String(++requests)) });
const env = { NOMAD_ADDR: real.url.origin, NOMAD_REGION: "production", HLX_NOMAD_BIN: "" };
beforeAll(async () => {
  env.HLX_NOMAD_BIN = await findNomad({ version: NOMAD_VERSION });
});
afterAll(() => real.stop());

function marking() {
  const app = project({ env }, { "a.nv.hcl": variable("a", { a: "1" }) });
  app.write("a.nomad.hcl", batch("mark", { script: `touch ${app.dir}/ran` }));
  return { app, ran: () => existsSync(`${app.dir}/ran`) };
}

test.concurrent("a sandbox is a lone server that runs no job, and spares the cluster in NOMAD_ADDR", async () => {
  const { app, ran } = marking();
  const run = app.spawn(["sandbox"]);
  const [, address = "", token] = await run.waitFor(/NOMAD_ADDR=(\S+)\nexport NOMAD_TOKEN=(\S+)/);
  const get = (path: string) => request({ address, token }, "GET", path);
  expect([await get("/v1/jobs"), await get("/v1/nodes")]).toMatchObject([[{ ID: "mark" }], []]);
  const { DataDir } = (await get("/v1/agent/self")).config;
  await run.waitFor(/to stop it/);
  run.kill("SIGINT");
  const { code, stderr } = await run.done;
  expect(code).toBe(0);
  expect(stderr.split("\n")).toContain("The sandbox is up. To use it from another shell:");
  await expect(get("/v1/jobs")).rejects.toThrow();
  expect([ran(), existsSync(DataDir), requests]).toEqual([false, false, 0]);
});

test.concurrent("with --run, the folder's jobs run here", async () => {
  const { app, ran } = marking();
  await app.must(["sandbox", "--run", "--once", "--no-acl"]);
  expect(ran()).toBe(true);
});

test.concurrent("a killed sandbox takes its tasks with it", async () => {
  const app = project({ env });
  const beat = `while :; do echo >> ${app.dir}/beats; sleep 0.1; done`;
  app.write("a.nomad.hcl", service("beat", { script: beat }));
  const run = app.spawn(["sandbox", "--run"]);
  await run.waitFor(/The sandbox is up/);
  expect(app.read("beats")).not.toBe("");
  run.kill("SIGKILL");
  await until(async () => {
    const before = app.read("beats");
    await Bun.sleep(1500);
    return app.read("beats") === before;
  }, "the task to end");
});

test.concurrent("with --once, a folder that Nomad refuses fails the check", async () => {
  const app = project({ env }, { "a.nomad.hcl": service("tiny", { memory: 1 }) });
  const { code, stderr } = await app.run(["sandbox", "--once"]);
  expect(stderr).toContain("Nomad refuses this job");
  expect(code).toBe(1);
});
