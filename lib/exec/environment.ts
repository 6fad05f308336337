import type { Environment } from "../core/environment.ts";
import type { Config } from "../folder/config.ts";
import type { Settings } from "../nomad/settings.ts";

/** The environment in which another program reaches the Nomad that hlx would. `port` is the local end of a tunnel. */
export function environmentFor(env: Environment, config: Config, settings: Settings, port?: number): Environment {
  return {
    ...env,
    NOMAD_ADDR: settings.address,
    NOMAD_REGION: settings.region,
    NOMAD_NAMESPACE: env.NOMAD_NAMESPACE || config.namespace,
    NOMAD_TOKEN: settings.token?.reveal(),
    // The login may have come from the address, which no longer holds it.
    NOMAD_HTTP_AUTH: settings.basicAuth?.reveal(),
    ...(port === undefined ? {} : throughTunnel(env, settings, port)),
  };
}

function throughTunnel(env: Environment, { base }: Settings, port: number): Environment {
  const { protocol, hostname, origin } = new URL(base);
  // TLS runs from the program to Nomad, so the certificate must still be checked against Nomad's real name.
  const serverName = env.NOMAD_TLS_SERVER_NAME || hostname.replace(/^\[|\]$/g, "");
  return {
    NOMAD_ADDR: `${protocol}//127.0.0.1:${port}${base.slice(origin.length)}`,
    NOMAD_TLS_SERVER_NAME: protocol === "https:" ? serverName : undefined,
    // If the program is hlx itself, it must not look for this port on the last hop.
    HLX_SSH: "none",
  };
}
