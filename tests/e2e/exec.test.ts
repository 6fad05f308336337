import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { useCluster } from "../support/cluster.ts";
import { HLX_BIN, inTerminal } from "../support/hlx.ts";
import { service } from "../support/jobs.ts";
import { type Env, run } from "../support/process.ts";
import { project, runningAllocations } from "../support/project.ts";
import { asRoot } from "../support/root.ts";
import { makeKey, type Sshd, type SshKey, sshHome, startSshd } from "../support/sshd.ts";

const cluster = useCluster({ client: true, tls: true });
const shell = (script: string) => ["--", "sh", "-c", script];

test("the command gets the chosen env's settings, and the environment beats them", async () => {
  const prod = `address = "${cluster.address}"\nregion = "global"\nnamespace = "apps"`;
  const app = project(cluster, { "in/hlx.hcl": `env "prod" {\n${prod}\n}\n` });
  const show = ["exec", "in", "--env", "prod", ...shell('echo "$NOMAD_ADDR $NOMAD_REGION $NOMAD_NAMESPACE $OTHER"')];
  const shown = async (env: Env) => (await app.must(show, { env: { NOMAD_ADDR: undefined, ...env } })).stdout;
  expect(await shown({ OTHER: "kept" })).toBe(`${cluster.address} global apps kept\n`);
  expect(await shown({ NOMAD_NAMESPACE: "*" })).toBe(`${cluster.address} global * \n`);

  const asked = await app.must(["exec", "in", "--env", "prod", "--", cluster.binary, "node", "status", "-json"], {
    env: { NOMAD_ADDR: undefined },
  });
  expect(asked.json()).toHaveLength(1);
});

test("the command does not start if NOMAD_ADDR leads to another env's cluster", async () => {
  const envs = `env "prod" {\naddress = "unix:///nowhere"\n}\nenv "test" {\naddress = "${cluster.address}"\n}\n`;
  const result = await project(cluster, { "hlx.hcl": envs }).run(["exec", "--env", "prod", ...shell("echo ran")]);
  expect(result).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining('env "test"') });
});

test("arguments, streams and the exit code pass through untouched, although the folder is broken", async () => {
  const app = project(cluster, { "broken.nomad.hcl": "job {" });
  const script = 'cat; printf "[%s]" "$@"; echo complaint >&2; exit 42';
  const result = await app.run(["exec", ...shell(script), "sh", "--help", "--", "a b", "--env"], { stdin: "in " });
  expect(result).toMatchObject({ code: 42, stdout: "in [--help][--][a b][--env]", stderr: "complaint\n" });
});

test.each([
  [["--", "no-such-program"], 127, 'There is no program "no-such-program"'],
  [["--", "./notes.txt"], 126, "cannot be run"],
  [["nomad", "status"], 1, "then --, then the command"],
  [["a", "b", "--", "true"], 1, "one folder at most"],
  [["--"], 1, "then the command"],
])("exec %p exits with %d", async (args, code, words) => {
  const result = await project(cluster, { "notes.txt": "text" }).run(["exec", ...args]);
  expect([result.code, result.stderr]).toEqual([code, expect.stringContaining(words)]);
});

test.each(["INT", "TERM", "HUP", "QUIT", "USR1"] as const)("SIG%s reaches the command, which decides", async (name) => {
  const script = `trap 'echo caught; exit 7' ${name}; echo ready; while :; do sleep 0.1; done`;
  const running = project(cluster).spawn(["exec", ...shell(script)]);
  await running.waitFor(/ready/);
  running.kill(`SIG${name}`);
  expect(await running.done).toMatchObject({ code: 7, stdout: "ready\ncaught\n" });
});

test("a command that a signal ends gives 128 and the signal's number", async () => {
  expect((await project(cluster).run(["exec", ...shell("kill -KILL $$")])).code).toBe(137);
});

test("on a terminal the command has the terminal, and gets one Ctrl-C for each", async () => {
  const script =
    "trap 'echo caught' INT; test -t 0 && echo ready; for i in 1 2 3 4 5 6 7 8; do sleep 0.2; done; exit 5";
  const terminal = inTerminal(["exec", ...shell(script)], { cluster });
  await terminal.waitFor(/ready/);
  terminal.type("\x03");
  const { code, output } = await terminal.done;
  expect([code, output.match(/caught/g)]).toEqual([5, ["caught"]]);
});

describe("through a bastion to a Nomad with mTLS", () => {
  let key: SshKey;
  let bastion: Sshd;
  let app: ReturnType<typeof project>;
  let home: Env;
  const exec = (command: string[], env: Env = {}) => app.run(["exec", ...command], { env: { ...home, ...env } });
  const nomad = (...args: string[]) => ["--", cluster.binary, ...args];

  beforeAll(async () => {
    key = await makeKey();
    bastion = await startSshd({ keys: [key] });
    home = sshHome([bastion], key).env;
    app = project(cluster, {
      "hlx.hcl": `ssh {\nhops = ["${bastion.hop}"]\n}\n`,
      "talker.nomad.hcl": service("talker", { script: "seq 1 100000; exec sleep 3600" }),
    });
    await app.apply("--ssh", "none");
  }, 60_000);
  afterAll(() => bastion.stop());

  test("nomad reads a task's log and runs a command in it, over one SSH connection each", async () => {
    const [allocation] = await runningAllocations(cluster, "talker");
    const logs = await exec(nomad("alloc", "logs", allocation));
    expect([logs.code, logs.stdout.trim().split("\n").length]).toEqual([0, 100_000]);
    expect((await exec(nomad("alloc", "exec", "-i=false", allocation, "/bin/sh", "-c", "exit 9"))).code).toBe(9);
    expect(bastion.connections).toBe(2);
  });

  test("the certificate is checked against Nomad's own name, and not the tunnel's", async () => {
    const status = nomad("node", "status");
    const named = await exec(shell("echo $NOMAD_TLS_SERVER_NAME"), { NOMAD_ADDR: "https://nomad.invalid:4646" });
    expect(named.stdout).toBe("nomad.invalid\n");
    expect((await exec(status, { NOMAD_ADDR: cluster.address.replace("127.0.0.1", "localhost") })).code).toBe(0);
    expect((await exec(status, { NOMAD_TLS_SERVER_NAME: "server.global.nomad" })).code).toBe(0);
    expect((await exec(status, { NOMAD_TLS_SERVER_NAME: "server.other.nomad" })).stderr).toContain("certificate");
  });

  test("hlx itself can be the command", async () => {
    const before = bastion.connections;
    expect((await exec(["--", HLX_BIN, "plan"])).stdout).toContain("No changes");
    expect(bastion.connections).toBe(before + 1);
  });

  test("a refused login is explained before the command starts, and a refused forward after it has failed", async () => {
    const stranger = await exec(shell("echo ran"), sshHome([bastion], await makeKey()).env);
    expect([stranger.code, stranger.stdout]).toEqual([1, ""]);

    const closed = await startSshd({ keys: [key], config: "AllowTcpForwarding no" });
    const result = await exec(["--ssh", closed.hop, ...nomad("node", "status")], sshHome([closed], key).env);
    closed.stop();
    expect([result.code, result.stderr]).toEqual([1, expect.stringContaining("AllowTcpForwarding")]);
  });

  // Only Linux tells whose the other end of a connection is.
  const onLinux = test.if(existsSync("/proc/net/tcp"));
  asRoot(onLinux, "the tunnel's port serves no other user, and closes with the command", async () => {
    const running = app.spawn(["exec", ...shell("echo $NOMAD_ADDR; exec sleep 60")], { env: home });
    const [, port] = await running.waitFor(/127\.0\.0\.1:(\d+)\n/);
    // Nomad answers plain HTTP on its TLS port with a complaint, which shows that the request arrived.
    const knock = [
      "bash",
      "-c",
      `exec 3<>/dev/tcp/127.0.0.1/${port}; printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3`,
    ];
    expect((await run(knock)).stdout).toContain("HTTP");
    expect((await run(["setpriv", "--reuid=65534", ...knock], { cwd: "/" })).stdout).toBe("");
    running.kill();
    expect((await running.done).code).toBe(143);
    expect((await run(knock)).stderr).toContain("refused");
  });
});
