import { afterAll, beforeAll, beforeEach, describe, expect, test } from "bun:test";
import { chmodSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { until, useCluster } from "../support/cluster.ts";
import { folder } from "../support/folder.ts";
import { HLX_BIN, inTerminal } from "../support/hlx.ts";
import { periodic } from "../support/jobs.ts";
import { type Env, run, start } from "../support/process.ts";
import { project } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";
import { certify, makeKey, SSH_USER, type Sshd, type SshKey, sshHome, startSshd } from "../support/sshd.ts";
import { tool } from "../support/tools.ts";

const cluster = useCluster({ tls: true });
const SYSTEM = ["--ssh-client", "system"];
const BUILTIN = ["--ssh-client", "builtin"];
let key: SshKey;
let locked: SshKey;
let authority: SshKey;
let bastion: Sshd;
let node: Sshd;
let hops: string;
let proxy: Awaited<ReturnType<typeof startProxy>>;

beforeAll(async () => {
  [key, locked, authority] = [await makeKey(), await makeKey({ passphrase: "open sesame" }), await makeKey()];
  // OpenSSH's own choice of key exchange is several times slower.
  const config = `TrustedUserCAKeys ${authority.path}.pub\nKexAlgorithms curve25519-sha256`;
  node = await startSshd({ keys: [key, locked], config });
  // So Nomad can be reached only from the second hop.
  bastion = await startSshd({ keys: [key], config: `${config}\nPermitOpen 127.0.0.1:${node.port}` });
  hops = `${bastion.hop},${node.hop}`;
  proxy = await startProxy(cluster);
});
beforeEach(() => {
  proxy.reset();
  for (const sshd of [bastion, node]) Object.assign(sshd, { connections: 0, refusing: false });
});
afterAll(async () => {
  for (const sshd of [bastion, node]) sshd.stop();
  await proxy.stop();
});

const home = (config = "", files: Record<string, string> = {}) =>
  sshHome([bastion, node], key, { ".ssh/config": config, ...files }).env;
const keyless = (config = "") => sshHome([bastion, node], undefined, { ".ssh/config": config }).env;
const withoutSsh = () => ({ PATH: folder().dir });
const offers = (sshd: Sshd) => sshd.log().match(/(Accepted|Failed|Postponed) publickey/g)?.length ?? 0;

/** A host that only its ProxyCommand reaches: its own port is one that the command passes over. */
const proxied = () => `Host inner
  HostName 127.0.0.1
  Port ${bastion.port}
  HostKeyAlias [127.0.0.1]:${node.port}
  ProxyCommand ${process.execPath} ${join(import.meta.dir, "../support/proxy-command.ts")} ${node.port} %r\n`;

/** Plans an empty folder, and gives the code and words of its failure, if any, and the client that was used last. */
async function attempt(args: string[], env: Env, files: Record<string, string> = {}) {
  const result = await project(cluster, files).run(["plan", "--format", "json", "--debug", ...args], { env });
  const [finding] = result.json().findings;
  expect(result.code).toBe(finding ? 1 : 0);
  const client = result.stderr.includes("debug: ssh using ") ? "system" : "builtin";
  return { code: finding?.code ?? "ok", client, said: `${finding?.message} ${finding?.hint}`, output: result.output };
}

describe("the choice of client", () => {
  test("a plain setup needs no ssh, and does not use one that is there", async () => {
    const env = home("ForwardAgent yes\nControlMaster auto\nConnectTimeout 9\nHost other\n  ProxyCommand false");
    expect(await attempt(["--ssh", hops], env)).toMatchObject({ code: "ok", client: "builtin" });
    expect((await attempt(["--ssh", hops], { ...env, ...withoutSsh() })).code).toBe("ok");
    expect((await attempt(["--ssh", hops, ...SYSTEM], { ...env, ...withoutSsh() })).code).toBe("ssh-program");
  });

  test("a ProxyCommand is left to ssh, and doctor says so", async () => {
    const env = home(proxied());
    expect(await attempt(["--ssh", "inner"], env)).toMatchObject({ code: "ok", client: "system" });
    expect([bastion.connections, node.connections]).toEqual([0, 1]);
    const { checks } = (await project(cluster).run(["doctor", "--format", "json", "--ssh", "inner"], { env })).json();
    expect(JSON.stringify(checks)).toMatch(/Logged in to inner with the system's ssh\. [^"]*ProxyCommand at/);
    const alone = await attempt(["--ssh", "inner"], { ...env, ...withoutSsh() });
    expect(alone).toMatchObject({ code: "ssh-config", said: expect.stringContaining("Put it on PATH") });
  });

  test("a ProxyCommand that fails is quoted, and gets neither hlx's secrets nor the folder", async () => {
    const env = home(`ProxyCommand sh -c 'echo "log in first, in $PWD, with [$NOMAD_TOKEN] [$TEAM]" >&2'`);
    const { code, said } = await attempt(["--ssh", node.hop], { ...env, TEAM: "ops" });
    expect(code).toBe("ssh-unreachable");
    expect(said).toContain(`log in first, in ${env.HOME}, with [] [ops]`);
  });

  test("a user certificate logs in to both hops, once the built-in client has failed", async () => {
    const certified = await makeKey();
    const args = ["--ssh", hops, "--ssh-key", certified.path];
    const refused = await attempt(args, keyless());
    expect(refused.code).toBe("ssh-auth");
    expect(refused.said).toMatch(/hlx offered .*\n.*system's ssh cannot log in.*\n.*Permission denied/);
    await certify(certified, authority, SSH_USER);
    expect(await attempt(args, keyless())).toMatchObject({ code: "ok", client: "system" });
    expect((await attempt([...args, ...BUILTIN], keyless())).code).toBe("ssh-auth");
  });

  test("so does one that only the agent holds", async () => {
    const certified = await makeKey();
    await certify(certified, authority, SSH_USER);
    const env = { ...keyless(), SSH_AUTH_SOCK: join(folder().dir, "agent") };
    const agent = start([await tool("ssh-agent"), "-D", "-a", env.SSH_AUTH_SOCK]);
    try {
      await agent.waitFor(/Agent pid/);
      await run([await tool("ssh-add"), certified.path], { env });
      expect(await attempt(["--ssh", hops], env)).toMatchObject({ code: "ok", client: "system" });
    } finally {
      agent.kill();
    }
  });

  test("a host certificate, a PKCS#8 key and a cipher that the built-in client lacks all work", async () => {
    const [hostKey, pkcs8] = [await makeKey(), await makeKey({ type: "ecdsa", format: "PKCS8" })];
    const certificate = await certify(hostKey, authority, "127.0.0.1", ["-h"]);
    const signed = await startSshd({
      keys: [key, pkcs8],
      config: `HostKey ${hostKey.path}\nHostCertificate ${certificate}`,
    });
    const modern = await startSshd({ keys: [key], config: "Ciphers chacha20-poly1305@openssh.com" });
    const known = (lines: string) => home("", { ".ssh/known_hosts": lines });
    const results = await Promise.all([
      attempt(["--ssh", signed.hop], known(`@cert-authority * ${authority.public}`)),
      attempt(["--ssh", signed.hop, "--ssh-key", pkcs8.path], known(`[127.0.0.1]:${signed.port} ${hostKey.public}`)),
      attempt(["--ssh", modern.hop], known(modern.knownHosts)),
    ]);
    for (const sshd of [signed, modern]) sshd.stop();
    expect(results).toMatchObject(Array(3).fill({ code: "ok", client: "system" }));
  });

  test.each([
    ["Match final", "Match final host 127.0.0.1"],
    ["Match exec", "Match exec true"],
    ["CanonicalizeHostname", "CanonicalizeHostname yes\nHost 127.0.0.1"],
    ["ConnectTimeout 1m", "ConnectTimeout 1m"],
  ])("%s means what it does to OpenSSH", async (_what, lines) => {
    const env = keyless(`Host inner\nHostName 127.0.0.1\nPort ${node.port}\n${lines}\nIdentityFile ${key.path}`);
    expect(await attempt(["--ssh", "inner"], env)).toMatchObject({ code: "ok", client: "system" });
    expect(node.connections).toBe(1);
  });

  test("a ProxyJump to an alias that is no valid hop is left to ssh", async () => {
    const inner = `Host inner\nPort ${node.port}\nProxyJump gate+eu`;
    const env = home(`HostName 127.0.0.1\n${inner}\nHost gate+eu\nPort ${bastion.port}`);
    expect(await attempt(["--ssh", "inner"], env)).toMatchObject({ code: "ok", client: "system" });
    expect((await attempt(["--ssh", "inner", ...BUILTIN], env)).code).toBe("ssh-config");
    expect([bastion.connections, node.connections]).toEqual([1, 1]);
  });

  test("None in any case, and a space after a backslash, mean what they do to OpenSSH", async () => {
    const files = { ".ssh/known_hosts": "", "my hosts": node.knownHosts };
    const env = home("HostName 127.0.0.1\nProxyJump None\nUserKnownHostsFile ~/my\\ hosts", files);
    expect(await attempt(["--ssh", node.hop], env)).toMatchObject({ code: "ok", client: "builtin" });
  });
});

describe("host keys", () => {
  const revoking = (sshd: Sshd) => home(`RevokedHostKeys ${sshd.hostKeys[0]?.path}.pub`);

  test("RevokedHostKeys is obeyed on either hop, and never passed over", async () => {
    for (const sshd of [bastion, node]) {
      const before = offers(sshd);
      expect((await attempt(["--ssh", hops], revoking(sshd))).code).toBe("ssh-host-key-revoked");
      expect(offers(sshd)).toBe(before);
    }
    bastion.connections = 0;
    expect((await attempt(["--ssh", hops, ...BUILTIN], revoking(node))).said).toContain("RevokedHostKeys at");
    expect((await attempt(["--ssh", hops], { ...revoking(node), ...withoutSsh() })).code).toBe("ssh-config");
    expect(bastion.connections).toBe(0);
    expect((await attempt(["--ssh", node.hop], revoking(bastion))).code).toBe("ok");
  });

  test("RevokedHostKeys is not passed over in a file that a Match exec includes", async () => {
    const including = (lines: string) => home("Match exec true\nInclude more", { ".ssh/more": lines });
    const args = ["--ssh", node.hop, ...BUILTIN];
    const refused = await attempt(args, including(`RevokedHostKeys ${node.hostKeys[0]?.path}.pub`));
    expect([refused.code, node.connections]).toEqual(["ssh-config", 0]);
    expect((await attempt(args, including("User nobody\nProxyCommand false"))).code).toBe("ok");
  });

  test("where ssh keeps no host keys, the advice is not to connect once with it", async () => {
    for (const client of [BUILTIN, SYSTEM]) {
      const { said } = await attempt(["--ssh", node.hop, ...client], home("UserKnownHostsFile /dev/null"));
      expect(said).toMatch(/keeps no .*--ssh-known-hosts/);
      expect((await attempt(["--ssh", node.hop, ...client], sshHome([], key).env)).said).toContain("once with ssh");
    }
  });

  test.each([
    ["unknown", () => ""],
    ["changed", () => `[127.0.0.1]:${bastion.port} ${key.public}`],
    ["revoked", () => `${bastion.knownHosts}@revoked * ${bastion.hostKeys[0]?.public}`],
  ])("one that is %s is final for either client, whatever the configuration allows", async (what, lines) => {
    const known = node.knownHosts + lines();
    const env = home("StrictHostKeyChecking no", { ".ssh/known_hosts": known });
    const before = offers(bastion);
    expect(await attempt(["--ssh", hops], env)).toMatchObject({ code: `ssh-host-key-${what}`, client: "builtin" });
    expect((await attempt(["--ssh", hops, ...SYSTEM], env)).code).toBe(`ssh-host-key-${what}`);
    expect([bastion.connections, offers(bastion)]).toEqual([2, before]);
    expect(readFileSync(join(env.HOME, ".ssh/known_hosts"), "utf8")).toBe(known);
  });

  test("--ssh-known-hosts takes the place of the user's file on every hop", async () => {
    const { dir } = folder({ "100% known": bastion.knownHosts + node.knownHosts, last: node.knownHosts });
    const given = (name: string) => ["--ssh", hops, ...SYSTEM, "--ssh-known-hosts", join(dir, name)];
    expect((await attempt(given("100% known"), sshHome([], key).env)).code).toBe("ok");
    expect((await attempt(given("last"), home())).code).toBe("ssh-host-key-unknown");
  });

  test("both clients take a line without a port, unless there is one with it", async () => {
    const right = `127.0.0.1 ${node.hostKeys[0]?.public}\n`;
    const verdicts = {
      ok: right,
      "ssh-host-key-unknown": `127.0.0.1 ${key.public}`,
      "ssh-host-key-changed": `${right}[127.0.0.1]:${node.port} ${key.public}`,
    };
    for (const [code, lines] of Object.entries(verdicts)) {
      const env = home("", { ".ssh/known_hosts": lines });
      const both = await Promise.all([BUILTIN, SYSTEM].map((client) => attempt(["--ssh", node.hop, ...client], env)));
      expect(both).toMatchObject([{ code }, { code }]);
    }
  });
});

describe("what hlx.hcl says", () => {
  test("never becomes an option or shell text", async () => {
    const mark = join(folder().dir, "ran");
    const env = home(proxied().replace("Host inner", "Host *"));
    const naming = (...names: string[]) => ({ "hlx.hcl": `ssh {\n hops = ${JSON.stringify(names)}\n}` });
    const hosts = [`-oProxyCommand=touch ${mark}`, "-V", "-V@inner", `inner;touch ${mark}`, "`id`", "a$HOME@inner"];
    for (const host of hosts) expect((await attempt(SYSTEM, env, naming(host, "inner"))).code).toBe("ssh-setting");
    const addressed = { "hlx.hcl": `address = "unix:///run/$\${HOME}"\n${naming("inner")["hlx.hcl"]}` };
    expect((await attempt([], { ...env, NOMAD_ADDR: undefined }, addressed)).code).toBe("ssh-setting");
    expect([existsSync(mark), node.connections]).toEqual([false, 0]);
    expect((await attempt([], env, naming(`${SSH_USER}@inner`))).code).toBe("ok");
  });

  test("names a key with its certificate, by a path that ssh neither parses nor shows", async () => {
    const certified = await makeKey();
    const certificate = await certify(certified, authority, SSH_USER);
    const name = 'private "%h"\nProxyCommand false';
    const keys = folder({ [name]: readFileSync(certified.path), [`${name}-cert.pub`]: readFileSync(certificate) });
    const path = JSON.stringify(join(keys.dir, name));
    const files = { "hlx.hcl": `ssh {\n hops = ["${node.hop}"]\n key = ${path}\n}` };
    const open = await attempt([], keyless(), files);
    expect(open.said).toContain("bad permissions");
    expect(open.output).not.toContain(keys.dir);
    chmodSync(join(keys.dir, name), 0o600);
    expect((await attempt([], keyless(), files)).code).toBe("ok");
  });
});

describe("a tunnel through ssh", () => {
  test("carries an apply over one connection to each hop, and is rebuilt when it is cut", async () => {
    proxy.fault = ({ method, path }) => {
      if (method === "GET" || !/^\/v1\/(jobs|job\/[^/]+)$/.test(path)) return undefined;
      proxy.fault = undefined;
      return { after: () => bastion.drop() };
    };
    const app = project(proxy, { "a.nomad.hcl": periodic("cut") });
    await app.must(["apply", "--yes", "--ssh", hops, ...SYSTEM], { env: home() });
    expect([bastion.connections, node.connections]).toEqual([2, 2]);
    expect((await cluster.get("/v1/job/cut")).Version).toBe(0);
  });

  test("says when the hop will not forward, and reaches a unix socket", async () => {
    const { code, said } = await attempt(["--ssh", bastion.hop, ...SYSTEM], home("LogLevel QUIET"));
    expect([code, said]).toEqual(["ssh-forward", expect.stringContaining("AllowTcpForwarding")]);
    const socket = await startProxy(cluster, { unix: true });
    expect((await attempt(["--ssh", hops, ...SYSTEM], { ...home(), ...socket.env })).code).toBe("ok");
    await socket.stop();
  });

  test("asks for a passphrase on the terminal, and serves hlx exec through Ctrl-C", async () => {
    const script = `trap '"$0" plan; exit' INT; echo started; while :; do sleep 0.1; done`;
    const args = ["exec", "--ssh", node.hop, ...SYSTEM, "--ssh-key", locked.path, "--", "sh", "-c", script, HLX_BIN];
    const terminal = inTerminal(args, { cluster, env: keyless() });
    await terminal.waitFor(/Enter passphrase/);
    terminal.type("open sesame\r");
    await terminal.waitFor(/started/);
    terminal.type("\x03");
    expect((await terminal.done).output).toContain("No changes");
    expect(node.connections).toBe(1);
  });
});

describe("the end of hlx is the end of ssh", () => {
  /** Settings with which ssh would otherwise stay behind. */
  const LINGERING = "ControlMaster auto\nControlPersist 60\nControlPath /tmp/hlx-test-%C\nForkAfterAuthentication yes";
  const mentioning = async (text: string) =>
    (await run([await tool("ps"), "-A", "-ww", "-o", "args="])).stdout.split("\n").filter((row) => row.includes(text));

  /** Keeps the terminal open after hlx has ended, since to hang it up would end ssh anyway. */
  function underShell(args: string[]) {
    const script = `trap : INT; sh -c 'echo "pid $$."; exec "$@"' sh "$@"; echo hlx has ended; read -r _`;
    return ["exec", "--", "sh", "-c", script, "sh", HLX_BIN, ...args];
  }

  async function expectNothingLeft(dir: string) {
    await until(async () => (await mentioning(dir)).length === 0, "the processes to end", 10_000);
    await until(() => bastion.open() + node.open() === 0, "the connections to close", 10_000);
    expect(readdirSync(dir)).toEqual([]);
  }

  async function expectBothHopsInUse(dir: string) {
    await until(() => proxy.requests.length > 0, "a request");
    expect((await mentioning(dir)).filter((row) => /^\S*ssh /.test(row))).toHaveLength(2);
  }

  test.each(["SIGTERM", "SIGKILL"] as const)("after %s", async (signal) => {
    const { dir } = folder();
    proxy.fault = () => "stall";
    const plan = project(proxy).spawn(["plan", "--ssh", hops, ...SYSTEM], { env: { ...home(LINGERING), TMPDIR: dir } });
    await expectBothHopsInUse(dir);
    plan.kill(signal);
    await expectNothingLeft(dir);
  });

  test("after SIGKILL on a terminal that stays open", async () => {
    const { dir } = folder();
    proxy.fault = () => "stall";
    const args = underShell(["plan", "--ssh", hops, ...SYSTEM]);
    const terminal = inTerminal(args, { cluster: proxy, env: { ...home(LINGERING), TMPDIR: dir } });
    await expectBothHopsInUse(dir);
    const [, pid] = await terminal.waitFor(/pid (\d+)\./);
    process.kill(Number(pid), "SIGKILL");
    await expectNothingLeft(dir);
    terminal.type("\r");
    await terminal.done;
  });

  test("after SIGKILL while a ProxyCommand hangs", async () => {
    const { dir } = folder();
    const env = { ...home(`ProxyCommand sh -c 'sleep 60; : hanging in ${dir}'`), TMPDIR: dir };
    const plan = project(cluster).spawn(["plan", "--ssh", node.hop], { env });
    await until(async () => (await mentioning(`hanging in ${dir}`)).length > 0, "the command to start");
    plan.kill("SIGKILL");
    await expectNothingLeft(dir);
  });

  test.each(["plan", "apply"])("after Ctrl-C, while the ProxyCommand of %s waits for a person", async (command) => {
    const { dir } = folder();
    const env = { ...home(`ProxyCommand sh -c 'echo follow this link >&2; sleep 60; : ${dir}'`), TMPDIR: dir };
    const terminal = inTerminal(underShell([command, "--ssh", node.hop]), { cluster, env });
    await terminal.waitFor(/follow this link/);
    terminal.type("\x03");
    await terminal.waitFor(/hlx has ended/, 10_000);
    await expectNothingLeft(dir);
    terminal.type("\r");
    await terminal.done;
  });

  test("after a run that succeeds or fails", async () => {
    const { dir } = folder();
    for (const hop of [hops, bastion.hop])
      await attempt(["--ssh", hop, ...SYSTEM], { ...home(LINGERING), TMPDIR: dir });
    await expectNothingLeft(dir);
  });
});
