import { connect } from "node:net";
import type { Duplex } from "node:stream";
import type { Client, ClientCallback, ClientChannel } from "ssh2";
import { NomadError } from "../failure.ts";
import { sshFailure } from "./failure.ts";
import type { Identities } from "./identities.ts";
import type { Target } from "./link.ts";
import { login, reasonOf } from "./login.ts";
import { type Hop, labelOf } from "./route.ts";

const USE_SSH = "The system's ssh can. Put it on PATH, and leave out `--ssh-client builtin`.";

/** A logged-in SSH host, reached through those before it. When one of them is lost, so is this. */
export class Chain {
  readonly #watchers = new Set<(why: NomadError) => void>();
  #lost: NomadError | undefined;

  private constructor(
    readonly hop: Hop,
    readonly name: string,
    private readonly client: Client,
    private readonly stream: Duplex,
    readonly before: Chain | undefined,
  ) {
    const unwatch = before?.onLost((why) => this.#lose(why));
    this.onLost(() => unwatch?.());
    client.on("error", (error) => this.#dropped(reasonOf(error)));
    // When an earlier hop goes, ssh2 ends the later ones too. That hop's own event must come first, to take the blame.
    for (const event of ["end", "close"] as const)
      client.on(event as "end", () => setImmediate(() => this.#dropped("it closed the connection")));
  }

  /** Connects to each hop in turn. */
  static async open(hops: Hop[], keys: Identities): Promise<Chain> {
    for (const hop of hops) assertReachable(hop, keys);
    let chain: Chain | undefined;
    for (const [index, hop] of hops.entries()) {
      const name = `SSH hop ${hops.length > 1 ? `${index + 1} of ${hops.length}, ` : ""}${labelOf(hop)}`;
      try {
        chain = await Chain.reach(hop, name, keys, chain);
      } catch (error) {
        chain?.closeAll();
        throw error;
      }
    }
    if (!chain) throw sshFailure("ssh-setting", "No SSH hop is given.", "Write one as [user@]host[:port].");
    return chain;
  }

  /** Connects to one host, from `before` or else from this machine. */
  static async reach(hop: Hop, name: string, keys: Identities, before?: Chain): Promise<Chain> {
    assertReachable(hop, keys);
    const { promise: dialled, resolve } = Promise.withResolvers<Duplex>();
    const dial = async (): Promise<Duplex> => {
      // With Nagle's algorithm, each small request would wait for the answer to the last.
      const stream = before ? await before.forward(hop) : connect({ host: hop.host, port: hop.port }).setNoDelay(true);
      resolve(stream);
      return stream;
    };
    try {
      return new Chain(hop, name, await login(hop, name, dial, keys), await dialled, before);
    } catch (error) {
      if (!(error instanceof NomadError) || hop.notes.length === 0) throw error;
      throw sshFailure(error.code, [error.message, ...hop.notes].join(" "), error.hint ?? "", error.retry);
    }
  }

  get lost(): NomadError | undefined {
    return this.#lost;
  }

  /** Returns a function that stops watching. */
  onLost(watcher: (why: NomadError) => void): () => void {
    if (this.#lost) watcher(this.#lost);
    else this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }

  /** A stream to `target` as this host sees it. */
  forward(target: Target): Promise<ClientChannel> {
    return this.#channel((done) =>
      "path" in target
        ? this.client.openssh_forwardOutStreamLocal(target.path, done)
        : this.client.forwardOut("127.0.0.1", 0, target.host, target.port, done),
    );
  }

  /** Starts a command in the user's login shell there. */
  exec(command: string): Promise<ClientChannel> {
    return this.#channel((done) => this.client.exec(command, done));
  }

  /** Leaves the hops before this one connected. */
  close(): void {
    this.#dropped("hlx closed it");
  }

  closeAll(): void {
    this.close();
    this.before?.closeAll();
  }

  #channel(open: (done: ClientCallback) => void): Promise<ClientChannel> {
    return new Promise((resolve, reject) => {
      const unwatch = this.onLost(reject);
      if (this.#lost) return;
      open((error, channel) => {
        unwatch();
        if (error) reject(error);
        else resolve(channel);
      });
    });
  }

  #dropped(reason: string): void {
    const hint = "Run hlx again; it carries on where it stopped.";
    this.#lose(sshFailure("ssh-lost", `The connection to ${this.name} broke: ${reason}.`, hint, "unsure"));
  }

  #lose(why: NomadError): void {
    if (this.#lost) return;
    this.#lost = why;
    for (const watcher of this.#watchers) watcher(why);
    this.#watchers.clear();
    this.client.end();
    this.stream.destroy();
  }
}

function assertReachable({ blockers }: Hop, { unreadable }: Identities): void {
  if (blockers.length > 0) throw sshFailure("ssh-config", blockers.join(" "), USE_SSH);
  if (unreadable) throw sshFailure("ssh-key", unreadable, USE_SSH);
}
