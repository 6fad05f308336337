import { expect, test } from "bun:test";
import { join } from "node:path";
import { ROOT } from "../support/docs.ts";
import { folder } from "../support/folder.ts";
import { run } from "../support/process.ts";

/** Runs a test file whose sixth line is `faults`, and which then requests /met. Every fault answers for Nomad. */
function runTestWith(faults: string) {
  const source = `import { test } from "bun:test";
import { optional, startProxy } from ${JSON.stringify(join(ROOT, "tests/support/proxy.ts"))};
const at = (wanted) => ({ path }) => (path === wanted ? { status: 503 } : undefined);
test("it passes by itself", async () => {
  const proxy = await startProxy({ address: "" });
  ${faults}
  await fetch(proxy.address + "/met", { proxy: false }).catch(() => undefined);
  await proxy.stop();
});`;
  const { dir } = folder({ "inner.test.ts": source });
  return run([process.execPath, "test", "--preload", join(ROOT, "tests/support/preload.ts")], { cwd: dir });
}

test.each([
  ["no request meets", 'proxy.fault = at("/other");'],
  ["is replaced before it fires", 'proxy.fault = at("/met"); proxy.fault = at("/met");'],
  ["is reset before it fires", 'proxy.fault = at("/met"); proxy.reset();'],
  ["waits for an answer that never comes", "proxy.fault = () => ({ after() {} });"],
])("a fault that %s fails its file, by the line that set it", async (_, faults) => {
  const { code, output } = await runTestWith(faults);
  expect(output).toContain("No request met the fault that was set at inner.test.ts:6.");
  expect(code).toBe(1);
});

test.each([
  ["fires", 'proxy.fault = at("/met");'],
  ["takes itself away as it fires", 'proxy.fault = () => { proxy.fault = undefined; return "drop"; };'],
  ["is optional", 'proxy.fault = optional(at("/other"));'],
])("a fault that %s fails nothing", async (_, faults) => {
  const { code, output } = await runTestWith(faults);
  expect(output).toContain("1 pass");
  expect(code, output).toBe(0);
});
