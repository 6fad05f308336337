// Paths and URLs. The `os` forms use slashes on every system, so that a job does not depend on who renders it.
import { posix } from "node:path";
import { invalid } from "../../hcl/fault.ts";
import { percentEncode } from "../go/builtins.ts";
import { gatherBytes, spreadBytes } from "../go/bytes.ts";
import { type Functions, fn, toArgument } from "../go/function.ts";
import { dictOf, type GoMap } from "../go/value.ts";

const base = fn(["string"], (path) => (path === "" ? "." : gatherBytes(posix.basename(spreadBytes(path))) || "/"));
const dir = fn(["string"], (path) => cleanPath(path.slice(0, path.lastIndexOf("/") + 1)));
const clean = fn(["string"], cleanPath);
const isAbs = fn(["string"], (path) => path.startsWith("/"));
const ext = fn(["string"], (path) => {
  const dot = path.lastIndexOf(".");
  return dot > path.lastIndexOf("/") ? path.slice(dot) : "";
});

export const PATH_FUNCTIONS: Functions = {
  ...{ base, dir, clean, ext, isAbs },
  ...{ osBase: base, osDir: dir, osClean: clean, osExt: ext, osIsAbs: isAbs },
  urlParse: fn(["string"], parseUrl),
  urlJoin: fn(["dict"], joinUrl),
};

function cleanPath(path: string): string {
  return gatherBytes(posix.normalize(spreadBytes(path))).replace(/(?<=.)\/$/s, "");
}

/** JavaScript's URL tidies what it reads and refuses relative ones, so this follows RFC 3986 as Go does. */
function parseUrl(url: string): GoMap {
  const parts = /^(?:([a-z][a-z\d+.-]*):)?(?:\/\/([^/?#]*))?([^?#]*)(?:\?([^#]*))?(?:#(.*))?$/is.exec(url) ?? [];
  const [, scheme = "", authority, rest = "", query = "", fragment = ""] = parts;
  const at = authority?.lastIndexOf("@") ?? -1;
  const host = authority?.slice(at + 1) ?? "";
  const hostname = /^(?:\[(.*)\]|([^[ ][^ ]*?)?)(?::\d*)?$/.exec(host);
  const hasBadPort = !host.startsWith("[") && host.includes(":") && !/:\d*$/.test(host);
  const hasStrayColon = scheme === "" && authority === undefined && /^[^/]*:/.test(rest);
  if (!hostname || hasBadPort || hasStrayColon || /[^ -~\u0080-\uffff]/.test(url)) invalid("The URL is not valid");
  const isOpaque = scheme !== "" && authority === undefined && !rest.startsWith("/");
  return dictOf({
    scheme: scheme.toLowerCase(),
    host,
    hostname: hostname[1] ?? hostname[2] ?? "",
    path: isOpaque ? "" : percentDecode(rest),
    query,
    opaque: isOpaque ? rest : "",
    fragment: percentDecode(fragment),
    userinfo: at === -1 ? "" : tidyUserinfo(authority?.slice(0, at) ?? ""),
  });
}

function joinUrl({ entries }: GoMap): string {
  const part = (name: string): string => (entries.has(name) ? (toArgument("string", entries.get(name)) as string) : "");
  const [scheme, host, userinfo] = [part("scheme"), part("host"), part("userinfo")];
  const path = percentEncode(part("path"), /[^\w.~$&+,/:;=@-]/g);
  const authority = (userinfo && `${tidyUserinfo(userinfo)}@`) + percentEncode(host, /[^\w.~!$&'()*+,;=:[\]<>"-]/g);
  const slashes = authority || (scheme && path) ? "//" : "";
  const joint = host && path && !path.startsWith("/") ? "/" : "";
  const guard = !scheme && !authority && /^[^/]*:/.test(path) ? "./" : "";
  const body = part("opaque") || slashes + authority + joint + guard + path;
  const fragment = percentEncode(part("fragment"), /[^\w.~$&+,/:;=?@!()*-]/g);
  return (scheme && `${scheme}:`) + body + (part("query") && `?${part("query")}`) + (fragment && `#${fragment}`);
}

function tidyUserinfo(userinfo: string): string {
  const [user = "", ...password] = userinfo.split(":");
  const pieces = password.length > 0 ? [user, password.join(":")] : [user];
  return pieces.map((piece) => percentEncode(percentDecode(piece), /[^\w.~$&+,;=-]/g)).join(":");
}

function percentDecode(text: string): string {
  const decode = (_: string, hex?: string): string =>
    hex ? String.fromCharCode(Number.parseInt(hex, 16)) : invalid("The URL has a % that starts no escape");
  return gatherBytes(spreadBytes(text).replace(/%([\da-f]{2})?/gi, decode));
}
