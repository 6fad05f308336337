import type { Socket } from "node:net";
import { early } from "../../core/concurrency.ts";
import { codeOf, HlxError } from "../../core/error.ts";
import type { Tunnel } from "../client.ts";
import { NomadError } from "../failure.ts";
import type { Settings } from "../settings.ts";
import type { Access } from "./access.ts";
import { BuiltinLink } from "./builtin-link.ts";
import { Chain } from "./chain.ts";
import { withChosenClient } from "./client-choice.ts";
import { sshFailure } from "./failure.ts";
import type { Link, Target } from "./link.ts";
import { isProhibited, reasonOf } from "./login.ts";
import { listenPrivately, type PrivateSocket } from "./private-socket.ts";
import { addressOf, type Destination, type Hop, parseDestination } from "./route.ts";
import { SystemLink } from "./system/link.ts";
import type { SystemSsh } from "./system/program.ts";

type AnyLink = BuiltinLink | SystemLink;

/** How long a refusal stands before a long-running hlx tries again. Hosts ban those who keep knocking. */
const REFUSAL_STANDS_MS = 60_000;

/** Carries each connection to a private unix socket on to Nomad, over one chain of SSH hosts. */
export class SshTunnel implements Tunnel {
  readonly destinations: Destination[];
  readonly hops: Hop[];
  readonly #target: Target;
  #listening: Promise<PrivateSocket> | undefined;
  #listener: PrivateSocket | undefined;
  #connecting: Promise<AnyLink> | undefined;
  #current: Link | undefined;
  #failure: HlxError | undefined;
  #isClosed = false;

  constructor(
    readonly access: Access,
    hops: { written: string[]; source: string },
    private readonly settings: Settings,
    private readonly trace?: (line: string) => void,
  ) {
    this.destinations = hops.written.map((each) => parseDestination(each, hops.source));
    this.hops = access.router.route(this.destinations);
    const { hostname, port, protocol } = new URL(settings.base);
    this.#target = settings.socket
      ? { path: settings.socket }
      : { host: hostname.replace(/^\[|\]$/g, ""), port: Number(port) || (protocol === "https:" ? 443 : 80) };
  }

  async socket(): Promise<string> {
    this.#assertOpen();
    this.#listening ??= listenPrivately((socket) => void this.#carry(socket));
    this.#listener = await this.#listening;
    await this.link();
    return this.#listener.path;
  }

  /** The last hop, connected again if it was lost. */
  link(): Promise<AnyLink> {
    this.#connecting ??= early(this.#connect());
    return this.#connecting;
  }

  failure(): HlxError | undefined {
    return this.#failure;
  }

  close(): void {
    this.#isClosed = true;
    this.#current?.close();
    this.#listener?.close();
  }

  #assertOpen(): void {
    if (this.#isClosed) throw sshFailure("ssh-closed", "The SSH tunnel is closed.", "Run hlx again.");
  }

  async #connect(): Promise<AnyLink> {
    const started = performance.now();
    const forget = (): void => {
      this.#connecting = undefined;
    };
    try {
      this.#assertOpen();
      const link = await this.#open();
      this.trace?.(`ssh ${link.labels.join(", ")} connected ${Math.round(performance.now() - started)}ms`);
      this.#current = link;
      link.onLost((why) => {
        if (!this.#isClosed) this.trace?.(`ssh ${why.message}`);
        this.#failure = why;
        forget();
        link.close();
      });
      if (this.#isClosed) link.close();
      return link;
    } catch (error) {
      const isTransient = error instanceof NomadError && error.retry !== "no";
      // After Ctrl-C, hlx may still need a way to release its lock.
      const isCancelledRetry = codeOf(error) === "cancelled" && this.#current !== undefined;
      if (isTransient || isCancelledRetry) forget();
      else setTimeout(forget, REFUSAL_STANDS_MS).unref();
      // A host that has never answered is most likely the wrong one, and saying so at once helps more.
      throw isTransient && !this.#current ? sshFailure(error.code, error.message, error.hint ?? "") : error;
    }
  }

  #open(): Promise<AnyLink> {
    const { access, destinations, hops } = this;
    const system = (ssh: SystemSsh, why: string): Promise<AnyLink> => {
      this.trace?.(`ssh using ${ssh.program}: ${why}`);
      return SystemLink.open(ssh, { destinations, hops }, this.#target, why);
    };
    // To try the built-in client again would add a failed login to each reconnection.
    if (this.#current instanceof SystemLink) return system(this.#current.ssh, this.#current.why);
    const builtin = async (): Promise<AnyLink> => new BuiltinLink(await Chain.open(hops, access.keys), this.#target);
    return withChosenClient<AnyLink>(access, hops, { builtin, system });
  }

  async #carry(socket: Socket): Promise<void> {
    // A request that is given up resets its connection, and `close` follows.
    socket.on("error", () => undefined);
    let link: Link | undefined;
    try {
      link = await this.link();
      await link.carry(socket);
      if (!socket.destroyed) this.#failure = undefined;
    } catch (error) {
      this.#failure = this.#explain(error, link);
      socket.destroy();
    }
  }

  /**
   * Why a connection could not be carried. The error never says that a retry is safe: every request that fails at
   * about this time gets the same error, and one of those may have reached Nomad.
   */
  #explain(error: unknown, link: Link | undefined): HlxError {
    if (error instanceof NomadError && error.retry === "safe")
      return sshFailure(error.code, error.message, error.hint ?? "", "unsure");
    if (error instanceof HlxError) return error;
    if (link?.lost) return link.lost;
    const message = `${link?.name} cannot connect to Nomad at ${this.settings.address}: ${reasonOf(error)}.`;
    const target = this.#target;
    const rule =
      "path" in target ? "AllowStreamLocalForwarding" : `AllowTcpForwarding and PermitOpen ${addressOf(target)}`;
    return isProhibited(error)
      ? sshFailure("ssh-forward", message, `Its sshd_config needs ${rule}.`)
      : sshFailure("ssh-forward", message, "Set NOMAD_ADDR to Nomad's address as the last hop sees it.", "unsure");
  }
}
