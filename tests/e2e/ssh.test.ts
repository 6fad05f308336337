import { afterAll, beforeAll, beforeEach, describe, expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync, readlinkSync, statSync } from "node:fs";
import { join } from "node:path";
import { until, useCluster } from "../support/cluster.ts";
import { folder } from "../support/folder.ts";
import { inTerminal } from "../support/hlx.ts";
import { periodic, variable } from "../support/jobs.ts";
import { type Env, run, start } from "../support/process.ts";
import { project } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";
import { makeKey, SSH_USER, type Sshd, type SshKey, sshHome, startSshd } from "../support/sshd.ts";
import { tool } from "../support/tools.ts";

const cluster = useCluster({ tls: true });
let key: SshKey;
let locked: SshKey;
let stranger: SshKey;
let others: SshKey[];
let bastion: Sshd;
let node: Sshd;
let hops: string;
let proxy: Awaited<ReturnType<typeof startProxy>>;

beforeAll(async () => {
  [key, locked, stranger] = [await makeKey(), await makeKey({ passphrase: "open sesame" }), await makeKey()];
  others = await Promise.all([{ type: "rsa" }, { type: "rsa", format: "PEM" }, { type: "ecdsa" }].map(makeKey));
  const keys = [key, locked, ...others];
  node = await startSshd({ keys, hostKeyTypes: ["ed25519", "ecdsa", "rsa"] });
  // So Nomad can be reached only from the second hop.
  bastion = await startSshd({ keys, config: `PermitOpen 127.0.0.1:${node.port}` });
  hops = `${bastion.hop},${node.hop}`;
  proxy = await startProxy(cluster);
});
beforeEach(() => {
  proxy.reset();
  for (const sshd of [bastion, node]) Object.assign(sshd, { connections: 0, delayMs: 0, refusing: false });
});
afterAll(async () => {
  for (const sshd of [bastion, node]) sshd.stop();
  await proxy.stop();
});

const home = (files: Record<string, string> = {}) => sshHome([bastion, node], key, files).env;
const BUILTIN = ["--ssh-client", "builtin"];
const logins = (sshd: Sshd) => sshd.log().match(/(Accepted|Failed|Postponed) publickey/g)?.length ?? 0;

/** Plans an empty folder, and gives the code and words of its failure, if any. */
async function attempt(args: string[], env: Env, files: Record<string, string> = {}) {
  const result = await project(cluster, files).run(["plan", "--format", "json", ...args], { env });
  const [finding] = result.json().findings;
  expect(result.code).toBe(finding ? 1 : 0);
  return { code: finding?.code ?? "ok", said: `${finding?.message} ${finding?.hint}`, output: result.output };
}

describe("through two hops to a Nomad with mTLS", () => {
  test("an apply, its lock included, takes one connection to each hop", async () => {
    const app = project(cluster, { "a.nomad.hcl": periodic("far"), "a.nv.hcl": variable("far", { a: "1" }) });
    await app.must(["apply", "--yes", "--ssh", hops], { env: home() });
    expect((await cluster.get("/v1/var/far")).Items).toEqual({ a: "1" });
    expect([bastion.connections, node.connections]).toEqual([1, 1]);
    expect(await app.changes()).toEqual([]);
  });

  test("the certificate must be for the name in NOMAD_ADDR or NOMAD_TLS_SERVER_NAME", async () => {
    const through = async (env: Env) => (await attempt(["--ssh", hops], { ...home(), ...env })).code;
    expect(await through({ NOMAD_TLS_SERVER_NAME: "server.global.nomad" })).toBe("ok");
    expect(await through({ NOMAD_TLS_SERVER_NAME: "server.other.nomad" })).toBe("tls-name");
    // It leads to the same listener, under a name that the certificate lacks.
    const alias = cluster.address.replace("127.0.0.1", "[::ffff:127.0.0.1]");
    expect(await through({ NOMAD_ADDR: alias })).toBe("tls-name");
    expect(await through({ NOMAD_ADDR: alias, NOMAD_TLS_SERVER_NAME: "localhost" })).toBe("ok");
    expect(await through({ NOMAD_CACERT: undefined })).toBe("tls-ca");
  });

  test("a unix:// address is a socket on the last hop", async () => {
    const socket = await startProxy(cluster, { unix: true });
    const closed = await startSshd({ keys: [key], config: "AllowStreamLocalForwarding no" });
    const env = { ...sshHome([bastion, node, closed], key).env, ...socket.env };
    expect((await attempt(["--ssh", closed.hop], env)).code).toBe("ssh-forward");
    expect(socket.requests).toEqual([]);
    expect((await attempt(["--ssh", hops], env)).code).toBe("ok");
    closed.stop();
    await socket.stop();
  });

  test("a flag beats HLX_SSH, which beats hlx.hcl, and none turns SSH off", async () => {
    const files = { "hlx.hcl": `ssh {\n hops = ["${bastion.hop}", "${node.hop}"]\n}` };
    const used = async (args: string[], env: Env) => {
      bastion.connections = node.connections = 0;
      expect((await attempt(args, { ...home(), ...env }, files)).code).toBe("ok");
      return [bastion.connections, node.connections];
    };
    expect(await used([], {})).toEqual([1, 1]);
    expect(await used([], { HLX_SSH: node.hop })).toEqual([0, 1]);
    expect(await used([], { HLX_SSH: "none" })).toEqual([0, 0]);
    expect(await used(["--ssh", "none"], { HLX_SSH: node.hop })).toEqual([0, 0]);
  });

  test("a quiet plan is at most 15 round trips deep once connected", async () => {
    const names = Array.from({ length: 40 }, (_, index) => `deep-${index}`);
    const files = names.flatMap((name) => [
      [`${name}.nomad.hcl`, periodic(name)],
      [`${name}.nv.hcl`, variable(`nomad/jobs/${name}`, { a: "1" })],
    ]);
    const app = project(cluster, Object.fromEntries(files));
    await app.apply();
    const plan = app.spawn(["plan", "--ssh", hops, "--debug", "--detailed-exitcode"], { env: home() });
    // Long enough that the work between round trips, on a busy machine, counts for little.
    bastion.delayMs = 200;
    await plan.waitFor(/ssh .* connected/);
    const connected = performance.now();
    expect((await plan.done).code).toBe(0);
    const depth = (performance.now() - connected) / bastion.delayMs;
    expect(depth).toBeGreaterThan(2);
    expect(depth).toBeLessThanOrEqual(15);
  });

  test("a failure names its hop", async () => {
    const second = await attempt(["--ssh", `${bastion.hop},${bastion.hop}`], home());
    expect(second.said).toContain(`SSH hop 2 of 2, ${bastion.hop}: forwarding is not allowed`);
    const last = await attempt(["--ssh", bastion.hop], home());
    expect(last.code).toBe("ssh-forward");
    expect(last.said).toContain(`${bastion.hop} cannot connect to Nomad at ${cluster.address}`);
    bastion.refusing = true;
    const first = await attempt(["--ssh", hops], home());
    expect(first.code).toBe("ssh-unreachable");
    expect(first.said).toContain(`SSH hop 1 of 2, ${bastion.hop}`);
  });

  test("a host that says nothing is given up on after ConnectTimeout", async () => {
    bastion.delayMs = 10_000;
    const { said } = await attempt(["--ssh", hops], home({ ".ssh/config": "ConnectTimeout 1" }));
    expect(said).toContain(`${bastion.hop}: no answer in 1s`);
  });
});

describe("host keys", () => {
  const knowing = (lines: string) => home({ ".ssh/known_hosts": bastion.knownHosts + lines });

  test.each([
    ["unknown", () => ""],
    ["changed", () => `[127.0.0.1]:${node.port} ${stranger.public}`],
    ["revoked", () => `${node.knownHosts}@revoked * ${node.hostKeys[0]?.public}`],
  ])("one that is %s is refused with its fingerprint, once, before any key is offered", async (what, lines) => {
    const before = logins(node);
    const env = { ...knowing(lines()), ...proxy.env };
    const { code, said } = await attempt(["--ssh", hops], env);
    expect(code).toBe(`ssh-host-key-${what}`);
    expect(said).toContain("hop 2 of 2");
    expect(said).toContain(`${node.hostKeys[0]?.fingerprint}`);
    expect([node.connections, logins(node), proxy.requests.length]).toEqual([1, before, 0]);
  });

  test("the line that the refusal suggests is one that works", async () => {
    const { said } = await attempt(["--ssh", hops], knowing(""));
    expect((await attempt(["--ssh", hops], knowing(said.split("\n").at(-1) ?? ""))).code).toBe("ok");
  });

  test.each([1, 2])("a host is asked for the type of key that known_hosts has (%d)", async (index) => {
    const env = knowing(`[127.0.0.1]:${node.port} ${node.hostKeys[index]?.public}`);
    expect((await attempt(["--ssh", hops], env)).code).toBe("ok");
  });

  test("hashed entries count, and --ssh-known-hosts takes the place of the user's file", async () => {
    const { dir, read } = folder({ hashed: bastion.knownHosts + node.knownHosts, empty: "" });
    await run([await tool("ssh-keygen"), "-H", "-f", join(dir, "hashed")]);
    expect(read("hashed")).not.toContain("127.0.0.1");
    const given = (name: string) => ["--ssh", hops, "--ssh-known-hosts", join(dir, name)];
    expect((await attempt(given("hashed"), sshHome([], key).env)).code).toBe("ok");
    expect((await attempt(given("empty"), home())).code).toBe("ssh-host-key-unknown");
  });
});

describe("logging in", () => {
  const keyless = (files: Record<string, string> = {}) => sshHome([bastion, node], undefined, files).env;

  test("RSA and ECDSA keys work, after a key that is refused", async () => {
    for (const { path } of others) {
      const args = ["--ssh", node.hop, "--ssh-key", stranger.path, "--ssh-key", path];
      expect((await attempt(args, keyless())).code).toBe("ok");
    }
  });

  test("with the built-in client a refused key is final, and the error says what was offered", async () => {
    const { code, said } = await attempt(["--ssh", hops, "--ssh-key", stranger.path, ...BUILTIN], keyless());
    expect(code).toBe("ssh-auth");
    expect(said).toContain(`hop 1 of 2, ${bastion.hop}. hlx offered ${stranger.path}.`);
    expect(bastion.connections).toBe(1);
  });

  test("the agent's keys work, unless IdentitiesOnly leaves them out", async () => {
    const agentEnv = { SSH_AUTH_SOCK: join(folder().dir, "agent") };
    const agent = start([await tool("ssh-agent"), "-D", "-a", agentEnv.SSH_AUTH_SOCK]);
    try {
      await agent.waitFor(/Agent pid/);
      for (const { path } of [key, ...others]) {
        await run([await tool("ssh-add"), "-D"], { env: agentEnv });
        await run([await tool("ssh-add"), path], { env: agentEnv });
        expect((await attempt(["--ssh", node.hop], { ...keyless(), ...agentEnv })).code).toBe("ok");
      }
      const only = (path: string) => ({
        ...keyless({ ".ssh/config": `IdentitiesOnly yes\nIdentityFile ${path}` }),
        ...agentEnv,
      });
      expect((await attempt(["--ssh", node.hop], only(stranger.path))).code).toBe("ssh-auth");
      expect((await attempt(["--ssh", node.hop], only(`${others.at(-1)?.path}.pub`))).code).toBe("ok");
    } finally {
      agent.kill();
    }
  });

  test("a passphrase is asked for unseen, once for both hops, and only for a key that the host accepts", async () => {
    const unused = await makeKey({ passphrase: "never asked" });
    const args = ["plan", "--ssh", hops, "--ssh-key", unused.path, "--ssh-key", locked.path];
    const terminal = inTerminal(args, { cluster, env: keyless() });
    await terminal.waitFor(/Passphrase for /);
    terminal.type("wrong guess\r");
    await terminal.waitFor(/That is not it\. Passphrase for /);
    terminal.type("open sesame\r");
    const { code, output } = await terminal.done;
    expect(code).toBe(0);
    expect(output.match(/Passphrase for \S+/g)).toEqual(Array(2).fill(`Passphrase for ${locked.path}:`));
    expect(output).not.toMatch(/sesame|guess/);
  });

  test("without a terminal, an encrypted key fails with the way out", async () => {
    const { said } = await attempt(["--ssh", hops, "--ssh-key", locked.path], keyless());
    expect(said).toContain(`no terminal to ask for the passphrase of ${locked.path}; load it into ssh-agent`);
  });

  test("the key of hlx.hcl is used, and neither its path nor its content is ever shown", async () => {
    const naming = (path: string) => ({ "hlx.hcl": `ssh {\n hops = ["${node.hop}"]\n key = "${path}"\n}` });
    const env = keyless({ deploy: readFileSync(key.path, "utf8"), "private-notes": "hunter2" });
    expect((await attempt([], env, naming("~/deploy"))).code).toBe("ok");
    const pipe = join(folder().dir, "private-pipe");
    await run(["mkfifo", pipe]);
    const answers = new Set<string>();
    for (const path of ["~/private-notes", "~/private-absent", pipe]) {
      const { said, output } = await attempt(["--debug"], env, naming(path));
      expect(output).not.toMatch(/hunter2|private-/);
      answers.add(said);
    }
    expect(answers.size).toBe(1);
    expect([...answers][0]).toContain("hlx cannot use the key that hlx.hcl names");
  });
});

describe("~/.ssh/config", () => {
  test("aliases, ProxyJump, Include, IdentityFile, HostKeyAlias and tokens work together", async () => {
    const { env } = sshHome([], undefined, {
      ".ssh/config": `Include conf.d/*\nHost *\n  HostName 127.0.0.1\n  User ${SSH_USER}\n  IdentityFile ~/keys/%n`,
      ".ssh/conf.d/lab": `UserKnownHostsFile %d/hosts/%k
        Host gate\n  Port ${bastion.port}
        Host inner\n  Port=${node.port}\n  ProxyJump gate\n  HostKeyAlias inner.lab`,
      "keys/gate": readFileSync(key.path, "utf8"),
      "keys/inner": readFileSync(others[0]?.path ?? "", "utf8"),
      "hosts/gate": bastion.knownHosts,
      "hosts/inner.lab": `*.lab ${node.hostKeys[0]?.public}`,
    });
    expect((await attempt(["--ssh", "inner"], env)).code).toBe("ok");
    expect([bastion.connections, node.connections]).toEqual([1, 1]);
  });

  test("the built-in client runs no command in it, and a failure says which one was passed over", async () => {
    const args = ["--ssh", node.hop, ...BUILTIN];
    const mark = join(folder().dir, "ran");
    const proxied = await attempt(args, home({ ".ssh/config": `\nProxyCommand touch ${mark}` }));
    expect(proxied.said).toMatch(/needs the ProxyCommand at \S+config:2, and hlx never runs/);
    const config = `PermitLocalCommand yes\nLocalCommand touch ${mark}\nMatch exec "touch ${mark}"\n  IdentityFile ${key.path}`;
    const skipped = await attempt(args, sshHome([node], undefined, { ".ssh/config": config }).env);
    expect(skipped.said).toMatch(/never runs `Match exec`, so it skipped the block at \S+config:3/);
    expect((await attempt(args, home({ ".ssh/config": config }))).code).toBe("ok");
    expect(existsSync(mark)).toBe(false);
  });
});

describe("a tunnel that breaks", () => {
  const isRegister = ({ method, path }: { method: string; path: string }) =>
    method !== "GET" && /^\/v1\/(jobs|job\/[^/]+)$/.test(path);

  test.each([
    ["first", () => bastion],
    ["last", () => node],
  ])("cut at its %s hop as a job is registered, is rebuilt, and the job lands once", async (which, hop) => {
    proxy.fault = (request) => {
      if (!isRegister(request)) return undefined;
      proxy.fault = undefined;
      return { after: () => hop().drop() };
    };
    const app = project(proxy, { "a.nomad.hcl": periodic(`cut-${which}`) });
    const { stderr } = await app.must(["apply", "--yes", "--ssh", hops, "--debug"], { env: home() });
    expect(stderr).toContain(`${hop().hop} broke`);
    expect([bastion.connections, node.connections]).toEqual([2, 2]);
    expect((await cluster.get(`/v1/job/cut-${which}`)).Version).toBe(0);
    expect(await app.changes()).toEqual([]);
  });

  test("silently, is noticed by keepalives long before a request times out", async () => {
    proxy.fault = () => {
      proxy.fault = undefined;
      return { after: () => bastion.freeze() };
    };
    const env = { ...home({ ".ssh/config": "ServerAliveInterval 1" }), HLX_REQUEST_TIMEOUT: "10m" };
    const { stderr } = await project(proxy).must(["plan", "--ssh", hops, "--debug"], { env });
    expect(stderr).toContain("keepalive timeout");
  });

  test("is tried again while its host is away", async () => {
    proxy.fault = (request) => {
      if (!isRegister(request)) return undefined;
      proxy.fault = undefined;
      node.refusing = true;
      return { before: () => node.drop() };
    };
    const app = project(proxy, { "a.nomad.hcl": periodic("away") });
    const apply = app.spawn(["apply", "--yes", "--ssh", hops], { env: home() });
    await until(() => bastion.connections >= 3, "two tries at reconnecting");
    node.refusing = false;
    expect(await apply.done).toMatchObject({ code: 0 });
  });
});

describe("on this machine", () => {
  /** The TCP ports that a process listens on. */
  function listening(pid: number) {
    const target = (fd: string) => {
      try {
        return readlinkSync(`/proc/${pid}/fd/${fd}`);
      } catch {
        return "closed since";
      }
    };
    const own = readdirSync(`/proc/${pid}/fd`).map(target);
    const tables = ["tcp", "tcp6"].map((name) => `/proc/${pid}/net/${name}`).filter((path) => existsSync(path));
    const rows = tables.flatMap((path) => readFileSync(path, "utf8").split("\n"));
    return rows
      .map((row) => row.trim().split(/\s+/))
      .filter((row) => row[3] === "0A" && own.includes(`socket:[${row[9]}]`));
  }

  test.each(["SIGINT", "SIGTERM", "SIGKILL"] as const)("the way in is private, and %s removes it", async (signal) => {
    const { dir } = folder();
    proxy.fault = () => "stall";
    const plan = project(proxy).spawn(["plan", "--ssh", node.hop], { env: { ...home(), TMPDIR: dir } });
    await until(() => proxy.requests.length > 0, "a request");
    expect(readdirSync(dir).map((name) => statSync(join(dir, name)).mode & 0o777)).toEqual([0o700]);
    if (process.platform === "linux") {
      expect(listening(process.pid)).not.toEqual([]);
      expect(listening(plan.pid)).toEqual([]);
    }
    plan.kill(signal);
    await plan.done;
    await until(() => readdirSync(dir).length === 0, "the folder to go", 10_000);
  });

  test("nothing is left after a run that succeeds or fails", async () => {
    const { dir } = folder();
    for (const hop of [node.hop, bastion.hop]) {
      await attempt(["--ssh", hop], { ...home(), TMPDIR: dir });
      expect(readdirSync(dir)).toEqual([]);
    }
  });
});
