// Times a quiet plan of the same jobs as plain files, and as the instances of one template of each engine.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { startSandbox } from "../../lib/sandbox/sandbox.ts";
import { idsOf, jobFile, jobText } from "./fixture.ts";
import { type Place, timed } from "./measure.ts";
import type { Programs } from "./sizes.ts";

export const INSTANCES = 1000;
const RUNS = 21;

export interface InstanceResult {
  /** `files`, or an engine. */
  form: string;
  seconds: number;
}

function foldersOf(ids: string[]): Record<string, Record<string, string>> {
  const instance = (source: string, engine: string): string => `instance "app" {
  source   = "${source}"
  engine   = "${engine}"
  for_each = ${JSON.stringify(ids)}
  job_id   = each.key
  vars     = { id = each.key }
}\n`;
  // There are no variables here, so the jobs only ask whether theirs exists.
  const text = (id: string): string => jobText(id).replace("nomadVar", "nomadVarExists");
  const withId = (expression: string): string => text(expression).replace(/^job ".*" \{/, 'job "app" {');
  return {
    files: Object.fromEntries(ids.map((id) => [jobFile(id), text(id)])),
    nomad: { "hlx.hcl": instance("app.nomad", "nomad"), "app.nomad": `variable "id" {}\n${withId("${var.id}")}` },
    pack: {
      "hlx.hcl": instance("app", "pack"),
      "app/metadata.hcl": 'pack {\n  name = "app"\n}\n',
      "app/variables.hcl": 'variable "id" {\n  type = string\n}\n',
      "app/templates/app.nomad.tpl": withId('[[ var "id" . ]]'),
    },
    levant: { "hlx.hcl": instance("app.nomad", "levant"), "app.nomad": withId("[[ .id ]]") },
    terraform: { "hlx.hcl": instance("app.tftpl", "terraform"), "app.tftpl": withId("${id}") },
  };
}

/** Each form is a project, with a namespace of its own. The runs take turns, so that noise falls on all alike. */
export async function measureInstances({ hlx, nomad }: Programs): Promise<InstanceResult[]> {
  const sandbox = await startSandbox({ binary: nomad });
  try {
    const env = { PATH: process.env.PATH, HOME: sandbox.dir, NOMAD_ADDR: sandbox.address, NOMAD_TOKEN: sandbox.token };
    const forms: { form: string; place: Place; times: number[] }[] = [];
    for (const [form, files] of Object.entries(foldersOf(idsOf(INSTANCES)))) {
      const place = { cwd: join(sandbox.dir, form), env: { ...env, NOMAD_NAMESPACE: form } };
      const all = { ...files, "own.namespace.hcl": `name = "${form}"\n` };
      for (const [file, text] of Object.entries(all)) {
        mkdirSync(dirname(join(place.cwd, file)), { recursive: true });
        writeFileSync(join(place.cwd, file), text);
      }
      await timed([hlx, "apply", "--yes", "--detach"], place);
      forms.push({ form, place, times: [] });
    }
    for (let run = 0; run < RUNS; run++) {
      for (const { place, times } of forms)
        times.push((await timed([hlx, "plan", "--detailed-exitcode"], place)).seconds);
    }
    return forms.map(({ form, times }) => ({ form, seconds: times.sort((a, b) => a - b)[RUNS >> 1] ?? 0 }));
  } finally {
    await sandbox.stop();
  }
}
