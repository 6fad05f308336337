import { Slots } from "../core/concurrency.ts";
import { codeOf, HlxError } from "../core/error.ts";
import type { NodeStub } from "../nomad/api/nodes.ts";
import { sshAccess } from "../nomad/connect.ts";
import { Chain } from "../nomad/ssh/chain.ts";
import { withChosenClient } from "../nomad/ssh/client-choice.ts";
import type { Identities } from "../nomad/ssh/identities.ts";
import { reasonOf } from "../nomad/ssh/login.ts";
import { type Destination, type Hop, labelOf, parseDestination } from "../nomad/ssh/route.ts";
import { SystemLink } from "../nomad/ssh/system/link.ts";
import type { SystemSsh } from "../nomad/ssh/system/program.ts";
import { runScriptWithSsh } from "../nomad/ssh/system/script.ts";
import type { DoctorContext } from "./context.ts";
import { tunnelOf } from "./ssh.ts";

/** Runs a script with `sh` on a client, and gives what it printed. */
export type NodeShell = (node: NodeStub, script: string) => Promise<string>;

const SCRIPT_MS = 60_000;
const MAX_OUTPUT = 1 << 20;

export async function openNodeShell(context: DoctorContext): Promise<NodeShell> {
  const tunnel = await tunnelOf(context);
  const access = tunnel?.access ?? (await sshAccess(context.env, context.flags, context.config ?? {}));
  const { router, keys } = access;
  const { nodeUser } = context.flags;
  const user = nodeUser === undefined ? undefined : parseDestination(`${nodeUser}@node`, "--node-user").user;

  function destinationOf({ Name, Address }: NodeStub): Destination {
    const hasSshAlias = /^\w[\w.-]*$/.test(Name) && router.isAlias(Name);
    const ip = Address.includes(":") ? `[${Address}]` : Address;
    const host = hasSshAlias ? Name : ip;
    return { ...parseDestination(host, `the address of ${Name}`), user };
  }

  // Questions from several runs of ssh at once would garble each other.
  const terminal = new Slots(1);
  function throughSsh(ssh: SystemSsh, destinations: Destination[], script: string): Promise<string> {
    const route = { destinations, hops: router.route(destinations) };
    const run = (): Promise<string> => runScriptWithSsh(ssh, route, script, { ms: SCRIPT_MS, characters: MAX_OUTPUT });
    return ssh.isInteractive ? terminal.hold(run) : run();
  }

  function directly(destination: Destination, script: string): Promise<string> {
    const hops = router.route([destination]);
    return withChosenClient(access, hops, {
      async builtin() {
        const chain = await Chain.open(hops, keys);
        return runScript(chain, script).finally(() => chain.closeAll());
      },
      system: (ssh) => throughSsh(ssh, [destination], script),
    });
  }

  return async (node, script) => {
    const destination = destinationOf(node);
    const last = tunnel?.hops.at(-1);
    if (!tunnel || !last) return directly(destination, script);
    const link = await tunnel.link();
    const hop = router.hop(destination, last.user);
    const isLastHost = (hop.host === last.host && hop.port === last.port) || last.alias === node.Name;
    const isLast = isLastHost && (user ?? last.user) === last.user;

    const system = (ssh: SystemSsh): Promise<string> => {
      const hops = tunnel.destinations;
      if (isLast) return throughSsh(ssh, hops, script);
      const from = (before: Destination[]): Promise<string> =>
        throughSsh(ssh, [...before, { ...destination, user: hop.user }], script);
      return hops.length > 1 ? besideOrBehind(from, hops.slice(0, -1), hops) : from(hops);
    };
    if (link instanceof SystemLink) return system(link.ssh);
    if (isLast) return runScript(link.chain, script);
    return withChosenClient(access, [hop], { builtin: () => runNear(link.chain, hop, keys, script), system });
  };
}

/** After a bastion the last hop is usually a node itself, and its siblings are reached as it is. */
function besideOrBehind<Way, T>(from: (way: Way) => Promise<T>, beforeLast: Way, last: Way): Promise<T> {
  return from(beforeLast).catch((error: unknown) =>
    codeOf(error) === "ssh-unreachable" ? from(last) : Promise.reject(error),
  );
}

async function runNear(last: Chain, hop: Hop, keys: Identities, script: string): Promise<string> {
  const from = (before: Chain): Promise<Chain> => Chain.reach(hop, `SSH host ${labelOf(hop)}`, keys, before);
  const chain = await (last.before ? besideOrBehind(from, last.before, last) : from(last));
  return runScript(chain, script).finally(() => chain.close());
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
