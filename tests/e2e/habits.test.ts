import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import Ajv from "ajv/dist/2020";
import { until, useCluster } from "../support/cluster.ts";
import { page, ROOT } from "../support/docs.ts";
import { folder } from "../support/folder.ts";
import { hlx } from "../support/hlx.ts";
import { service, variable } from "../support/jobs.ts";
import { run } from "../support/process.ts";
import { project } from "../support/project.ts";
import { tool } from "../support/tools.ts";

const cluster = useCluster({ client: true });

test("a misspelt command, flag or setting gets the nearest right one", async () => {
  const { dir } = folder({ "hlx.hcl": 'nmae = "x"\n' });
  for (const [args, suggestion] of [
    [["aply"], "Did you mean apply?"],
    [["token", "rotat"], "Did you mean rotate?"],
    [["plan", "--targte", "x"], "Did you mean --target?"],
    [["validate", dir], 'Did you mean "name"?'],
  ]) {
    expect(await hlx(args)).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining(suggestion) });
  }
});

const CASES = {
  "hlx rec": "reconcile",
  "hlx token ro": "rotate",
  "hlx apply x --deta": "--detach",
  "hlx plan --format ma": "markdown",
  "hlx token policy ap": "apply",
};

const SHELLS = {
  bash: (line) =>
    `source hlx.bash; COMP_WORDS=(${line}); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1)); _hlx; echo "\${COMPREPLY[@]}"`,
  fish: (line) => `source hlx.fish; complete -C '${line}' | string split -f1 \\t`,
  // zsh completes only on a terminal.
  zsh: (line) => `zmodload zsh/zpty; zpty z 'zsh -f'
    zpty -w z 'autoload compinit; compinit -uD; source ./hlx.zsh; hlx() { print -r -- $@[-1] > answer }'
    zpty -w z '${line}\t'; zpty -w z exit; zpty -r z >/dev/null; cat answer`,
};

test.each(Object.keys(SHELLS))("%s completes commands, flags and their values", async (shell) => {
  const { dir } = folder({ [`hlx.${shell}`]: (await hlx(["completion", shell])).stdout });
  for (const [line, word] of Object.entries(CASES)) {
    expect((await run([await tool(shell), "-c", SHELLS[shell](line)], { cwd: dir })).output.trim(), line).toBe(word);
  }
});

test("init writes a folder that applies, whose job gets the encrypted value, and it overwrites nothing", async () => {
  const work = project(cluster);
  const env = { HOME: folder().dir };
  expect((await work.must(["init", "starter"], { env })).stdout).toContain("Back it up");
  expect(work.read("starter/variables/nomad/jobs/hello.sops.yaml")).not.toContain("Hello from");
  expect((await work.must(["validate", "starter"])).stdout).toContain("no problems");
  await work.must(["apply", "starter", "--yes"], { env });
  const logs = async () => (await cluster.nomad(["alloc", "logs", "-job", "hello"])).stdout;
  await until(async () => (await logs()).includes("Hello from an encrypted file"), "the greeting");

  work.write("starter/jobs/hello.nomad.hcl", "mine");
  expect((await work.run(["init", "starter"], { env })).code).toBe(1);
  expect(work.read("starter/jobs/hello.nomad.hcl")).toBe("mine");
  for (const driver of ["docker", "exec"]) {
    await work.must(["init", driver, "--driver", driver], { env });
    expect(
      (await cluster.nomad(["job", "validate", "-var", "every=1", `${driver}/jobs/hello.nomad.hcl`], { cwd: work.dir }))
        .code,
    ).toBe(0);
  }
});

/** The published schemas allow new fields. Here they may not, so that the schemas stay complete. */
function closed(schema) {
  if (typeof schema !== "object" || Array.isArray(schema)) return schema;
  const inner = Object.fromEntries(Object.entries(schema).map(([key, value]) => [key, closed(value)]));
  return schema.properties ? { ...inner, additionalProperties: false } : inner;
}

test("every JSON output fits its schema, and --debug traces requests without a secret", async () => {
  const schemas = readdirSync(join(ROOT, "docs/schemas")).map((name) =>
    closed(JSON.parse(page(`docs/schemas/${name}`))),
  );
  const ajv = new Ajv({ schemas, allErrors: true, allowUnionTypes: true });
  const token =
    'acl_policy "h" {\nrules = "node { policy = \\"read\\" }"\n}\nacl_token "h" {\npolicies = ["h"]\nttl = "1h"\ndeliver {\npath = "nomad/jobs"\nkey = "t"\n}\n}\n';
  const work = project(cluster, {
    "a.nomad": service("habit"),
    "v.nv.hcl": variable("habit", { a: "debug-marker" }),
    "acl.hcl": token,
  });
  const check = async (schema: string, ...args: string[]) => {
    const { stdout } = await work.run([...args, "--format", "json"]);
    for (const text of schema === "event" ? stdout.trim().split("\n") : [stdout]) {
      expect(ajv.validate(`${schema}.json`, JSON.parse(text)) || ajv.errors, args.join(" ")).toBe(true);
    }
  };
  await check("plan", "plan");
  await check("event", "reconcile", "--check");
  const traced = await work.must(["apply", "--yes", "--debug"]);
  expect(traced.stderr).toMatch(/^debug: PUT \/v1\/var\/habit\S* 200 \d+ms$/m);
  for (const secret of ["debug-marker", cluster.token, (await cluster.get("/v1/var/nomad/jobs")).Items.t])
    expect(traced.output).not.toContain(secret);

  work.write("a.nomad", service("habit", { template: "a\nb", script: "exit 1" }));
  work.remove("v.nv.hcl");
  await work.must(["suspend", "acl_token/h", "--for", "1h", "--reason", "testing"]);
  await check("plan", "plan");
  await check("event", "reconcile");
  for (const name of ["validate", "status", "history", "doctor"]) await check(name, name);
  await check("tokens", "token", "list");
  work.write("broken.nomad", "job {{");
  await check("plan", "plan");
  await check("plan", "plan", "absent");
  await check("event", "reconcile");
  expect(ajv.validate("plan.json", { format: 1, project: "x", findings: [] })).toBe(false);
});

test("one set of shared flags works with every command, but none ignores --target or --delete-volumes", async () => {
  const work = project(cluster, { "v.nv.hcl": variable("flags", { a: "b" }) });
  const flags = [
    "--var",
    "a=b",
    "--keep-going",
    "--allow-mass-purge",
    "--lock-timeout",
    "5s",
    "--ssh",
    "none",
    "--yes",
  ];
  for (const name of ["validate", "graph", "plan", "apply", "status", "reconcile", "history", "unlock", "destroy"]) {
    expect((await work.run([name, ...flags])).code, name).toBe(0);
  }
  expect((await work.run(["history", "--target", "x"])).stderr).toContain("unknown option");
  expect((await work.run(["reconcile", "--delete-volumes"])).stderr).toContain("unknown option");
});
