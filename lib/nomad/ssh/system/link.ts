import { existsSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { join } from "node:path";
import { HlxError } from "../../../core/error.ts";
import type { NomadError } from "../../failure.ts";
import { sshFailure } from "../failure.ts";
import type { Link, Target } from "../link.ts";
import { PROHIBITED } from "../login.ts";
import { addressOf } from "../route.ts";
import { loginFailure, quoteLog } from "./failure.ts";
import { type Route, SshProcess, written } from "./process.ts";
import { runLocally, type SystemSsh } from "./program.ts";

const POLL_MS = 10;
/** When ssh dies, its sockets close a moment before its exit is seen. */
const EXIT_NOTICE_MS = 100;

/** The tunnel's way to Nomad through the system's ssh, which forwards a private socket of its own. */
export class SystemLink implements Link {
  readonly labels: string[];
  readonly name: string;
  readonly #ended: Promise<NomadError>;
  #lost: NomadError | undefined;

  private constructor(
    readonly ssh: SystemSsh,
    private readonly run: SshProcess,
    route: Route,
    /** Why the built-in client is not in use. */
    readonly why: string,
  ) {
    this.labels = route.destinations.map(written);
    this.name = `SSH host ${this.labels.at(-1)}`;
    const connected = run.mark();
    this.#ended = run.exited.then(() => {
      const message = `The connection to ${this.name} broke${quoteLog(run.said(connected))}`;
      this.#lost = sshFailure("ssh-lost", message, "Run hlx again; it carries on where it stopped.", "unsure");
      return this.#lost;
    });
  }

  /**
   * The forward is added through a control socket, after the login. On the command line it would be cleared along with
   * the forwards of the user's configuration.
   */
  static async open(ssh: SystemSsh, route: Route, target: Target, why: string): Promise<SystemLink> {
    const far = forwardTo(target);
    const run = await SshProcess.start(ssh, route, { options: (dir) => ["-N", "-M", "-S", join(dir, "ctl")] });
    const control = join(run.dir, "ctl");
    await waitForLogin(run, control);
    if (run.isOver) throw loginFailure(route, run.said());

    const forward = `${join(run.dir, "nomad")}:${far}`;
    const complaint = await runLocally(ssh, ["-S", control, "-O", "forward", "-L", forward, "unused"]);
    if (complaint === undefined) return new SystemLink(ssh, run, route, why);
    run.stop();
    const message = `The system's ssh did not open the tunnel${quoteLog(run.said() + complaint)}`;
    throw sshFailure("ssh-program", message, "hlx needs OpenSSH 7.6 or later.", "safe");
  }

  get lost(): NomadError | undefined {
    return this.#lost;
  }

  onLost(watcher: (why: NomadError) => void): void {
    void this.#ended.then(watcher);
  }

  /** ssh takes every connection, and closes it if the host refuses. So only an answer shows that it got through. */
  async carry(socket: Socket): Promise<void> {
    if (socket.destroyed) return;
    const start = this.run.mark();
    const far = connect(join(this.run.dir, "nomad"));
    far.on("error", () => far.destroy());
    socket.on("close", () => far.destroy());
    socket.pipe(far).pipe(socket, { end: false });
    const closed = new Promise<false>((resolve) => far.once("close", () => resolve(false)));
    const answered = new Promise<true>((resolve) => far.once("data", () => resolve(true)));

    const isAnswered = await Promise.race([answered, closed]);
    if (!isAnswered && !socket.destroyed) await this.#throwIfSshFailed(start);
    void closed.then(() => socket.end());
  }

  close(): void {
    this.run.stop();
  }

  async #throwIfSshFailed(start: number): Promise<void> {
    const [, kind, detail] = /open failed: ([^:\r\n]+)(?:: ([^\r\n]+))?/.exec(this.run.said(start)) ?? [];
    if (kind === "administratively prohibited") throw Object.assign(new Error(kind), { reason: PROHIBITED });
    if (kind) throw new Error(detail ?? kind);
    const lost = await Promise.race([this.#ended, Bun.sleep(EXIT_NOTICE_MS)]);
    if (lost) throw lost;
  }
}

/** ssh makes its control socket once it has logged in. Until then a person may wait without limit, or press Ctrl-C. */
async function waitForLogin(run: SshProcess, control: string): Promise<void> {
  let isCancelled = false;
  const cancel = (): void => {
    isCancelled = true;
    run.stop();
  };
  // Where nothing else listens, Ctrl-C ends hlx, and a listener would prevent that.
  if (process.listenerCount("SIGINT") > 0) process.on("SIGINT", cancel);
  while (!run.isOver && !existsSync(control)) await Bun.sleep(POLL_MS);
  process.off("SIGINT", cancel);
  if (isCancelled) throw new HlxError("cancelled", "Cancelled");
}

/** The address may come from hlx.hcl, and in `-L` ssh reads colons, backslashes and variables. */
function forwardTo(target: Target): string {
  if ("path" in target && /^\/[\w ./@+-]+$/.test(target.path)) return target.path;
  if ("host" in target && /^[\w:][\w.:-]*$/.test(target.host)) return addressOf(target);
  const shown = JSON.stringify("path" in target ? target.path : target.host);
  const hint = "Write Nomad's address with letters, digits, dots and dashes.";
  throw sshFailure("ssh-setting", `${shown}, in Nomad's address, cannot be given to ssh.`, hint);
}
