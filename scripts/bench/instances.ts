// Times a quiet plan of the same jobs as plain files, and as the instances of one template of each engine.
import { join } from "node:path";
import { APPLY, PLAN } from "./cases.ts";
import { CONFIG, type Files, idsOf, type JobParts, jobFile, jobText, writeFiles } from "./fixture.ts";
import { inTurns, type Sample, timed } from "./measure.ts";
import { onFreshRunner, type Programs, settle, withServer } from "./server.ts";

const RUNS = 7;

export const ENGINES = ["nomad", "terraform", "pack", "levant"] as const;
export type Form = "files" | (typeof ENGINES)[number];

function foldersOf(ids: string[]): Record<Form, Files> {
  const instance = (source: string, engine: string): string => `${CONFIG}
instance "app" {
  source   = "${source}"
  engine   = "${engine}"
  for_each = ${JSON.stringify(ids)}
  job_id   = each.key
  vars     = { id = each.key }
}\n`;
  // There are no variables here, so the jobs only ask whether theirs exists.
  const text = (parts: JobParts): string => jobText(parts).replace("nomadVar", "nomadVarExists");
  const template = (id: string, domain?: string): string => text({ id, label: "app", domain });
  return {
    files: { "hlx.hcl": CONFIG, ...Object.fromEntries(ids.map((id) => [jobFile(id), text({ id })])) },
    nomad: { "hlx.hcl": instance("app.nomad", "nomad"), "app.nomad": `variable "id" {}\n${template("${var.id}")}` },
    terraform: { "hlx.hcl": instance("app.tftpl", "terraform"), "app.tftpl": template("${id}", "${domain}") },
    pack: {
      "hlx.hcl": instance("app", "pack"),
      "app/metadata.hcl": 'pack {\n  name = "app"\n}\n',
      "app/variables.hcl": ["id", "domain"].map((name) => `variable "${name}" {\n  type = string\n}\n`).join(""),
      "app/templates/app.nomad.tpl": template('[[ var "id" . ]]', '[[ var "domain" . ]]'),
    },
    levant: { "hlx.hcl": instance("app.nomad", "levant"), "app.nomad": template("[[ .id ]]", "[[ .domain ]]") },
  };
}

/** Each form is a project, with a namespace of its own. They share a server, so each lists as many jobs. */
export function measureInstances(programs: Programs, dir: string, size: number): Promise<Record<Form, Sample>> {
  return withServer(programs, { dir, key: "" }, async (server) => {
    const plans = new Map<string, () => Promise<Sample>>();
    for (const [form, files] of Object.entries(foldersOf(idsOf(size)))) {
      const place = { cwd: join(dir, form), env: { ...server.env, NOMAD_NAMESPACE: form } };
      writeFiles(place.cwd, { ...files, "own.namespace.hcl": `name = "${form}"\n` });
      await timed([programs.hlx, ...APPLY], place);
      plans.set(form, () => timed([programs.hlx, ...PLAN], onFreshRunner(place)));
    }
    await settle(server);
    return inTurns(RUNS, Object.fromEntries(plans) as Record<Form, () => Promise<Sample>>);
  });
}
