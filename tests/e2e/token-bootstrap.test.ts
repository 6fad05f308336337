import { afterAll, beforeAll, expect, test } from "bun:test";
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { READ } from "../support/acl.ts";
import { type Cluster, startCluster, until } from "../support/cluster.ts";
import { keyHolder } from "../support/encrypt.ts";
import { project } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";

const FILE = "bootstrap.sops.env";
const BOOTSTRAP = ["token", "bootstrap"];
const keys = await keyHolder();

// A cluster can be bootstrapped only once, so each test takes one. They start together to save time.
let clusters: Cluster[] = [];
let taken = 0;
const proxies: Awaited<ReturnType<typeof startProxy>>[] = [];
beforeAll(async () => {
  clusters = await Promise.all([1, 2, 3, 4].map(() => startCluster({ bootstrap: false })));
}, 300_000);
afterAll(() => Promise.all([...proxies, ...clusters].map((each) => each.stop())), 60_000);

async function fresh() {
  const cluster = clusters[taken++] as Cluster;
  const proxy = await startProxy(cluster);
  proxies.push(proxy);
  const app = project({ env: { ...proxy.env, ...keys.env } });
  return {
    ...app,
    cluster,
    proxy,
    /** The secret in the file, which must be the cluster's management token. */
    async saved(file = FILE) {
      const [token = ""] = /[0-9a-f-]{36}/.exec((await app.must(["secret", "decrypt", file])).stdout) ?? [];
      expect((await cluster.api("GET", "/v1/acl/token/self", undefined, { token })).Type).toBe("management");
      return token;
    },
  };
}

test("the token is saved encrypted and never printed, and a second folder is told that it is too late", async () => {
  const app = await fresh();
  const keyless = await app.run(BOOTSTRAP, { env: { SOPS_AGE_KEY: undefined, SOPS_AGE_RECIPIENTS: keys.recipient } });
  expect(keyless.code).toBe(1);
  expect(app.proxy.requests).toEqual([]);
  expect(existsSync(join(app.dir, FILE))).toBe(false);

  const { output } = await app.must([...BOOTSTRAP, "--debug"]);
  const secret = await app.saved();
  expect(output).toContain("Bootstrapped ACLs");
  expect(output + app.read(FILE)).not.toContain(secret);
  expect(statSync(join(app.dir, FILE)).mode & 0o777).toBe(0o600);
  expect((await app.must(["secret", "decrypt", FILE])).stdout).toBe(`NOMAD_TOKEN=${secret}\n`);
  expect((await app.must(BOOTSTRAP)).stdout).toContain("bootstrapped already");

  const late = await app.run([...BOOTSTRAP, "--output", "late.sops.env"]);
  expect([late.code, late.stderr]).toEqual([1, expect.stringContaining("with another token")]);
  expect(existsSync(join(app.dir, "late.sops.env"))).toBe(false);

  // The saved file lies in the folder, and must not make a plan ask for its key.
  app.write("first.policy.hcl", READ);
  const probe = () => app.cluster.api("PUT", "/v1/var/probe", { Items: { a: "1" } }, { token: secret });
  await until(probe, "the cluster to take variables");
  const applied = await app.must(["apply", "--yes"], { env: { NOMAD_TOKEN: secret, SOPS_AGE_KEY: undefined } });
  expect(applied.output).not.toContain(FILE);
});

test("a lost reply does not lose the token", async () => {
  const app = await fresh();
  app.proxy.fault = () => (app.proxy.requests.length === 1 ? "lose-reply" : undefined);
  expect((await app.must([...BOOTSTRAP, "-o", "root.sops.yaml"])).stdout).toContain("Bootstrapped ACLs");
  await app.saved("root.sops.yaml");
});

test("nor does a lost reply followed by a cluster that cannot say whether the token works", async () => {
  const app = await fresh();
  app.proxy.fault = ({ path }) => {
    if (path === "/v1/acl/token/self") return { status: 500, body: "rpc error: something broke" };
    return app.proxy.requests.length === 1 ? "lose-reply" : undefined;
  };
  expect((await app.run(BOOTSTRAP)).code).toBe(1);
  await app.saved();
});

test("after a crash before or after Nomad hears of it, the next run finishes with the saved token", async () => {
  const app = await fresh();
  for (const moment of ["unsent", "sent"]) {
    const run = app.spawn(BOOTSTRAP);
    const kill = () => {
      run.kill("SIGKILL");
      return run.done;
    };
    app.proxy.fault = async () => (moment === "sent" ? { after: kill } : kill().then(() => "drop" as const));
    expect((await run.done).code).toBe(137);
  }
  app.proxy.fault = undefined;
  expect((await app.must(BOOTSTRAP)).stdout).toContain("bootstrapped already");
  const secret = await app.saved();
  expect(app.proxy.requests[0]?.body).toContain(secret);
});
