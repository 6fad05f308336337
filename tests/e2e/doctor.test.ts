import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { IS_ROOT } from "../../scripts/needs-root.ts";
import { atLeast, until, useCluster } from "../support/cluster.ts";
import { consumerJob, monolithJob } from "../support/csi.ts";
import { folder } from "../support/folder.ts";
import { periodic, variable } from "../support/jobs.ts";
import type { Env } from "../support/process.ts";
import { project, runningAllocations } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";
import { asRoot } from "../support/root.ts";
import { makeKey, type Sshd, type SshKey, sshHome, startSshd } from "../support/sshd.ts";
import { tool } from "../support/tools.ts";

const cluster = useCluster({ tls: true, client: true, exec: IS_ROOT });

type Line = Record<"check" | "status" | "message" | "code" | "fix", string>;

async function doctor(app: ReturnType<typeof project>, env: Env = {}, args: string[] = []) {
  const result = await app.run(["doctor", "--format", "json", ...args], { env });
  const lines: Line[] = result.json().checks;
  const failures = lines.filter(({ status }) => status === "failed");
  expect(result.code).toBe(failures.length > 0 ? 1 : 0);
  for (const { fix } of failures) expect(fix).toBeTruthy();
  return {
    output: result.output,
    failures: failures.map(({ check, code }) => `${check}: ${code}`),
    of: (check: string) => lines.find((line) => line.check === check),
    all: (check: string) => lines.filter((line) => line.check === check),
  };
}

function volume(id: string, plugin: string, more = "") {
  return `type = "csi"\nid = "${id}"\nname = "${id}"\nplugin_id = "${plugin}"
    capability {\n access_mode = "multi-node-multi-writer"\n attachment_mode = "file-system"\n}\n${more}`;
}

test("a sound project passes, within 80 columns, and doctor only reads", async () => {
  const proxy = await startProxy(cluster);
  const app = project(proxy, { "a.nomad.hcl": periodic("sound") });
  await app.apply();
  proxy.reset();
  const { stdout } = await app.must(["doctor"]);
  for (const title of ["Folder", "Address", "Leader", "Token", "Rights", "Ledger", "Lock", "Drivers"])
    expect(stdout).toContain(`✓ ${title}`);
  // The clients of Nomad 1.7 have the drain bug.
  expect(stdout).toEndWith(atLeast("1.5.4") && !atLeast("1.8.1") ? "1 warning.\n" : "No problems found.\n");
  expect(stdout.split("\n").filter((line) => line.length > 80)).toEqual([]);
  expect([...new Set(proxy.requests.map(({ method }) => method))]).toEqual(["GET"]);

  proxy.fault = ({ path }) => (path === "/v1/status/leader" ? { status: 200, body: '""' } : undefined);
  expect((await doctor(app)).failures).toEqual(["leader: no-leader"]);
  await proxy.stop();
});

test.each<[string, () => Env]>([
  ["address: unreachable", () => ({ NOMAD_ADDR: `unix://${folder().dir}/absent.sock` })],
  ["address: bad-setting", () => ({ NOMAD_ADDR: "no-scheme" })],
  ["ssh: ssh-setting", () => ({ HLX_SSH: "not a host" })],
  ["tls: tls-name", () => ({ NOMAD_TLS_SERVER_NAME: "server.other.nomad" })],
  ["tls: tls-ca", () => ({ NOMAD_CACERT: undefined })],
  ["tls: tls-client", () => ({ NOMAD_CLIENT_CERT: undefined, NOMAD_CLIENT_KEY: undefined })],
  ["token: no-token", () => ({ NOMAD_TOKEN: undefined })],
  ["token: bad-token", () => ({ NOMAD_TOKEN: crypto.randomUUID() })],
])("%s is the one failure, and what rests on it is skipped", async (failure, env) => {
  const { failures, of } = await doctor(project(cluster), env());
  expect(failures).toEqual([failure]);
  expect(of("ledger")).toMatchObject({ status: "skipped", message: expect.stringMatching(/check failed/) });
});

test("rights are judged against the folder, and hlx's own policies satisfy it", async () => {
  const app = project(cluster, { "a.nomad.hcl": periodic("rights"), "a.nv.hcl": variable("rights", { a: "1" }) });
  const under = async (rules: string) => doctor(app, { NOMAD_TOKEN: await cluster.tokenFor(rules) });
  const policy = async (command: string) => (await app.must(["token", "policy", command])).stdout;
  const weak = await under('namespace "default" { policy = "read" }');
  expect(weak.of("rights")).toMatchObject({ status: "failed", message: expect.stringContaining("variables hlx/*") });
  expect(weak.of("clients")?.status).toBe("skipped");
  const planner = await under(await policy("plan"));
  expect(planner.of("rights")).toMatchObject({ status: "warning", message: expect.stringContaining("submit-job") });
  expect(planner.failures).toEqual([]);
  expect((await under(await policy("apply"))).of("rights")?.status).toBe("ok");
});

test("a token near its expiry is a warning", async () => {
  const { SecretID } = await cluster.api("POST", "/v1/acl/token", { Type: "management", ExpirationTTL: 600e9 });
  const { of, output } = await doctor(project(cluster), { NOMAD_TOKEN: SecretID });
  expect(of("token")?.code).toBe("token-expiring");
  expect(output).not.toContain(SecretID);
});

test("a broken file, a missing key, a damaged ledger, a lock and a missing driver are all told at once", async () => {
  const app = project(cluster, { "a.nomad.hcl": periodic("many"), "variables/db.yaml": "password: hunter2\n" });
  const env = { SOPS_AGE_KEY_FILE: join(folder().dir, "keys.txt") };
  await app.must(["secret", "keygen"], { env });
  await app.must(["secret", "encrypt", "variables/db.yaml"], { env });
  await app.must(["apply", "--yes"], { env });
  expect((await doctor(app, env)).of("keys")).toMatchObject({ status: "ok", message: expect.stringMatching(/1 file/) });
  await cluster.api("PUT", `/v1/var/hlx/${app.name}/shard/0`, { Items: { data: "junk" } });
  await cluster.api("PUT", `/v1/var/hlx/${app.name}/lock`, { Items: { who: "ada@elsewhere" } });
  app.write("broken.nomad.hcl", 'job "broken" {');
  app.write("a.nomad.hcl", periodic("many").replace("raw_exec", "qemu"));
  const { failures, of } = await doctor(app);
  expect(failures).toEqual([
    "folder: folder-errors",
    "keys: no-key",
    "ledger: ledger-damaged",
    "drivers: driver-missing",
  ]);
  expect(of("lock")?.message).toContain("Held by ada@elsewhere");

  app.write("hlx.hcl", "name = ");
  const unread = await doctor(app);
  expect(unread.failures).toEqual(["folder: folder-errors"]);
  expect([unread.of("token")?.status, unread.of("ledger")?.status]).toEqual(["ok", "skipped"]);
});

describe("--nodes", () => {
  let key: SshKey;
  let gate: Sshd;
  let inner: Sshd;
  let node: Sshd;
  const nas = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
  beforeAll(async () => {
    key = await makeKey();
    [gate, inner, node] = [
      await startSshd({ keys: [key] }),
      await startSshd({ keys: [key] }),
      await startSshd({ keys: [key] }),
    ];
    node.install(
      "getent",
      'printf "%s\\n" "$2" >>"$HOME/asked"; [ "$2" = nas.lab ] && echo "127.0.0.1 STREAM nas.lab"',
    );
    node.install("timeout", 'shift; exec "$@"');
    node.install("bash", `exec ${await tool("bash")} "$@"`);
    node.install("mount.nfs", "exit 1");
    node.install("pgrep", "exit 0");
  });
  afterAll(() => {
    for (const each of [gate, inner, node, nas]) each.stop();
  });
  const home = (known = [gate, inner, node]) =>
    sshHome(known, key, { ".ssh/config": `Host client\n HostName 127.0.0.1\n Port ${node.port}` }).env;
  const share = (id: string, server: string, port = nas.port) =>
    volume(
      id,
      "nfs",
      `context { server = ${JSON.stringify(server)} }\nmount_options { mount_flags = ["vers=3", "port=${port}"] }`,
    );
  const nfs = async (files: Record<string, string>, args: string[], env = home()) =>
    (await doctor(project(cluster, files), env, args)).all("nfs");

  test("a client is reached directly, after a hop, in the last hop's place, or as the last hop", async () => {
    const files = { "a.hcl": share("a", "nas.lab") };
    expect(await nfs(files, [])).toMatchObject([{ status: "skipped" }]);
    expect(node.connections).toBe(0);
    for (const hops of ["none", gate.hop, `${gate.hop},${inner.hop}`, `${gate.hop},${node.hop}`]) {
      node.connections = 0;
      expect(await nfs(files, ["--nodes", "--ssh", hops])).toMatchObject([{ status: "ok" }]);
      expect(node.connections).toBe(1);
    }
    expect(await nfs(files, ["--nodes"], home([gate]))).toMatchObject([{ code: "ssh-host-key-unknown" }]);
    expect(await nfs(files, ["--node-user", "no-such-user"])).toMatchObject([{ code: "ssh-auth" }]);
  });

  test("the system's ssh reaches a client in the same ways, and is used for a client that alone needs it", async () => {
    const files = { "a.hcl": share("a", "nas.lab") };
    const system = ["--nodes", "--ssh-client", "system"];
    for (const hops of ["none", gate.hop, `${gate.hop},${inner.hop}`, `${gate.hop},${node.hop}`])
      expect(await nfs(files, [...system, "--ssh", hops])).toMatchObject([{ status: "ok" }]);
    expect(await nfs(files, system, home([gate]))).toMatchObject([{ code: "ssh-host-key-unknown" }]);

    const config = `Host client\n HostName 127.0.0.1\n Port ${node.port}\n RevokedHostKeys ${node.hostKeys[0]?.path}.pub`;
    const { env } = sshHome([gate, node], key, { ".ssh/config": config });
    expect(await nfs(files, ["--nodes", "--ssh", gate.hop], env)).toMatchObject([{ code: "ssh-host-key-revoked" }]);
  });

  test("each fault is found, and a value from a spec is only ever text", async () => {
    node.uninstall("mount.nfs");
    node.install("pgrep", "exit 1");
    const gone = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
    const { port } = gone;
    gone.stop(true);
    const odd = `it's"; : >ran; $(: >$HOME/ran) \`: >$HOME/ran\` '; : >$HOME/ran; '`;
    const lines = await nfs({ "a.hcl": share("a", odd), "b.hcl": share("b", "nas.lab", port) }, ["--nodes"]);
    const helper = existsSync("/sbin/mount.nfs") || existsSync("/usr/sbin/mount.nfs") ? [] : ["nfs-helper"];
    expect(lines.map(({ code }) => code)).toEqual([...helper, "nfs-statd", "nfs-name", "nfs-port"]);
    expect(lines.at(-1)?.message).toStartWith('On client: the server "nas.lab" of csi_volume/default/b');
    expect((await Bun.file(join(node.dir, "asked")).text()).split("\n")).toContain(odd);
    expect(existsSync(join(node.dir, "ran"))).toBe(false);
  });
});

asRoot(test, "a plugin's health is shown by node, and a claim that outlives it is stuck", async () => {
  const app = project(cluster, {
    "plugin.nomad.hcl": monolithJob({ root: folder().dir }),
    "data.hcl": volume("data", "dirs"),
    "consumer.nomad.hcl": consumerJob({ volume: "data" }),
  });
  expect((await doctor(app)).of("plugins")).toMatchObject({ status: "warning", code: "plugin-missing" });
  await app.apply();
  const healthy = await doctor(app);
  expect(healthy.failures).toEqual([]);
  expect(healthy.of("plugins")?.message).toContain("controller on client; node plugin on client");
  for (const job of ["dirs-monolith", "consumer"]) {
    await cluster.api("DELETE", `/v1/job/${job}`);
    const isOver = async () =>
      (await runningAllocations(cluster, job)).length === 0 ||
      // Without its plugin, the client may take long to finish with the allocation.
      (await cluster.get(`/v1/job/${job}/allocations`))[0].TaskStates.app?.State === "dead";
    await until(isOver, `${job} to stop`);
  }
  await until(async () => !(await cluster.get("/v1/plugin/csi/dirs"))?.NodesHealthy, "the plugin to be missed");
  const broken = await doctor(app);
  expect(broken.of("plugins")?.status).not.toBe("ok");
  expect(broken.failures).toContain("claims: claim-stuck");
});
