// Requests to an agent that is still starting. The caller polls, so unlike those of `Client` they are never retried.

const REQUEST_TIMEOUT_MS = 10_000;

export interface Endpoint {
  address: string;
  token?: string;
  tls?: Bun.TLSOptions;
}

export interface NodeReadiness {
  Status: string;
  Drivers: Record<string, { Healthy: boolean } | undefined> | null;
}

export async function tryBootstrap(endpoint: Endpoint, secret: string): Promise<void> {
  await requestOnce(endpoint, "POST", "/v1/acl/bootstrap", { BootstrapSecret: secret });
}

/** Writes a variable and deletes it again. */
export async function tryVariableWrite(endpoint: Endpoint, name: string): Promise<void> {
  await requestOnce(endpoint, "PUT", `/v1/var/${name}`, { Items: { ready: "yes" } });
  await requestOnce(endpoint, "DELETE", `/v1/var/${name}`);
}

export async function tryListNodes(endpoint: Endpoint): Promise<NodeReadiness[]> {
  return JSON.parse(await requestOnce(endpoint, "GET", "/v1/nodes"));
}

async function requestOnce(
  { address, token, tls }: Endpoint,
  method: string,
  path: string,
  body?: object,
): Promise<string> {
  const response = await fetch(address + path, {
    method,
    headers: token ? { "X-Nomad-Token": token } : {},
    body: body && JSON.stringify(body),
    tls,
    proxy: false,
    signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
  });
  const text = await response.text();
  if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
  return text;
}
