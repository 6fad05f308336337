import { describe, expect, test } from "bun:test";
import { truncateSync } from "node:fs";
import { join } from "node:path";
import { jobFile, template, workFolder } from "../support/workbench.ts";

const withTemplate = (text: string, id = "web") => jobFile(id, { task: template(`<<EOF\n${text}\nEOF`) });
const reading = (path: string, id = "web") => withTemplate(`{{ with nomadVar "${path}" }}{{ .a }}{{ end }}`, id);
const placesOf = async (files) => (await workFolder(files).validate()).places;

test("a sound folder passes with no cluster", async () => {
  const work = workFolder({ "web.nomad": reading("nomad/jobs/web"), "variables/nomad/jobs/web.yaml": "a: 1" });
  expect(await work.run(["validate"])).toMatchObject({ code: 0, stdout: "Checked 2 objects: no problems.\n" });
  expect((await work.run(["validate", "--format", "json"])).json()).toEqual({
    format: 1,
    project: work.name,
    findings: [],
  });
});

test("every problem is reported at once, in whole sentences, with its place and what to do", async () => {
  const rule = (id: string, after: string) =>
    `resource "job/default/${id}" { depends_on = ["job/default/${after}"] }\n`;
  const { code, places, findings } = await workFolder({
    "a.nomad": jobFile("a"),
    "b.nomad": jobFile("b"),
    "copy.nomad": jobFile("c"),
    "copy2.nomad": jobFile("c"),
    "hlx.hcl": rule("a", "b") + rule("b", "a") + rule("c", "absent") + rule("nothing", "a"),
    "includes.nomad": jobFile("includes", { env: { A: 'file("a.txt")', B: 'file("b.txt")' } }),
    "input.nomad": jobFile("input", { top: 'variable "a" {}' }),
    "json.json": '{"Job": {\n"ID": "x",,\n}}',
    "syntax.nomad": jobFile("syntax", { env: { A: '"open' } }),
    "two.nomad": jobFile("one") + jobFile("two"),
    "typo.nv.hcl": 'namspace = "prod"\nitems { a = "1" }',
    "variables/a.b.yaml": "a: 1",
    "variables/big.yaml": `a: ${"x".repeat(65_536)}`,
    "variables/cipher.json": JSON.stringify({ a: "-----BEGIN AGE ENCRYPTED FILE-----\nYWdl\n" }),
    "variables/comment.env": "A=a#b\nB='a' # fine\nC=a # unclear\n",
    "variables/dot.env": "A=1\nnot a pair\n",
    "variables/hlx/x.yaml": "a: 1",
    "variables/list.yaml": "a: 1\nb: [1]\n",
    "variables/nomad/x.yaml": "a: 1",
    "variables/twice.yaml": "a: 1\na: 2\n",
  }).validate();
  expect(code).toBe(1);
  expect(places).toEqual([
    "cycle a.nomad",
    "duplicate copy2.nomad:1",
    "unknown-dependency hlx.hcl:3",
    "file-missing includes.nomad:10",
    "file-missing includes.nomad:11",
    "missing-input input.nomad:1",
    "syntax json.json:2",
    "syntax syntax.nomad:10",
    "invalid two.nomad:14",
    "unknown-key typo.nv.hcl:1",
    "variable-path variables/a.b.yaml",
    "variable-size variables/big.yaml",
    "ciphertext variables/cipher.json",
    "syntax variables/comment.env:3",
    "syntax variables/dot.env:2",
    "variable-path variables/hlx/x.yaml",
    "invalid variables/list.yaml:2",
    "variable-path variables/nomad/x.yaml",
    "syntax variables/twice.yaml:2",
    "resource-unmatched hlx.hcl:4",
  ]);
  for (const { message, hint } of findings)
    expect([message, hint]).toEqual(Array(2).fill(expect.stringMatching(/[.?]$/)));
});

test("a syntax error shows the line and a remedy", async () => {
  const { stdout } = await workFolder({ "web.nomad": jobFile("web", { env: { A: '"1",' } }) }).run(["validate"]);
  expect(stdout).toContain(`error: web.nomad:10
  Arguments are separated by new lines, not commas.
    10 |         A = "1",
  → Remove the comma.`);
});

test("mistakes in hlx.hcl are all listed, with the likely meaning", async () => {
  const work = workFolder({ "hlx.hcl": 'incldue = ["jobs"]\nexclude = "old"\nresource "*" { protect = "yes" }\n' });
  const { code, places, findings } = await work.validate();
  expect([code, places]).toEqual([1, ["unknown-key hlx.hcl:1", "invalid hlx.hcl:2", "invalid hlx.hcl:3"]]);
  expect(findings[0].message).toContain('Did you mean "include"?');
});

describe("nomadVar", () => {
  test("a path that nothing provides is one warning for each job, also from an included file", async () => {
    const { code, places, findings } = await workFolder({
      "web.nomad": jobFile("web", { task: [template('file("env.tpl")'), template('file("env.tpl")')].join("\n") }),
      "env.tpl": '{{ with nomadVar "nomad/jobs/web" }}{{ end }}',
      "variables/nomad/jobs/wbe.yaml": "a: 1",
    }).validate();
    expect([code, places]).toEqual([0, ["variable-missing web.nomad:13"]]);
    expect(findings[0].message).toContain('Did you mean "nomad/jobs/wbe"?');
  });

  test("a guarded, listed, computed or commented-out read is no warning", async () => {
    const text = `{{ if nomadVarExists "nomad/jobs/web" }}{{ nomadVar "nomad/jobs/web" }}{{ end }}
{{ range nomadVarList "apps" }}{{ nomadVar .Path }}{{ end }}{{/* nomadVar "old" */}}`;
    expect(await placesOf({ "web.nomad": withTemplate(text) })).toEqual([]);
  });

  test("a variable file that does not load is not also reported as missing", async () => {
    const files = { "web.nomad": reading("nomad/jobs/web"), "variables/nomad/jobs/web.yaml": "a: [1]" };
    expect(await placesOf(files)).toEqual(["invalid variables/nomad/jobs/web.yaml:1"]);
  });

  test("a path that the task may not read is a warning", async () => {
    expect(await placesOf({ "web.nomad": reading("shared"), "variables/shared.yaml": "a: 1" })).toEqual([
      "variable-forbidden web.nomad:13",
    ]);
  });
});

describe("placeholders", () => {
  test.each([
    ["Levant", '"[[ .image ]]"'],
    ["Jinja", '"{{ image_tag }}"'],
    ["Terraform", '"${image}"'],
  ])("one of %s's is a warning", async (tool, value) => {
    const { code, places, findings } = await workFolder({
      "web.nomad": jobFile("web", { env: { A: value } }),
    }).validate();
    expect([code, places]).toEqual([0, ["placeholder web.nomad:10"]]);
    expect(findings[0].message).toContain(tool);
  });

  test("one that breaks the syntax is named in the error", async () => {
    const { findings } = await workFolder({ "web.nomad": jobFile("web", { env: { A: "[[ .count ]]" } }) }).validate();
    expect(findings[0].hint).toContain("Levant");
  });

  test("Nomad's own interpolation and templates are not placeholders", async () => {
    const env = { A: '"${NOMAD_PORT_http} ${attr.kernel.name} ${meta.rack} ${node.unique.id}"' };
    const task = template(
      '<<EOF\n{{ env "A" }}{{ range $i, $s := services }}{{ .Name }}{{ end }}\n[[ -f $${x} ]]\nEOF',
    );
    expect(await placesOf({ "web.nomad": jobFile("web", { env, task }) })).toEqual([]);
  });
});

test("a plaintext variable file with secret-looking keys is a warning", async () => {
  const work = workFolder({ "variables/db.yaml": "user: app\ndb_password: x\n", "variables/site.yaml": "title: x" });
  const { places, findings } = await work.validate();
  expect(places).toEqual(["plaintext-secret variables/db.yaml"]);
  expect(findings[0].hint).toContain("hlx secret encrypt variables/db.yaml");
});

test("silence drops a warning everywhere or for some addresses, but never an error", async () => {
  const files = {
    "a.nomad": reading("nomad/jobs/a", "a"),
    "b.nomad": reading("nomad/jobs/b", "b"),
    "c.nomad": 'job "c" {',
    "variables/db.yaml": "password: x",
    "hlx.hcl": 'silence = ["plaintext-secret", "syntax"]\nresource "job/*/a" { silence = ["variable-missing"] }',
  };
  expect(await placesOf(files)).toEqual(["syntax c.nomad:1", "variable-missing b.nomad:13"]);
});

describe("limits", () => {
  test("a file over 16 MiB is refused, unless it is some other JSON", async () => {
    const large = ["big.nomad", "big.nv.json", "big.txt", "dump.json"];
    const work = workFolder({ "web.nomad": jobFile("web", { env: { A: 'file("big.txt")' } }) });
    for (const file of large) {
      work.write(file, "");
      truncateSync(join(work.dir, file), 16 * 2 ** 20 + 1);
    }
    const { places, findings } = await work.validate();
    expect(places).toEqual(["too-large big.nomad", "too-large big.nv.json", "too-large web.nomad:10"]);
    expect(findings[0].message).toContain("16 MiB");
  });

  test("deep nesting and runaway expansion are refused in every format", async () => {
    const deep = (open: string, close: string) => open.repeat(20_000) + close.repeat(20_000);
    const aliases = Array.from({ length: 12 }, (_, at) => `a${at + 1}: &a${at + 1} [${Array(9).fill(`*a${at}`)}]`);
    const loops = `${"[for a in range(1000) : ".repeat(4)}a${"]".repeat(4)}`;
    const files = {
      "deep.nomad": jobFile("deep", { env: { A: deep("[", "]") } }),
      "deep.nv.hcl": `items = ${deep("[", "]")}`,
      "deep.nv.json": `{"a": ${deep("[", "]")}}`,
      "loops.nomad": jobFile("loops", { env: { A: loops } }),
      "variables/aliases.yaml": `a0: &a0 x\n${aliases.join("\n")}`,
      "variables/deep.yaml": `a: ${deep("[", "]")}`,
    };
    const { findings } = await workFolder(files).validate();
    expect(findings.map(({ file }) => file)).toEqual(Object.keys(files));
    for (const { message } of findings) expect(message).toMatch(/deep|too much|too far/);
  });

  test("folders nested more than 64 deep are refused", async () => {
    const { code, findings } = await workFolder({ [`${"a/".repeat(65)}web.nomad`]: jobFile("web") }).validate();
    expect([code, findings[0].message]).toEqual([1, expect.stringContaining("64 deep")]);
  });

  test("symlink loops end", async () => {
    const work = workFolder({ "jobs/web.nomad": jobFile("web", { env: { A: 'length(fileset(".", "**"))' } }) });
    work.link("jobs/up", "..");
    work.link("jobs/here", ".");
    expect((await work.run(["validate"])).stdout).toBe("Checked 1 object: no problems.\n");
    work.link("self.nomad", "self.nomad");
    expect((await work.validate()).findings).toMatchObject([
      { file: "self.nomad", message: expect.stringContaining("loop") },
    ]);
  });

  test("folders that all link to each other end at the limit on files", async () => {
    const names = [..."abcdefghijkl"];
    const work = workFolder({ "a/web.nomad": jobFile("web") });
    for (const from of names) for (const to of names) work.link(`${from}/to-${to}`, `../${to}`);
    expect((await work.validate()).findings).toMatchObject([
      { code: "too-many-files", message: expect.stringContaining("200000") },
    ]);
  });
});
