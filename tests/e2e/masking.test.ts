import { expect, test } from "bun:test";
import { atLeast, useCluster } from "../support/cluster.ts";
import { keyHolder } from "../support/encrypt.ts";
import { runLastRelease } from "../support/last-release.ts";
import { startProxy } from "../support/proxy.ts";
import { ledgerText, READ_ONLY_POLICY } from "../support/stored.ts";
import { jobFile, template, workbench } from "../support/workbench.ts";

const cluster = useCluster();
const me = await keyHolder();
const MARKER = /zq7mark/i;
const COLOUR = 'variable "colour" {}';
const MARK = 'sensitive { inputs = ["colour"] }';

const given = (colour: string) => ({ NOMAD_VAR_colour: colour });
const withCount = (job: string, count: string) => job.replace('group "main" {', `group "main" {\ncount = ${count}`);

test("a plain variable hides nothing, and a secret one hides no count", async () => {
  const job = (count: string, tag: string) => withCount(jobFile("web", { env: { TAG: `"${tag}"` } }), count);
  const work = await workbench(cluster, {
    "web.nomad.hcl": job("3", "1.25.3"),
    "variables/app.yaml": "debug: 0\nretries: 3\nversion: 1.25.4\n",
    "variables/keys.yaml": await me.sops("a.yaml", 'a: "3"\nb: "1000"\n'),
  });
  await work.apply([], me.env);
  for (const count of ["0", "1000"]) {
    work.write("web.nomad.hcl", job(count, "1.25.4"));
    const { stdout } = await work.run(["plan", "--full"], me.env);
    expect(stdout).toContain(`Count: "3" => "${count}"`);
    expect(stdout).toContain('"1.25.3" => "1.25.4"');
  }
});

test("an input with a secret-looking name is hidden in a template, whose other lines show", async () => {
  const job = (level: string) =>
    jobFile("web", {
      top: 'variable "postgres_password" {}\nvariable "enable_auth" { default = true }',
      env: { MODE: `var.enable_auth ? "${level}" : "off"` },
      task: template(`"<A>\\n<Level>${level}</Level>\\n<Db>\${var.postgres_password}</Db>\\n</A>\\n"`),
    });
  const work = await workbench(cluster, { "web.nomad.hcl": job("info") });
  await work.apply([], { NOMAD_VAR_postgres_password: "a1" });
  work.write("web.nomad.hcl", job("debug"));
  const [{ diff }] = (await work.plan([], { NOMAD_VAR_postgres_password: "b2" })).changes;
  expect(diff).toContainEqual(expect.objectContaining({ old: "info", new: "debug" }));
  expect(diff.find(({ lines }) => lines).lines.slice(1)).toEqual([
    " <A>",
    "-<Level>info</Level>",
    "-(sensitive)",
    "+<Level>debug</Level>",
    "+(sensitive)",
    " </A>",
  ]);
});

test("a secret number, duration or choice is hidden, and what only Nomad can compute is not", async () => {
  const job = (network: string) =>
    withCount(
      jobFile("web", {
        top: COLOUR,
        env: { PICK: 'var.colour == "41" ? "heads" : "tails"', HOST: `cidrhost("${network}.0/24", 5)` },
        task: 'kill_timeout = "${var.colour}s"',
      }),
      "var.colour",
    );
  const work = await workbench(cluster, { "hlx.hcl": MARK, "web.nomad.hcl": job("10.0.1") });
  await work.apply([], given("41"));
  work.write("web.nomad.hcl", job("10.0.2"));
  const [{ diff, notes, restarts }] = (await work.plan([], given("57"))).changes;
  expect(JSON.stringify({ diff, notes, restarts })).not.toMatch(/41|57|heads|tails/);
  expect(diff).toContainEqual(expect.objectContaining({ old: "10.0.1.5", new: "10.0.2.5" }));
});

test("a mark added to a job that does not change is remembered, and a branch cannot drop it", async () => {
  const job = (env: object) => jobFile("web", { top: COLOUR, env });
  const work = await workbench(cluster, { "web.nomad.hcl": job({ A: "var.colour" }) });
  await work.apply([], given("zq7mark-1"));
  expect((await work.run(["plan"], given("green"))).stdout).toContain('"zq7mark-1" => "green"');
  work.write("hlx.hcl", MARK);
  await work.apply([], given("zq7mark-1"));
  expect((await work.job()).Version).toBe(0);

  work.write("hlx.hcl", "");
  work.write("web.nomad.hcl", job({ B: "upper(var.colour)" }));
  work.write("other.nomad.hcl", jobFile("other", { top: COLOUR }).replace('"/bin/true"', "var.colour"));
  const { stdout } = await work.run(["plan"], given("zq7mark-1"));
  expect(stdout).toMatch(/command: \(sensitive, added\)[\s\S]*Env\[A\]: \(sensitive, removed\)/);
  expect(stdout).not.toMatch(MARKER);
});

test("nor does a dropped mark unmask a finding, an error or a source line", async () => {
  const job = (parts: object) => jobFile("web", { top: COLOUR, env: { A: "var.colour" }, ...parts });
  const work = await workbench(cluster, {
    "hlx.hcl": 'sensitive { files = ["web.vars.yaml", "own.nomad.hcl"] }',
    "web.nomad.hcl": job({}),
    "web.vars.yaml": "colour: zq7mark-1",
    "own.nomad.hcl": jobFile("own", { env: { A: '"zq7mark-2"' } }),
  });
  await work.apply();
  work.write("hlx.hcl", "");
  expect(await work.changes()).toEqual([]);
  const edits = [
    ["web.nomad.hcl", job({ task: template('"{{ nomadVar \\"app/${var.colour}\\" }}"') }), "variable-missing"],
    ["web.nomad.hcl", job({ env: { A: "file(var.colour)" } }), "error: web.nomad.hcl:11"],
    ["own.nomad.hcl", jobFile("own", { task: 'kill_timeout = "zq7mark-2"' }), "error: own.nomad.hcl:11"],
  ] as const;
  for (const [file, text, expected] of edits) {
    work.write(file, text);
    const { output } = await work.run(["plan"]);
    expect(output).toContain(expected);
    expect(output).not.toMatch(MARKER);
  }
});

test.each([
  ["a default that does not parse", "web.nomad.hcl", (name) => `variable "${name}" { default = "zq7mark" oops }`],
  [
    "a default of the wrong type",
    "web.nomad.hcl",
    (name) => `variable "${name}" {\ntype = number\ndefault = "zq7mark"\n}`,
  ],
  ["vars in hlx.hcl", "hlx.hcl", (name) => `vars = { ${name} = "zq7mark", other = nope }`],
])("the source line of %s shows only for an input that is no secret", async (_, file, declare) => {
  const plan = async (name: string) => {
    const text = file === "hlx.hcl" ? declare(name) : jobFile("web", { top: declare(name) });
    return (await workbench(cluster, { [file]: text })).run(["plan"]);
  };
  const secret = await plan("db_password");
  expect(secret.stderr).toContain(`error: ${file}:`);
  expect(secret.output).not.toMatch(MARKER);
  expect((await plan("colour")).stderr).toMatch(MARKER);
});

test("a misspelt option is named without its value", async () => {
  const { stderr } = await (await workbench(cluster)).run(["plan", "--vars=db_password=zq7mark's\nzq7mark"]);
  expect(stderr).toContain("unknown option '--vars'");
  expect(stderr).not.toMatch(MARKER);
});

test("a secret group name stays hidden in a failure, though the servers copy it to a scaling policy", async () => {
  const group = 'scaling {\nmax = 3\n}\ntask "t" {\ndriver = "docker"\nconfig { image = "x" }\n}';
  const job = `dynamic "group" {\nfor_each = [var.colour]\nlabels = [group.value]\ncontent {\n${group}\n}\n}`;
  const work = await workbench(cluster, {
    "hlx.hcl": MARK,
    "web.nomad.hcl": `${COLOUR}\njob "web" {\ndatacenters = ["dc1"]\n${job}\n}`,
  });
  const applied = await work.run(["apply", "--yes", "--timeout", "1s"], given("zq7mark"));
  for (const { output } of [applied, await work.run(["status"], given("zq7mark"))]) {
    expect(output).toContain("cannot be placed");
    expect(output).not.toMatch(MARKER);
  }
});

test("a new mark is remembered for a job with encrypted inputs too, and then no key is needed", async () => {
  const top = `${COLOUR}\nvariable "other" {}`;
  const work = await workbench(cluster, {
    "web.nomad.hcl": jobFile("web", { top, env: { A: "var.colour", B: "var.other" } }),
    "web.vars.yaml": await me.age("other: hidden"),
  });
  await work.apply([], { ...me.env, ...given("zq7mark-1") });
  work.write("hlx.hcl", MARK);
  await work.apply([], given("zq7mark-1"));
  await work.apply([], { ...me.env, ...given("zq7mark-1") });
  expect(await work.changes([], given("zq7mark-1"))).toEqual([]);

  work.write("hlx.hcl", "");
  work.remove("web.vars.yaml");
  work.write("web.nomad.hcl", jobFile("web"));
  const { stdout } = await work.run(["plan"]);
  expect(stdout).toContain("Env[A]: (sensitive, removed)");
  expect(stdout).not.toMatch(MARKER);
});

test("a secret is hidden where Nomad stores it under another name, or copies it", async () => {
  const job = jobFile("web", { top: COLOUR }).replace(
    'group "main" {',
    `group "main" {
network {
mode = "bridge"
port "admin" {}
}
service {
name = "web"
port = "8080"
check {
type = "http"
path = "/"
interval = "5s"
timeout = "1s"
header { Probe = [var.colour] }
}
connect {
sidecar_task {
env { A = upper(var.colour) }
}
sidecar_service {
proxy {
expose {
path {
path = "/\${upper(var.colour)}x"
protocol = "http"
local_path_port = 8080
listener_port = "admin"
}
}
}
}
}
}`,
  );
  const work = await workbench(cluster, { "hlx.hcl": MARK, "web.nomad.hcl": job });
  await work.apply([], given("zq7mark-1"));
  const readOnly = { NOMAD_TOKEN: await cluster.tokenFor(READ_ONLY_POLICY) };
  for (const text of [job, jobFile("web")]) {
    work.write("web.nomad.hcl", text);
    for (const token of [{}, readOnly]) {
      const { stdout } = await work.run(["plan"], { ...given("zq7mark-2"), ...token });
      expect(stdout).toContain("(sensitive");
      expect(stdout).not.toMatch(MARKER);
    }
  }
});

test("a template built by functions keeps its other lines, and another task's same field stays readable", async () => {
  const job = (level: string) =>
    jobFile("web", {
      top: COLOUR,
      env: { A: "var.colour" },
      task: template('replace(file("app.conf"), "@COLOUR@", var.colour)'),
      job: `task "other" {\ndriver = "raw_exec"\nconfig { command = "/bin/true" }\nenv { A = "${level}" }\n}`,
    });
  const work = await workbench(cluster, { "hlx.hcl": MARK });
  const write = (level: string) => {
    work.write("web.nomad.hcl", job(level));
    work.write("app.conf", `level ${level}\ncolour @COLOUR@\n`);
  };
  write("info");
  await work.apply([], given("zq7mark"));
  write("debug");
  const [{ diff }] = (await work.plan([], given("zq7mark"))).changes;
  expect(diff).toContainEqual(expect.objectContaining({ old: "info", new: "debug" }));
  expect(diff.find(({ lines }) => lines).lines.slice(1)).toEqual(["-level info", "+level debug", " (sensitive)"]);
});

test("what is written beside a loop over a secret stays readable", async () => {
  const job = (level: string) =>
    jobFile("web", {
      top: 'variable "colour" { type = list(string) }',
      task: `dynamic "template" {
for_each = var.colour
content {
destination = "local/\${template.value}"
perms = "${level === "info" ? "600" : "640"}"
data = <<EOT
%{ for each in var.colour ~}
\${each}
%{ endfor ~}
level ${level}
EOT
}
}`,
    });
  const work = await workbench(cluster, { "hlx.hcl": MARK, "web.nomad.hcl": job("info") });
  const colours = given('["zq7mark1", "zq7mark2"]');
  await work.apply([], colours);
  work.write("web.nomad.hcl", job("debug"));
  const { stdout } = await work.run(["plan"], colours);
  expect(stdout).toMatch(/-level info\s+\+level debug/);
  expect(stdout).toContain('Perms: "600" => "640"');
  expect(stdout).not.toMatch(MARKER);
});

test("a refusal does not show a plain variable's values", async () => {
  const work = await workbench(cluster, { "variables/app.yaml": "colour: zq7mark" });
  const proxy = await startProxy(cluster);
  proxy.fault = ({ method, path, body }) =>
    method === "PUT" && path === "/v1/var/app" ? { status: 400, body: `cannot store ${body}` } : undefined;
  const { output } = await work.tryApply([], proxy.env).finally(() => proxy.stop());
  expect(output).toContain("cannot store");
  expect(output).not.toMatch(MARKER);
});

test("the fields are in the ledger before the job is written, and a secret key is not", async () => {
  const job = jobFile("web", { top: COLOUR, env: { A: "var.colour" }, job: "meta = { (var.colour) = var.colour }" });
  const work = await workbench(cluster, { "web.nomad.hcl": job, "web.vars.yaml": await me.age("colour: zq7mark-1") });
  const proxy = await startProxy(cluster);
  let ledger = "";
  const before = async () => {
    ledger = await ledgerText(cluster, work.name);
  };
  proxy.fault = ({ method, path }) => (method === "POST" && path === "/v1/job/web" ? { before } : undefined);
  await work.apply([], { ...me.env, ...proxy.env }).finally(() => proxy.stop());
  expect(ledger).toContain('"fields":["Env.A","Meta.*"]');
  expect(ledger).not.toMatch(MARKER);
});

test("what format 1 remembered stays hidden through later applies and a revert", async () => {
  const work = await workbench(cluster, {
    "web.nomad.hcl": jobFile("web", { top: COLOUR, env: { A: "var.colour" } }),
    "web.vars.yaml": await me.age("colour: zq7mark-1"),
  });
  const env = { ...cluster.env, ...me.env, NOMAD_NAMESPACE: work.namespace };
  await runLastRelease(["apply", "--yes", "--detach"], { cwd: work.dir, env });
  work.remove("web.vars.yaml");
  for (const level of ["one", "two"]) {
    work.write("web.nomad.hcl", jobFile("web", { env: { LEVEL: `"${level}"` } }));
    expect((await work.apply()).output).not.toMatch(MARKER);
  }
  await cluster.api("POST", `/v1/job/web/revert?namespace=${work.namespace}`, { JobID: "web", JobVersion: 0 });
  const { stdout } = await work.run(["plan"]);
  expect(stdout).toContain("Env[A]: (sensitive, removed)");
  expect(stdout).not.toMatch(MARKER);
}, 120_000);

test("every value of an encrypted or marked job file is hidden", async () => {
  const json = (value: string) =>
    JSON.stringify({
      Job: {
        ID: "api",
        Datacenters: ["dc1"],
        TaskGroups: [{ Name: "g", Tasks: [{ Name: "t", Driver: "raw_exec", Config: { command: value } }] }],
      },
    });
  const work = await workbench(cluster, { "hlx.hcl": 'sensitive { files = ["api.*"] }' });
  for (const value of ["zq7mark-1", "zq7mark-2"]) {
    work.write("web.nomad.hcl", await me.age(jobFile("web", { env: { A: `"${value}"` } })));
    work.write("api.nomad.json", json(value));
    const { output } = await work.apply([], me.env);
    expect(output).toContain('task "main"');
    expect(output).not.toMatch(MARKER);
  }
});

test.each([
  ["a duration", { task: "kill_timeout = var.colour" }, "7zq7markunit", /^Unsuitable value type in kill_timeout/],
  ["a function", { env: { A: 'cidrhost(split(",", var.colour)[1], 1)' } }, "a,zq7mark", / in A\./],
  ["a type", { job: "type = substr(var.colour, 2, 9)" }, "aazq7mark", /Invalid job type/],
  ["a range", { job: "priority = var.colour" }, "7431", /priority/i],
  ["a cron", { job: 'type = "batch"\nperiodic { cron = "1 ${var.colour}" }' }, "zq7mark * * *", /cron/i],
])("an error about %s gives its place and kind, and no part of the secret", async (_, parts, value, kind) => {
  const work = await workbench(cluster, {
    "hlx.hcl": MARK,
    "web.nomad.hcl": jobFile("web", { top: COLOUR, ...parts }),
  });
  const { findings } = await work.plan([], given(value));
  expect(findings[0]).toMatchObject({ code: "job-invalid", file: "web.nomad.hcl", line: expect.any(Number) });
  expect(findings[0].message).toMatch(kind);
  expect(JSON.stringify(findings)).not.toMatch(/zq7mark|7431/i);

  const posts: string[] = [];
  const hook = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch: async (request) => new Response(String(posts.push(await request.text()))),
  });
  const { output } = await work.run(["reconcile", "--detach", "--notify", hook.url.href], given(value));
  await hook.stop();
  expect(posts).toHaveLength(1);
  expect(output + posts[0]).not.toMatch(/zq7mark/i);
});

test("a path that comes from a marked or secret-looking input is not quoted when its file is missing", async () => {
  for (const name of ["colour", "api_token"]) {
    const job = jobFile("web", { top: `variable "${name}" {}`, env: { A: `file(var.${name})` } });
    const work = await workbench(cluster, { "hlx.hcl": MARK, "web.nomad.hcl": job });
    const { output } = await work.run(["validate", "--var", `${name}=zq7mark`]);
    expect(output).toContain("derived from a secret");
    expect(output).not.toMatch(MARKER);
  }
});

test("an error about another field of a job with secrets keeps Nomad's words", async () => {
  const job = jobFile("web", { top: COLOUR, env: { A: "var.colour" }, task: 'kill_timeout = "7parsecs"' });
  const work = await workbench(cluster, { "hlx.hcl": MARK, "web.nomad.hcl": job });
  expect((await work.plan([], given("zq7mark"))).findings[0].message).toContain('unknown unit "parsecs"');
});

test.if(atLeast("1.6"))("the source that Nomad keeps holds no secret input that the job lacks", async () => {
  const top = 'variable "colour" { type = map(string) }';
  const job = jobFile("web", { top, env: { A: "values(var.colour)[0]" } });
  const work = await workbench(cluster, { "hlx.hcl": MARK, "web.nomad.hcl": job });
  await work.apply([], given('{ zq7mark = "used" }'));
  const { Source } = await cluster.get(`/v1/job/web/submission?version=0&namespace=${work.namespace}`);
  expect(Source).toContain("used");
  expect(Source).not.toMatch(MARKER);
});

test("a value computed from an encrypted file is hidden in an ACL object", async () => {
  const policy =
    'acl_policy "masked" {\ndescription = upper(file("note.txt"))\nrules = "node { policy = \\"read\\" }"\n}';
  const work = await workbench(cluster, { "a.acl.hcl": policy });
  for (const value of ["zq7mark-1", "zq7mark-2"]) {
    work.write("note.txt", await me.age(value));
    expect((await work.apply([], me.env)).output).not.toMatch(MARKER);
  }
});

test("no name starts a line of output, or reorders one", async () => {
  const forged = "\n::error::boom\u202e\u0085\u2028";
  const inHcl = JSON.stringify(forged).slice(1, -1);
  const job = (value: string) =>
    jobFile(`web${inHcl}`, { job: `meta = { "key${inHcl}" = "${value}" }` }).replace('group "main', `group "g${inHcl}`);
  const file = `a${forged}.nomad.hcl`;
  const work = await workbench(cluster, { [file]: job("one") });
  const outputs = [(await work.apply()).output];
  work.write(file, job("two"));
  outputs.push((await work.run(["suspend", "--reason", `why${forged}`])).output);
  for (const command of [["plan"], ["status"], ["history"], ["graph"], ["reconcile", "--check"]])
    outputs.push((await work.run(command)).output);
  for (const format of ["json", "markdown"]) outputs.push((await work.run(["plan", "--format", format])).output);
  expect((await work.plan()).changes[0].file).toBe(file);
  work.write(file, jobFile(`web${inHcl}`, { top: COLOUR }));
  outputs.push((await work.run(["validate"])).output);

  expect(outputs.join("\n")).toContain(`job/${work.namespace}/web\\n::error::boom\\u202e\\u0085\\u2028`);
  for (const output of outputs) expect(output).not.toMatch(/^\s*(::|\\u003a:)error|[\u202e\u0085\u2028]/m);
});
