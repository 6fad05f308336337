import { describe, expect, test } from "bun:test";
import { renameSync } from "node:fs";
import { join } from "node:path";
import { useCluster } from "../support/cluster.ts";
import { commitAll } from "../support/git.ts";
import { ENGINES, instance, pack, showing } from "../support/templates.ts";
import { jobFile, workbench, workFolder } from "../support/workbench.ts";

// Sixteen runs at once from one address can pass the 100 connections that Nomad allows it.
const cluster = useCluster({ serverConfig: "limits { http_max_conns_per_client = 0 }" });

const TENANTS = { for_each: '{ a = "gold", b = "free" }', job_id: '"shop-${each.key}"', vars: "{ tier = each.value }" };
const shownBy = async (work, id = "web") => (await work.task(id)).Env.VALUE;

describe.each([...ENGINES])("%s", (engine) => {
  const { files, file, settings } = showing(engine);
  const tenants = (more = {}) => instance("shop", { ...settings, ...TENANTS, ...more });

  test.concurrent("for_each makes a job for each key, edits only that job, and purges a dropped key", async () => {
    const work = await workbench(cluster, { ...files, "hlx.hcl": tenants() });
    expect(await work.plan()).toMatchObject({ actions: ["create job/shop-a", "create job/shop-b"], findings: [] });
    await work.apply();
    expect([await shownBy(work, "shop-a"), await shownBy(work, "shop-b")]).toEqual(["gold", "free"]);
    expect((await work.job("shop-a")).Name).toBe("shop-a");
    expect(await work.changes(["--full"])).toEqual([]);

    work.write("hlx.hcl", tenants({ for_each: '{ a = "gold", b = "paid", c = "free" }' }));
    expect(await work.changes()).toEqual(["update job/shop-b", "create job/shop-c"]);
    work.write("hlx.hcl", tenants({ for_each: '{ a = "gold" }' }));
    expect(await work.changes()).toEqual(["purge job/shop-b"]);

    // A job is its address, whichever block or file declares it.
    work.write("hlx.hcl", "");
    work.write("moved/all.hlx.hcl", instance("renamed", { ...settings, ...TENANTS }));
    expect(await work.changes()).toEqual([]);
  });

  test.concurrent("a missing, empty or broken source is an error, and nothing is purged or created", async () => {
    const work = await workbench(cluster, { ...files, "shop.hlx.hcl": tenants() });
    await work.apply();
    const refused = async (place: string) => {
      const plan = await work.plan(["--keep-going", "--allow-mass-purge"]);
      expect([plan.code, plan.actions, plan.kept ?? []]).toEqual([1, [], []]);
      expect(plan.places).toContainEqual(expect.stringContaining(place));
    };
    for (const text of ["", "# nothing yet\n", files[file].slice(0, 90)]) {
      work.write(file, text);
      await refused(file);
    }
    work.remove(file);
    await refused("file-missing shop.hlx.hcl:2");

    work.write(file, files[file]);
    work.write("shop.hlx.hcl", tenants({ source: settings.source.replace("web", "wbe") }));
    await refused("file-missing shop.hlx.hcl:2");
    work.write("shop.hlx.hcl", tenants().replace(/}\n$/, ""));
    await refused("syntax shop.hlx.hcl:1");
    work.write("shop.hlx.hcl", tenants({ for_each: "null" }));
    await refused("invalid shop.hlx.hcl");
    work.write("shop.hlx.hcl", "");
    expect((await work.plan()).places).toContain("unrecognised shop.hlx.hcl");

    work.write("shop.hlx.hcl", tenants({ for_each: "{}" }));
    expect(await work.changes(["--allow-mass-purge"])).toEqual(["purge job/shop-a", "purge job/shop-b"]);
  });

  test.concurrent("--var beats a pin, vars, var_files, the env and hlx.hcl, in that order", async () => {
    const project = 'vars = { tier = "top" }\nenv "prod" {\n  vars = { tier = "env" }\n}\n';
    const work = await workbench(cluster, { ...files, "a.yaml": "tier: a\n", "b.json": '{"tier": "b"}' });
    const rendered = async (more, flags: string[] = []) => {
      work.write("hlx.hcl", project + instance("web", { ...settings, ...more }));
      return /"(top|env|a|b|vars|flag)"/.exec((await work.run(["render", ...flags])).stdout)?.[1];
    };
    const [env, var_files, vars] = [["--env", "prod"], '["a.yaml", "b.json"]', '{ tier = "vars" }'];
    expect(await rendered({})).toBe("top");
    expect(await rendered({}, env)).toBe("env");
    expect(await rendered({ var_files }, env)).toBe("b");
    expect(await rendered({ var_files, vars }, env)).toBe("vars");
    expect(await rendered({ var_files, vars }, ["--var", "tier=flag"])).toBe("flag");

    work.write("hlx.hcl", tenants());
    await work.apply();
    await work.apply(["--var", "tier=pinned", "--pin", "--target", "*/shop-b"]);
    expect(await work.changes()).toEqual([]);
    expect(await work.changes(["--full"])).toEqual([]);
    expect([await shownBy(work, "shop-a"), await shownBy(work, "shop-b")]).toEqual(["gold", "pinned"]);
    expect(await work.changes(["--var", "tier=gold"])).toEqual(["update job/shop-b"]);
    await work.run(["unpin", "tier"]);
    expect(await work.changes()).toEqual(["update job/shop-b"]);
  });

  test.concurrent("drift is repaired", async () => {
    const work = await workbench(cluster, { ...files, "hlx.hcl": tenants() });
    await work.apply();
    const job = await work.job("shop-a");
    job.TaskGroups[0].Tasks[0].Env.VALUE = "edited";
    await cluster.api("POST", `/v1/jobs?namespace=${work.namespace}`, { Job: job });
    expect((await work.plan()).changes).toMatchObject([{ action: "update", cause: "drift" }]);
    await work.apply();
    expect(await shownBy(work, "shop-a")).toBe("gold");
  });
});

test("job_id and namespace override the source's own, and the job comes after its namespace", async () => {
  const source = jobFile("web", { job: 'id = "own"\nnamespace = (\n"own"\n)\nmeta {\nid = "kept"\n}' });
  const name = `t${crypto.randomUUID().slice(0, 8)}`;
  const work = await workbench(cluster, {
    "web.nomad.hcl": source,
    "bare.nomad.hcl": jobFile("bare"),
    [`${name}.namespace.hcl`]: `name = "${name}"\n`,
    "hlx.hcl": instance("all", { source: '"*.nomad.hcl"', for_each: `["${name}"]`, namespace: "each.value" }),
    "one.hlx.hcl": instance("one", { source: '"web.nomad.hcl"', job_id: '"other"', namespace: `"${name}"` }),
  });
  const { changes } = await work.plan();
  expect(changes.slice(1).map(({ address, depends_on }) => [address, depends_on])).toEqual(
    ["bare", "other", "own"].map((id) => [`job/${name}/${id}`, [`namespace/${name}`]]),
  );
  await work.apply();
  expect(await cluster.get(`/v1/job/other?namespace=${name}`)).toMatchObject({ Name: "other", Meta: { id: "kept" } });
});

test("a job file that becomes a source keeps its job, or gives way to its instances", async () => {
  const work = await workbench(cluster, { "web.nomad.hcl": jobFile("web"), "db.nomad.hcl": jobFile("db") });
  await work.apply();
  work.write("hlx.hcl", instance("web", { source: '"web.nomad.hcl"' }));
  expect(await work.changes()).toEqual([]);
  work.write("hlx.hcl", instance("web", { source: '"web.nomad.hcl"', job_id: '"web-a"' }));
  expect(await work.changes()).toEqual(["create job/web-a", "purge job/web"]);
});

test("a file that leaves a glob is purged, unless a typo in its ending took it out", async () => {
  const jobs = Object.fromEntries(["a", "b", "c"].map((id) => [`jobs/${id}.nomad`, jobFile(`[[ .prefix ]]${id}`)]));
  const block = instance("all", { source: '"jobs/*.nomad"', engine: '"levant"' });
  const work = await workbench(cluster, { ...jobs, "all.hlx.hcl": block, "levant.yml": "prefix: x-\n" });
  const rename = (from: string, to: string) => renameSync(join(work.dir, from), join(work.dir, to));
  await work.apply();
  rename("jobs/a.nomad", "jobs/a.nomda");
  expect(await work.plan()).toMatchObject({ code: 1, actions: [], places: ["misnamed jobs/a.nomda"] });
  rename("jobs/a.nomda", "jobs/a.nomad.disabled");
  expect(await work.changes()).toEqual(["purge job/x-a"]);

  rename("jobs/a.nomad.disabled", "jobs/a.nomad");
  rename("all.hlx.hcl", "all.hlx.hlc");
  expect((await work.plan()).places).toContain("misnamed all.hlx.hlc");
  rename("all.hlx.hlc", "all.hlx.hcl");
  work.remove("levant.yml");
  expect(await work.plan()).toMatchObject({ code: 1, actions: [] });
});

test("a pin may give a job its name, or a value that it cannot load without", async () => {
  const named = pack("p", { name: 'default = "first"' }, { "a.nomad.tpl": jobFile('[[ var "name" . ]]') });
  const { files, settings } = showing("nomad");
  const blocks = instance("named", { source: '"p"' }) + instance("needy", settings);
  const work = await workbench(cluster, { ...named, ...files, "hlx.hcl": blocks });
  await work.apply(["--var", "name=second", "--var", "tier=x", "--pin"]);
  expect(await work.plan(["--full"])).toMatchObject({ code: 0, actions: [] });
  expect((await work.job("second")).ID).toBe("second");
});

test("a pack has typed variables, helpers, several jobs, an optional job and a vendored dependency", async () => {
  const env = { PORTS: '"[[ range var "ports" . ]][[ add . 1 ]];[[ end ]]"', FROM: '[[ template "from" . ]]' };
  const work = await workbench(cluster, {
    ...pack(
      "packs/app",
      { ports: "type = list(number)\ndefault = [80]", worker: "type = bool\ndefault = true" },
      {
        "_helpers.tpl": '[[ define "from" ]][[ meta "pack.name" . | quote ]][[ end ]]',
        "app.nomad.tpl": jobFile("app", { env }),
        "worker.nomad.tpl": `[[ if var "worker" . ]]${jobFile("worker")}[[ end ]]\n`,
      },
    ),
    ...pack("packs/app/deps/db", { size: "default = 1" }, { "db.nomad.tpl": jobFile('db-[[ var "size" . ]]') }),
    "packs/app/metadata.hcl": 'pack {\n  name = "app"\n}\ndependency "db" {}\n',
    "packs/app/examples/demo.nomad.hcl": jobFile("demo"),
    "app.hcl": "ports = [1, 2]\ndb.size = 3\n",
    "hlx.hcl": instance("app", { source: '"packs/app"', var_files: '["app.hcl"]' }),
  });
  expect(await work.plan()).toMatchObject({
    actions: ["create job/app", "create job/db-3", "create job/worker"],
    findings: [],
  });
  await work.apply();
  expect((await work.task("app")).Env).toEqual({ PORTS: "2;3;", FROM: "app" });
  expect(await work.changes(["--var", "worker=false"])).toEqual(["purge job/worker"]);
  expect((await work.plan(["--var", 'ports=["x"]'])).places).toEqual(["evaluation packs/app/variables.hcl:1"]);
});

test("Levant reads YAML, JSON and .tf variable files with their own types", async () => {
  const env = { ALL: '"[[ .on ]] [[ .big ]] [[ .db.port ]] [[ .zone ]] [[ .extra.key ]]"' };
  const work = await workbench(cluster, {
    "web.nomad": jobFile("web", { env }),
    "a.yml": "on: yes\ndb:\n  port: 010\n",
    "b.json": '{"big": 2000000}',
    "c.tf": 'variable "zone" {\n  default = "eu"\n}\n',
    "hlx.hcl": instance("web", { source: '"web.nomad"', engine: '"levant"', var_files: '["a.yml", "b.json", "c.tf"]' }),
  });
  await work.apply(["--var", "extra.key=k"]);
  expect((await work.task()).Env.ALL).toBe("true 2e+06 8 eu k");
  const unset = await work.plan();
  expect(unset.places).toEqual(["template web.nomad:10"]);
});

test("a Levant variable that is not set is a warning, and explains the error that it leads to", async () => {
  const block = instance("web", { source: '"web.nomad"', engine: '"levant"' });
  const work = workFolder({ "hlx.hcl": block, "web.nomad": jobFile("web", { env: { A: '"[[ .gone ]]"' } }) });
  expect(await work.validate()).toMatchObject({ code: 0, places: ["template-no-value web.nomad:10"] });
  work.write("web.nomad", jobFile("web", { env: { A: "[[ .gone ]]" } }));
  expect((await work.validate()).findings).toMatchObject([{ line: 10, hint: expect.stringContaining("not set") }]);
});

test("rollback renders a pack from the commit of the release, and restores a purged instance", async () => {
  const { files, file, settings } = showing("pack");
  const work = await workbench(cluster, { ...files, "hlx.hcl": instance("shop", { ...settings, ...TENANTS }) });
  await commitAll(work.dir);
  await work.apply();
  work.write(file, files[file].replace("| quote", "| upper | quote"));
  work.write("hlx.hcl", instance("shop", { ...settings, ...TENANTS, for_each: '{ a = "gold" }' }));
  await commitAll(work.dir);
  await work.apply();
  expect(await shownBy(work, "shop-a")).toBe("GOLD");

  const result = await work.run(["rollback", "--yes", "--detach"]);
  expect(result.code, result.output).toBe(0);
  expect([await shownBy(work, "shop-a"), await shownBy(work, "shop-b")]).toEqual(["gold", "free"]);
  await work.run(["reconcile", "--detach"]);
  expect([await shownBy(work, "shop-a"), await shownBy(work, "shop-b")]).toEqual(["gold", "free"]);
});

describe("a faulty block is an error at its line", () => {
  const source = '"web.nomad.hcl"';
  test.concurrent.each([
    [{ source, var: "{}" }, "unknown-key hlx.hcl:3", 'Did you mean "vars"?'],
    [{ job_id: '"x"' }, "invalid hlx.hcl:1", "source is required"],
    [{ source, engine: '"levent"' }, "invalid hlx.hcl:3", 'Did you mean "levant"?'],
    [{ source, engine: '"pack"' }, "invalid hlx.hcl:2", "a pack is a folder"],
    [{ source, for_each: "3" }, "invalid hlx.hcl:3", "a map, or a list of strings"],
    [{ source, for_each: '["a", "a"]' }, "invalid hlx.hcl:3", "twice"],
    [{ source, for_each: '["a", "b"]' }, "duplicate hlx.hcl:1", '(key "a") and by instance "web" (key "b")'],
    [{ source, job_id: "each.key" }, "evaluation hlx.hcl:3", "for_each"],
    [{ source, job_id: "uuidv4()" }, "evaluation hlx.hcl:3", "uuidv4"],
    [{ source, vars: "[1]" }, "invalid hlx.hcl:3", "must be a map"],
    [{ source, var_files: '["gone.yaml"]' }, "file-missing hlx.hcl:3", "gone.yaml"],
    [{ source, var_files: '["../outside.yaml"]' }, "outside-folder hlx.hcl:3", "outside"],
    [{ source: '"../outside.nomad"' }, "outside-folder hlx.hcl:2", "outside"],
    [{ source: '"*.job"' }, "file-missing hlx.hcl:2", "matches no file"],
    [{ source: '"."' }, "file-missing hlx.hcl:2", "with no metadata.hcl"],
  ])("%j", async (settings, place, text) => {
    const work = workFolder({ "web.nomad.hcl": jobFile("web"), "hlx.hcl": instance("web", settings) });
    const { code, places, findings } = await work.validate();
    expect([code, places]).toEqual([1, [place]]);
    expect(`${findings[0].message} ${findings[0].hint}`).toContain(text);
  });
});

test("an input that the source does not declare gets a warning, and for_each may read a file", async () => {
  const { files, settings } = showing("pack");
  const unset = await workFolder({ ...files, "hlx.hcl": instance("shop", settings) }).validate();
  expect(unset.findings[0].hint).toContain("no default for tier");
  files["packs/web/variables.hcl"] = 'variable "tier" {\n  default = "free"\n}\n';
  const for_each = 'yamldecode(file("tenants.yaml"))';
  const work = workFolder({
    ...files,
    "tenants.yaml": "a: gold\nb: free\n",
    "hlx.hcl": instance("shop", { ...settings, ...TENANTS, for_each, vars: "{ teir = each.value }" }),
  });
  const { code, places, findings } = await work.validate();
  expect([code, places]).toEqual([0, ["unused-input hlx.hcl:5"]]);
  expect(findings[0].message).toContain('Did you mean "tier"?');
});

test("a job file that parses but holds a placeholder is told of the block that would render it", async () => {
  const work = workFolder({ "web.nomad": jobFile("web", { env: { A: '"[[ .tier ]]"' } }) });
  const [{ hint }] = (await work.validate()).findings;
  work.write("hlx.hcl", hint.slice(hint.indexOf('instance "')));
  expect((await work.run(["render", "--var", "tier=gold"])).stdout).toContain('A = "gold"');
});

test.each(["pack", "levant", "terraform"] as const)(
  "an unused %s template gets a finding, whose block makes it load",
  async (engine) => {
    const work = workFolder({ ...showing(engine).files, "nginx.conf.tftpl": "listen ${port};\n" });
    const unused = (await work.validate()).findings.filter(({ code }) => code === "unused-template");
    expect(unused).toHaveLength(1);
    work.write("hlx.hcl", unused[0].hint.slice(unused[0].hint.indexOf('instance "')));
    expect(await work.validate(["--var", "tier=x"])).toMatchObject({ code: 0, findings: [] });
  },
);

test("import leaves the jobs of instances alone, and status and graph list them", async () => {
  const { files, settings } = showing("levant");
  const work = await workbench(cluster, { ...files, "hlx.hcl": instance("shop", { ...settings, ...TENANTS }) });
  await work.apply();
  await cluster.api("POST", "/v1/jobs", { Job: { ...(await work.job("shop-a")), ID: "other", Name: "other" } });
  const imported = await work.run(["import", ".", "--target", `job/${work.namespace}/*`]);
  expect(imported.code, imported.output).toBe(0);
  expect(await work.changes()).toEqual(["adopt job/other"]);
  for (const command of ["status", "graph"]) expect((await work.run([command])).stdout).toContain("shop-b");
});
