import { expect, test } from "bun:test";
import { useCluster } from "../support/cluster.ts";
import { inTerminal } from "../support/hlx.ts";
import { periodic, service } from "../support/jobs.ts";
import type { Env } from "../support/process.ts";
import { project } from "../support/project.ts";

const cluster = useCluster();

const ESCAPE = "\x1b";
const COLOUR = `${ESCAPE}[32m`;

test.concurrent("apply shows the plan, asks, and goes ahead only on a yes", async () => {
  const app = project(cluster, { "a.nomad.hcl": periodic("asked") });
  async function answer(keys: string) {
    const run = inTerminal(["apply", app.dir], { cluster });
    await run.waitFor(/create job\/default\/asked[\s\S]*Apply these changes\? \[y\/N\]/);
    run.type(keys);
    return run.done;
  }
  for (const keys of ["\r", "n\r", "\x03", "\x04"]) {
    expect(await answer(keys)).toMatchObject({ code: 1, output: expect.stringContaining("Cancelled") });
    expect(await cluster.get(`/v1/vars?prefix=hlx/${app.name}/`)).toEqual([]);
  }
  expect(await answer("y\r")).toMatchObject({
    code: 0,
    screen: expect.stringContaining("✓ job/default/asked created"),
  });
});

test.concurrent("destroy takes only the whole word", async () => {
  const app = project(cluster, { "a.nomad.hcl": periodic("doomed") });
  await app.apply();
  for (const word of ["y", "yes"]) {
    const run = inTerminal(["destroy", app.dir], { cluster });
    await run.waitFor(/Type "yes"/);
    run.type(`${word}\r`);
    await run.done;
    expect((await cluster.get("/v1/job/doomed")) === undefined).toBe(word === "yes");
  }
});

test.concurrent("without a terminal, apply needs --yes, whatever is piped in", async () => {
  const { code, stderr } = await project(cluster, { "a.nomad.hcl": periodic("unasked") }).run(["apply"], {
    stdin: "y\n",
  });
  expect(stderr).toContain("Pass --yes");
  expect([code, await cluster.get("/v1/job/unasked")]).toEqual([1, undefined]);
});

test.concurrent("a narrow terminal shows live progress, and Ctrl-C clears it and releases the lock", async () => {
  const app = project(cluster, { "a.nomad.hcl": service("spinning-with-a-rather-long-name") });
  const run = inTerminal(["apply", app.dir], { cluster, columns: 50 });
  await run.waitFor(/\[y\/N\]/);
  run.type("y\r");
  await run.waitFor(/[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏] job\/default\/spinning.* 1s/);
  run.type("\x03");
  const { code, screen } = await run.done;
  expect(screen).toContain("Interrupted");
  expect(screen).not.toMatch(/[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏]/);
  expect([code, await cluster.get(`/v1/var/hlx/${app.name}/lock`)]).toEqual([1, undefined]);
});

test.concurrent("a pipe gets plain lines, with results on stdout and progress on stderr", async () => {
  const app = project(cluster, { "a.nomad.hcl": periodic("piped"), "b.nomad.hcl": service("stuck") });
  const run = app.spawn(["apply", "--yes"]);
  // What keeps a job waiting is said at once, not only when the wait ends.
  await run.waitFor(/… job\/default\/stuck: .*cannot be placed/);
  run.kill();
  const { stdout, stderr, output } = await run.done;
  expect(output).not.toContain(ESCAPE);
  expect(stdout).toContain("Plan: 2 to create");
  expect(stderr).toContain("✓ job/default/piped created\n");
  expect(stdout).not.toContain("✓");
});

test.concurrent("a terminal gets colour, unless NO_COLOR is set or it is dumb", async () => {
  const app = project(cluster, { "a.nomad.hcl": periodic("coloured") });
  const raw = async (env: Env) => (await inTerminal(["plan", app.dir], { cluster, env }).done).raw;
  expect(await raw({})).toContain(COLOUR);
  for (const env of [{ NO_COLOR: "1" }, { TERM: "dumb" }]) expect(await raw(env)).not.toContain(ESCAPE);
});
