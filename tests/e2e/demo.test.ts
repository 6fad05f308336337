import { expect, test } from "bun:test";
import { homedir } from "node:os";
import { join } from "node:path";
import { ROOT } from "../support/docs.ts";
import { folder } from "../support/folder.ts";
import { run } from "../support/process.ts";

test("the demo applies the example, shows the app answering, repairs drift and undoes a bad deploy", async () => {
  const env = { HOME: homedir(), XDG_CACHE_HOME: process.env.XDG_CACHE_HOME, HLX_TEST_BIN: join(folder().dir, "hlx") };
  const result = await run([process.execPath, "--no-env-file", "scripts/demo.ts"], { cwd: ROOT, env });
  expect(result.code, result.output).toBe(0);
  expect(
    result.stdout.match(/Hello from hlx\.\nMy API key has 18 characters\.\nMy token sees these services: web\./g),
  ).toHaveLength(3);
  expect(result.stdout).toMatch(
    /Hello from hlx\.\nOops:[\s\S]*Rolling back to release 1[\s\S]*Hello from hlx\.\nMy API key/,
  );
  expect(result.stdout).toContain("updated job/default/web (drift)");
  expect(result.output).not.toContain("not-a-real-api-key");
}, 240_000);
