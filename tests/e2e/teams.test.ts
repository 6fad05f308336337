import { beforeAll, expect, test } from "bun:test";
import { deliver, secretsOf, token } from "../support/acl.ts";
import { useCluster } from "../support/cluster.ts";
import { ALL_OBJECTS, addStandingMethods, estate, SUBMIT } from "../support/estate.ts";
import { batch, periodic, service, variable } from "../support/jobs.ts";
import { project, runJob, runningAllocations } from "../support/project.ts";
import { edit, reader, tagged } from "../support/releases.ts";

const cluster = useCluster({ client: true, serverConfig: "limits { http_max_conns_per_client = 0 }" });
const live = reader(cluster);
beforeAll(() => addStandingMethods(cluster));

const READS_LEDGERS = '\nnamespace "*" {\nvariables {\npath "hlx/*" { capabilities = ["list", "read"] }\n}\n}';

const inventory = async (...flags) =>
  (await project(cluster).must(["inventory", "--format", "json", ...flags])).json().objects;
const ownersOf = async (address) =>
  (await inventory())
    .find((row) => row.address === address)
    .owners.map((each) => each.project)
    .sort();

/** A project in a namespace of its own, and a token made from the policy that hlx prints for it. */
async function team(namespace, files, ...policyFlags) {
  await cluster.api("POST", `/v1/namespace/${namespace}`, { Name: namespace });
  const app = project(cluster, {
    "hlx.hcl": `namespace = "${namespace}"\nledger_namespace = "${namespace}"\n`,
    ...files,
  });
  const { stdout } = await app.must(["token", "policy", "apply", ...policyFlags]);
  return { app, rules: stdout, scoped: { env: { NOMAD_TOKEN: await cluster.tokenFor(stdout) } } };
}

test.concurrent("a team is warned before it overwrites a job, and a run that sees both owners does not write it", async () => {
  const job = (V) => periodic("contested", { namespace: "shop", env: { V } });
  const { app, rules, scoped } = await team("shop", { "j.nomad.hcl": job("team") });
  const platform = project(cluster, { "j.nomad.hcl": job("platform"), "v.nv.hcl": variable("platform", { a: "1" }) });
  await platform.apply();

  const seeing = await app.run(["plan"], { env: { NOMAD_TOKEN: await cluster.tokenFor(rules + READS_LEDGERS) } });
  expect([seeing.code, seeing.stderr]).toEqual([1, expect.stringContaining("belongs to project")]);
  expect((await app.must(["plan"], scoped)).stderr).toContain("Another project may own it");
  expect((await app.must(["reconcile"], scoped)).stderr).toContain("Another project may own it");

  await cluster.api("DELETE", "/v1/var/platform");
  const { code, stdout } = await platform.run(["reconcile"]);
  expect([code, stdout]).toEqual([1, expect.stringContaining(`also owned by project ${app.name}`)]);
  expect([await live.env("contested?namespace=shop"), await live.items("platform")]).toEqual([
    { V: "team" },
    { a: "1" },
  ]);
  expect(await ownersOf("job/shop/contested")).toEqual([app.name, platform.name].sort());

  await platform.apply("--take-over", "job/shop/contested");
  await app.must(["reconcile"], scoped);
  await app.must(["destroy", "--yes"], scoped);
  expect(await live.env("contested?namespace=shop")).toEqual({ V: "platform" });
});

test.concurrent("a team's own new job draws no warning, and a prefix covers its next variable", async () => {
  const files = { "j.nomad.hcl": periodic("own"), "a.nv.hcl": variable("app/a", { a: "1" }) };
  const { app, scoped } = await team("prefixed", files, "--variable-prefix", "app/");
  expect((await app.must(["apply", "--yes"], scoped)).stderr).not.toContain("may own");
  app.write("b.nv.hcl", variable("app/b", { a: "1" }));
  await app.must(["apply", "--yes"], scoped);
  app.write("c.nv.hcl", variable("other/c", { a: "1" }));
  expect((await app.run(["apply", "--yes"], scoped)).code).toBe(1);
  expect((await app.run(["token", "policy", "apply", "--variable-prefix", "h"])).stderr).toContain(
    "covers the ledgers",
  );

  app.write("hlx.hcl", 'namespace = "prefixed"\n');
  expect((await app.run(["plan"], scoped)).stderr).toContain("ledger_namespace");
});

test.concurrent("--take-over moves objects with no restart, while the old project's cron runs", async () => {
  const moving = {
    "web.nomad.hcl": tagged(service, "move-web"),
    "m.nomad.hcl": batch("move-migrate"),
    "t.hcl": token("move-token", { type: "management" }, deliver("move-token")),
  };
  const old = project(cluster, { ...moving, "stays.nomad.hcl": periodic("move-stays") });
  await old.apply("--var", "tag=v2", "--pin");
  const state = async () => [
    await runningAllocations(cluster, "move-web"),
    (await live.job("move-migrate")).JobModifyIndex,
    await secretsOf(cluster, "move-token"),
  ];
  const before = await state();

  const next = project(cluster, moving);
  expect((await next.run(["apply", "--yes"])).stderr).toContain("--take-over");
  expect((await next.run(["apply", "--yes", "--take-over", "job/default/move-wbe"])).stderr).toContain("Did you mean");
  expect(await next.changes("--take-over", "*/move-*")).toContain("adopt job/default/move-web");
  expect(await ownersOf("job/default/move-web")).toEqual([old.name]);

  let isMoving = true;
  const cron = (async () => {
    const codes = new Set();
    while (isMoving) codes.add((await old.run(["reconcile"])).code);
    return codes;
  })();
  await next.apply("--take-over", "*/move-*").finally(() => {
    isMoving = false;
  });
  expect(await cron).toEqual(new Set([0]));
  expect((await old.apply()).stderr).toContain("has taken over job/default/move-web");
  edit(old, { "web.nomad.hcl": null, "m.nomad.hcl": null, "t.hcl": null });
  await old.must(["reconcile"]);
  await next.apply("--take-over", "*/move-*");

  expect(await state()).toEqual(before);
  expect(await next.changes("--full")).toEqual([]);
  expect([await ownersOf("job/default/move-web"), await ownersOf("job/default/move-stays")]).toEqual([
    [next.name],
    [old.name],
  ]);
}, 120_000);

test.concurrent("--take-over moves nothing if the token cannot tell the owner, or a file is broken", async () => {
  const job = (memory = 16) => periodic("unmoved", { namespace: "unmoved", memory });
  const files = { "j.nomad.hcl": job(), "v.nv.hcl": variable("unmoved", { a: "1" }, "unmoved") };
  const { app, rules, scoped } = await team("unmoved", files);
  const platform = project(cluster, files);
  await platform.apply();
  const takeOver = async (options = {}) => {
    const { code, stderr } = await app.run(["apply", "--yes", "--keep-going", "--take-over", "*/unmoved/*"], options);
    expect([code, await ownersOf("job/unmoved/unmoved")]).toEqual([1, [platform.name]]);
    return stderr;
  };
  expect(await takeOver(scoped)).toContain("no ledger that this token can see");
  const readOnly = await cluster.tokenFor(rules + READS_LEDGERS);
  expect(await takeOver({ env: { NOMAD_TOKEN: readOnly } })).toContain("may not write the ledger of project");
  app.write("j.nomad.hcl", job(1));
  expect(await takeOver()).toContain("nothing was taken over");
});

test.concurrent("inventory lists every kind with its owner, and what nobody owns", async () => {
  const app = estate(cluster);
  await app.must(SUBMIT);
  await runJob(cluster, periodic("stray"));
  await cluster.api("POST", "/v1/job/stray/periodic/force");

  const all = await inventory();
  const owned = all.filter(({ owner }) => owner === app.name).map(({ address }) => address.split("/")[0]);
  expect(owned.sort()).toEqual(ALL_OBJECTS.map((line) => line.split(" ")[0]));
  const unowned = await inventory("--unowned");
  expect(unowned.filter(({ address }) => address.includes("stray"))).toEqual([
    { address: "job/default/stray", owner: null, owners: [] },
  ]);
  expect(unowned.filter(({ address, owner }) => owner || /hlx\/|namespace\/default/.test(address))).toEqual([]);
  expect((await app.must(["inventory"])).stdout).toMatch(new RegExp(`acl_token/${app.name} +${app.name}`));

  const weak = await app.must(["inventory"], {
    env: { NOMAD_TOKEN: await cluster.tokenFor('namespace "default" { policy = "read" }') },
  });
  expect(weak.stderr).toContain("not a management token");
});
