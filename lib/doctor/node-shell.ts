import { codeOf, HlxError } from "../core/error.ts";
import type { NodeStub } from "../nomad/api/nodes.ts";
import { sshAccess } from "../nomad/connect.ts";
import { Chain } from "../nomad/ssh/chain.ts";
import { reasonOf } from "../nomad/ssh/login.ts";
import { type Destination, labelOf, parseDestination } from "../nomad/ssh/route.ts";
import type { DoctorContext } from "./context.ts";
import { tunnelOf } from "./ssh.ts";

/** Runs a script with `sh` on a client, and gives what it printed. */
export type NodeShell = (node: NodeStub, script: string) => Promise<string>;

const SCRIPT_MS = 60_000;
const MAX_OUTPUT = 1 << 20;

export async function openNodeShell(context: DoctorContext): Promise<NodeShell> {
  const tunnel = await tunnelOf(context);
  const { router, keys } = tunnel?.access ?? (await sshAccess(context.env, context.flags, context.config ?? {}));
  const { nodeUser } = context.flags;
  const user = nodeUser === undefined ? undefined : parseDestination(`${nodeUser}@node`, "--node-user").user;

  function destinationOf({ Name, Address }: NodeStub): Destination {
    const hasSshAlias = /^\w[\w.-]*$/.test(Name) && router.isAlias(Name);
    const ip = Address.includes(":") ? `[${Address}]` : Address;
    const host = hasSshAlias ? Name : ip;
    return { ...parseDestination(host, `the address of ${Name}`), user };
  }

  return async (node, script) => {
    const destination = destinationOf(node);
    if (!tunnel) {
      const direct = await Chain.open(router.route([destination]), keys);
      return runScript(direct, script).finally(() => direct.closeAll());
    }
    const last = await tunnel.chain();
    const hop = router.hop(destination, last.hop.user);
    const isLast = (hop.host === last.hop.host && hop.port === last.hop.port) || last.hop.alias === node.Name;
    if (isLast && (user ?? last.hop.user) === last.hop.user) return runScript(last, script);
    const from = (before: Chain | undefined): Promise<Chain> =>
      Chain.reach(hop, `SSH host ${labelOf(hop)}`, keys, before);
    // After a bastion the last hop is usually a node itself, and its siblings are reached as it is.
    const chain = await from(last.before ?? last).catch((error: unknown) =>
      last.before && codeOf(error) === "ssh-unreachable" ? from(last) : Promise.reject(error),
    );
    return runScript(chain, script).finally(() => chain.close());
  };
}

/** The script goes over stdin, so the login shell, which may be of any kind, parses none of it. */
function runScript(chain: Chain, script: string): Promise<string> {
  const { promise, resolve, reject } = Promise.withResolvers<string>();
  const fail = (why: string): void =>
    reject(
      new HlxError("ssh-exec", `${chain.name} did not run the checks: ${why}.`, {
        hint: "Use --node-user with a user who has a shell there.",
      }),
    );
  const timer = setTimeout(() => fail("they took too long"), SCRIPT_MS);
  const unwatch = chain.onLost(reject);
  chain.exec("/bin/sh").then(
    (channel) => {
      let output = "";
      channel.on("data", (bytes: Buffer) => {
        if (output.length < MAX_OUTPUT) output += bytes;
      });
      channel.on("end", () => resolve(output));
      channel.stderr.resume();
      channel.end(script);
    },
    (error: unknown) => fail(reasonOf(error)),
  );
  return promise.finally(() => {
    clearTimeout(timer);
    unwatch();
  });
}
