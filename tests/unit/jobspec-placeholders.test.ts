import { expect, test } from "bun:test";
import { parseHcl } from "../../lib/hcl/parse.ts";
import { findPlaceholders, type Placeholder } from "../../lib/jobspec/placeholders.ts";

function find(task: string): Placeholder[] {
  const text = `job "j" {\ntask "t" {\n${task}\n}\n}\n`;
  return findPlaceholders(text, parseHcl(text));
}

test.each([
  ['image = "app:[[ .version ]]"', "Levant", "[[ .version ]]"],
  ['image = "[[or .image .fallback]]"', "Levant", "[[or .image .fallback]]"],
  ['service "[[.name]]" {}', "Levant", "[[.name]]"],
  ['template { data = "port=[[ .port ]]" }', "Levant", "[[ .port ]]"],
  ['image = "app:{{ version }}"', "Jinja", "{{ version }}"],
  ["image = \"{{ app.image | default('x') }}\"", "Jinja", "{{ app.image | default('x') }}"],
  ['user = "{% if root %}root"', "Jinja", "{% if root %}"],
  ['template { data = "host={{ db_host }}" }', "Jinja", "{{ db_host }}"],
  ['image = "app:${image_tag}"', "Terraform", "${image_tag}"],
] as const)("finds the placeholder in %s", (task, tool, text) => expect(find(task)).toEqual([{ line: 3, tool, text }]));

test.each([
  'a = "${NOMAD_PORT_http} ${attr.cpu.arch} ${meta.rack} ${node.class} ${HOME} ${var.x} $${escaped}"',
  'a = "${name}"\nenv { name = "x" }',
  'a = "${name}"\nenv = { name = "x" }',
  'a = "${name}"\ntemplate {\ndata = "name={{ key \\"x\\" }}"\nenv = true\n}',
  'a = [for item in [] : "${item}"]',
  'config {\ncommand = "/bin/sh"\nargs = ["-c", "[[ -f ${path} ]] && [[ $a == b ]]"]\n}',
  'tag = "{{.Name}} {{ .ID }} (uid={{username}})"',
  'template { data = "${i} {{ range nomadServices }}{{ timestamp }}{{ sprig_now }}{{ end }} [[inputs.cpu]]" }',
  'template { data = "{{ `{{ job_name }}` }} {% if on %}" }',
  'template {\nleft_delimiter = "[["\nright_delimiter = "]]"\ndata = "[[ .Address ]] {{ for_the_app }}"\n}',
  'dynamic "template" {\nfor_each = []\ncontent { data = "{{ timestamp }}" }\n}',
  "# [[ .old ]] {{ old }} ${old}",
])("leaves %j alone", (task) => expect(find(task)).toEqual([]));
