import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { join } from "node:path";
import type { Endpoint } from "../../lib/sandbox/ready.ts";
import { expectToFire } from "./fired.ts";
import { folder } from "./folder.ts";

export interface ProxiedRequest {
  method: string;
  /** Without the query; `url` has both. */
  path: string;
  url: string;
  query: URLSearchParams;
  headers: IncomingMessage["headers"];
  body: string;
  /** Milliseconds, from performance.now(). `end` is unset while the request is open. */
  start: number;
  end?: number;
  /** What Nomad answered, if the request reached it. */
  status?: number;
}

export type Fault =
  /** Answers in Nomad's place; with `landed`, after Nomad has carried the request out. */
  | { status: number; body?: string; headers?: Record<string, string>; landed?: boolean }
  /** Nomad carries the request out, then the connection is cut. */
  | "lose-reply"
  /** The connection is cut, and Nomad never hears of the request. */
  | "drop"
  /** Nomad carries the request out, and half of its answer arrives. */
  | "cut-body"
  /** No answer ever comes, and Nomad never hears of the request. */
  | "stall"
  /** `before` runs before Nomad sees the request; `after` once it has answered, but before the caller knows. */
  | { before?: () => unknown; after?: () => unknown };

export type FaultPicker = (request: ProxiedRequest) => Fault | undefined | Promise<Fault | undefined>;

const optionalPickers = new WeakSet<FaultPicker>();

/** Marks a fault that need not fire, for a test that checks for itself whether it did. */
export function optional(picker: FaultPicker) {
  optionalPickers.add(picker);
  return picker;
}

const HOP_HEADERS = ["host", "connection", "keep-alive", "transfer-encoding", "content-length"];

/** A plain-HTTP proxy in front of a real Nomad that records requests and injects faults. Pass it as `cluster`. */
export async function startProxy(cluster: Endpoint, { unix = false } = {}) {
  const sockets = new Set<Socket>();
  let armed: { pick: FaultPicker; noteFired?: () => void } | undefined;
  const server = createServer({ keepAliveTimeout: 0, requestTimeout: 0 }, (incoming, reply) => {
    handle(incoming, reply).catch(() => incoming.socket.destroy());
  });
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.on("close", () => sockets.delete(socket));
    proxy.totalConnections++;
    proxy.peakConnections = Math.max(proxy.peakConnections, sockets.size);
  });
  const where = unix ? { path: join(folder().dir, "proxy.sock") } : { host: "127.0.0.1", port: 0 };
  await new Promise<void>((listening) => server.listen(where, listening));
  const address = unix ? `unix://${where.path}` : `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  async function handle(incoming: IncomingMessage, reply: ServerResponse) {
    const gone = new AbortController();
    reply.on("close", () => gone.abort());
    const { request, bytes } = await readRequest(incoming);
    proxy.requests.push(request);
    reply.on("close", () => {
      request.end = performance.now();
    });

    // A picker may replace itself, so it is held on to.
    const { pick, noteFired } = armed ?? {};
    const fault = await loudly(() => pick?.(request));
    const waitsForAnswer =
      fault === "lose-reply" || fault === "cut-body" || (typeof fault === "object" && "after" in fault);
    if (fault && !waitsForAnswer) noteFired?.();
    if (fault === "stall") return;
    if (fault === "drop") return void incoming.socket.destroy();
    if (typeof fault === "object" && "status" in fault) {
      if (fault.landed) await (await forward(cluster, request, bytes, gone.signal)).bytes();
      return void reply.writeHead(fault.status, fault.headers).end(fault.body);
    }

    const hooks = typeof fault === "object" ? fault : {};
    await loudly(() => hooks.before?.());
    const response = await forward(cluster, request, bytes, gone.signal);
    request.status = response.status;
    if (waitsForAnswer) noteFired?.();
    await loudly(() => hooks.after?.());
    if (fault === "lose-reply") return void incoming.socket.destroy();
    await (fault === "cut-body" ? relayHalf : relay)(response, reply);
  }

  const proxy = {
    address,
    env: { NOMAD_ADDR: address, ...(cluster.token && { NOMAD_TOKEN: cluster.token }) },
    requests: [] as ProxiedRequest[],
    peakConnections: 0,
    totalConnections: 0,
    /** Unless it is `optional`, a fault that never fires fails the test file. */
    set fault(pick: FaultPicker | undefined) {
      armed = pick && { pick, noteFired: optionalPickers.has(pick) ? undefined : expectToFire() };
    },
    /** Forgets the requests, the counts and the fault. */
    reset() {
      proxy.requests = [];
      proxy.peakConnections = 0;
      proxy.totalConnections = 0;
      proxy.fault = undefined;
    },
    async stop() {
      const closed = new Promise((done) => server.close(done));
      for (const socket of sockets) socket.destroy();
      await closed;
    },
  };
  return proxy;
}

/** A mistake in a test's own callback must fail that test, not pass for a network fault. */
async function loudly<T>(callback: () => T) {
  try {
    return await callback();
  } catch (error) {
    reportError(error);
    throw error;
  }
}

async function readRequest(incoming: IncomingMessage) {
  const start = performance.now();
  const bytes = Buffer.concat(await Array.fromAsync(incoming));
  const { method = "GET", url = "/", headers } = incoming;
  const { pathname: path, searchParams: query } = new URL(url, "http://proxy");
  const request: ProxiedRequest = { method, path, url, query, headers, body: bytes.toString(), start };
  return { request, bytes };
}

function forward(cluster: Endpoint, { method, url, headers }: ProxiedRequest, bytes: Buffer, gone: AbortSignal) {
  return fetch(cluster.address + url, {
    method,
    headers: { "accept-encoding": "identity", ...endToEnd(Object.entries(headers)) },
    body: bytes.length > 0 ? bytes : undefined,
    // A write that was sent lands even if its sender dies; only reads are given up.
    signal: method === "GET" ? gone : undefined,
    tls: cluster.tls,
    proxy: false,
    redirect: "manual",
    decompress: false,
    timeout: false,
  });
}

function endToEnd(headers: Iterable<[string, unknown]>) {
  const kept = [...headers].filter(([name]) => !HOP_HEADERS.includes(name));
  return Object.fromEntries(kept.map(([name, value]) => [name, String(value)]));
}

async function relay(response: Response, reply: ServerResponse) {
  reply.writeHead(response.status, endToEnd(response.headers)).flushHeaders();
  for await (const chunk of response.body ?? []) reply.write(chunk);
  reply.end();
}

async function relayHalf(response: Response, reply: ServerResponse) {
  const body = await response.bytes();
  reply.writeHead(response.status, { ...endToEnd(response.headers), "content-length": Math.max(body.length, 1) });
  reply.flushHeaders();
  reply.write(body.subarray(0, body.length >> 1));
  // Cutting at once would discard the half too.
  await Bun.sleep(20);
  reply.socket?.destroy();
}
