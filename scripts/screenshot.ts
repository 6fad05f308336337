// Draws docs/plan.svg from the real output of `hlx plan`: the example is applied to a throwaway Nomad, then edited.
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { $ } from "zx";
import { DEFAULT_NOMAD_VERSION, findNomad } from "../lib/sandbox/find.ts";
import { startSandbox } from "../lib/sandbox/sandbox.ts";
import { build, ROOT } from "./build.ts";

const COLOURS: Record<string, string> = { 31: "#ff7b72", 32: "#56d364", 33: "#e3b341", 36: "#79c0ff" };
const [COLUMNS, CHARACTER, LINE, MARGIN] = [96, 7.83, 18, 18];

function spans(line: string): string {
  const state = { bold: false, dim: false, colour: "" };
  // biome-ignore lint/suspicious/noControlCharactersInRegex: these are the terminal's colour codes
  const parts = line.split(/\x1b\[(\d+)m/).map((part, index) => {
    if (index % 2 === 0) {
      const fill = state.colour || (state.dim ? "#8b949e" : "#e6edf3");
      return part && `<tspan fill="${fill}"${state.bold ? ' font-weight="bold"' : ""}>${Bun.escapeHTML(part)}</tspan>`;
    }
    if (part === "22") state.bold = state.dim = false;
    else if (part === "1" || part === "2") state[part === "1" ? "bold" : "dim"] = true;
    else state.colour = COLOURS[part] ?? "";
    return "";
  });
  return parts.join("");
}

function svgOf(lines: string[]): string {
  const [width, height] = [Math.ceil(COLUMNS * CHARACTER + 2 * MARGIN), lines.length * LINE + 2 * MARGIN];
  const rows = lines.map(
    (line, index) => `<text x="${MARGIN}" y="${MARGIN + 13 + index * LINE}" xml:space="preserve">${spans(line)}</text>`,
  );
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="13">
<title>The output of hlx plan</title>
<rect width="${width}" height="${height}" rx="8" fill="#0d1117"/>
${rows.join("\n")}
</svg>
`;
}

const hlx = await build();
const nomad = await findNomad({ version: DEFAULT_NOMAD_VERSION, onProgress: console.error });
const sandbox = await startSandbox({ binary: nomad, client: true });
try {
  const cwd = join(sandbox.dir, "cluster");
  for (const name of ["hlx.hcl", "jobs", "variables"]) cpSync(join(ROOT, name), join(cwd, name), { recursive: true });
  const env = {
    PATH: process.env.PATH,
    NOMAD_ADDR: sandbox.address,
    NOMAD_TOKEN: sandbox.token,
    NOMAD_VAR_runtime: process.execPath,
    SOPS_AGE_KEY_FILE: "variables/DEMO-ONLY.agekey",
    FORCE_COLOR: "1",
  };
  const run = $({ cwd, env, quiet: true });
  await run`${hlx} apply --yes`;
  await run`${nomad} var put -force nomad/jobs/web/app greeting=edited`;
  const job = join(cwd, "jobs/web.nomad.hcl");
  writeFileSync(job, readFileSync(job, "utf8").replace("memory = 128", "memory = 256"));
  rmSync(join(cwd, "jobs/smoke-test.nomad.hcl"));
  const { stdout } = await run`${hlx} plan`;
  writeFileSync(
    join(ROOT, "docs/plan.svg"),
    svgOf(["\x1b[2m$\x1b[22m hlx plan ./cluster", ...stdout.trimEnd().split("\n")]),
  );
} finally {
  await sandbox.stop();
}
