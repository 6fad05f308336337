import { pause, Slots } from "../core/concurrency.ts";
import { HlxError } from "../core/error.ts";
import { Denials } from "./denials.ts";
import { garbled, NomadError, refusal, unreachable } from "./failure.ts";
import type { Settings } from "./settings.ts";
import { isLoopback } from "./settings.ts";
import { noteWrite } from "./write-tracker.ts";

/** Nomad allows 100 connections from one address, which other tools there need a share of. */
export const MAX_CONNECTIONS = 32;
/** Long enough in all to outlast a leader election. */
const BACKOFF_MS = [50, 200, 500, 1000, 2000, 3000, 4000];

export type Query = Record<string, string | number | boolean | undefined>;

export interface Request {
  method: "GET" | "POST" | "PUT" | "DELETE";
  path: string;
  query?: Query;
  body?: unknown;
  /** It changes nothing, does the same when done twice, or is guarded by check-and-set. */
  repeatable: boolean;
  /** Time allowed on top of the usual limit, for calls that Nomad holds open. */
  extraMs?: number;
  /** The reply is text, not JSON. */
  text?: boolean;
  /** The reply may be large, so it is worth compressing. */
  isList?: boolean;
  signal?: AbortSignal;
}

type Gate = () => Promise<void> | undefined;

export interface Reply<T> {
  value: T;
  headers: Headers;
}

/** A way to Nomad other than a direct connection. */
export interface Tunnel {
  /** The private unix socket that leads to Nomad, once the tunnel is up. */
  socket(): Promise<string>;
  /** Why the last connection through it failed, if the tunnel was at fault. */
  failure(): HlxError | undefined;
  close(): void;
}

export interface ClientOptions {
  tunnel?: Tunnel;
  /** Gets one line for each request. It holds no header and no body. */
  trace?: (line: string) => void;
}

/** Encodes a name for use as one segment of a request's path. */
export const segment: (name: string) => string = encodeURIComponent;

export class Client {
  readonly #connections = new Slots(MAX_CONNECTIONS);
  readonly #headers: Record<string, string> = { "User-Agent": "hlx", "Content-Type": "application/json" };
  readonly #direct: boolean;
  /** Absent without a token, when a denial is no surprise. */
  readonly #denials: Denials | undefined;
  /** Something that may be Nomad has answered at this address. */
  #reached = false;
  /** Runs before each attempt at a write, and stops it by throwing. */
  writeGate: (() => Promise<void>) | undefined;

  constructor(
    readonly settings: Settings,
    readonly options: ClientOptions = {},
  ) {
    const { token, basicAuth, base } = settings;
    if (token) this.#headers["X-Nomad-Token"] = token.reveal();
    const getOnce = async (path: string): Promise<unknown> =>
      (await this.#attempt({ method: "GET", path, repeatable: true })).value;
    // Only a workload identity, a JWT, has dots.
    this.#denials = token ? new Denials(getOnce, token.reveal().includes(".")) : undefined;
    if (basicAuth) {
      const pair = basicAuth.reveal();
      this.#headers.Authorization = `Basic ${Buffer.from(pair.includes(":") ? pair : `${pair}:`).toString("base64")}`;
    }
    // Bun sends loopback traffic through HTTP_PROXY too; Nomad's CLI does not.
    this.#direct = isLoopback(new URL(base).hostname);
  }

  async get<T>(path: string, query?: Query): Promise<T> {
    return (await this.send<T>({ method: "GET", path, query, repeatable: true })).value;
  }

  async list<T>(path: string, query?: Query): Promise<T[]> {
    const { value } = await this.send<T[] | null>({ method: "GET", path, query, repeatable: true, isList: true });
    if (value !== null && !Array.isArray(value)) throw garbled(`GET ${path}`);
    return value ?? [];
  }

  /** Undefined only when Nomad itself says that the object does not exist. Any other failure throws. */
  find<T>(path: string, query?: Query): Promise<T | undefined> {
    return this.get<T>(path, query).catch((error: unknown) => (isAbsent(error) ? undefined : Promise.reject(error)));
  }

  /** A POST that changes nothing, such as parsing or planning a job. */
  async ask<T>(path: string, body: unknown, query?: Query): Promise<T> {
    return (await this.send<T>({ method: "POST", path, body, query, repeatable: true })).value;
  }

  async write<T>(request: Request): Promise<T> {
    return (await this.send<T>(request, () => this.writeGate?.())).value;
  }

  send<T>(request: Request, gate?: Gate): Promise<Reply<T>> {
    const deliver = (): Promise<Reply<T>> => this.#sendUntilAnswered<T>(request, gate);
    return this.#denials ? this.#denials.attempt(request.path, categoryOf(request), deliver) : deliver();
  }

  async #sendUntilAnswered<T>(request: Request, gate?: Gate): Promise<Reply<T>> {
    let timeouts = 0;
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.#connections.hold(async () => {
          if (!gate) return this.#attempt<T>(request);
          await gate();
          return noteWrite(this.#attempt<T>(request));
        });
      } catch (error) {
        const delay = BACKOFF_MS[attempt];
        if (!(error instanceof NomadError) || delay === undefined || request.signal?.aborted) throw error;
        if (error.code === "timeout" && ++timeouts > 1) throw error;
        if (!this.#mayRetry(request, error, attempt)) throw error;
        await pause(delay * (0.75 + Math.random() / 2), request.signal);
      }
    }
  }

  close(): void {
    this.options.tunnel?.close();
  }

  async #fetch(request: Request): Promise<Response> {
    const { base, socket, tls, region } = this.settings;
    const unix = (await this.options.tunnel?.socket()) ?? socket;
    // Compressing a small reply costs a server more than making it does. Only a link as slow as a tunnel repays that.
    const isCompressed = request.isList || this.options.tunnel !== undefined;
    const init = {
      method: request.method,
      headers: isCompressed ? this.#headers : { ...this.#headers, "Accept-Encoding": "identity" },
      body: request.body === undefined ? undefined : JSON.stringify(request.body),
      // A redirect would carry the token to an address that nobody chose.
      redirect: "manual",
      signal: request.signal,
      timeout: false,
      // Bun silently sends a request again when a reused connection breaks.
      keepalive: request.repeatable,
      unix,
      tls,
      ...(this.#direct && !unix ? { proxy: false } : {}),
    };
    return fetch(base + request.path + queryString({ region, ...request.query }), init as RequestInit);
  }

  #mayRetry(request: Request, error: NomadError, attempt: number): boolean {
    // An address that has never answered is most likely wrong, and saying so at once helps more.
    if (!this.#reached && (error.code === "unreachable" || attempt >= 2)) return false;
    // A 500 may be a refusal or a passing fault. A read costs nothing to try twice more.
    if (error.retry === "no") return request.method === "GET" && error.status === 500 && attempt < 2;
    return error.retry === "safe" || request.repeatable;
  }

  async #attempt<T>(request: Request): Promise<Reply<T>> {
    const name = `${request.method} ${request.path}`;
    // Connecting may ask for a passphrase, which must not count against the request's time.
    await this.options.tunnel?.socket();
    const started = performance.now();
    const limit = new AbortController();
    const timer = setTimeout(
      () => limit.abort(new DOMException("timed out", "TimeoutError")),
      this.settings.timeoutMs + (request.extraMs ?? 0),
    );
    let response: Response | undefined;
    let body: string;
    try {
      const signal = request.signal ? AbortSignal.any([limit.signal, request.signal]) : limit.signal;
      response = await this.#fetch({ ...request, signal });
      body = await response.text();
    } catch (cause) {
      if (cause instanceof HlxError) throw cause;
      throw this.options.tunnel?.failure() ?? unreachable(name, cause, this.settings);
    } finally {
      clearTimeout(timer);
      const took = Math.round(performance.now() - started);
      this.options.trace?.(`${name}${queryString(request.query ?? {})} ${response?.status ?? "failed"} ${took}ms`);
    }
    // A web page in Nomad's place means a wrong address, just as no answer does.
    const isWebPage = response.ok && body.trimStart().startsWith("<");
    if (!isWebPage) this.#reached = true;
    if (!response.ok) throw refusal(name, response.status, body);
    const { headers } = response;
    if (request.text || (body === "" && request.method !== "GET")) return { value: body as T, headers };
    try {
      return { value: JSON.parse(body) as T, headers };
    } catch {
      throw garbled(name);
    }
  }
}

/** A proxy with no route says "not found" too, so only Nomad's own words for its own objects count. */
const ABSENT = /^(job|job source|variable|namespace|node pool|volume|plugin|ACL [a-z -]+) not found$/i;

export function isAbsent(error: unknown): boolean {
  return error instanceof NomadError && error.status === 404 && ABSENT.test(error.said);
}

/** Requests of one category need much the same rights, such as any `GET /v1/var/…` in one namespace. */
function categoryOf({ method, path, query }: Request): string {
  return `${method} ${path.split("/", 3).join("/")} ${query?.namespace ?? ""}`;
}

function queryString(query: Query): string {
  let text = "";
  for (const [key, value] of Object.entries(query)) {
    if (value !== undefined) text += `${text ? "&" : "?"}${key}=${encodeURIComponent(value)}`;
  }
  return text;
}
