import { beforeAll, describe, expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { putPolicy, READ } from "../support/acl.ts";
import { atLeast, type Cluster, until, useCluster } from "../support/cluster.ts";
import { externalIdOf, monolithJob } from "../support/csi.ts";
import { keyHolder } from "../support/encrypt.ts";
import { folder } from "../support/folder.ts";
import { hlx } from "../support/hlx.ts";
import { batch, parameterized, periodic, service, system } from "../support/jobs.ts";
import { project, runJob, runningAllocations } from "../support/project.ts";

const me = await keyHolder();
const HAS_SOURCES = atLeast("1.6");

function filesIn(dir: string) {
  return [...new Bun.Glob("**").scanSync({ cwd: dir, dot: true })].sort();
}

function everythingIn(dir: string) {
  return filesIn(dir)
    .map((file) => readFileSync(join(dir, file), "utf8"))
    .join("\n");
}

/** Runs Nomad's own CLI on a file named `spec.hcl`, as a person would have before hlx. */
async function byHand(cluster: Cluster, args: string[], spec: string, more: Record<string, string> = {}) {
  const result = await cluster.nomad([...args, "spec.hcl"], { cwd: folder({ "spec.hcl": spec, ...more }).dir });
  if (result.code !== 0) throw new Error(result.output);
}

function putVariable(cluster: Cluster, path: string, Items: Record<string, string>, namespace = "default") {
  return cluster.api("PUT", `/v1/var/${path}?namespace=${namespace}`, { Items });
}

/** A project that imports, and plans, with a key at hand. */
function importer(cluster: Cluster, files: Record<string, string> = {}) {
  const made = project({ env: { ...cluster.env, ...me.env } }, files);
  const run = (...targets: string[]) => made.must(["import", ".", ...targets.flatMap((glob) => ["--target", glob])]);
  return { ...made, import: run };
}

describe("a cluster with every kind", () => {
  const cluster = useCluster({ client: true });
  const RULES = '# ${not.a.variable} %{ if } $HOME\nnamespace "apps" {\n  policy = "read"\n}\n';
  const ITEMS = {
    password: "hunter2-original",
    pem: "first line\r\n  second: line\n\n",
    zip: "007",
    version: "1.10",
    no: "no",
    empty: "",
    path: "item-named-path",
    items: "item-named-items",
    sops: "item-named-sops",
    token_unencrypted: "still-encrypted",
    "<<": "\u0000\u0085\u2028é😀 ${x}",
  };
  const expected = [
    "acl_policy/proxy",
    "acl_policy/signs",
    "acl_role/edge",
    "csi_volume/apps/made",
    "csi_volume/default/found",
    "csi_volume/default/share",
    "job/apps/web",
    "job/default/agent",
    "job/default/dirs-monolith",
    "job/default/nightly",
    "job/default/on-demand",
    "namespace/apps",
    "variable/apps/nomad/jobs/web",
    "variable/default/blank",
    ...(atLeast("1.6") ? ["node_pool/bare", "node_pool/gpu"] : []),
    ...(atLeast("1.10") ? ["host_volume/apps/scratch", "host_volume/default/disk"] : []),
  ].sort();
  let imported: ReturnType<typeof importer>;
  let output: string;

  beforeAll(async () => {
    await runJob(cluster, monolithJob({ root: folder().dir }));
    await cluster.api("POST", "/v1/namespace/apps", {
      Name: "apps",
      Description: 'An "unclosed ${ and a \\',
      Meta: { "team.name": "${web}", empty: "" },
      Capabilities: { DisabledTaskDrivers: ["docker"] },
    });
    if (atLeast("1.6")) {
      await cluster.api("POST", "/v1/node/pool/bare", { Name: "bare" });
      await byHand(
        cluster,
        ["node", "pool", "apply"],
        `node_pool "gpu" {\ndescription = "Big"\n${atLeast("1.11") ? 'node_identity_ttl = "90m"' : ""}\nmeta { a = "b" }\n}`,
      );
    }
    const JobACL = { Namespace: "apps", JobID: "web", Group: "main" };
    await putPolicy(cluster, "proxy", RULES, { Description: "For ${web}", JobACL });
    await putPolicy(cluster, "signs", `# $\${a}\r\n${READ}`);
    await cluster.api("POST", "/v1/acl/role", { Name: "edge", Description: "Edge", Policies: [{ Name: "proxy" }] });
    await putVariable(cluster, "nomad/jobs/web", ITEMS, "apps");
    await putVariable(cluster, "blank", { nothing: "" });
    await byHand(cluster, ["job", "run", "-detach", "-namespace=apps"], service("web"));
    for (const job of [system("agent"), periodic("nightly"), parameterized("on-demand"), batch("migration")])
      await runJob(cluster, job);
    await runJob(cluster, service("retired", { count: 0 }));
    await cluster.api("DELETE", "/v1/job/retired");
    await cluster.api("POST", "/v1/job/nightly/periodic/force");
    await cluster.api("POST", "/v1/job/on-demand/dispatch", {});

    if (atLeast("1.10")) {
      const [node] = await cluster.get("/v1/nodes");
      const linux = 'constraint {\nattribute = "${attr.kernel.name}"\nvalue = "linux"\n}';
      const scratch = `type = "host"\nname = "scratch"\nnamespace = "apps"\nplugin_id = "mkdir"\n${linux}`;
      await byHand(cluster, ["volume", "create", "-detach"], scratch);
      const disk = `type = "host"\nname = "disk"\nnode_id = "${node.ID}"\nhost_path = "${folder().dir}"\ncapacity = "1GiB"`;
      await byHand(cluster, ["volume", "register"], disk);
    }
    await until(async () => {
      const plugin = await cluster.get("/v1/plugin/csi/dirs");
      return plugin.ControllersHealthy > 0 && plugin.NodesHealthy > 0;
    }, "the plugin");
    const csi = (id: string, more: string) =>
      `type = "csi"\nid = "${id}"\nname = "${id}"\nplugin_id = "dirs"\n${more}\n` +
      'capability {\naccess_mode = "multi-node-multi-writer"\nattachment_mode = "file-system"\n}\n';
    const hidden = 'secrets { key = "volume-secret" }\nmount_options {\nfs_type = "nfs"\nmount_flags = ["noatime"]\n}';
    const sizes = 'capacity_min = "1MiB"\ncapacity_max = "2GB"';
    await byHand(cluster, ["volume", "create"], csi("made", `namespace = "apps"\n${sizes}\n${hidden}`));
    const storage = `external_id = "${externalIdOf("made")}"`;
    await byHand(cluster, ["volume", "register"], csi("found", `${storage}\ncontext { server = "nas" }`));
    await byHand(cluster, ["volume", "register"], csi("share", `${storage}\nparameters { password = "smb-secret" }`));
    await until(async () => (await runningAllocations(cluster, "web", "apps")).length === 1, "web to run");
    await until(async () => (await cluster.get("/v1/job/migration")).Status === "dead", "the batch job to end");

    imported = importer(cluster);
    ({ output } = await imported.import());
  }, 150_000);

  test("the next plan only adopts, whatever NOMAD_NAMESPACE the import ran under", async () => {
    const adoptions = expected.map((address) => `adopt ${address}`);
    expect((await imported.changes()).sort()).toEqual(adoptions);
    const other = importer(cluster);
    const env = { NOMAD_NAMESPACE: "apps" };
    await other.must(["import", "."], { env });
    expect((await other.changes()).sort()).toEqual(adoptions);
  });

  test("it says what it left out and what Nomad would not show", () => {
    expect(output).toMatch(/Stopped.*\n +job\/default\/retired\n/);
    expect(output).toMatch(/runs once.*\n +job\/default\/migration\n/);
    expect(output).toMatch(/Secrets, if any.*\n +csi_volume\/apps\/made\n/);
    expect(output).toMatch(/Mount flags.*\n +csi_volume\/apps\/made\n(?! +csi)/);
    expect(output).toContain("Next: hlx plan .");
    expect(output).not.toMatch(/periodic-|dispatch-|partial/);
  });

  test("no secret is on disk or in the output, and a plan with no key still knows each variable", async () => {
    expect(everythingIn(imported.dir) + output).not.toMatch(/hunter2|item-named|still-encrypted|smb-secret|REDACTED/);
    const blind = await hlx(["plan", imported.dir, "--format", "json", "--target", "variable/*"], { cluster });
    const addresses = blind.json().changes.map(({ address }) => address);
    expect(addresses).toContain("variable/apps/nomad/jobs/web");
    expect(addresses).toContain("variable/default/blank");
  });

  test("applying it writes no job and restarts nothing, and a second import adds nothing", async () => {
    const state = async () => ({
      jobs: (await cluster.get("/v1/jobs?namespace=*")).map(({ ID, JobModifyIndex }) => `${ID} ${JobModifyIndex}`),
      web: await runningAllocations(cluster, "web", "apps"),
      plugin: await runningAllocations(cluster, "dirs-monolith"),
    });
    const before = await state();
    await imported.apply();
    expect(await state()).toEqual(before);
    expect(await imported.changes("--full")).toEqual([]);

    const files = filesIn(imported.dir);
    // With no key, the ledger tells which object each encrypted file holds.
    expect((await hlx(["import", imported.dir], { cluster })).stdout).toContain("Found nothing new");
    expect(filesIn(imported.dir)).toEqual(files);
  });

  test("the files bring back what is deleted, and a registered volume finds its storage", async () => {
    await cluster.api("DELETE", "/v1/volume/csi/found");
    await cluster.api("DELETE", "/v1/var/nomad/jobs/web?namespace=apps");
    await cluster.api("DELETE", "/v1/acl/policy/proxy");
    await imported.apply();
    expect(await cluster.get("/v1/volume/csi/found")).toMatchObject({
      ExternalID: externalIdOf("made"),
      Context: { server: "nas" },
    });
    expect(imported.read("hlx.hcl")).not.toContain("csi_volume/apps/made");
    expect((await cluster.get("/v1/var/nomad/jobs/web?namespace=apps")).Items).toEqual(ITEMS);
    expect(await cluster.get("/v1/acl/policy/proxy")).toMatchObject({ Rules: RULES, Description: "For ${web}" });
  });

  test("another project's objects are left to it, and its name is not taken by accident", async () => {
    const other = importer(cluster);
    const { stdout } = await other.import();
    expect(stdout).toMatch(new RegExp(`Owned by project ${imported.name}\\..*--project.*\n +namespace/apps`));
    expect(filesIn(other.dir)).toEqual([]);

    const namesake = join(folder().dir, imported.name);
    const refused = await hlx(["import", namesake], { cluster, env: me.env });
    expect(refused.stderr).toContain("already has a project named");
    expect(existsSync(namesake)).toBe(false);
  });

  test("an existing hlx.hcl is kept, with advice on registered volumes and on files that it hides", async () => {
    const settings = `name = "${imported.name}"\nexclude = ["volumes"]\n`;
    const rebuilt = importer(cluster, { "hlx.hcl": settings });
    const { stderr } = await rebuilt.import("csi_volume/default/found");
    expect(rebuilt.read("hlx.hcl")).toBe(settings);
    expect(stderr).toContain('Add resource "csi_volume/default/found" { mode = "register" }');
    expect(stderr).toContain("pass over 1 new file: volumes/found.volume.hcl");
    expect(stderr).toContain("The next apply would purge");
  });
});

describe("a server with no client", () => {
  const cluster = useCluster();
  const submit = (hcl: string, flags: string[] = [], more = {}) =>
    byHand(cluster, ["job", "run", "-detach", ...flags], hcl, more);

  describe("jobs", () => {
    const withInputs = (name: string, env: Record<string, string>) =>
      `# Kept as written.\nvariable "a" {}\nvariable "b" {\n  type = list(string)\n}\n${service(name, { env })}`;

    test.if(HAS_SOURCES)("submitted HCL comes back as written, with its inputs from flags and files", async () => {
      const hcl = withInputs("plain", { A: "${var.a}", B: "${var.b[1]}" });
      await submit(hcl, ["-var", "a=1.10 ${x}", "-var-file=in.hcl"], { "in.hcl": 'a = "loses"\nb = ["x", "y"]' });
      const p = importer(cluster);
      await p.import("*/plain");
      expect(p.read("jobs/plain.nomad.hcl")).toBe(hcl);
      expect(p.read("jobs/plain.vars.hcl")).toBe('a = "1.10 $${x}"\nb = ["x", "y"]\n');
      expect(await p.changes()).toEqual(["adopt job/default/plain"]);
    });

    test.if(HAS_SOURCES)("inputs that end up under a secret-looking name are encrypted", async () => {
      await submit(withInputs("fed", { DB_PASSWORD: "${var.a}" }), ["-var", "a=from-a-flag", "-var", "b=[]"]);
      const p = importer(cluster);
      const { output } = await p.import("*/fed");
      expect(filesIn(p.dir)).toEqual(["hlx.hcl", "jobs/fed.nomad.hcl", "jobs/fed.vars.sops.hcl"]);
      expect(everythingIn(p.dir) + output).not.toMatch(/from-a-flag|in the clear/);
      expect(await p.changes()).toEqual(["adopt job/default/fed"]);
    });

    test("a secret written in a job is pointed out, not printed", async () => {
      await submit(service("leaky", { env: { API_TOKEN: "written-in-the-job" } }));
      const { output } = await importer(cluster).import("*/leaky");
      expect(output).toContain("secret in the clear, in API_TOKEN");
      expect(output).not.toContain("written-in-the-job");
    });

    test("HCL that reads a file, or that no longer gives the live job, gives way to JSON", async () => {
      await submit(service("src-file", { env: { A: '${file("a.txt")}' } }).replaceAll('\\"', '"'), [], {
        "a.txt": "x",
      });
      const Job = await cluster.api("POST", "/v1/jobs/parse", { JobHCL: service("src-stale", { count: 2 }) });
      await cluster.api("POST", "/v1/jobs", { Job, Submission: { Source: service("src-stale"), Format: "hcl2" } });
      const p = importer(cluster, { "a.txt": "x" });
      const { stdout } = await p.import("*/src-*");
      expect(filesIn(join(p.dir, "jobs"))).toEqual(["src-file.nomad.json", "src-stale.nomad.json"]);
      expect(/submitted HCL.*\n.*src-file\n.*src-stale/.test(stdout)).toBe(HAS_SOURCES);
      expect(await p.changes()).toEqual(["adopt job/default/src-file", "adopt job/default/src-stale"]);
    });

    test("JSON is tidy, and registers the same job again, with scaling, Connect and zeros", async () => {
      const group = `scaling {\nmin = 0\nmax = 3\n}\nnetwork {\nmode = "bridge"\n}
        service {\nname = "mesh"\nport = "80"\nconnect {\nsidecar_service {}\n}\n}`;
      const task =
        'template {\ndestination = "a"\ndata = "b"\nsplay = "0s"\nchange_mode = "signal"\nchange_signal = "SIGHUP"\n}';
      await runJob(
        cluster,
        service("mesh", { count: 0, group, task, env: { EMPTY: "" }, update: { max_parallel: 0 } }),
      );
      const p = importer(cluster);
      await p.import("*/mesh");
      const text = p.read("jobs/mesh.nomad.json");
      expect(text).not.toMatch(/null|Index|SubmitTime|Status|AllAtOnce|"Migrate": \{|LeftDelim|attr\.os\.signals/);
      expect(await p.changes()).toEqual(["adopt job/default/mesh"]);

      const { Job } = JSON.parse(text);
      const stored = async () => {
        const { TaskGroups, Update } = await cluster.get("/v1/job/mesh");
        return { Update, groups: TaskGroups.map((each) => ({ ...each, Scaling: each.Scaling.Max })) };
      };
      const before = await stored();
      await cluster.api("POST", "/v1/jobs", { Job: { ...Job, Meta: { forces: "a new version" } } });
      expect(await stored()).toEqual(before);
    });

    test("a batch job that runs once is imported only by its whole address", async () => {
      await runJob(cluster, batch("once"));
      const p = importer(cluster);
      await p.import("*/once");
      expect(filesIn(p.dir)).toEqual([]);
      await p.import("job/default/once");
      expect(await p.changes()).toEqual(["adopt job/default/once"]);
    });
  });

  describe("the folder", () => {
    test("awkward names stay inside it, apart, and are read back as the same objects", async () => {
      await cluster.api("POST", "/v1/namespace/variables", { Name: "variables" });
      const ids = [
        "../../up",
        "/root",
        ".hidden",
        "a/b",
        "a.b",
        "A-B",
        "x.vars",
        "x.nv.y",
        "nul",
        "é",
        "l".repeat(300),
      ];
      const Job = await cluster.api("POST", "/v1/jobs/parse", { JobHCL: service("any", { namespace: "variables" }) });
      for (const ID of ids) await cluster.api("POST", "/v1/jobs", { Job: { ...Job, ID, Name: "any" } });
      // Older servers clean the path of a request, and so cannot be asked for some of these.
      const read = (id: string) => cluster.get(`/v1/job/${encodeURIComponent(id)}?namespace=variables`);
      const readable = (await Promise.all(ids.map(read))).flatMap((job) => job?.ID ?? []);
      expect(readable.length).toBeGreaterThanOrEqual(ids.length - 2);
      const paths = ["Db", "db", "db/db", "node_modules/a", "~", `${"a/".repeat(63)}a`];
      for (const path of paths) await putVariable(cluster, path, { path }, "variables");

      const parent = folder();
      const dir = join(parent.dir, "not/there/yet");
      const run = (...args: string[]) => hlx(args, { cluster, env: me.env });
      expect((await run("import", dir, "--target", "*/variables/*", "--project", "odd")).code).toBe(0);
      const files = filesIn(parent.dir);
      expect(files.filter((file) => !file.startsWith("not/there/yet/"))).toEqual([]);
      expect(new Set(files.map((file) => file.toLowerCase())).size).toBe(readable.length + paths.length + 1);
      const plan = (await run("plan", dir, "--format", "json")).json();
      expect(plan.project).toBe("odd");
      expect(plan.changes.map(({ action, address }) => `${action} ${address}`).sort()).toEqual(
        [
          ...readable.map((id) => `adopt job/variables/${id}`),
          ...paths.map((path) => `adopt variable/variables/${path}`),
        ].sort(),
      );
    });

    test("what it declares is skipped, and a file in the way is not overwritten", async () => {
      await runJob(cluster, service("mine-a"));
      await runJob(cluster, service("mine-b"));
      const p = importer(cluster, { "jobs/mine-b.nomad.json": "{}", "elsewhere/a.nomad.hcl": service("mine-a") });
      expect((await p.import("*/mine-*")).stdout).toContain("already declares 1 object");
      expect(p.read("jobs/mine-b.nomad.json")).toBe("{}");
      expect(await p.changes()).toEqual(["adopt job/default/mine-a", "adopt job/default/mine-b"]);
    });

    test("a symlink, a broken file or a target that matches nothing stops it before any write", async () => {
      await runJob(cluster, service("blocked"));
      const outside = folder();
      const linked = importer(cluster);
      symlinkSync(outside.dir, join(linked.dir, "jobs"));
      const args = ["import", ".", "--target", "*/blocked"];
      expect((await linked.run([...args, "--allow-path", outside.dir])).stderr).toContain("jobs is a symlink");
      expect([readdirSync(outside.dir), readdirSync(linked.dir)]).toEqual([[], ["jobs"]]);

      const broken = importer(cluster, { "a.nomad.hcl": 'job "blocked" {' });
      expect((await broken.run(args)).stderr).toContain("cannot tell what the folder already declares");
      expect(filesIn(broken.dir)).toEqual(["a.nomad.hcl"]);

      const missed = await broken.run(["import", "new/er", "--target", "job/default/bloked"]);
      expect(missed).toMatchObject({ code: 1, stderr: expect.stringContaining('"job/default/blocked"?') });
      expect(readdirSync(broken.dir)).toEqual(["a.nomad.hcl"]);
    });
  });

  describe("keys and tokens", () => {
    const args = ["import", ".", "--target", "variable/default/keyed"];
    beforeAll(() => putVariable(cluster, "keyed", { user: "value-of-user" }));

    test(".sops.yaml gives the recipients, and cannot leave an item readable", async () => {
      const rules = `creation_rules:\n  - age: ${me.recipient}\n    encrypted_regex: ^password$\n`;
      const p = project(cluster, { ".sops.yaml": rules });
      expect((await p.must(args)).stdout).toContain("to the recipients in .sops.yaml");
      expect(everythingIn(p.dir)).not.toContain("value-of-user");
      const opened = await p.must(["secret", "decrypt", "variables/keyed.sops.yaml"], { env: me.env });
      expect(opened.stdout).toContain("value-of-user");
    });

    test("recipients that hlx cannot encrypt to stop it before any write", async () => {
      const p = project(cluster, { ".sops.yaml": "creation_rules:\n  - pgp: ABCD\n" });
      expect((await p.run(args)).stderr).toContain("encrypts only to age keys");
      expect(readdirSync(p.dir)).toEqual([".sops.yaml"]);
    });

    test("with no key at all, it makes one and says where", async () => {
      const env = { SOPS_AGE_KEY_FILE: join(folder().dir, "age/keys.txt") };
      const p = project({ env: { ...cluster.env, ...env } });
      expect((await p.must(args)).stdout).toContain(`made one in ${env.SOPS_AGE_KEY_FILE}`);
      expect(readdirSync(dirname(env.SOPS_AGE_KEY_FILE))).toEqual(["keys.txt"]);
      expect(await p.changes()).toEqual(["adopt variable/default/keyed"]);
    });

    test("a narrow token is told that the import may be partial, and what it gets still only adopts", async () => {
      await cluster.api("POST", "/v1/namespace/narrow", { Name: "narrow" });
      await submit(service("seen", { namespace: "narrow" }));
      await putVariable(cluster, "listed", { a: "b" }, "narrow");
      const rules = 'namespace "narrow" {\npolicy = "read"\nvariables {\npath "*" {\ncapabilities = ["list"]\n}\n}\n}';
      const p = importer(cluster);
      const { stdout, stderr } = await p.must(["import", "."], { env: { NOMAD_TOKEN: await cluster.tokenFor(rules) } });
      expect(stderr).toContain("may be partial");
      expect(stdout).toMatch(/may not read it\.\n +variable\/narrow\/listed/);
      expect(await p.changes()).toEqual(["adopt namespace/narrow", "adopt job/narrow/seen"]);
    });
  });
});
