import { readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { smallChroot } from "./chroot.ts";
import { baseConfig, clientConfig, serverConfig } from "./config.ts";
import type { AgentPorts } from "./ports.ts";
import { superviseAgent } from "./watchdog.ts";
import type { Workspace } from "./workspace.ts";

export interface AgentOptions {
  binary: string;
  acl: boolean;
  /** More HCL, merged over the sandbox's own. */
  config?: string;
}

/** One Nomad process. It has been started, which does not mean that it answers yet. */
export interface Agent {
  name: string;
  ports: AgentPorts;
  dataDir: string;
  running(): boolean;
  log(): string;
  /** Kills it, with its tasks. Its data stays. */
  stop(): Promise<void>;
  /** Starts it again with the same data and ports, killing it first if it runs. */
  restart(): Promise<void>;
}

export function startServers(workspace: Workspace, options: AgentOptions, count = 1): Promise<Agent[]> {
  const servers = Array.from({ length: count }, () => workspace.ports.nextAgent());
  const role = serverConfig(servers);
  return Promise.all(
    servers.map((ports, index) =>
      startAgent(workspace, options, { name: `server-${index + 1}`, ports, role, runsTasks: false }),
    ),
  );
}

export function driversOf({ exec }: { exec?: boolean }): string[] {
  return exec ? ["raw_exec", "exec"] : ["raw_exec"];
}

export async function startClient(
  workspace: Workspace,
  options: AgentOptions & { exec?: boolean },
  servers: Agent[],
  name = "client",
): Promise<Agent> {
  const role = clientConfig({
    servers: servers.map((server) => server.ports),
    dynamicPorts: workspace.ports.dynamic,
    drivers: driversOf(options),
    chroot: options.exec ? await smallChroot() : {},
  });
  return startAgent(workspace, options, { name, ports: workspace.ports.nextAgent(), role, runsTasks: true });
}

interface AgentPlan {
  name: string;
  ports: AgentPorts;
  /** The HCL that makes it a server or a client. */
  role: string;
  runsTasks: boolean;
}

async function startAgent(workspace: Workspace, options: AgentOptions, plan: AgentPlan): Promise<Agent> {
  const { name, ports } = plan;
  const dataDir = join(workspace.dir, name);
  const command = [options.binary, "agent"];
  const configs = [baseConfig(name, dataDir, ports, options.acl) + plan.role, options.config];
  for (const [index, config] of configs.entries()) {
    if (!config) continue;
    const file = `${dataDir}.${index}.hcl`;
    await writeFile(file, config, { mode: 0o600 });
    command.push("-config", file);
  }
  await writeFile(`${dataDir}.log`, "", { mode: 0o600 });

  let current = await superviseAgent(command, dataDir, plan.runsTasks);
  workspace.processes.push(current);
  return {
    name,
    ports,
    dataDir,
    running: (): boolean => !current.ended(),
    log: (): string => readFileSync(`${dataDir}.log`, "utf8"),
    stop: (): Promise<void> => current.stop(),
    async restart(): Promise<void> {
      await current.stop();
      current = await superviseAgent(command, dataDir, plan.runsTasks);
      workspace.processes.push(current);
    },
  };
}
