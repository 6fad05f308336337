import type { Socket } from "node:net";
import { early } from "../../core/concurrency.ts";
import { HlxError } from "../../core/error.ts";
import type { Tunnel } from "../client.ts";
import { NomadError } from "../failure.ts";
import type { Settings } from "../settings.ts";
import type { Access } from "./access.ts";
import { Chain, type Target } from "./chain.ts";
import { sshFailure } from "./failure.ts";
import { isProhibited, reasonOf } from "./login.ts";
import { listenPrivately, type PrivateSocket } from "./private-socket.ts";
import { addressOf, type Hop, labelOf, parseDestination } from "./route.ts";

/** How long a refusal stands before a long-running hlx tries again. Hosts ban those who keep knocking. */
const REFUSAL_STANDS_MS = 60_000;

/** Carries each connection to a private unix socket on to Nomad, over one chain of SSH hosts. */
export class SshTunnel implements Tunnel {
  readonly hops: Hop[];
  readonly #target: Target;
  #listening: Promise<PrivateSocket> | undefined;
  #listener: PrivateSocket | undefined;
  #connecting: Promise<Chain> | undefined;
  #current: Chain | undefined;
  #failure: HlxError | undefined;
  #isClosed = false;

  constructor(
    readonly access: Access,
    hops: { written: string[]; source: string },
    private readonly settings: Settings,
    private readonly trace?: (line: string) => void,
  ) {
    this.hops = access.router.route(hops.written.map((each) => parseDestination(each, hops.source)));
    const { hostname, port, protocol } = new URL(settings.base);
    this.#target = settings.socket
      ? { path: settings.socket }
      : { host: hostname.replace(/^\[|\]$/g, ""), port: Number(port) || (protocol === "https:" ? 443 : 80) };
  }

  async socket(): Promise<string> {
    this.#assertOpen();
    this.#listening ??= listenPrivately((socket) => void this.#carry(socket));
    this.#listener = await this.#listening;
    await this.chain();
    return this.#listener.path;
  }

  /** The last hop, connected again if it was lost. */
  chain(): Promise<Chain> {
    this.#connecting ??= early(this.#connect());
    return this.#connecting;
  }

  failure(): HlxError | undefined {
    return this.#failure;
  }

  close(): void {
    this.#isClosed = true;
    this.#current?.closeAll();
    this.#listener?.close();
  }

  #assertOpen(): void {
    if (this.#isClosed) throw sshFailure("ssh-closed", "The SSH tunnel is closed.", "Run hlx again.");
  }

  async #connect(): Promise<Chain> {
    const started = performance.now();
    const forget = (): void => {
      this.#connecting = undefined;
    };
    try {
      this.#assertOpen();
      const chain = await Chain.open(this.hops, this.access.keys);
      this.trace?.(`ssh ${this.hops.map(labelOf).join(", ")} connected ${Math.round(performance.now() - started)}ms`);
      this.#current = chain;
      chain.onLost((why) => {
        if (!this.#isClosed) this.trace?.(`ssh ${why.message}`);
        this.#failure = why;
        forget();
        chain.before?.closeAll();
      });
      if (this.#isClosed) chain.closeAll();
      return chain;
    } catch (error) {
      const isTransient = error instanceof NomadError && error.retry !== "no";
      if (isTransient) forget();
      else setTimeout(forget, REFUSAL_STANDS_MS).unref();
      // A host that has never answered is most likely the wrong one, and saying so at once helps more.
      throw isTransient && !this.#current ? sshFailure(error.code, error.message, error.hint ?? "") : error;
    }
  }

  async #carry(socket: Socket): Promise<void> {
    // A request that is given up resets its connection, and `close` follows.
    socket.on("error", () => undefined);
    let chain: Chain | undefined;
    try {
      chain = await this.chain();
      const channel = await chain.forward(this.#target);
      this.#failure = undefined;
      if (socket.destroyed) return channel.close();
      const unwatch = chain.onLost(() => socket.destroy());
      socket.on("close", () => {
        unwatch();
        // ssh2 frees a channel only once all that it holds has been read.
        channel.unpipe(socket).resume().close();
      });
      channel.on("error", () => socket.destroy());
      socket.pipe(channel).pipe(socket);
    } catch (error) {
      this.#failure = this.#explain(error, chain);
      socket.destroy();
    }
  }

  /**
   * Why a connection could not be carried. The error never says that a retry is safe: every request that fails at
   * about this time gets the same error, and one of those may have reached Nomad.
   */
  #explain(error: unknown, chain: Chain | undefined): HlxError {
    if (error instanceof NomadError && error.retry === "safe")
      return sshFailure(error.code, error.message, error.hint ?? "", "unsure");
    if (error instanceof HlxError) return error;
    if (chain?.lost) return chain.lost;
    const message = `${chain?.name} cannot connect to Nomad at ${this.settings.address}: ${reasonOf(error)}.`;
    const target = this.#target;
    const rule =
      "path" in target ? "AllowStreamLocalForwarding" : `AllowTcpForwarding and PermitOpen ${addressOf(target)}`;
    return isProhibited(error)
      ? sshFailure("ssh-forward", message, `Its sshd_config needs ${rule}.`)
      : sshFailure("ssh-forward", message, "Set NOMAD_ADDR to Nomad's address as the last hop sees it.", "unsure");
  }
}
