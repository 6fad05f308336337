import { existsSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { writeAtomically } from "../core/atomic-write.ts";
import type { Environment } from "../core/environment.ts";
import { HlxError } from "../core/error.ts";
import { listOf } from "../core/words.ts";
import { CONFIG_FILE, readConfig } from "../folder/config.ts";
import { listNodes } from "../nomad/api/nodes.ts";
import { Cluster } from "../nomad/cluster.ts";
import { connect } from "../nomad/connect.ts";
import { encryptSops } from "../secrets/encrypt.ts";
import { ensureKey, type OwnKey } from "../secrets/keygen.ts";
import { openKeyring } from "../secrets/keyring.ts";
import { ruleFor, statedRule } from "../secrets/rules.ts";

/** In order of preference. A sandbox has only the last. */
export const DRIVERS = ["docker", "exec", "raw_exec"] as const;
export type Driver = (typeof DRIVERS)[number];

export const SECRET_FILE = "variables/nomad/jobs/hello.sops.yaml";
const JOB_FILE = "jobs/hello.nomad.hcl";

export interface Started {
  files: string[];
  /** Absent when a .sops.yaml further up names the recipients. */
  key?: OwnKey;
}

/** Where the example job runs. */
export interface Placement {
  driver: Driver;
  datacenter: string;
}

/** A driver and a datacenter that the cluster in NOMAD_ADDR has, so that the first apply works. */
export async function choosePlacement(env: Environment, asked: Driver | undefined): Promise<Placement> {
  const client = env.NOMAD_ADDR ? await connect(env, {}) : undefined;
  const nodes = client && (await listNodes(new Cluster(client)).catch(() => undefined));
  client?.close();
  for (const driver of asked ? [asked] : DRIVERS) {
    const node = nodes?.find(({ Drivers }) => Drivers?.[driver]?.Healthy);
    if (node) return { driver, datacenter: node.Datacenter };
  }
  return { driver: asked ?? "raw_exec", datacenter: "dc1" };
}

/** Writes a small working folder. It overwrites nothing. */
export async function initFolder(
  dir: string,
  placement: Placement,
  project: string | undefined,
  env: Environment,
): Promise<Started> {
  const taken = [CONFIG_FILE, JOB_FILE, SECRET_FILE].filter((file) => existsSync(join(dir, file)));
  if (taken.length > 0) {
    throw new HlxError("file-exists", `${dir} already has ${listOf(taken)}. Nothing was written.`, {
      hint: "Give init a new folder. A folder of Nomad files needs no init: run `hlx plan` in it.",
    });
  }
  mkdirSync(dir, { recursive: true });
  const name = readConfig(dir, { project }).project;
  const files: string[] = [];
  const write = async (file: string, data: string | Uint8Array): Promise<void> => {
    mkdirSync(dirname(join(dir, file)), { recursive: true });
    await writeAtomically(join(dir, file), data, { exclusive: true });
    files.push(file);
  };

  const keyring = openKeyring(env);
  const secretPath = join(dir, SECRET_FILE);
  const key = (await statedRule(secretPath, keyring)).recipients.length > 0 ? undefined : await ensureKey(keyring);
  if (key && !existsSync(join(dir, ".sops.yaml"))) {
    await write(
      ".sops.yaml",
      `# Who can open the encrypted files. After a change, run \`hlx secret rekey .\`\ncreation_rules:\n  - age: ${key.recipient}\n`,
    );
  }
  await write(
    SECRET_FILE,
    await encryptSops(
      Buffer.from("greeting: Hello from an encrypted file\n"),
      secretPath,
      await ruleFor(secretPath, keyring),
    ),
  );
  await write(JOB_FILE, jobText(placement));
  await write(CONFIG_FILE, configText(name, project !== undefined));
  return { files: files.reverse(), key };
}

/** A name that nobody chose stays a comment, so that hlx still notices a second folder of the same name. */
function configText(name: string, chosen: boolean): string {
  return `# The project's name, which is the folder's unless set here. Each project owns its own objects.
${chosen ? "" : "# "}name = "${name}"

# Inputs, for the jobs that declare them.
vars = {
  every = 60
}
`;
}

function jobText({ driver, datacenter }: Placement): string {
  return `variable "every" {
  description = "Seconds between greetings."
  type        = number
}

job "hello" {
  datacenters = [${JSON.stringify(datacenter)}]

  group "hello" {
    update {
      min_healthy_time = "2s"
    }

    restart {
      attempts = 1
      delay    = "2s"
    }

    task "greet" {
      driver = "${driver}"

      config {${driver === "docker" ? '\n        image   = "busybox:1"' : ""}
        command = "/bin/sh"
        args    = ["-c", "while echo \\"$GREETING\\"; do sleep \${var.every} & wait; done"]
      }

      # From ${SECRET_FILE}
      template {
        destination = "secrets/hello.env"
        env         = true
        data        = <<-EOT
          {{ with nomadVar "nomad/jobs/hello" }}GREETING={{ .greeting | toJSON }}{{ end }}
        EOT
      }

      resources {
        cpu    = 20
        memory = 32
      }
    }
  }
}
`;
}
