import { homedir, hostname, userInfo } from "node:os";
import { join } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { sshFailure } from "./failure.ts";
import { type HostSettings, isNone, settingsFor, withHome } from "./user-config.ts";

/** `[user@]host[:port]`, as it was written. */
export interface Destination {
  user?: string;
  host: string;
  port?: number;
}

/** One SSH host, with ssh_config applied. */
export interface Hop {
  /** The name it was asked for by. */
  alias: string;
  user: string;
  host: string;
  port: number;
  /** What known_hosts lists it as. */
  knownAs: string;
  knownHostsFiles: string[];
  identityFiles: string[];
  identitiesOnly: boolean;
  agent?: string;
  connectTimeoutMs: number;
  keepaliveMs: number;
  keepaliveCount: number;
  /** What ssh would do here and the built-in client does not. */
  notes: string[];
  /** The same, where the built-in client must not connect without it. */
  blockers: string[];
}

// Names can come from a branch or from the cluster, and `%h` and `%r` put them into paths: so no slashes.
// The system's ssh gets them as arguments and puts them into shell commands: so no leading dash and no shell syntax.
const DESTINATION = /^(?:ssh:\/\/)?(?:(\w[\w.@+$-]*)@)?(?:(\w[\w.-]*)|\[([\da-f:.]+)\])(?::(\d{1,5}))?$/i;
const MAX_HOPS = 10;

export function parseDestination(text: string, source: string): Destination {
  const destination = destinationOf(text);
  if (destination) return destination;
  throw sshFailure(
    "ssh-setting",
    `${JSON.stringify(text)}, in ${source}, is not an SSH host.`,
    "Write each hop as [user@]host[:port], with an IPv6 address in brackets.",
  );
}

function destinationOf(text: string): Destination | undefined {
  const [, user, name, address, port] = DESTINATION.exec(text.trim()) ?? [];
  const host = name ?? address;
  if (!host || /^\.+$/.test(host) || (port !== undefined && !isPort(Number(port)))) return undefined;
  return { user, host, port: port === undefined ? undefined : Number(port) };
}

function isPort(port: number): boolean {
  return Number.isInteger(port) && port > 0 && port < 65_536;
}

/** Turns what people write into hops, the way ssh does. */
export class Router {
  readonly home: string;
  readonly #localUser: string;
  readonly #files: string[];

  constructor(
    private readonly env: Environment,
    /** Takes the place of every other known_hosts file. */
    private readonly knownHosts?: string,
    systemConfig = "/etc/ssh/ssh_config",
  ) {
    this.home = env.HOME || homedir();
    this.#localUser = env.USER || env.LOGNAME || (process.getuid?.() === 0 ? "root" : userInfo().username);
    this.#files = [join(this.home, ".ssh/config"), systemConfig];
  }

  /** As with `ssh -J`, only the first host's own ProxyJump counts: the way to each later one is already given. */
  route(destinations: Destination[]): Hop[] {
    const [first] = destinations;
    if (!first) return [];
    if (destinations.length > MAX_HOPS) {
      // This is never left to ssh, which would start one process after another without end.
      const hint = `If ProxyJump sends ${first.host} through itself, give that host \`ProxyJump none\`.`;
      throw sshFailure("ssh-config", `The way through ${first.host} has more than ${MAX_HOPS} hops.`, hint);
    }
    const settings = this.#settings(first);
    const command = settings.first.get("proxycommand");
    if (command && !isNone(command.words[0])) {
      const blocker = `Reaching ${first.host} needs the ProxyCommand at ${command.place}, and hlx never runs one itself.`;
      return this.#leftToSsh(destinations, blocker);
    }
    const jump = settings.first.get("proxyjump");
    if (!jump || isNone(jump.words[0])) return destinations.map((each) => this.hop(each));
    const jumps = this.#expand(jump.words.join(""), first, this.hop(first)).split(",").map(destinationOf);
    if (jumps.every((each) => each !== undefined)) return this.route([...jumps, ...destinations]);
    // The user's own file may name hosts and users more freely than a hop may.
    return this.#leftToSsh(destinations, `The built-in client cannot read the ProxyJump at ${jump.place}.`);
  }

  /** Hops that the built-in client will not connect to. */
  #leftToSsh(destinations: Destination[], blocker: string): Hop[] {
    return destinations
      .map((each) => this.hop(each))
      .map((hop, index) => (index === 0 ? { ...hop, blockers: [blocker, ...hop.blockers] } : hop));
  }

  /** Whether ssh_config gives this name an address. */
  isAlias(host: string): boolean {
    return this.#settings({ host }).first.has("hostname");
  }

  hop(destination: Destination, fallbackUser: string = this.#localUser): Hop {
    const { first, identityFiles, notes, blockers } = this.#settings(destination);
    const word = (keyword: string): string | undefined => first.get(keyword)?.words[0];
    const number = (keyword: string): number | undefined => Number(word(keyword)) || undefined;
    const host = (word("hostname")?.replaceAll("%h", destination.host) ?? destination.host).toLowerCase();
    const port = destination.port ?? Number(word("port") ?? 22);
    if (!isPort(port)) {
      throw sshFailure("ssh-config", `The Port at ${first.get("port")?.place} is not a port.`, "Write 1 to 65535.");
    }
    const user = destination.user ?? word("user") ?? fallbackUser;
    const keyAlias = word("hostkeyalias");
    const paths = (words: string[]): string[] =>
      words
        .filter((each) => !isNone(each))
        .map((each) => withHome(this.#expand(each, destination, { host, port, user }, keyAlias), this.home));
    const known = [
      ...(first.get("userknownhostsfile")?.words ?? ["~/.ssh/known_hosts", "~/.ssh/known_hosts2"]),
      ...(first.get("globalknownhostsfile")?.words ?? ["/etc/ssh/ssh_known_hosts"]),
    ];
    const agent = word("identityagent") ?? "SSH_AUTH_SOCK";
    const agentVariable = agent === "SSH_AUTH_SOCK" ? agent : /^\$(\w+)$/.exec(agent)?.[1];
    return {
      alias: destination.host,
      user,
      host,
      port,
      knownAs: keyAlias?.toLowerCase() ?? (port === 22 ? host : `[${host}]:${port}`),
      knownHostsFiles: this.knownHosts ? [withHome(this.knownHosts, this.home)] : paths(known),
      identityFiles: paths(identityFiles),
      identitiesOnly: /^(yes|true)$/i.test(word("identitiesonly") ?? ""),
      agent: (agentVariable ? this.env[agentVariable] : paths([agent])[0]) || undefined,
      connectTimeoutMs: (number("connecttimeout") ?? 15) * 1000,
      // A dead link is noticed within 20 s, which is before a request times out.
      keepaliveMs: (number("serveraliveinterval") ?? 5) * 1000,
      keepaliveCount: number("serveralivecountmax") ?? 3,
      notes,
      blockers,
    };
  }

  #settings({ host, user }: Destination): HostSettings {
    return settingsFor(this.#files, { host, user, localUser: this.#localUser, home: this.home });
  }

  #expand(text: string, asked: Destination, hop: Pick<Hop, "host" | "port" | "user">, keyAlias?: string): string {
    const tokens: Record<string, string | number | undefined> = {
      "%": "%",
      d: this.home,
      h: hop.host,
      i: process.getuid?.(),
      k: keyAlias ?? asked.host,
      L: hostname().split(".")[0],
      l: hostname(),
      n: asked.host,
      p: hop.port,
      r: hop.user,
      u: this.#localUser,
    };
    tokens.C = Bun.SHA1.hash(`${tokens.l}${hop.host}${hop.port}${hop.user}`, "hex");
    return text.replace(/%(.)|\$\{(\w+)\}/g, (whole: string, token?: string, variable?: string) =>
      String((token ? tokens[token] : this.env[variable ?? ""]) ?? whole),
    );
  }
}

export function addressOf({ host, port }: Pick<Hop, "host" | "port">): string {
  return `${host.includes(":") ? `[${host}]` : host}:${port}`;
}

export function labelOf(hop: Hop): string {
  const address = `${hop.user}@${addressOf(hop)}`;
  return hop.alias.toLowerCase() === hop.host ? address : `${hop.alias} (${address})`;
}
