// Sends secrets from each kind of source through random expressions, fields and histories.
// HLX_TEST_MASKING_SEEDS=1-50 tries other seeds.
import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { useCluster } from "../support/cluster.ts";
import { keyHolder } from "../support/encrypt.ts";
import { folder } from "../support/folder.ts";
import { type JobShape, MARKER, randomSecret, randomUses, secretJob, tracesOf } from "../support/model/secret-jobs.ts";
import type { Env } from "../support/process.ts";
import { seeded } from "../support/seeded.ts";
import { ledgerText, READ_ONLY_POLICY } from "../support/stored.ts";
import { type Files, workbench } from "../support/workbench.ts";

const cluster = useCluster();
const me = await keyHolder();
const [first, last = first] = (process.env.HLX_TEST_MASKING_SEEDS ?? "1-6").split("-").map(Number);
const SEEDS = Array.from({ length: last - first + 1 }, (_, at) => first + at);
const USES = 7;
/** Nomad keeps this many versions of a job. */
const KEPT_VERSIONS = 6;

interface Source {
  hcl: string;
  declaration: string;
  mark?: string;
  supply(secret: string): Promise<{ files?: Files; env?: Env }>;
}

const colour = { hcl: "var.colour", declaration: 'variable "colour" {}' };
const SOURCES: Source[] = [
  { ...colour, supply: async (s) => ({ files: { "web.vars.yaml": await me.sops("a.yaml", `colour: ${s}`) } }) },
  { ...colour, mark: 'inputs = ["col*"]', supply: async (s) => ({ env: { NOMAD_VAR_colour: s } }) },
  { hcl: 'file("note.txt")', declaration: "", supply: async (s) => ({ files: { "note.txt": await me.age(s) } }) },
  {
    hcl: "var.db_password",
    declaration: 'variable "db_password" {}',
    supply: async (s) => ({ env: { NOMAD_VAR_db_password: s } }),
  },
  {
    hcl: 'jsondecode(file("ci/note.txt")).a',
    declaration: "",
    mark: 'files = ["ci/*"]',
    supply: async (s) => ({ files: { "ci/note.txt": JSON.stringify({ a: s }) } }),
  },
  {
    ...colour,
    mark: 'files = ["*.vars.hcl"]',
    supply: async (s) => ({ files: { "web.vars.hcl": `colour = "${s}"` } }),
  },
];

test.each(SEEDS)(
  "seed %d: no secret shows in any output or stored file, and other changes stay readable",
  async (seed) => {
    const below = seeded(seed);
    const source = SOURCES[seed % SOURCES.length];
    const work = await workbench(cluster, { "hlx.hcl": source.mark ? `sensitive {\n${source.mark}\n}` : "" });
    const saved = join(folder().dir, "saved.plan");
    const readOnly = { NOMAD_TOKEN: await cluster.tokenFor(READ_ONLY_POLICY) };
    const shape: JobShape = { secret: source, uses: randomUses(below, USES), revision: 1, taskName: "app" };
    const traces = new Set([MARKER]);
    const history: string[] = [];
    let secret = "";
    let supplied: { files?: Files; env?: Env } = {};

    function expectClean(text: string, where: string) {
      const found = [...traces].filter((trace) => text.toLowerCase().includes(trace.toLowerCase()));
      expect(found, `${where}, after ${history.join(", ")}:\n${text}\n${work.read("web.nomad.hcl")}`).toEqual([]);
    }
    async function run(args: string[], env: Env = me.env, codes = [0]) {
      const result = await work.run(args, { ...supplied.env, ...env });
      expectClean(result.output, args.join(" "));
      expect(codes, `${result.output}\n${work.read("web.nomad.hcl")}`).toContain(result.code);
      return result;
    }
    function writeJob() {
      for (const trace of tracesOf(secret, shape.uses)) traces.add(trace);
      work.write("web.nomad.hcl", secretJob(shape));
    }
    async function rotate() {
      secret = randomSecret(below);
      supplied = await source.supply(secret);
      for (const [file, content] of Object.entries(supplied.files ?? {})) work.write(file, content);
      writeJob();
    }
    async function look() {
      await run(["plan", "--format", ["text", "markdown"][below(2)], "--out", saved]);
      expectClean(readFileSync(saved, "utf8"), "the saved plan");
      await run(["plan", "--format", "json"], { ...readOnly, ...(below(2) === 0 ? me.env : {}) });
      const summary = join(folder().dir, "summary.md");
      await run(["plan", "--github"], { ...me.env, GITHUB_STEP_SUMMARY: summary });
      expectClean(readFileSync(summary, "utf8"), "the step's summary");
      const others = [["status"], ["history"], ["validate"], ["reconcile", "--check"]];
      await run([...others[below(others.length)], "--format", ["text", "json"][below(2)]], me.env, [0, 1, 2]);
    }
    async function apply() {
      await run(["apply", "--yes", "--detach"]);
      expectClean(await ledgerText(cluster, work.name), "the ledger");
    }
    async function revert() {
      const { Version } = await work.job();
      const path = `/v1/job/web/revert?namespace=${work.namespace}`;
      await cluster.api("POST", path, {
        JobID: "web",
        JobVersion: Version - 1 - below(Math.min(Version, KEPT_VERSIONS - 1)),
      });
    }

    /** With the job as it was applied, edits that hold no secret show their old and new values. */
    async function editPublicParts() {
      const [old, now] = [shape.revision, ++shape.revision];
      writeJob();
      for (const env of [me.env, { ...me.env, ...readOnly }]) {
        const { diff } = (await run(["plan", "--format", "json"], env)).json().changes[0];
        const expected = [
          { old: `${old}`, new: `${now}` },
          { old: `level-${old}`, new: `level-${now}` },
          { old: `arg-${old}`, new: `arg-${now}` },
          { lines: expect.arrayContaining([" first", `-line-${old}`, `+line-${now}`]) },
        ];
        expect(diff).toEqual(expect.arrayContaining(expected.map((each) => expect.objectContaining(each))));
      }
    }
    const edits: Record<string, () => unknown> = {
      rotate,
      async "other uses"() {
        shape.uses = randomUses(below, USES);
        await rotate();
      },
      async "reorder and rename"() {
        shape.uses.reverse();
        shape.taskName += "x";
        writeJob();
      },
      async "drop the mark and rotate"() {
        work.write("hlx.hcl", "");
        await rotate();
      },
      revert,
    };

    await rotate();
    await look();
    await apply();
    expect(JSON.stringify(await work.job()).toLowerCase()).toContain(tracesOf(secret, shape.uses)[1].toLowerCase());
    await editPublicParts();
    await apply();
    for (let step = 0; step < 3; step++) {
      const [name, edit] = Object.entries(edits)[below(Object.keys(edits).length)];
      history.push(name);
      await edit();
      await look();
      await apply();
    }
    await editPublicParts();

    history.push("take the secret out");
    for (const file of Object.keys(supplied.files ?? {})) work.remove(file);
    work.write("hlx.hcl", "");
    supplied = {};
    shape.secret = undefined;
    writeJob();
    await look();
    await apply();
    history.push("revert");
    await revert();
    await look();
    expect((await run(["plan"], {})).stdout).toContain("(sensitive");
  },
  120_000,
);
