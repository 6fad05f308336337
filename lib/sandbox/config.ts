import type { AgentPorts, PortRange } from "./ports.ts";

const quote = JSON.stringify;

/** Left to its defaults, an agent listens on every interface, looks for Consul and checks for updates. */
export function baseConfig(name: string, dataDir: string, ports: AgentPorts, acl: boolean): string {
  return `
name                 = ${quote(name)}
data_dir             = ${quote(dataDir)}
bind_addr            = "127.0.0.1"
disable_update_check = true

advertise {
  http = "127.0.0.1"
  rpc  = "127.0.0.1"
  serf = "127.0.0.1"
}

ports {
  http = ${ports.http}
  rpc  = ${ports.rpc}
  serf = ${ports.serf}
}

acl {
  enabled = ${acl}
}

consul {
  # Nomad dials Consul even with everything below off, so give it nowhere to dial.
  address          = "unix:///dev/null"
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
`;
}

export function serverConfig(servers: AgentPorts[]): string {
  const peers = servers.map(({ serf }) => `127.0.0.1:${serf}`);
  const join = `server_join {\n    retry_join     = ${quote(peers)}\n    retry_interval = "1s"\n  }`;
  return `
server {
  enabled          = true
  bootstrap_expect = ${servers.length}
  ${servers.length > 1 ? join : ""}
}
`;
}

export interface ClientSettings {
  servers: AgentPorts[];
  dynamicPorts: PortRange;
  drivers: string[];
  chroot: Record<string, string>;
}

/** Left to its defaults, a client also probes cloud metadata addresses, Vault and the Docker socket. */
export function clientConfig({ servers, dynamicPorts, drivers, chroot }: ClientSettings): string {
  const chrootLines = Object.entries(chroot).map(([from, to]) => `    ${quote(from)} = ${quote(to)}`);
  return `
client {
  enabled           = true
  servers           = ${quote(servers.map(({ rpc }) => `127.0.0.1:${rpc}`))}
  network_interface = "lo"
  min_dynamic_port  = ${dynamicPorts.min}
  max_dynamic_port  = ${dynamicPorts.max}

  # One machine stands in for a whole cluster, so it claims room for one.
  cpu_total_compute = 100000
  memory_total_mb   = 131072

  # On a fairly full disk, Nomad would otherwise delete a failed task's logs before anyone reads them.
  gc_disk_usage_threshold  = 100
  gc_inode_usage_threshold = 100
  gc_max_allocs            = 1000

  options = {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist"     = ${quote(drivers.join(","))}
  }

  chroot_env {
${chrootLines.join("\n")}
  }
}

plugin "raw_exec" {
  config {
    enabled = true
  }
}
`;
}
