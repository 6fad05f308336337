import { beforeAll, expect, test } from "bun:test";
import { deliver, NODE_READ, policy, putPolicy, secretsOf, token } from "../support/acl.ts";
import { startCluster, useCluster } from "../support/cluster.ts";
import { MANY_RUNS } from "../support/csi-volumes.ts";
import { ALL_OBJECTS, addStandingMethods, DESTROY, type Estate, estate, everyKind, SUBMIT } from "../support/estate.ts";
import { isWrite, through } from "../support/fault-points.ts";
import { periodic, service, variable } from "../support/jobs.ts";
import { project, runJob } from "../support/project.ts";
import type { ProxiedRequest } from "../support/proxy.ts";

const cluster = useCluster({ serverConfig: MANY_RUNS });
beforeAll(() => addStandingMethods(cluster));

const PATIENT = [...SUBMIT, "--lock-timeout", "2m"];

test.concurrent("an apply outlasts the death of the leader, and writes nothing twice", async () => {
  const three = await startCluster({ servers: 3 });
  try {
    const names = Array.from({ length: 20 }, (_, at) => `n${at}`);
    const app = project(three, {
      "hlx.hcl": 'resource "job/default/*" {\ndepends_on = ["acl_token/led"]\n}\n',
      "acl.hcl": policy("led") + token("led", { policies: ["led"] }, deliver("led")),
      ...Object.fromEntries(names.map((name) => [`${name}.nomad.hcl`, service(name)])),
      ...Object.fromEntries(names.map((name) => [`${name}.nv.hcl`, variable(name, { a: "1" })])),
    });
    let registers = 0;
    const fault = (request: ProxiedRequest) =>
      isWrite(request) && request.path.startsWith("/v1/job/") && ++registers === 6
        ? { before: () => three.killLeader() }
        : undefined;
    await through(three, fault, (proxy) => app.must([...SUBMIT, "--parallelism", "4"], { cluster: proxy }));
    expect(registers).toBeGreaterThanOrEqual(names.length);
    for (const name of names) expect((await three.get(`/v1/job/${name}`)).Version).toBe(0);
    expect(await secretsOf(three, "led")).toHaveLength(1);
    expect(await app.changes("--full")).toEqual([]);
    expect(await three.get(`/v1/var/hlx/${app.name}/lock`)).toBeUndefined();
  } finally {
    await three.stop();
  }
});

test.concurrent.each(["has finished", "holds the lock"])(
  "a run paused past its lock's expiry writes nothing when it wakes and the next run %s",
  (when) =>
    through(cluster, undefined, async (proxy) => {
      const app = estate(cluster);
      const sleeper = app.spawn([...SUBMIT, "--parallelism", "1"], { cluster: proxy });
      const paused = Promise.withResolvers<void>();
      const pause = () => {
        sleeper.kill("SIGSTOP");
        paused.resolve();
      };
      proxy.fault = (request) =>
        isWrite(request) && request.path.includes("/namespace/") ? { after: pause } : undefined;

      let woken: Promise<Awaited<typeof sleeper.done>> | undefined;
      const wake = () => {
        proxy.reset();
        sleeper.kill("SIGCONT");
        woken = sleeper.done;
        return woken;
      };
      try {
        await Promise.race([paused.promise, sleeper.done]);
        app.revise();
        const wakeMidway = (request: ProxiedRequest) =>
          !woken && isWrite(request) && request.path.includes("/job/") ? { before: wake } : undefined;
        const midway = when === "holds the lock" ? wakeMidway : undefined;
        const { stderr } = await through(cluster, midway, (other) => app.must(PATIENT, { cluster: other }));
        expect(stderr).toContain("Waiting for the lock");
        expect(woken !== undefined).toBe(when === "holds the lock");
        expect(await (woken ?? wake())).toMatchObject({ code: 1, stderr: expect.stringContaining("lost its lock") });
      } finally {
        sleeper.kill("SIGKILL");
      }
      // It asks to renew its lock, and is refused.
      const writes = proxy.requests.filter(isWrite);
      expect(writes.filter(({ path, status = 0 }) => !path.endsWith("/lock") || status < 400)).toEqual([]);
      await app.expectSettled(ALL_OBJECTS);
      await app.expectDestroyed();
    }),
);

test.concurrent("six applies that race make each object once", async () => {
  const app = estate(cluster);
  const results = await Promise.all(Array.from({ length: 6 }, () => app.must(PATIENT)));
  expect(results.filter(({ stdout }) => /Done: .*created/.test(stdout))).toHaveLength(1);
  await app.expectSettled(ALL_OBJECTS);
  expect((await cluster.get(`/v1/job/${app.name}?namespace=${app.name}`)).Version).toBe(0);
  await app.expectDestroyed();
});

test.concurrent("six applies of two revisions leave one of them whole", async () => {
  const app = estate(cluster);
  const copies = [1, 2].map((revision) => project(cluster, everyKind(app.name, revision), app.name));
  await Promise.all(Array.from({ length: 6 }, (_, at) => copies[at % 2].must(PATIENT)));
  const pending = await Promise.all(copies.map((copy) => copy.changes("--full")));
  expect(pending.filter((changes) => changes.length === 0)).toHaveLength(1);
  if (pending[0].length > 0) app.revise();
  await app.expectSettled(ALL_OBJECTS);
  await app.expectDestroyed();
});

/** Runs a command, and `meddle` once it has planned but before it has the lock. */
function meddled(app: Estate, args: string[], meddle: () => Promise<unknown>) {
  let done = false;
  const fault = ({ path }: ProxiedRequest) => {
    if (done || !path.endsWith("/lock")) return undefined;
    done = true;
    return { before: meddle };
  };
  return through(cluster, fault, (proxy) => app.run(args, { cluster: proxy }));
}

const RIVALS = {
  job: {
    file: (name: string, n: number) => ({ "a.nomad.hcl": periodic(name, { env: { N: `${n}` } }) }),
    write: (name: string) => runJob(cluster, periodic(name, { env: { N: "theirs" } })),
    path: "/v1/job/",
  },
  variable: {
    file: (name: string, n: number) => ({ "a.nv.hcl": variable(name, { n: `${n}` }) }),
    write: (name: string) => cluster.api("PUT", `/v1/var/${name}`, { Items: { n: "theirs" } }),
    path: "/v1/var/",
  },
  policy: {
    file: (name: string, n: number) => ({ "a.hcl": policy(name, undefined, `description = "${n}"\n`) }),
    write: (name: string) => putPolicy(cluster, name, NODE_READ),
    path: "/v1/acl/policy/",
  },
};

for (const [kind, { file, write, path }] of Object.entries(RIVALS)) {
  test.concurrent.each(["create", "update", "purge"])(
    `a ${kind} that someone writes between the plan and its %s is left alone`,
    async (action) => {
      const app = estate(cluster, file);
      if (action !== "create") await app.must(SUBMIT);
      app.revise();
      let theirs: unknown;
      const { code, stderr } = await meddled(app, action === "purge" ? DESTROY : SUBMIT, async () => {
        await write(app.name);
        theirs = await cluster.get(path + app.name);
      });
      expect(stderr).toContain("changed in the cluster after the plan was made");
      expect(code).toBe(1);
      // What they created is not this project's to destroy.
      if (action === "create") await app.must(DESTROY);
      expect(await cluster.get(path + app.name)).toEqual(theirs);
      await app.must(SUBMIT);
      expect(await app.changes("--full")).toEqual([]);
    },
  );
}

test.concurrent("a token made by a run that dies while another waits for the lock is not orphaned", async () => {
  const app = estate(cluster, (name) => ({
    "acl.hcl": policy(name) + token(name, { policies: [name], grace: "0s" }, deliver(`${name}/token`)),
  }));
  await app.must(SUBMIT);
  const [{ AccessorID, Name }] = (await cluster.get("/v1/acl/tokens")).filter(({ Name }) => Name.startsWith(app.name));
  await cluster.api("DELETE", `/v1/acl/token/${AccessorID}`);
  // All that such a run leaves after its claim, which the waiting run has already read.
  const minted = { Name: Name.replace(/\w+]$/, "00000000]"), Type: "client", Policies: [app.name] };
  await meddled(app, SUBMIT, () => cluster.api("POST", "/v1/acl/token", minted));
  await app.must(SUBMIT);
  await app.expectSettled(["acl_policy", "acl_token", "variable NAME/token"]);
  await app.expectDestroyed();
});

/** Runs a command whose lists are read before another apply starts, and whose ledger is read after that has ended. */
async function withStaleLists(args: string[]) {
  const app = estate(cluster, (name) => ({ ...RIVALS.job.file(name, 1), ...RIVALS.variable.file(name, 1) }));
  const listed = { "/v1/jobs": Promise.withResolvers<void>(), "/v1/vars": Promise.withResolvers<void>() };
  const applied = Promise.all(Object.values(listed).map(({ promise }) => promise)).then(() => app.must(SUBMIT));
  const fault = ({ path, url, query }: ProxiedRequest) => {
    if (path in listed && !query.has("prefix")) return { after: listed[path].resolve };
    return url.includes(app.name) ? { before: () => applied } : undefined;
  };
  let stdout = "";
  await through(cluster, fault, async (proxy) => {
    ({ stdout } = await app.must(args, { cluster: proxy }));
  });
  await applied;
  return { app, stdout };
}

test.concurrent("a destroy whose lists are older than the ledger that it reads orphans nothing", async () => {
  expect(await (await withStaleLists(DESTROY)).app.remains()).toEqual([]);
});

test.concurrent("an apply whose lists are older than the ledger that it reads makes nothing again", async () => {
  expect((await withStaleLists(SUBMIT)).stdout).toContain("No changes");
});
