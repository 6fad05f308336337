import { expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { findNomad } from "../../lib/sandbox/find.ts";
import { NOMAD_VERSION, until } from "../support/cluster.ts";
import { examples, page } from "../support/docs.ts";
import { folder } from "../support/folder.ts";
import { HLX_BIN } from "../support/hlx.ts";
import { run } from "../support/process.ts";
import { tool } from "../support/tools.ts";

/** Each block of commands, with the block of output that follows it, if one does. */
const STEPS = [...page("docs/tutorial.md").matchAll(/^```sh\n([\s\S]*?)^```\n(?:\n```text\n([\s\S]*?)^```$)?/gm)];

/** Every line that a page shows must have been printed, in that order. "…" stands for what it leaves out. */
function expectPrinted(shown: string, printed: string) {
  const squeezed = (text: string) => text.replace(/ +/g, " ");
  let rest = squeezed(printed);
  for (const line of squeezed(shown).split("\n")) {
    if (["", "…"].includes(line.trim())) continue;
    expect(rest).toContain(line);
    rest = rest.slice(rest.indexOf(line) + line.length);
  }
}

test("the tutorial's commands work as written, and print what it and the README show", async () => {
  const [home, bin] = [folder(), folder()];
  symlinkSync(HLX_BIN, join(bin.dir, "hlx"));
  const PATH = `${bin.dir}:${dirname(await tool("curl"))}:/usr/bin:/bin`;
  const env = { PATH, HOME: home.dir, HLX_NOMAD_BIN: await findNomad({ version: NOMAD_VERSION }) };
  const [init, start, ...rest] = STEPS;
  expectPrinted(init[2], (await run(["sh", "-ec", `exec 2>&1\n${init[1]}`], { cwd: home.dir, env })).stdout);

  home.write("log", "");
  const sandbox = Bun.spawn(["sh", "-c", `exec >log 2>&1\nexec ${start[1]}`], { cwd: home.dir, env, stdin: "ignore" });
  try {
    const pasted = await until(
      () => /export NOMAD_ADDR=.*\nexport NOMAD_TOKEN=.*\n/.exec(home.read("log"))?.[0],
      "the sandbox",
    );
    expectPrinted(examples("README.md", "console")[0].replace(/^(\$ |Apply these).*$/gm, ""), home.read("log"));
    expect(rest.length).toBeGreaterThan(6);
    for (const [, commands, shown] of rest) {
      const { code, stdout } = await run(["sh", "-ec", `exec 2>&1\n${pasted}${commands}`], { cwd: home.dir, env });
      expect(code, stdout).toBe(shown.includes("Not finished") ? 1 : 0);
      expectPrinted(shown, stdout);
    }
  } finally {
    sandbox.kill("SIGTERM");
    await sandbox.exited;
  }
}, 240_000);
