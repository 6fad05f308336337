import { expect, test } from "bun:test";
import { folder } from "../support/folder.ts";
import { HLX_BIN } from "../support/hlx.ts";
import { cleanEnv } from "../support/process.ts";
import { jobFile, template } from "../support/workbench.ts";

const SIZE = 40_000;
/** Each of these takes about a second at most. A reader that is quadratic takes from 5 s to minutes. */
const MAX_CPU_SECONDS = 4;

const lines = (line: (index: number) => string) => Array.from({ length: SIZE }, (_, at) => `${line(at)}\n`).join("");
const heredocJob = (data: string, marker = "EOT") =>
  jobFile("a", { task: template(`<<${marker}\n${data}\n${marker}`) });
const HALF_MARKER = "a".repeat(2 * SIZE);

test.each([
  ["many plain YAML keys", "variables/a.yaml", lines((at) => `k${at}: v`), "variable-size"],
  ["many quoted YAML keys", "variables/a.yaml", lines((at) => `k${at}: 'v'`), "variable-size"],
  ["a YAML key set again at the end", "variables/a.yaml", `${lines((at) => `k${at}: v`)}k0: v\n`, "syntax:40001"],
  [
    "many YAML aliases",
    "variables/a.yaml",
    lines((at) => `k${at}: ${at % 2 ? `*a${at - 1}` : `&a${at} v`}`),
    "variable-size",
  ],
  ["deep YAML lists", "variables/a.yaml", `a: ${"[".repeat(25 * SIZE)}`, "too-deep"],
  ["deep YAML blocks", "variables/a.yaml", "- ".repeat(25 * SIZE), "too-deep"],
  [
    "a long line of spaces in YAML",
    "variables/a.yaml",
    `${" ".repeat(SIZE)}\nitems: {a: b}\nstray: c\n`,
    "unknown-key:3",
  ],
  ["many JSON keys", "variables/a.json", `{${lines((at) => `"k${at}": "v",`)}"a": "b"}`, "variable-size"],
  ["many dotenv keys", "variables/a.env", lines((at) => `k${at}=v`), "variable-size"],
  ["many HCL keys", "a.nv.hcl", `items {\n${lines((at) => `k${at} = "v"`)}}\n`, "variable-size"],
  ["a job file of blank lines", "a.nomad", "\n".repeat(10 * SIZE), "empty-file"],
  ["blank lines after an HCL key", "variables/a.hcl", `items${" \n".repeat(5 * SIZE)}`, ""],
  ["a long heredoc marker", "a.nomad", heredocJob("a".repeat(10 * SIZE), `${HALF_MARKER}b${HALF_MARKER}`), ""],
  ["unclosed comments in a template", "a.nomad", heredocJob(`nomad ${"{{/*".repeat(3 * SIZE)}`), ""],
  ["unclosed comments in an action", "a.nomad", heredocJob(`{{ nomadVar ${"/* ".repeat(3 * SIZE)}`), ""],
  ["an unclosed string in an action", "a.nomad", heredocJob(`{{ nomadVar "${'\\"'.repeat(3 * SIZE)} }}`), ""],
  ["deep parentheses in an action", "a.nomad", heredocJob(`{{ nomadVar ${"(".repeat(3 * SIZE)} }}`), ""],
])("it is quick to judge %s", async (_what, file, text, expected) => {
  const child = Bun.spawn([HLX_BIN, "validate", "--format", "json"], {
    cwd: folder({ [file]: text }).dir,
    env: cleanEnv({ NOMAD_ADDR: `unix://${folder().dir}/no-nomad.sock` }),
    timeout: 60_000,
    killSignal: "SIGKILL",
  });
  const [{ findings }] = await Promise.all([child.stdout.json(), child.exited]);
  expect(findings.map(({ code, line }) => (line ? `${code}:${line}` : code)).join()).toBe(expected);
  expect(Number(child.resourceUsage()?.cpuTime.total) / 1e6).toBeLessThan(MAX_CPU_SECONDS);
});
