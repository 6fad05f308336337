import type { Environment } from "../core/environment.ts";
import { HlxError } from "../core/error.ts";
import { type Config, readConfig } from "../folder/config.ts";
import type { DesiredObject } from "../folder/desired.ts";
import type { Folder } from "../folder/folder.ts";
import { Ledger } from "../ledger/ledger.ts";
import type { LedgerId } from "../ledger/storage.ts";
import { ledgerIdOf } from "../ledger/storage.ts";
import { readLeader } from "../nomad/api/agent.ts";
import { Client } from "../nomad/client.ts";
import { Cluster } from "../nomad/cluster.ts";
import { connect } from "../nomad/connect.ts";
import { withEnvSettings } from "../nomad/env-settings.ts";
import { isDenied } from "../nomad/failure.ts";
import { pinsIn } from "../project/pins.ts";
import { loadFolder, type SessionFlags } from "../project/session.ts";

export interface DoctorFlags extends SessionFlags {
  nodes?: boolean;
  nodeUser?: string;
}

/** A check cannot run, for a reason that another check reports. */
export class Unavailable extends Error {}

/** What the checks share. Each part is made on first use, so that one that is broken spoils only its own checks. */
export class DoctorContext {
  readonly config: Config | undefined;
  /** Why there is no `config`. */
  readonly configError: HlxError | undefined;
  #folder: Folder | undefined;
  #cluster: Promise<Cluster> | undefined;

  constructor(
    dir: string,
    readonly flags: DoctorFlags,
    readonly env: Environment,
  ) {
    try {
      this.config = readConfig(dir, flags);
    } catch (error) {
      if (!(error instanceof HlxError) || error.code === "no-folder") throw error;
      this.configError = error;
    }
  }

  get folder(): Folder {
    if (!this.config) throw new Unavailable("hlx.hcl does not load.");
    this.#folder ??= loadFolder({ config: this.config, flags: this.flags, env: this.env });
    return this.#folder;
  }

  /** A job may have an input from its pin alone. A folder that loads whole without them asks the cluster nothing. */
  async folderWithPins(): Promise<Folder> {
    const { folder, flags, env } = this;
    if (!folder.findings.some(({ code }) => code === "missing-input")) return folder;
    const ledger = await this.ledger().catch(() => undefined);
    return ledger ? loadFolder({ config: folder.config, flags, env, pins: pinsIn(ledger) }) : folder;
  }

  get ledgerId(): LedgerId {
    if (!this.config) throw new Unavailable("hlx.hcl does not load.");
    return ledgerIdOf(this.config);
  }

  /** All that loads, opened where a key is at hand. */
  async objects(): Promise<DesiredObject[]> {
    const folder = await this.folderWithPins();
    const files = [...folder.declared].map(([file, all]) =>
      all.some(({ encrypted }) => encrypted) ? folder.open(file).catch(() => all) : all,
    );
    return (await Promise.all(files)).flat();
  }

  async cluster(): Promise<Cluster> {
    if (!this.config && !this.env.NOMAD_ADDR) throw new Unavailable("hlx.hcl does not load, and may hold the address.");
    this.#cluster ??= connect(withEnvSettings(this.env, this.flags, this.config ?? {}), this.flags, this.config).then(
      (client) => new Cluster(client),
    );
    return this.#cluster;
  }

  /** The leader as the agent knows it, or "". One request shows whether the address, TLS and the servers work. */
  async leader(): Promise<unknown> {
    const cluster = await this.cluster();
    const ask = (client: Client): Promise<unknown> => readLeader(client, { stale: true });
    // A bad token must not look like a bad address. But a task's API socket answers nobody without one.
    const anonymous = new Client({ ...cluster.client.settings, token: undefined }, cluster.client.options);
    return cluster.once("leader", () =>
      ask(anonymous).catch((error: unknown) => (isDenied(error) ? ask(cluster.client) : Promise.reject(error))),
    );
  }

  async ledger(): Promise<Ledger> {
    const [cluster, id] = [await this.cluster(), this.ledgerId];
    return cluster.once("ledger", () => Ledger.open(cluster.client, id));
  }

  async close(): Promise<void> {
    (await this.#cluster?.catch(() => undefined))?.client.close();
  }
}
