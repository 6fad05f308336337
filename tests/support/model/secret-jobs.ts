// Random jobs that carry secrets through expressions into fields, for the property test of masking.
import { createHash } from "node:crypto";

/** Every secret starts with this. */
export const MARKER = "zq7mark";

type Below = (bound: number) => number;

/** HCL around a secret, and a piece of its result that gives the secret away. Each result can be a name or a key. */
interface Transform {
  hcl(secret: string): string;
  value(secret: string): string;
}

const digest = (name: string, text: string) => createHash(name).update(text).digest("hex");

const TRANSFORMS: Transform[] = [
  { hcl: (s) => s, value: (s) => s },
  { hcl: (s) => `upper(${s})`, value: (s) => s.toUpperCase() },
  { hcl: (s) => `strrev(${s})`, value: (s) => [...s].reverse().join("") },
  { hcl: (s) => `sha1(${s})`, value: (s) => digest("sha1", s) },
  { hcl: (s) => `md5(${s})`, value: (s) => digest("md5", s) },
  { hcl: (s) => `substr(sha256(${s}), 0, 20)`, value: (s) => digest("sha256", s).slice(0, 20) },
  { hcl: (s) => `regex_replace(base64encode(${s}), "\\\\W", "")`, value: (s) => btoa(s).replace(/\W/g, "") },
  { hcl: (s) => `substr(${s}, 5, -1)`, value: (s) => s.slice(5) },
  { hcl: (s) => `split("#", "a#\${${s}}")[1]`, value: (s) => s },
  { hcl: (s) => `format("f%sf", ${s})`, value: (s) => `f${s}f` },
  { hcl: (s) => `jsondecode(jsonencode({ a = ${s} })).a`, value: (s) => s },
  { hcl: (s) => `join("", [for each in ["j", ${s}] : each])`, value: (s) => `j${s}` },
  { hcl: (s) => `(1 < 2 ? ${s} : "other")`, value: (s) => s },
  { hcl: (s) => `try(${s}, "other")`, value: (s) => s },
  { hcl: (s) => `keys({ (${s}) = 1 })[0]`, value: (s) => s },
  { hcl: (s) => `lookup(merge({ a = "other" }, { a = ${s} }), "a", "none")`, value: (s) => s },
  { hcl: (s) => `replace("r_r", "_", ${s})`, value: (s) => `r${s}r` },
];

/** Where a field goes in the job. */
type Slot = "job" | "group" | "task" | "config" | "env" | "args" | "lines" | "meta" | "tags";

const FIELDS: [Slot, (hcl: string, n: number) => string][] = [
  ["env", (hcl, n) => `V${n} = ${hcl}`],
  ["env", (hcl) => `(${hcl}) = "on"`],
  ["meta", (hcl, n) => `m${n} = ${hcl}`],
  ["meta", (hcl) => `(${hcl}) = "on"`],
  ["config", (hcl) => `labels = { fixed = "f", (${hcl}) = [${hcl}] }`],
  ["args", (hcl) => hcl],
  ["tags", (hcl) => hcl],
  ["lines", (hcl, n) => `<Db${n}>\${${hcl}}</Db${n}>`],
  ["job", (hcl, n) => `constraint {\nattribute = "\${meta.c${n}}"\nvalue = ${hcl}\n}`],
  ["group", (hcl, n) => `affinity {\nattribute = "\${meta.a${n}}"\nvalue = ${hcl}\nweight = 10\n}`],
  [
    "group",
    (hcl, n) =>
      `spread {\nattribute = "\${meta.s${n}}"\ndynamic "target" {\nfor_each = [${hcl}]\nlabels = [target.value]\ncontent { percent = 10 }\n}\n}`,
  ],
  [
    "group",
    (hcl) =>
      `dynamic "volume" {\nfor_each = [${hcl}]\nlabels = [volume.value]\ncontent {\ntype = "host"\nsource = volume.value\n}\n}`,
  ],
  [
    "task",
    (hcl, n) =>
      `artifact {\nsource = "https://example.invalid/${n}"\noptions { o = ${hcl} }\nheaders { H = ${hcl} }\n}`,
  ],
  ["task", (hcl, n) => `artifact { source = "https://example.invalid/${n}/\${${hcl}}" }`],
  ["task", (hcl, n) => `template {\ndestination = "local/${n}-\${${hcl}}"\ndata = "text"\n}`],
  ["task", (hcl, n) => `template {\ndestination = "local/t${n}"\ndata = yamlencode({ a = ${hcl}, b = 1 })\n}`],
  ["task", (hcl, n) => `service {\nname = "s${n}-\${lower(${hcl})}"\nprovider = "nomad"\n}`],
  [
    "task",
    (hcl, n) =>
      `dynamic "template" {\nfor_each = { d${n} = ${hcl} }\ncontent {\ndestination = "local/\${template.key}"\ndata = "x\\n\${template.value}\\n"\n}\n}`,
  ],
  [
    "group",
    (hcl) =>
      `dynamic "task" {\nfor_each = [${hcl}]\nlabels = ["t\${task.value}"]\ncontent {\ndriver = "raw_exec"\nconfig { command = "/bin/true" }\n}\n}`,
  ],
];

/** One way from the secret to a field. */
export interface Use {
  transforms: Transform[];
  field: (typeof FIELDS)[number];
  throughLocal: boolean;
}

export function randomUses(below: Below, count: number): Use[] {
  const fields = [...FIELDS];
  return Array.from({ length: count }, () => ({
    transforms: Array.from({ length: 1 + below(2) }, () => TRANSFORMS[below(TRANSFORMS.length)]),
    field: fields.splice(below(fields.length), 1)[0],
    throughLocal: below(3) === 0,
  }));
}

export function randomSecret(below: Below): string {
  return MARKER + Array.from({ length: 14 }, () => "bcdfghjkmnpqrstvwxz"[below(19)]).join("");
}

/** The texts that must never be seen once `secret` has gone through `uses`. */
export function tracesOf(secret: string, uses: Use[]): string[] {
  return [secret, ...uses.map(({ transforms }) => transforms.reduce((text, { value }) => value(text), secret))];
}

export interface JobShape {
  /** HCL for the secret, and any declaration that it needs. */
  secret?: { hcl: string; declaration: string };
  uses: Use[];
  /** Goes into a count, a variable, an argument and a line that hold no secret. */
  revision: number;
  taskName: string;
}

export function secretJob({ secret, uses, revision, taskName }: JobShape): string {
  const slots: Record<Slot, string[]> = {
    job: [],
    group: [],
    task: [],
    config: [],
    env: [],
    args: [],
    lines: [],
    meta: [],
    tags: [],
  };
  const locals: string[] = [];
  for (const [n, { transforms, field, throughLocal }] of secret ? uses.entries() : []) {
    const expression = transforms.reduce((text, { hcl }) => hcl(text), secret?.hcl ?? "");
    if (throughLocal) locals.push(`l${n} = ${expression}`);
    const [slot, write] = field;
    slots[slot].push(write(throughLocal ? `local.l${n}` : expression, n));
  }
  return `${secret?.declaration ?? ""}
locals {
${locals.join("\n")}
}
job "web" {
datacenters = ["dc1"]
meta = {
owner = "team"
${slots.meta.join("\n")}
}
${slots.job.join("\n")}
group "main" {
count = ${revision}
${slots.group.join("\n")}
task "${taskName}" {
driver = "raw_exec"
config {
command = "/bin/true"
${slots.config.join("\n")}
args = [${[`"arg-${revision}"`, ...slots.args].join(", ")}]
}
env = {
LEVEL = "level-${revision}"
${slots.env.join("\n")}
}
service {
name = "web"
provider = "nomad"
tags = [${['"plain"', ...slots.tags].join(", ")}]
}
template {
destination = "local/app.conf"
data = <<EOT
first
line-${revision}
${slots.lines.join("\n")}
last
EOT
}
${slots.task.join("\n")}
}
}
}
`;
}
