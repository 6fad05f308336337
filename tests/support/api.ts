import type { Endpoint } from "../../lib/sandbox/ready.ts";

/** Calls Nomad directly, so that tests do not trust the client they are testing. A string body is sent as it is. */
export async function request({ address, token, tls }: Endpoint, method: string, path: string, body?: unknown) {
  const response = await fetch(address + path, {
    method,
    headers: token ? { "X-Nomad-Token": token } : {},
    body: typeof body === "string" ? body : JSON.stringify(body),
    tls,
    proxy: false,
  });
  const text = await response.text();
  if (!response.ok) {
    const { status } = response;
    throw Object.assign(new Error(`${method} ${path}: ${status} ${text}`), { status, body: text });
  }
  try {
    return JSON.parse(text);
  } catch {
    // Task logs and files come as plain text, and many writes answer with nothing.
    return text || undefined;
  }
}
