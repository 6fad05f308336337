import { afterAll, beforeAll, beforeEach, expect, test } from "bun:test";
import { useCluster } from "../support/cluster.ts";
import { batch, dependsOn, namespace, periodic, service, variable } from "../support/jobs.ts";
import { project, runJob } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";

const cluster = useCluster();
let proxy: Awaited<ReturnType<typeof startProxy>>;
beforeAll(async () => {
  proxy = await startProxy(cluster);
});
beforeEach(() => proxy.reset());
afterAll(() => proxy.stop());

const writes = () =>
  proxy.requests
    .filter(({ method, path }) => method !== "GET" && !/\/(parse|plan|validate\/job)$/.test(path))
    .map(({ method, path }) => `${method} ${path}`);

test("plan writes nothing, and apply then does exactly what it showed", async () => {
  await runJob(cluster, service("found"));
  await runJob(cluster, service("stranger"));
  const app = project(proxy, {
    "edited.nomad.hcl": service("edited"),
    "dropped.nomad.hcl": service("dropped"),
    "same.nomad.hcl": service("same"),
  });
  await app.submit();
  app.write("edited.nomad.hcl", service("edited", { count: 2 }));
  app.write("found.nomad.hcl", service("found"));
  app.write("fresh.nomad.hcl", service("fresh", { namespace: "fresh" }));
  app.write("fresh.namespace.hcl", namespace("fresh"));
  app.remove("dropped.nomad.hcl");

  proxy.reset();
  expect(await app.changes()).toEqual([
    "create namespace/fresh",
    "update job/default/edited",
    "adopt job/default/found",
    "create job/fresh/fresh",
    "purge job/default/dropped",
  ]);
  await app.changes("--full");
  await app.must(["status"]);
  expect(writes()).toEqual([]);

  await app.submit();
  expect([...new Set(writes().filter((write) => !write.includes("/var/hlx/")))].sort()).toEqual([
    "DELETE /v1/job/dropped",
    "POST /v1/job/edited",
    "POST /v1/job/fresh",
    "POST /v1/namespace/fresh",
  ]);
  proxy.reset();
  await app.submit();
  expect(writes()).toEqual([]);
});

test("a quiet plan costs the same few requests at any size, and --full compares everything", async () => {
  const app = project(proxy);
  const costs: number[] = [];
  for (const size of [2, 40]) {
    for (let number = 0; number < size; number++) {
      app.write(`${number}.nomad.hcl`, periodic(`quiet-${number}`));
      app.write(`${number}.nv.hcl`, variable(`quiet/${number}`, { key: "value" }));
    }
    await app.submit();
    proxy.reset();
    expect(await app.changes()).toEqual([]);
    costs.push(proxy.requests.length);
  }
  expect(costs[1]).toBe(costs[0] as number);
  expect(costs[1]).toBeLessThan(10);
  expect(await app.changes("--full")).toEqual([]);
  expect(proxy.requests.filter(({ path }) => path.endsWith("/plan"))).toHaveLength(40);
});

test("a diff shows changed fields under their blocks, and templates line by line", async () => {
  const template = (third: string) => ["one", "two", third, "four", "five", "six", "seven"].join("\n");
  const app = project(cluster, { "a.nomad.hcl": service("diffed", { env: { OLD: "x" }, template: template("3") }) });
  await app.submit();
  app.write(
    "a.nomad.hcl",
    service("diffed", {
      count: 2,
      memory: 32,
      update: { min_healthy_time: "90s" },
      env: { NEW: "y" },
      template: template("III"),
    }),
  );
  const { stdout } = await app.must(["plan"]);
  expect(stdout).toContain('~ update job/default/diffed  (a.nomad.hcl)\n    group "main"\n      ~ Count: "1" => "2"');
  for (const line of [
    '+ Env[NEW]: "y"',
    '- Env[OLD]: "x"',
    '~ MemoryMB: "16" => "32"',
    '~ MinHealthyTime: "1s" => "90s"',
  ])
    expect(stdout).toContain(line);
  expect(stdout).toMatch(/ two\n +-3\n +\+III\n +four/);
  expect(stdout).not.toContain("seven");
  expect(stdout).toContain("Plan: 1 to update; 0 unchanged.");

  const plan = await app.plan();
  expect(plan).toMatchObject({ format: 1, project: app.name });
  expect(plan.changes).toMatchObject([{ action: "update", cause: "file", file: "a.nomad.hcl", depends_on: [] }]);
  expect(plan.changes[0].diff).toContainEqual({ path: ['group "main"', "Count"], op: "change", old: "1", new: "2" });
});

test("no secret reaches any output or the ledger, before or after it changes", async () => {
  const app = project(cluster);
  let seen = "";
  for (const round of ["aaaa", "bbbb"]) {
    const secret = (name: string) => `${name}-xyzzy-${round}`;
    const env = {
      DB_PASSWORD: secret("named"),
      DATABASE: `postgres://app:${secret("url")}@db/app`,
      COPY: secret("known"),
    };
    app.write("a.nv.hcl", variable("masked", { phrase: secret("own"), api_key: secret("known") }));
    app.write("a.nomad.hcl", service("masked", { env, template: `port = 1\napi_token = "${secret("line")}"` }));
    for (const args of [["plan", "--debug"], ["plan", "--format", "json"], ["status"], ["apply", "-y", "--detach"]])
      seen += (await app.must(args)).output;
  }
  for (const { Path } of await cluster.get(`/v1/vars?prefix=hlx/${app.name}/`)) {
    const { data, ...rest } = (await cluster.get(`/v1/var/${Path}`)).Items;
    seen += JSON.stringify(rest) + (data ? Buffer.from(Bun.gunzipSync(Buffer.from(data, "base64"))).toString() : "");
  }
  expect(seen).toContain("~ phrase: (sensitive, changed)");
  expect(seen).toContain("Env[DB_PASSWORD]");
  expect(seen).not.toContain("xyzzy");
  expect(seen).not.toContain(cluster.token as string);
});

test("--detailed-exitcode tells changes from none and from errors", async () => {
  const app = project(cluster, { "a.nv.hcl": variable("exits", { a: "1" }) });
  const code = async () => (await app.run(["plan", "--detailed-exitcode"])).code;
  expect(await code()).toBe(2);
  await app.submit();
  expect(await code()).toBe(0);
  app.write("a.nv.hcl", "items {");
  expect(await code()).toBe(1);
});

const LINKED = {
  "hlx.hcl": dependsOn("b-front", "c-api"),
  "front.nomad.hcl": service("b-front"),
  "api.nomad.hcl": service("c-api", {
    template: '{{ with nomadVar "linked/api" }}{{ end }}{{ range nomadService "db" }}{{ end }}',
  }),
  "db.nomad.hcl": service("d-db", { group: 'service {\nname = "db"\nprovider = "nomad"\n}' }),
  "api.nv.hcl": variable("linked/api", { a: "1" }),
  "apart.nomad.hcl": service("a-apart"),
};

test("a job comes after its variables, the services it looks up and its depends_on; --target brings those", async () => {
  const app = project(cluster, LINKED);
  expect((await app.plan("--target", "job/*/b-*")).changes).toMatchObject([
    { address: "variable/default/linked/api", depends_on: [] },
    { address: "job/default/d-db", depends_on: [] },
    { address: "job/default/c-api", depends_on: ["variable/default/linked/api", "job/default/d-db"] },
    { address: "job/default/b-front", depends_on: ["job/default/c-api"] },
  ]);
  await app.submit("--target", "job/default/c-api");
  expect(await app.changes()).toEqual(["create job/default/a-apart", "create job/default/b-front"]);

  const typo = await app.run(["plan", "--target", "c-api"]);
  expect(typo.stderr).toContain('Did you mean "job/default/c-api"?');
  expect(typo.code).toBe(1);
});

test("graph shows the order with no cluster, as text, DOT and Mermaid", async () => {
  const app = project(proxy, LINKED);
  const graph = async (format: string) => (await app.must(["graph", "--format", format])).stdout;
  expect(await graph("text")).toEndWith("Stage 3\n  job/default/b-front\n    after job/default/c-api\n");
  expect(await graph("dot")).toContain('"job/default/d-db" -> "job/default/c-api";');
  expect((await graph("mermaid")).match(/-->/g)).toHaveLength(3);
  expect(proxy.requests).toEqual([]);
});

test("jobs that look each other up still plan, but a loop of depends_on is an error that shows it", async () => {
  const peer = (name: string, other: string) =>
    service(name, {
      group: `service {\nname = "${name}"\nprovider = "nomad"\n}`,
      template: `{{ range nomadService "${other}" }}{{ end }}`,
    });
  const app = project(cluster, { "a.nomad.hcl": peer("ping", "pong"), "b.nomad.hcl": peer("pong", "ping") });
  expect(await app.changes()).toHaveLength(2);
  app.write("hlx.hcl", dependsOn("ping", "pong") + dependsOn("pong", "ping"));
  const { code, stderr } = await app.run(["plan"]);
  expect(stderr).toContain("job/default/ping → job/default/pong → job/default/ping");
  expect(code).toBe(1);
});

test("file() works as in the Nomad CLI, and an edit of the included file is a change", async () => {
  const task = 'template {\ndestination = "local/x"\ndata = file("conf/x.tpl")\n}';
  const app = project(cluster, { "a.nomad.hcl": service("includes", { task }), "conf/x.tpl": 'a "$b" %{c}\n' });
  expect((await cluster.nomad(["job", "run", "-detach", "a.nomad.hcl"], { cwd: app.dir })).code).toBe(0);
  expect(await app.changes()).toEqual(["adopt job/default/includes"]);
  await app.submit();
  app.write("conf/x.tpl", "other\n");
  expect(await app.changes()).toEqual(["update job/default/includes"]);
});

test("a new type of job is refused in the plan, and stays pending", async () => {
  const app = project(cluster, { "a.nomad.hcl": service("retyped") });
  await app.submit();
  app.write("a.nomad.hcl", batch("retyped"));
  const { code, stdout } = await app.run(["apply", "--yes", "--detach"]);
  expect(stdout).toContain("Cannot be done: Nomad cannot turn a service job into a batch job.");
  expect(code).toBe(1);
  expect(await cluster.get("/v1/job/retyped")).toMatchObject({ Type: "service", Stop: false });
  expect(await app.changes()).toEqual(["update job/default/retyped"]);
});

test("all errors are listed at once, before any write, and --keep-going applies the rest", async () => {
  const app = project(proxy, {
    "syntax.nomad.hcl": 'job "syntax" {\n  group "a" {\n',
    "unknown.nomad.hcl": service("unknown", { job: "colour = 1" }),
    "invalid.nomad.hcl": service("invalid", { memory: 1, namespace: "not-yet" }),
    "sound.nomad.hcl": service("sound"),
  });
  const { code, stderr } = await app.run(["apply", "--yes", "--detach"]);
  for (const place of [/syntax\.nomad\.hcl:\d/, /unknown\.nomad\.hcl:4/, /invalid\.nomad\.hcl/])
    expect(stderr).toMatch(place);
  expect([code, writes()]).toEqual([1, []]);
  expect((await app.run(["apply", "--yes", "--detach", "--keep-going"])).code).toBe(1);
  expect(await cluster.get("/v1/job/sound")).toBeDefined();
});

test("ciphertext is never deployed as if it were the secret", async () => {
  const sealed = "password: ENC[AES256_GCM,data:c2VjcmV0,iv:aXZpdml2aXZpdml2,tag:dGFndGFndGFndGFn,type:str]\n";
  const task = 'template {\ndestination = "local/x"\ndata = file("conf/x.yaml")\n}';
  const folders: Record<string, string>[] = [
    { "variables/sealed.yaml": sealed },
    { "a.nomad.hcl": service("sealed", { task }), "conf/x.yaml": sealed },
  ];
  for (const files of folders) {
    const { code, stderr } = await project(proxy, files).run(["apply", "--yes", "--detach"]);
    expect(stderr).toMatch(/encrypted|ciphertext/i);
    expect([code, writes()]).toEqual([1, []]);
  }
});

test("a job is purged only once it is stopped and no evaluation of it is pending", async () => {
  const app = project(proxy, { "a.nomad.hcl": service("settles") });
  await app.submit();
  const steps: string[] = [];
  proxy.fault = ({ method, path, query }) => {
    if (method === "DELETE" && path === "/v1/job/settles") steps.push(query.get("purge") === "true" ? "purge" : "stop");
    if (!path.endsWith("/evaluations") || steps.length > 2) return;
    steps.push("pending");
    return { status: 200, body: '[{"Status":"pending"}]' };
  };
  await app.must(["destroy", "--yes"]);
  expect(steps).toEqual(["stop", "pending", "pending", "purge"]);
});

test("changing a variable says which jobs it restarts", async () => {
  const app = project(cluster, {
    "a.nomad.hcl": service("reader", { template: '{{ with nomadVar "nomad/jobs/reader" }}{{ .a }}{{ end }}' }),
    "a.nv.hcl": variable("nomad/jobs/reader", { a: "1" }),
  });
  await app.submit();
  app.write("a.nv.hcl", variable("nomad/jobs/reader", { a: "2" }));
  expect((await app.plan()).changes).toMatchObject([{ restarts: [expect.stringContaining("job/default/reader")] }]);
});

test("what someone changes between the plan and the write is left alone", async () => {
  const app = project(proxy, { "a.nomad.hcl": service("raced"), "a.nv.hcl": variable("raced", { a: "1" }) });
  await app.submit();
  app.write("a.nomad.hcl", service("raced", { count: 2 }));
  app.write("a.nv.hcl", variable("raced", { a: "2" }));
  app.write("a.namespace.hcl", namespace("raced", "ours"));
  async function before() {
    await runJob(cluster, service("raced", { count: 3 }));
    await cluster.api("PUT", "/v1/var/raced", { Items: { a: "their-secret" } });
    await cluster.api("POST", "/v1/namespace/raced", { Name: "raced", Description: "theirs" });
  }
  proxy.fault = ({ method, path }) => {
    if (method !== "PUT" || !path.endsWith("/lock")) return;
    proxy.fault = undefined;
    return { before };
  };
  const { code, output } = await app.run(["apply", "--yes", "--detach"]);
  expect(output.match(/changed in the cluster after the plan was made/g)).toHaveLength(3);
  expect(output).not.toContain("their-secret");
  expect(code).toBe(1);
  expect((await cluster.get("/v1/job/raced")).TaskGroups[0].Count).toBe(3);
  expect((await cluster.get("/v1/var/raced")).Items.a).toBe("their-secret");
  // The namespace is theirs, so dropping its file purges nothing.
  app.remove("a.namespace.hcl");
  expect(await app.changes()).not.toContain("purge namespace/raced");
});
