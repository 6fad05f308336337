import { beforeAll, describe, expect, test } from "bun:test";
import {
  deleteLedger,
  deliver,
  itemsAt,
  ledgerPaths,
  NODE_READ,
  policy,
  putPolicy,
  READ,
  role,
  secretsOf,
  token,
  tokensNamed,
} from "../support/acl.ts";
import { atLeast, until, useCluster } from "../support/cluster.ts";
import { keyHolder } from "../support/encrypt.ts";
import { periodic, variable } from "../support/jobs.ts";
import { project } from "../support/project.ts";
import { type ProxiedRequest, startProxy } from "../support/proxy.ts";

const cluster = useCluster({ serverConfig: 'acl {\n  token_min_expiration_ttl = "1s"\n}' });
beforeAll(() => Promise.all([putPolicy(cluster, "read"), putPolicy(cluster, "nodes", NODE_READ)]));

const READER = { policies: ["read"] };
const PURGE = "--allow-mass-purge";
const isMint = ({ method, path }: ProxiedRequest) => method === "POST" && path === "/v1/acl/token";
const as = (secret: string) => ({ env: { NOMAD_TOKEN: secret } });

/** A project with one token, delivered to the variable of the same name. */
function delivering(name: string, values: Record<string, unknown> = READER, files: Record<string, string> = {}) {
  const app = project(cluster, { "token.hcl": token(name, values, deliver(name)), ...files });
  return {
    ...app,
    declare: (edited: Record<string, unknown>) => app.write("token.hcl", token(name, edited, deliver(name))),
    /** Checks that there is one token, that it is delivered and that nothing is left to do. */
    async only() {
      const tokens = await tokensNamed(cluster, name);
      expect(tokens).toHaveLength(1);
      expect((await itemsAt(cluster, name)).token).toBe(tokens[0].SecretID);
      expect(await app.changes()).toEqual([]);
      expect(await app.changes("--full")).toEqual([]);
      return tokens[0];
    },
  };
}

describe("exactly one token is live", () => {
  test("after a lost reply", async () => {
    const app = delivering("lost");
    const proxy = await startProxy(cluster);
    proxy.fault = (request) => (isMint(request) ? "lose-reply" : undefined);
    await app.must(["apply", "--yes"], { cluster: proxy }).finally(proxy.stop);
    await app.only();
  });

  test("after a kill between the mint and the ledger's write, on creation and on rotation", async () => {
    const app = delivering("killed", { ...READER, grace: "0s" });
    const proxy = await startProxy(cluster);
    for (const command of [
      ["apply", "--yes"],
      ["token", "rotate", "killed"],
    ]) {
      const run = app.spawn(command, { cluster: proxy });
      const kill = () => {
        run.kill("SIGKILL");
        return run.done;
      };
      proxy.fault = (request) => (isMint(request) ? { after: kill } : undefined);
      expect((await run.done).code).toBe(137);
      const minted = (await secretsOf(cluster, "killed")).at(-1);
      await app.apply();
      expect((await app.only()).SecretID).toBe(minted);
    }
    await proxy.stop();
  });

  test("after the ledger is deleted", async () => {
    const app = delivering("unrecorded");
    await app.apply();
    const before = await app.only();
    await deleteLedger(cluster, app.name);
    expect(await app.changes()).toEqual(["adopt acl_token/unrecorded", "adopt variable/default/unrecorded"]);
    await app.apply();
    expect(await app.only()).toEqual(before);
  });

  test("after the token is deleted, alone or with its variable", async () => {
    const app = delivering("deleted");
    await app.apply();
    await cluster.api("DELETE", `/v1/acl/token/${(await app.only()).AccessorID}`);
    expect(await app.changes()).toEqual([
      "create acl_token/deleted (drift)",
      "update variable/default/deleted (drift)",
    ]);
    await app.apply();
    await cluster.api("DELETE", `/v1/acl/token/${(await app.only()).AccessorID}`);
    await cluster.api("DELETE", "/v1/var/deleted");
    await app.apply();
    await app.only();
  });

  test("after it expires", async () => {
    const app = delivering("expired", { ...READER, ttl: "1s" });
    await app.apply();
    const [old] = await tokensNamed(cluster, "expired");
    await until(() => Date.now() > Date.parse(old.ExpirationTime), "the expiry");
    expect((await app.must(["token", "list"])).stdout).toMatch(/expired +expired .* ago/);
    expect(await app.run(["token", "show", "expired"])).toMatchObject({ code: 1, stdout: "" });
    expect(await app.changes()).toEqual([
      "rotate acl_token/expired (expiry)",
      "update variable/default/expired (expiry)",
    ]);
    await app.apply();
    const secrets = await secretsOf(cluster, "expired");
    expect(secrets).toEqual([(await itemsAt(cluster, "expired")).token]);
    expect(secrets).not.toContain(old.SecretID);
  });
});

test("a namesake is left alone, even one that copies the mark", async () => {
  const make = (Name: string) => cluster.api("POST", "/v1/acl/token", { Name, Type: "client", Policies: ["nodes"] });
  const first = await make("twin");
  const app = delivering("twin");
  expect(await app.changes()).toContain("create acl_token/twin");
  await app.apply();
  const copy = await make((await tokensNamed(cluster, "twin"))[1].Name);
  expect(await app.changes()).toEqual([]);
  await app.must(["token", "rotate", "twin", "--now"]);
  expect(await app.changes()).toEqual([]);
  await app.must(["destroy", "--yes"]);
  expect(await secretsOf(cluster, "twin")).toEqual([first.SecretID, copy.SecretID]);
});

describe("a change", () => {
  test("of policies or roles keeps the secret and the expiry", async () => {
    // Nomad 1.4 cannot update a token that expires.
    const ttl = atLeast("1.5") ? { ttl: "1h" } : {};
    const app = delivering("rights", { ...READER, ...ttl }, { "role.hcl": role("rights", "read") });
    await app.apply();
    const { SecretID, ExpirationTime } = await app.only();
    app.declare({ policies: ["nodes"], roles: ["rights"], ...ttl });
    expect(await app.changes()).toEqual(["update acl_token/rights"]);
    await app.apply();
    const after = await app.only();
    expect(after).toMatchObject({ SecretID, Policies: ["nodes"], Roles: [{ Name: "rights" }] });
    expect(after.ExpirationTime).toBe(ExpirationTime);
  });

  test.if(!atLeast("1.5"))("of an expiring token's policies rotates it where Nomad cannot update it", async () => {
    const app = delivering("fixed", { ...READER, ttl: "1h" });
    await app.apply();
    app.declare({ policies: ["nodes"], ttl: "1h", grace: "0s" });
    await app.apply();
    expect((await app.only()).Policies).toEqual(["nodes"]);
  });

  test("of spelling is none, and one of ttl or global rotates", async () => {
    const app = delivering("immutable", { policies: ["read", "nodes"], ttl: "1h" });
    await app.apply();
    const secrets = new Set([(await app.only()).SecretID]);
    app.declare({ policies: ["nodes", "read"], ttl: "60m" });
    expect(await app.changes()).toEqual([]);
    for (const edit of [{ ttl: "90m" }, { ttl: "90m", global: true }, { global: true }]) {
      app.declare({ ...READER, grace: "0s", ...edit });
      expect(await app.changes()).toEqual(["rotate acl_token/immutable", "update variable/default/immutable"]);
      await app.apply();
      secrets.add((await app.only()).SecretID);
    }
    expect(secrets.size).toBe(4);
  });

  test("that adds rights in the cluster is drift", async () => {
    const app = delivering("widened");
    await app.apply();
    const before = await app.only();
    for (const edit of [{ Policies: ["read", "nodes"] }, { Type: "management", Policies: null }]) {
      await cluster.api("POST", `/v1/acl/token/${before.AccessorID}`, { ...before, ...edit });
      expect(await app.changes()).toEqual(["update acl_token/widened (drift)"]);
      await app.apply();
      expect(await app.only()).toMatchObject({ SecretID: before.SecretID, Type: "client", Policies: ["read"] });
    }
  });

  test("of a role's ID, by deleting and remaking it, links the token again", async () => {
    const app = delivering("relinked", { roles: ["relinked"] }, { "role.hcl": role("relinked", "nodes") });
    await app.apply();
    const { SecretID } = await app.only();
    for (const byHand of [false, true]) {
      await cluster.api("DELETE", `/v1/acl/role/${(await cluster.get("/v1/acl/role/name/relinked")).ID}`);
      if (byHand) await cluster.api("POST", "/v1/acl/role", { Name: "relinked", Policies: [{ Name: "nodes" }] });
      await app.apply();
      await app.only();
      expect(await cluster.api("GET", "/v1/nodes", undefined, { token: SecretID })).toEqual([]);
    }
  });
});

test("a ttl outside Nomad's bounds is explained", async () => {
  for (const [ttl, words] of [
    ["48h", /at most 24h[\s\S]*token_max_expiration_ttl/],
    ["500ms", /at least 1s[\s\S]*token_min_expiration_ttl/],
  ] as const) {
    const { code, output } = await delivering(`ttl-${ttl}`, { ...READER, ttl }).run(["apply", "--yes"]);
    expect([code, output]).toEqual([1, expect.stringMatching(words)]);
    expect(await itemsAt(cluster, `ttl-${ttl}`)).toBeUndefined();
  }
});

describe("delivery", () => {
  test("comes before the job, and a purge runs the other way", async () => {
    const app = project(cluster, {
      "job.nomad.hcl": periodic("order"),
      "acl.hcl":
        token("order", { roles: ["order"] }, deliver("nomad/jobs/order")) + role("order", "order") + policy("order"),
    });
    const proxy = await startProxy(cluster);
    const writes = async (command: string) => {
      proxy.reset();
      await app.must([command, "--yes"], { cluster: proxy });
      const kinds = proxy.requests
        .filter(({ method, path }) => method !== "GET" && !/\/var\/hlx\/|\/(parse|plan)$/.test(path))
        .map(({ path }) => /^\/v1\/(?:acl\/)?(policy|role|token|var|job)/.exec(path)?.[1]);
      return [...new Set(kinds)];
    };
    expect(await writes("apply")).toEqual(["policy", "role", "token", "var", "job"]);
    expect(await writes("destroy")).toEqual(["job", "var", "token", "role", "policy"]);
    await proxy.stop();
    expect(await tokensNamed(cluster, "order")).toEqual([]);
  });

  test("merges with the variable's file, and either can change or go without the other", async () => {
    const app = delivering("merged", READER, { "merged.nv.hcl": variable("merged", { a: "1" }) });
    await app.apply();
    const { SecretID } = await app.only();
    app.write("merged.nv.hcl", variable("merged", { b: "2" }));
    await app.apply();
    expect(await itemsAt(cluster, "merged")).toEqual({ b: "2", token: SecretID });

    await cluster.api("PUT", "/v1/var/merged", { Items: { b: "2", token: "pasted" } });
    expect(await app.changes()).toEqual(["update variable/default/merged (drift)"]);
    app.remove("merged.nv.hcl");
    await app.apply();
    expect(await itemsAt(cluster, "merged")).toEqual({ token: SecretID });

    app.write("merged.nv.hcl", variable("merged", { c: "3" }));
    await app.apply();
    await app.only();
    app.write("token.hcl", token("merged", READER));
    await app.apply();
    expect(await itemsAt(cluster, "merged")).toEqual({ c: "3" });
    expect(await secretsOf(cluster, "merged")).toEqual([SecretID]);
    expect(await app.changes()).toEqual([]);
  });

  test.each(["sealed.sops.yaml", "sealed-age.yaml.age"])(
    "into %s rotates with no key, and may not set its keys",
    async (file) => {
      const keys = await keyHolder();
      const [name = ""] = file.split(".");
      const app = delivering(name);
      const plain = "password: hunter2\n";
      app.write(`variables/${file}`, await (file.endsWith(".age") ? keys.age(plain) : keys.sops(file, plain)));
      await app.must(["apply", "--yes"], { env: keys.env });
      const before = await app.only();
      await app.must(["token", "rotate", name, "--now"]);
      const { SecretID } = await app.only();
      expect(SecretID).not.toBe(before.SecretID);
      expect(await itemsAt(cluster, name)).toEqual({ password: "hunter2", token: SecretID });

      app.write("token.hcl", token(name, READER, deliver(name), deliver(name, "password")));
      for (const env of [{}, keys.env]) {
        const { code, output } = await app.run(["apply", "--yes"], { env });
        expect([code, output]).toEqual([1, expect.stringContaining("is set both by")]);
      }
      expect((await itemsAt(cluster, name)).password).toBe("hunter2");
    },
  );

  test("into a variable with no file keeps the keys of others, to the end", async () => {
    await cluster.api("PUT", "/v1/var/guest", { Items: { theirs: "1" } });
    const app = delivering("guest");
    await app.apply();
    const { SecretID } = await app.only();
    await cluster.api("PUT", "/v1/var/guest", { Items: { theirs: "2", token: SecretID } });
    expect(await app.changes()).toEqual([]);

    app.write("token.hcl", token("guest", READER, deliver("guest", "moved"), deliver("guest-own")));
    await app.apply();
    expect(await itemsAt(cluster, "guest")).toEqual({ theirs: "2", moved: SecretID });
    app.write("token.hcl", token("guest", READER));
    await app.apply(PURGE);
    expect(await itemsAt(cluster, "guest")).toEqual({ theirs: "2" });
    expect(await itemsAt(cluster, "guest-own")).toBeUndefined();
    expect(await app.changes()).toEqual([]);
  });
});

test("list shows age, expiry and deliveries; only show prints the secret", async () => {
  const app = delivering("quiet", { ...READER, ttl: "2h" });
  expect((await app.must(["token", "list"])).stdout).toMatch(/quiet +missing .*quiet: token \(pending\)/);
  let seen = (await app.apply("--debug")).output;
  seen += (await app.must(["token", "rotate", "quiet", "--debug"])).output;
  await cluster.api("PUT", "/v1/var/quiet", { Items: { token: (await secretsOf(cluster, "quiet"))[0] } });
  for (const format of ["text", "json"]) seen += (await app.must(["plan", "--full", "--format", format])).output;
  seen += (await app.apply()).output;
  for (const command of [["status"], ["graph"], ["token", "list", "--format", "json"]])
    seen += (await app.run(command)).output;
  const listed = (await app.must(["token", "list"])).output;
  expect(listed).toMatch(/quiet +live, 1 retiring +[\d.ms]+ +in (2h|1h5\dm) +quiet: token\n/);

  let ledger = "";
  for (const path of await ledgerPaths(cluster, app.name)) {
    const { data, ...rest } = await itemsAt(cluster, path);
    ledger += JSON.stringify(rest) + (data ? Buffer.from(Bun.gunzipSync(Buffer.from(data, "base64"))) : "");
  }
  const [old, current] = await tokensNamed(cluster, "quiet");
  expect(ledger).toContain(current.AccessorID);
  for (const { SecretID } of [old, current]) expect(seen + listed + ledger).not.toContain(SecretID);
  expect((await app.must(["token", "show", "quiet"])).output).toBe(`${current.SecretID}\n`);
  expect((await app.run(["token", "show", "quite"])).stderr).toContain('Did you mean "quiet"');
});

describe("hlx running with", () => {
  const DEPLOY =
    'namespace "default" {\n  policy = "read"\n  variables {\n    path "*" {\n      capabilities = ["read", "write", "list", "destroy"]\n    }\n  }\n}\n';

  test("a managed token neither revokes nor weakens it", async () => {
    const app = project(cluster, { "token.hcl": token("admin", { type: "management", grace: "0s" }) });
    await app.apply();
    const [own = ""] = await secretsOf(cluster, "admin");
    const refuses = async (...command: string[]) => {
      const { code, output } = await app.run(command, as(own));
      expect([code, output]).toEqual([1, expect.stringContaining("will not remove or weaken")]);
      expect(await tokensNamed(cluster, "admin")).toMatchObject([{ SecretID: own, Type: "management" }]);
    };
    await refuses("destroy", "--yes");
    await refuses("token", "rotate", "admin", "--now");
    app.write("token.hcl", token("admin", READER));
    await refuses("apply", "--yes");

    app.write("token.hcl", token("admin", { type: "management", grace: "0s" }));
    await app.must(["token", "rotate", "admin"], as(own));
    expect((await app.must(["apply", "--yes"], as(own))).output).toContain("does not revoke that one");
    const [kept, next = ""] = await secretsOf(cluster, "admin");
    expect(kept).toBe(own);
    await app.must(["apply", "--yes"], as(next));
    expect(await secretsOf(cluster, "admin")).toEqual([next]);
  });

  test("a client token refuses to change the policy, role and token that it stands on", async () => {
    const files = {
      "own.policy.hcl": DEPLOY,
      "role.hcl": role("own", "own"),
      "token.hcl": token("own", { roles: ["own"] }),
    };
    const app = project(cluster, files);
    await app.apply();
    const [own = ""] = await secretsOf(cluster, "own");
    const edits = { "own.policy.hcl": READ, "role.hcl": role("own", "read"), "token.hcl": token("own", READER) };
    for (const [file, text] of Object.entries(edits)) app.write(file, text);
    for (const command of ["apply", "destroy"]) {
      const { code, output } = await app.run([command, "--yes"], as(own));
      expect(code).toBe(1);
      for (const kind of ["policy", "role", "token"])
        expect(output).toContain(`will not remove or weaken acl_${kind}/own`);
    }
    expect(await app.changes()).toEqual(["update acl_policy/own", "update acl_role/own", "update acl_token/own"]);
  });

  test("a client token reports ACL objects as not checked, and can still apply a variable that holds a token", async () => {
    const files = { "acl.hcl": policy("blind") + role("blind", "blind"), "v.nv.hcl": variable("blind", { a: "1" }) };
    const app = delivering("blind", { roles: ["blind"] }, files);
    await app.apply();
    const { SecretID } = await app.only();
    const weak = as(await cluster.tokenFor(DEPLOY));
    await putPolicy(cluster, "blind", NODE_READ);
    for (const flags of [[], ["--full"]]) {
      expect((await app.must(["plan", "--format", "json", ...flags], weak)).json()).toMatchObject({
        changes: [],
        unchanged: 1,
        unchecked: ["acl_policy/blind", "acl_role/blind", "acl_token/blind"],
      });
    }
    app.write("v.nv.hcl", variable("blind", { a: "2" }));
    expect((await app.must(["apply", "--yes"], weak)).output).toContain("3 not checked");
    expect(await itemsAt(cluster, "blind")).toEqual({ a: "2", token: SecretID });
    expect((await app.run(["token", "show", "blind"], weak)).stderr).toContain("only to a management token");
    expect(await app.run(["token", "rotate", "blind", "--now"], weak)).toMatchObject({ code: 1 });
  });
});
