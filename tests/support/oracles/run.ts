// Renders templates with the real tools, and with hlx's engines. Null stands for a template that fails.
import { HlxError } from "../../../lib/core/error.ts";
import { parseYaml } from "../../../lib/core/parse-data.ts";
import type { FileHost } from "../../../lib/hcl/files.ts";
import { fromData } from "../../../lib/hcl/value.ts";
import { readInputsFile } from "../../../lib/jobspec/inputs.ts";
import { Budget } from "../../../lib/template/budget.ts";
import { toBytes } from "../../../lib/template/go/bytes.ts";
import { LevantTemplate } from "../../../lib/template/levant/render.ts";
import { loadPack } from "../../../lib/template/pack/load.ts";
import { jobsOf } from "../../../lib/template/pack/render.ts";
import { TerraformTemplate } from "../../../lib/template/terraform/render.ts";
import { buildGoOracle } from "../../../scripts/go-oracle.ts";
import { folder } from "../folder.ts";
import { type RunOptions, run } from "../process.ts";
import { tool } from "../tools.ts";

export type Outputs = (string | null)[];

/** Each byte as one character, so that texts which are not UTF-8 still compare exactly. */
const asBytes = (bytes: Uint8Array) => Buffer.from(bytes).toString("latin1");

async function runGo(name: "levant" | "pack", args: string[], options: RunOptions) {
  const result = await run([await buildGoOracle(name, folder().dir), ...args], { ...options, env: { TZ: "UTC" } });
  if (result.code !== 0) throw new Error(`The Go oracle failed:\n${result.output}`);
  return result.json();
}

const decode = (output: string | null) => (output === null ? null : asBytes(Buffer.from(output, "base64")));

export async function renderWithGo(templates: string[], yaml: string): Promise<Outputs> {
  return (await runGo("levant", [], { stdin: JSON.stringify({ variables: yaml, templates }) })).map(decode);
}

function packOf(templates: string[], variables: string): Record<string, string> {
  return {
    "metadata.hcl": 'pack {\n  name = "seeded"\n}\n',
    "variables.hcl": variables,
    "templates/_helpers.tpl": '[[ define "show" ]]<[[ . ]]>[[ end ]]',
    ...Object.fromEntries(templates.map((text, at) => [`templates/${at}.nomad.tpl`, text])),
  };
}

/** `variables` is the pack's variables.hcl. */
export async function renderPackWithGo(templates: string[], variables: string): Promise<Outputs> {
  const outputs = await runGo("pack", ["."], { cwd: folder(packOf(templates, variables)).dir });
  return templates.map((_, at) => decode(outputs[`${at}.nomad.tpl`]));
}

export function renderPack(templates: string[], variables: string): Outputs {
  const unset = { ...inputsOf(new Map()), get: () => ({ given: undefined, isSecret: false, isEncrypted: false }) };
  return templates.map((template) => {
    const files = packOf([template], variables);
    const read = (file: string) => ({ file, text: files[file] });
    const [job] = jobsOf(loadPack(".", { read, list: () => ["_helpers.tpl", "0.nomad.tpl"] }));
    const output = attempt(() => job.render(unset, host()).text);
    return output === null ? null : asBytes(toBytes(output));
  });
}

/** `variables` is HCL: one `name = value` to a line. */
export async function renderWithTofu(templates: string[], variables: string): Promise<Outputs> {
  const calls = templates.map((_, at) => `try(tostring(templatefile("${at}.tftpl", local.variables)), null)`);
  const { dir } = folder({
    ...Object.fromEntries(templates.map((text, at) => [`${at}.tftpl`, text])),
    "main.tf": `locals {\n  variables = {\n${variables}\n  }\n  outputs = [\n${calls.join(",\n")}\n  ]\n}\n`,
  });
  const stdin = "base64encode(jsonencode(local.outputs))\n";
  const result = await run([await tool("tofu"), "console", "-no-color"], { cwd: dir, stdin });
  if (result.code !== 0) throw new Error(`OpenTofu failed:\n${result.output}`);
  return JSON.parse(Buffer.from(JSON.parse(result.stdout), "base64").toString());
}

export function renderLevant(templates: string[], yaml: string): Outputs {
  const values = new Map(Object.entries(parseYaml(yaml, false)).map(([name, data]) => [name, fromData(data)]));
  const varFile = { name: "levant.yaml", text: () => yaml };
  return templates.map((text) => {
    const output = attempt(
      () => new LevantTemplate({ file: "a", text }).render(inputsOf(values, varFile), host()).text,
    );
    return output === null ? null : asBytes(toBytes(output));
  });
}

export function renderTerraform(templates: string[], variables: string): Outputs {
  const inputs = inputsOf(readInputsFile(variables));
  return templates.map((text) => attempt(() => new TerraformTemplate({ file: "a", text }).render(inputs, host()).text));
}

/** The templates on which the two disagree, shortest first. */
export function disagreements(templates: string[], expected: Outputs, actual: Outputs) {
  return templates
    .map((template, at) => ({ template, expected: expected[at], actual: actual[at] }))
    .filter((each) => each.expected !== each.actual)
    .sort((a, b) => a.template.length - b.template.length);
}

function inputsOf(values, varFile?) {
  const names = [...values.keys()];
  const get = (name: string) => {
    const given = { origin: "a test", secret: false, value: values.get(name) };
    return { given, varFile, isSecret: false, isEncrypted: false };
  };
  return { get, names: () => ({ own: names, all: names }), noteSecret() {}, noteUnset() {} };
}

function host() {
  const env = () => ({ value: "", isSecret: false });
  return { files: {} as FileHost, env, budget: new Budget(), hasCiphertext: false };
}

/** Anything but an expected failure is a bug, and fails the test. */
function attempt(render: () => string): string | null {
  try {
    return render();
  } catch (error) {
    if (error instanceof HlxError) return null;
    throw error;
  }
}
