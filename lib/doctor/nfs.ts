import { isIP } from "node:net";
import type { Code } from "../core/codes/index.ts";
import { mapLimited } from "../core/concurrency.ts";
import { HlxError } from "../core/error.ts";
import { count, listOf } from "../core/words.ts";
import { type NfsMount, nfsOf } from "../kinds/csi-volume/nfs.ts";
import type { CsiSpec } from "../kinds/csi-volume/spec.ts";
import { objectsOf } from "../kinds/shared/common.ts";
import { type Check, failed, failureOf, type Outcome, ok, skipped, warning } from "./check.ts";
import { namesOf, nodesOf } from "./clients.ts";
import { nfsScript, readAnswers } from "./nfs-script.ts";
import { openNodeShell } from "./node-shell.ts";
import { token } from "./token.ts";

interface Mount extends NfsMount {
  address: string;
  encrypted: boolean;
}

/** By default sshd turns away more than 10 logins at once. */
const AT_ONCE = 6;

export const nfs: Check = {
  id: "nfs",
  title: "NFS",
  after: token,
  async run(context) {
    const mounts = objectsOf<CsiSpec>("csi_volume", await context.objects()).flatMap(({ address, spec }) => {
      const mount = nfsOf(spec.volume);
      return mount ? { ...mount, address, encrypted: spec.encrypted } : [];
    });
    if (mounts.length === 0) return context.flags.nodes ? skipped("the folder has no NFS volume.") : [];
    if (!context.flags.nodes) return skipped("add --nodes to check each client over SSH.");
    const nodes = (await nodesOf(context)).filter(({ Status }) => Status === "ready");
    if (nodes.length === 0) return skipped("no client is ready.");

    const servers = [...Map.groupBy(mounts, ({ server, port }) => `${port} ${server}`).values()];
    const script = nfsScript(servers.flatMap((alike) => alike.slice(0, 1)));
    const shell = await openNodeShell(context);
    const found = await mapLimited(nodes, AT_ONCE, async (node) => {
      const outcomes = await shell(node, script).then(
        (output) => outcomesOf(output, servers),
        (error: unknown) => (error instanceof HlxError ? [failureOf(error)] : Promise.reject(error)),
      );
      return outcomes.map((outcome) => ({ node, outcome }));
    });
    // Clients with the same answer share a line.
    return [...Map.groupBy(found.flat(), ({ outcome }) => outcome.message).values()].flatMap((alike) =>
      alike.slice(0, 1).map(({ outcome }) => ({
        ...outcome,
        message: `On ${namesOf(alike.map(({ node }) => node))}: ${outcome.message}`,
      })),
    );
  },
};

/** Reads what the script printed on one client. `servers` has the mounts of each NFS server, in the script's order. */
function outcomesOf(output: string, servers: Mount[][]): Outcome[] {
  const answer = readAnswers(output);
  if (answer("done") !== "yes")
    return [failed("ssh-exec", "the checks did not run.", "Use --node-user with a user who has a shell there.")];
  const problems: Outcome[] = [];
  const expect = (question: string, code: Code, fault: string, fix: string, claim: string, tool: string): void => {
    if (answer(question) === "no") problems.push(failed(code, fault, fix));
    if (answer(question) === "unknown")
      problems.push(warning("nfs-unchecked", `cannot tell whether ${claim}.`, `Install ${tool} there.`));
  };
  const addresses = (mounts: Mount[]): string =>
    listOf(
      mounts.map(({ address }) => address),
      3,
    );

  if (answer("helper") === "no")
    problems.push(failed("nfs-helper", "mount.nfs is missing.", "Install nfs-common (Debian) or nfs-utils."));
  const locking = servers.flat().filter(({ needsStatd }) => needsStatd);
  if (locking.length > 0) {
    const fault = `rpc.statd is not running, and NFSv3 locking needs it for ${addresses(locking)}.`;
    const fix = 'Run `systemctl enable --now rpc-statd`, or add "nolock" to mount_flags.';
    expect("statd", "nfs-statd", fault, fix, "rpc.statd runs", "pgrep");
  }
  for (const [index, mounts] of servers.entries()) {
    const { server = "", port } = mounts[0] ?? {};
    const name = `the server${mounts.every(({ encrypted }) => encrypted) ? "" : ` "${server}"`} of ${addresses(mounts)}`;
    if (!isIP(server)) {
      const fix = "Use its IP address, or add the name to DNS or /etc/hosts there.";
      expect(`name${index}`, "nfs-name", `${name} does not resolve.`, fix, `${name} resolves`, "getent");
    }
    if (answer(`name${index}`) === "no") continue;
    const fix = "Check that NFS runs on the server, and any firewall on the way.";
    expect(
      `port${index}`,
      "nfs-port",
      `${name} does not answer on port ${port}.`,
      fix,
      `${name} answers`,
      "bash or nc",
    );
  }
  return problems.length > 0 ? problems : [ok(`all is ready for ${count(servers.flat().length, "NFS volume")}.`)];
}
