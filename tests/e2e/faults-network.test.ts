import { beforeAll, expect, test } from "bun:test";
import { policy } from "../support/acl.ts";
import { useCluster } from "../support/cluster.ts";
import { MANY_RUNS } from "../support/csi-volumes.ts";
import { ALL_OBJECTS, addStandingMethods, DESTROY, type Estate, estate, SUBMIT } from "../support/estate.ts";
import { everyCase, isWrite, pointNamer, through } from "../support/fault-points.ts";
import { variable } from "../support/jobs.ts";
import { type Fault, optional, type ProxiedRequest } from "../support/proxy.ts";
import { seeded } from "../support/seeded.ts";

const cluster = useCluster({ serverConfig: MANY_RUNS });
beforeAll(() => addStandingMethods(cluster));

/** HLX_TEST_FAULTS=all tries each fault at each request, which takes minutes. A number picks another sample. */
const SAMPLE = process.env.HLX_TEST_FAULTS ?? "1";
const READS_SAMPLED = 10;

const PAGE = "<html><body><h1>Please wait</h1></body></html>";
const FAULTS = {
  "a lost reply": "lose-reply",
  "a dropped request": "drop",
  "a cut body": "cut-body",
  "a stall": "stall",
  "a 429": { status: 429, body: "Your IP is issuing too many concurrent connections" },
  "a 500": { status: 500, body: "Internal Server Error" },
  "a 500 after the write": { status: 500, body: "Internal Server Error", landed: true },
  "a gateway's page": { status: 504, body: PAGE, landed: true },
  "a login page": { status: 200, body: PAGE },
  "a proxy's 404": { status: 404, body: "route not found" },
  "a proxy's 403": { status: 403, body: "Forbidden" },
} satisfies Record<string, Fault>;
type FaultName = keyof typeof FAULTS;

function expectClearError({ code, output }: { code: number; output: string }) {
  expect(code, output).toBe(1);
  expect(output).toMatch(/Nomad|NOMAD_TOKEN|token may not|connection to|reply to/);
  expect(output).not.toMatch(/TypeError|\bbug\b|undefined|\n\s+at |<html>/);
}

async function applied() {
  const app = estate(cluster);
  await app.must(SUBMIT);
  return app;
}

async function revised() {
  const app = await applied();
  app.revise();
  return app;
}

test.concurrent.each(["a lost reply", "a cut body", "a 429", "a gateway's page"] as const)(
  "%s on the first try of every request stops no apply, rotation or destroy",
  (name) => {
    const failed = new Map<string, number>();
    const firstTry = ({ method, url, body }: ProxiedRequest) => {
      const key = `${method} ${url} ${body}`;
      failed.set(key, (failed.get(key) ?? 0) + 1);
      return (failed.get(key) ?? 0) % 2 === 1 ? FAULTS[name] : undefined;
    };
    return through(cluster, firstTry, async (proxy) => {
      const app = estate(cluster);
      await app.must(SUBMIT, { cluster: proxy });
      await app.expectSettled(ALL_OBJECTS);
      app.revise();
      await app.must(SUBMIT, { cluster: proxy });
      await app.must(["token", "rotate", app.name], { cluster: proxy });
      await app.expectSettled(ALL_OBJECTS);
      expect((await cluster.get(`/v1/job/${app.name}?namespace=${app.name}`)).Version).toBe(1);
      await app.must(DESTROY, { cluster: proxy });
      expect(await app.remains()).toEqual([]);
    });
  },
);

test.concurrent.each(["a 429", "a stall"] as const)(
  "%s that lasts ends the run, and the next one finishes",
  async (name) => {
    const app = estate(cluster);
    const fault = ({ method, path }: ProxiedRequest) =>
      method === "POST" && path === `/v1/job/${app.name}` ? FAULTS[name] : undefined;
    const env = { HLX_REQUEST_TIMEOUT: "3s" };
    const result = await through(cluster, fault, (proxy) => app.run(SUBMIT, { cluster: proxy, env }));
    expectClearError(result);
    expect(result.stderr).toContain(name === "a 429" ? "turning requests away" : "did not answer");
    await app.must(SUBMIT);
    await app.expectSettled(ALL_OBJECTS);
    await app.expectDestroyed();
  },
);

test("a read that keeps failing never makes an object look absent", async () => {
  const app = await revised();
  app.remove("settings.nv.hcl");
  const plan = (fault?: (request: ProxiedRequest) => Fault | undefined) =>
    through(cluster, fault, async (proxy) => ({
      ...(await app.run(["plan", "--format", "json"], { cluster: proxy })),
      urls: new Set(proxy.requests.map(({ url }) => url)),
    }));
  const actions = (result: Awaited<ReturnType<typeof plan>>): string[] =>
    result.stdout ? result.json().changes?.map(({ action, address }) => `${action} ${address}`) : [];
  const sound = await plan();
  expect(actions(sound)).toContain(`purge variable/${app.name}/${app.name}/settings`);

  const faults: Fault[] = [FAULTS["a proxy's 404"], FAULTS["a proxy's 403"], FAULTS["a 500"]];
  const cases = [...sound.urls].flatMap((url) =>
    faults.map((fault): [string, () => Promise<void>] => [
      `${JSON.stringify(fault)} for ${url}`,
      async () => {
        const result = await plan((request) => (request.url === url ? fault : undefined));
        if (result.code === 0) return expect(actions(result)).toEqual(actions(sound));
        expectClearError(result);
        expect(actions(sound)).toEqual(expect.arrayContaining(actions(result) ?? []));
      },
    ]),
  );
  await everyCase(cases);
  console.log(`${cases.length} failed reads`);
  await app.expectDestroyed();
});

/** Runs a command with one fault at one point, and returns all the points that it passed. */
function runWith(app: Estate, args: string[], point?: string, name?: FaultName) {
  const [nameOf, points] = [pointNamer(app.name), new Map<string, boolean>()];
  const fault = optional((request) => {
    const here = nameOf(request);
    // Other projects' ledgers come and go.
    if (!/hlx\/e[0-9a-f]{8}/.test(here)) points.set(here, isWrite(request));
    return here === point && name ? FAULTS[name] : undefined;
  });
  const env = name === "a stall" ? { HLX_REQUEST_TIMEOUT: "1s" } : {};
  return through(cluster, fault, async (proxy) => ({ ...(await app.run(args, { cluster: proxy, env })), points }));
}

const RUNS: [string, () => Promise<Estate>, string[]][] = [
  ["a first apply", async () => estate(cluster), SUBMIT],
  ["an update", revised, SUBMIT],
  ["a destroy", applied, DESTROY],
];

test.each(RUNS)(
  "after one fault, %s has succeeded or says why not, and can be finished or undone",
  async (_title, prepare, args) => {
    const sample = await prepare();
    const { points } = await runWith(sample, args);
    await sample.expectDestroyed();

    const below = seeded(Number(SAMPLE) || 0);
    const names = Object.keys(FAULTS) as FaultName[];
    const all = [...points.keys()].sort();
    const reads = all.filter((point) => !points.get(point));
    const some = [
      ...all.filter((point) => points.get(point)),
      ...Array.from({ length: READS_SAMPLED }, () => reads[below(reads.length)]),
    ];
    const first = below(names.length);
    const picks =
      SAMPLE === "all"
        ? all.flatMap((point) => names.map((name) => ({ point, name })))
        : some.map((point, at) => ({ point, name: names[(first + at) % names.length] }));

    let injected = 0;
    const cases = picks.map(({ point, name }): [string, () => Promise<void>] => {
      const undoes = args === DESTROY || below(2) === 0;
      const attempt = async () => {
        const app = await prepare();
        const result = await runWith(app, args, point, name);
        if (result.points.has(point)) injected++;
        if (result.code !== 0) expectClearError(result);
        if (args === DESTROY && result.code === 0) expect(await app.objects()).toEqual([]);
        if (args === SUBMIT && (result.code === 0 || !undoes)) {
          if (result.code !== 0) await app.must(SUBMIT);
          await app.expectSettled(ALL_OBJECTS);
        }
        await app.expectDestroyed();
      };
      return [`${name} at ${point}`, attempt];
    });
    await everyCase(cases);
    // A few points depend on timing, such as the number of polls.
    expect(injected).toBeGreaterThan(cases.length * 0.7);
    console.log(`${injected} faults at ${all.length} requests`);
  },
  SAMPLE === "all" ? 1_800_000 : undefined,
);

test.concurrent("an object stays owned when it was written and reading it back is denied", async () => {
  const app = estate(cluster, (name) => ({ "policy.hcl": policy(name) }));
  let written = false;
  const fault = ({ method, path }: ProxiedRequest) => {
    if (!path.startsWith("/v1/acl/policy/")) return;
    if (written) return { status: 403, body: "Permission denied" };
    written = method === "POST";
  };
  expectClearError(await through(cluster, fault, (proxy) => app.run(SUBMIT, { cluster: proxy })));
  expect(await app.objects()).toEqual(["acl_policy"]);
  await app.expectDestroyed();
});

test.concurrent("an object stays owned when its write lands unanswered and the retry is refused", async () => {
  const app = estate(cluster, (name) => ({ "a.nv.hcl": variable(`${name}/a`, { a: "1" }) }));
  let tries = 0;
  const fault = ({ method, path }: ProxiedRequest) => {
    if (method !== "PUT" || path !== `/v1/var/${app.name}/a`) return;
    return tries++ === 0 ? FAULTS["a gateway's page"] : { status: 403, body: "Permission denied" };
  };
  expectClearError(await through(cluster, fault, (proxy) => app.run(SUBMIT, { cluster: proxy })));
  expect(await app.objects()).toEqual(["variable NAME/a"]);
  await app.expectDestroyed();
});
