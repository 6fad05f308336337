import { afterAll, beforeAll, beforeEach, describe, expect, test } from "bun:test";
import { until, useCluster } from "../support/cluster.ts";
import { folder } from "../support/folder.ts";
import { namespace, periodic, service, variable } from "../support/jobs.ts";
import type { Env } from "../support/process.ts";
import { project } from "../support/project.ts";
import { type Fault, startProxy } from "../support/proxy.ts";

describe("with ACLs on", () => {
  const cluster = useCluster();
  let proxy: Awaited<ReturnType<typeof startProxy>>;
  beforeAll(async () => {
    proxy = await startProxy(cluster);
  });
  beforeEach(() => proxy.reset());
  afterAll(() => proxy.stop());

  test("NOMAD_REGION, NOMAD_HTTP_AUTH and NOMAD_TOKEN go with every request", async () => {
    const env = { NOMAD_REGION: "global", NOMAD_HTTP_AUTH: "ada:pass:word" };
    await project(proxy, { "a.nomad.hcl": periodic("headers") }).must(["apply", "--yes"], { env });
    const sent = proxy.requests.map(({ query, headers }) =>
      [query.get("region"), headers.authorization, headers["x-nomad-token"]].join(),
    );
    expect([...new Set(sent)]).toEqual([`global,Basic ${btoa("ada:pass:word")},${cluster.token}`]);
  });

  test("NOMAD_NAMESPACE places what names no namespace", async () => {
    const app = project(cluster, { "a.nomad.hcl": periodic("placed"), "a.nv.hcl": variable("placed", { a: "1" }) });
    await app.must(["apply", "--yes"], { env: { NOMAD_NAMESPACE: "team" } });
    for (const kind of ["job", "var"]) expect(await cluster.get(`/v1/${kind}/placed?namespace=team`)).toBeDefined();
  });

  test("a .env or bunfig.toml in the working folder is not loaded", async () => {
    const app = project(proxy, {
      ".env": "NOMAD_HTTP_AUTH=from:dotenv\n",
      "bunfig.toml": 'preload = ["./preload.js"]\n',
      "preload.js": 'console.log("preloaded");',
    });
    expect((await app.must(["plan"])).output).not.toContain("preloaded");
    expect(proxy.requests[0]?.headers).not.toHaveProperty("authorization");
  });

  test("a unix socket works as an address", async () => {
    const socket = await startProxy(cluster, { unix: true });
    await project(socket, { "a.nomad.hcl": periodic("socket") }).apply();
    await socket.stop();
    expect(await cluster.get("/v1/job/socket")).toBeDefined();
  });

  test("connections are reused, and stay well under Nomad's limit of 100", async () => {
    const files = Array.from({ length: 300 }, (_, at) => [`${at}.nv.hcl`, variable(`many/${at}`, { a: "1" })]);
    const app = project(proxy, Object.fromEntries(files));
    proxy.fault = () => ({ before: () => Bun.sleep(20) });
    await app.apply("--parallelism", "300");
    expect(proxy.requests.length).toBeGreaterThan(300);
    expect(proxy.peakConnections).toBeWithin(8, 50);
    expect(proxy.totalConnections).toBeLessThan(50);
  });

  const FAULTS: [string, Fault][] = [
    ["lost-reply", "lose-reply"],
    ["cut-reply", "cut-body"],
    ["dropped-request", "drop"],
    ["too-many-requests", { status: 429, body: "Your IP is issuing too many concurrent connections" }],
    ["no-leader", { status: 500, body: "No cluster leader" }],
  ];
  test.each(FAULTS)("a %s on the first try of each request repeats no write", async (name, fault) => {
    const app = project(proxy, {
      "a.namespace.hcl": namespace(name),
      "a.nomad.hcl": service("a", { namespace: name }),
      "a.nv.hcl": variable("a", { a: "1" }, name),
    });
    const tried = new Set<string>();
    proxy.fault = ({ method, url }) => {
      if (tried.has(method + url)) return;
      tried.add(method + url);
      return fault;
    };
    await app.submit();
    expect((await cluster.get(`/v1/job/a?namespace=${name}`)).Version).toBe(0);
    expect(await app.changes()).toEqual([]);
    await app.must(["destroy", "--yes"]);
    expect(await cluster.get(`/v1/namespace/${name}`)).toBeUndefined();
    expect(await cluster.get(`/v1/vars?prefix=hlx/${app.name}/`)).toEqual([]);
  });

  const TROUBLE: [string, Env, Fault | undefined, string][] = [
    ["silence", { HLX_REQUEST_TIMEOUT: "200ms" }, "stall", "in time"],
    ["a login page", {}, { status: 200, body: "<html>Log in</html>" }, "is not Nomad's"],
    ["a proxy's 404", {}, { status: 404, body: "404 page not found" }, "Something other than Nomad"],
    ["a redirect", {}, { status: 302, headers: { location: "/login" } }, "follows no redirects"],
    ["an unknown token", { NOMAD_TOKEN: crypto.randomUUID() }, undefined, "is not known to the cluster"],
    ["an unknown region", { NOMAD_REGION: "moon" }, undefined, "NOMAD_REGION"],
    ["nothing listening", { NOMAD_ADDR: `unix://${folder().dir}/none` }, undefined, "Cannot connect to Nomad"],
    ["an address with no scheme", { NOMAD_ADDR: "nomad" }, undefined, "must start with http://"],
  ];
  test.each(TROUBLE)("%s is an error that says what is wrong", async (_what, env, fault, words) => {
    proxy.fault = fault && (() => fault);
    const { code, stdout, stderr } = await project(proxy).run(["plan"], { env });
    expect(stderr).toContain(words);
    expect([code, stdout]).toEqual([1, ""]);
  });

  test("a run outlasts a restart of the server", async () => {
    const app = project(proxy, { "a.nomad.hcl": periodic("restarted") });
    proxy.fault = ({ method, path }) => {
      if (method !== "POST" || path !== "/v1/job/restarted") return;
      proxy.fault = undefined;
      return { before: () => cluster.restartServer() };
    };
    await app.apply();
    await until(() => cluster.get("/v1/job/restarted"));
  });
});

describe("with mutual TLS and ACLs off", () => {
  const cluster = useCluster({ tls: true, acl: false });
  const plan = (env: Env) => project(cluster).run(["plan"], { env });

  test("a folder is applied and destroyed", async () => {
    const app = project(cluster, { "a.nomad.hcl": service("a"), "a.nv.hcl": variable("a", { a: "1" }) });
    await app.submit();
    expect(await app.changes("--full")).toEqual([]);
    await app.must(["destroy", "--yes"], { env: { NOMAD_TOKEN: crypto.randomUUID() } });
    expect([await cluster.get("/v1/jobs"), await cluster.get("/v1/vars")]).toEqual([[], []]);
  });

  test("NOMAD_CAPATH, NOMAD_SKIP_VERIFY and NOMAD_TLS_SERVER_NAME work as in the Nomad CLI", async () => {
    for (const env of [
      { NOMAD_CACERT: undefined, NOMAD_CAPATH: folder({ "ca.pem": cluster.tls?.ca ?? "" }).dir },
      { NOMAD_CACERT: undefined, NOMAD_SKIP_VERIFY: "true" },
      { NOMAD_TLS_SERVER_NAME: "server.global.nomad" },
    ])
      expect(await plan(env)).toMatchObject({ code: 0, stderr: "" });
  });

  test("each TLS mistake names the setting that mends it", async () => {
    const mistakes: [Env, string][] = [
      [{ NOMAD_CACERT: undefined }, "Set NOMAD_CACERT"],
      [{ NOMAD_CACERT: undefined, NOMAD_SKIP_VERIFY: "false" }, "Set NOMAD_CACERT"],
      [{ NOMAD_TLS_SERVER_NAME: "other.global.nomad" }, "Set NOMAD_TLS_SERVER_NAME"],
      [{ NOMAD_CLIENT_CERT: undefined, NOMAD_CLIENT_KEY: undefined }, "Set NOMAD_CLIENT_CERT"],
      [{ NOMAD_CLIENT_KEY: undefined }, "Set both"],
      [{ NOMAD_ADDR: cluster.address.replace("https", "http") }, "https://"],
    ];
    for (const [env, words] of mistakes)
      expect(await plan(env)).toMatchObject({ code: 1, stderr: expect.stringContaining(words) });
  });
});
