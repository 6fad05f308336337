import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type { TLSOptions } from "bun";
import { parseDuration } from "../core/duration.ts";
import type { Environment } from "../core/environment.ts";
import { codeOf, HlxError } from "../core/error.ts";
import { Secret } from "../secrets/secret.ts";

/** How to reach Nomad, from the same `NOMAD_*` variables that its own CLI reads. */
export interface Settings {
  /** For people: it holds no credentials. */
  address: string;
  /** What request paths are appended to. */
  base: string;
  socket?: string;
  region?: string;
  token?: Secret;
  basicAuth?: Secret;
  tls?: TLSOptions;
  timeoutMs: number;
}

/** `fallback` is what the folder says; the environment beats it. */
export function readSettings(env: Environment, fallback: { address?: string; region?: string } = {}): Settings {
  const address = env.NOMAD_ADDR || fallback.address || env.NOMAD_UNIX_ADDR || "http://127.0.0.1:4646";
  const token = env.NOMAD_TOKEN?.trim();
  if (token && !/^[\x21-\x7e]+$/.test(token)) {
    throw new HlxError("bad-setting", "NOMAD_TOKEN holds characters that no token has.", {
      hint: "Set it to the token's Secret ID alone.",
    });
  }
  const shared = {
    region: env.NOMAD_REGION || fallback.region,
    token: token ? new Secret(token) : undefined,
    basicAuth: env.NOMAD_HTTP_AUTH ? new Secret(env.NOMAD_HTTP_AUTH) : undefined,
    timeoutMs: readTimeout(env.HLX_REQUEST_TIMEOUT),
  };
  if (address.startsWith("unix://")) return { ...shared, address, base: "http://localhost", socket: address.slice(7) };

  const url = URL.parse(address);
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    throw new HlxError("bad-setting", "The Nomad address must start with http://, https:// or unix://.", {
      hint: "For example: export NOMAD_ADDR=http://127.0.0.1:4646",
    });
  }
  const base = url.origin + url.pathname.replace(/\/+$/, "");
  const inUrl = url.username ? new Secret(decodeURIComponent(`${url.username}:${url.password}`)) : undefined;
  const tls = url.protocol === "https:" ? readTls(env) : undefined;
  return { ...shared, address: base, base, basicAuth: inUrl ?? shared.basicAuth, tls };
}

function readTimeout(text: string | undefined): number {
  const ms = parseDuration(text || "30s");
  if (!ms) throw new HlxError("bad-setting", "HLX_REQUEST_TIMEOUT is not a duration.", { hint: "Write it like 30s." });
  return ms;
}

function readTls(env: Environment): TLSOptions {
  const tls: TLSOptions = {};
  if (env.NOMAD_CACERT) tls.ca = readPem("NOMAD_CACERT", env.NOMAD_CACERT);
  else if (env.NOMAD_CAPATH) tls.ca = readPem("NOMAD_CAPATH", env.NOMAD_CAPATH);
  if (Boolean(env.NOMAD_CLIENT_CERT) !== Boolean(env.NOMAD_CLIENT_KEY)) {
    throw new HlxError("bad-setting", "Only one of NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY is set.", {
      hint: "Set both, or neither.",
    });
  }
  if (env.NOMAD_CLIENT_CERT) tls.cert = readPem("NOMAD_CLIENT_CERT", env.NOMAD_CLIENT_CERT);
  if (env.NOMAD_CLIENT_KEY) tls.key = readPem("NOMAD_CLIENT_KEY", env.NOMAD_CLIENT_KEY);
  if (env.NOMAD_TLS_SERVER_NAME) tls.serverName = env.NOMAD_TLS_SERVER_NAME;
  tls.rejectUnauthorized = !/^(1|t|true)$/i.test(env.NOMAD_SKIP_VERIFY ?? "");
  return tls;
}

function readPem(setting: string, path: string): string {
  const hint = `Point ${setting} at PEM text that you can read.`;
  let pem: string;
  try {
    const names = statSync(path).isDirectory() ? readdirSync(path, { recursive: true, encoding: "utf8" }) : [""];
    const files = names.map((name) => join(path, name)).filter((file) => statSync(file).isFile());
    pem = files.map((file) => readFileSync(file, "utf8")).join("\n");
  } catch (cause) {
    throw new HlxError("bad-setting", `Cannot read ${path}, which ${setting} names (${codeOf(cause)}).`, {
      hint,
      cause,
    });
  }
  if (pem.includes("-----BEGIN")) return pem;
  throw new HlxError("bad-setting", `${path}, which ${setting} names, holds no PEM text.`, { hint });
}

export function isLoopback(hostname: string): boolean {
  return /^(localhost|127\.[\d.]+|\[::1\])$/.test(hostname);
}

/** Whether two addresses are spellings of one. A missing address is no address's equal. */
export function isSameAddress(a: string, b: string | undefined): boolean {
  return b !== undefined && normalAddress(a) === normalAddress(b);
}

function normalAddress(address: string): string {
  const url = URL.parse(address);
  if (!url || url.protocol === "unix:") return address;
  const host = /^(localhost|\[::1\])$/.test(url.hostname) ? "127.0.0.1" : url.hostname.replace(/\.$/, "");
  const port = url.port || (url.protocol === "https:" ? "443" : "80");
  return `${host}:${port}${url.pathname.replace(/\/+$/, "")}`;
}
