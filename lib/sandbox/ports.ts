import { createServer, type Server } from "node:net";
import { HlxError } from "../core/error.ts";

// Below the range that kernels use for outgoing connections, so a port found free stays free.
const FIRST_PORT = 20_000;
const BLOCKS = 60;
const BLOCK_SIZE = 200;
const MAX_AGENTS = 6;

export interface AgentPorts {
  http: number;
  rpc: number;
  serf: number;
}

export interface PortRange {
  min: number;
  max: number;
}

export interface PortBlock {
  /** What the client may hand out to tasks. */
  dynamic: PortRange;
  nextAgent(): AgentPorts;
  release(): void;
}

/**
 * Reserves a block of loopback ports against every other sandbox on this machine. Listening on the block's first
 * port is the reservation: the kernel grants it to one process, and takes it back however that process ends.
 */
export async function reservePorts(): Promise<PortBlock> {
  const start = Math.floor(Math.random() * BLOCKS);
  for (let step = 0; step < BLOCKS; step++) {
    const base = FIRST_PORT + ((start + step) % BLOCKS) * BLOCK_SIZE;
    const reservation = await listen(base);
    if (!reservation) continue;
    if (await allFree({ min: base + 1, max: base + BLOCK_SIZE - 1 })) return blockAt(base, reservation);
    reservation.close();
  }
  throw new HlxError("sandbox-ports", `No block of free ports from ${FIRST_PORT} up`, {
    hint: "Stop some of the sandboxes that are running.",
  });
}

function blockAt(base: number, reservation: Server): PortBlock {
  let agents = 0;
  return {
    dynamic: { min: base + 1 + 3 * MAX_AGENTS, max: base + BLOCK_SIZE - 1 },
    nextAgent(): AgentPorts {
      if (agents === MAX_AGENTS) throw new Error(`A sandbox has ports for ${MAX_AGENTS} agents`);
      const http = base + 1 + 3 * agents++;
      return { http, rpc: http + 1, serf: http + 2 };
    },
    release: (): void => void reservation.close(),
  };
}

async function allFree({ min, max }: PortRange): Promise<boolean> {
  for (let port = min; port <= max; port++) {
    const probe = await listen(port);
    if (!probe) return false;
    await new Promise((closed) => probe.close(closed));
  }
  return true;
}

function listen(port: number): Promise<Server | undefined> {
  return new Promise((done) => {
    const server = createServer((socket) => socket.destroy());
    server.once("error", () => done(undefined));
    server.listen({ host: "127.0.0.1", port, exclusive: true }, () => done(server.unref()));
  });
}
