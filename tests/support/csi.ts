import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Call, callLog, publishFailureFile } from "./csi-plugin/layout.ts";

export { externalIdOf, volumeDir } from "./csi-plugin/layout.ts";

const quote = JSON.stringify;

export interface PluginOptions {
  /** Where volumes and the call log go: `folder().dir`. */
  root: string;
  /** The plugin's ID; "dirs" by default. */
  id?: string;
  /** The job's name; by default ID-controller, ID-node or ID-monolith. */
  name?: string;
  namespace?: string;
  cannotCreate?: boolean;
  /** The plugin says that it needs no controller. Use it with nodeJob alone. */
  nodeOnly?: boolean;
  /** Nomad gives a plugin 30 s to answer, plus this. */
  delayMs?: number;
  /** Changing it makes a new version of the job that replaces the running plugin. */
  revision?: string;
}

export const controllerJob = (options: PluginOptions) => pluginJob("controller", "service", options);
export const nodeJob = (options: PluginOptions) => pluginJob("node", "system", options);
export const monolithJob = (options: PluginOptions) => pluginJob("monolith", "system", options);

function pluginJob(type: string, scheduler: string, options: PluginOptions) {
  const { root, id = "dirs", name = `${id}-${type}`, delayMs = 0, revision = "1" } = options;
  const args = [
    "--no-env-file",
    join(import.meta.dir, "csi-plugin/main.ts"),
    `--root=${root}`,
    `--id=${id}`,
    `--type=${type}`,
    `--delay-ms=${delayMs}`,
    ...(options.cannotCreate ? ["--cannot-create"] : []),
    ...(options.nodeOnly ? ["--node-only"] : []),
  ];
  return `job ${quote(name)} {
${jobSettings(scheduler, options.namespace)}

  group "plugin" {
    task "plugin" {
      driver = "raw_exec"

      config {
        command = ${quote(process.execPath)}
        args    = ${quote(args)}
      }

      env {
        REVISION = ${quote(revision)}
      }

      resources {
        cpu    = 20
        memory = 200
      }

      csi_plugin {
        id             = ${quote(id)}
        type           = ${quote(type)}
        health_timeout = "${30_000 + delayMs}ms"
      }
    }
  }
}
`;
}

export interface ConsumerOptions {
  /** The volume's ID in Nomad. */
  volume: string;
  name?: string;
  namespace?: string;
  type?: "service" | "system";
  accessMode?: string;
  count?: number;
  perAlloc?: boolean;
  /** Each start appends a line of `text` to `file` in the volume. */
  file?: string;
  text?: string;
}

/** A job that claims a volume and writes to it. It needs a cluster started with `exec: true`. */
export function consumerJob(options: ConsumerOptions) {
  const { volume, name = "consumer", type = "service", count = 1, perAlloc = false } = options;
  const { accessMode = "multi-node-multi-writer", file = "hello.txt", text = "hello" } = options;
  const script = 'echo "$1" >>"/data/$0" && exec /bin/sleep 86400';
  return `job ${quote(name)} {
${jobSettings(type, options.namespace)}

  group "app" {
    count = ${count}

    volume "data" {
      type            = "csi"
      source          = ${quote(volume)}
      access_mode     = ${quote(accessMode)}
      attachment_mode = "file-system"
      per_alloc       = ${perAlloc}
    }

    task "app" {
      driver = "exec"

      config {
        command = "/bin/sh"
        args    = ${quote(["-c", script, file, text])}
      }

      # The first process of a PID namespace ignores the polite signal.
      kill_timeout = "1s"

      resources {
        cpu    = 10
        memory = 32
      }

      volume_mount {
        volume      = "data"
        destination = "/data"
      }
    }
  }
}
`;
}

function jobSettings(type: string, namespace = "default") {
  return `  type        = ${quote(type)}
  namespace   = ${quote(namespace)}
  datacenters = ["dc1"]

  update {
    max_parallel     = 1
    min_healthy_time = "1s"
  }`;
}

/** The calls about volumes, oldest first. With `all`, also Nomad's probes and questions about capabilities. */
export function calls(root: string, { all = false } = {}): Call[] {
  const lines = existsSync(callLog(root)) ? readFileSync(callLog(root), "utf8").split("\n").slice(0, -1) : [];
  return lines.map((line) => JSON.parse(line)).filter((call) => all || call.volume !== undefined);
}

/** Makes every mount, or those of one volume, fail with `text` from now on. Without a text, they work again. */
export function failPublish(root: string, text?: string, externalId?: string) {
  if (text === undefined) rmSync(publishFailureFile(root, externalId), { force: true });
  else writeFileSync(publishFailureFile(root, externalId), text);
}
