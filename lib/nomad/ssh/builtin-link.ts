import type { Socket } from "node:net";
import type { NomadError } from "../failure.ts";
import type { Chain } from "./chain.ts";
import type { Link, Target } from "./link.ts";
import { labelOf } from "./route.ts";

/** The tunnel's way to Nomad through hlx's own SSH client. */
export class BuiltinLink implements Link {
  constructor(
    readonly chain: Chain,
    private readonly target: Target,
  ) {}

  get name(): string {
    return this.chain.name;
  }

  get labels(): string[] {
    const labels: string[] = [];
    for (let each: Chain | undefined = this.chain; each; each = each.before) labels.unshift(labelOf(each.hop));
    return labels;
  }

  get lost(): NomadError | undefined {
    return this.chain.lost;
  }

  onLost(watcher: (why: NomadError) => void): void {
    this.chain.onLost(watcher);
  }

  async carry(socket: Socket): Promise<void> {
    const channel = await this.chain.forward(this.target);
    if (socket.destroyed) return channel.close();
    const unwatch = this.chain.onLost(() => socket.destroy());
    socket.on("close", () => {
      unwatch();
      // ssh2 frees a channel only once all that it holds has been read.
      channel.unpipe(socket).resume().close();
    });
    channel.on("error", () => socket.destroy());
    socket.pipe(channel).pipe(socket);
  }

  close(): void {
    this.chain.closeAll();
  }
}
