// The benchmark's workload: service jobs of ordinary size, each with a SOPS file for the variable that it reads.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { generateX25519Identity, identityToRecipient } from "age-encryption";
import { mapLimited } from "../../lib/core/concurrency.ts";
import { encryptSops } from "../../lib/secrets/encrypt.ts";
import { DEFAULT_SCOPE } from "../../lib/secrets/sops/scope.ts";
import { DOMAIN, itemsOf } from "./values.ts";

const ENV_ENTRIES = 25;
const TEMPLATE_LINES = 60;

export interface JobParts {
  id: string;
  /** The job block's label, if that is not `id`. */
  label?: string;
  revision?: number;
  /** How the text refers to the input `domain`, if not as Nomad does. */
  domain?: string;
}

function lines(count: number, line: (index: number) => string): string {
  return Array.from({ length: count }, (_, index) => line(index)).join("\n");
}

/** About 130 lines. */
export function jobText({ id, label = id, revision = 1, domain }: JobParts): string {
  const declaration = domain ? "" : 'variable "domain" {\n  type = string\n}\n\n';
  const host = `${id}.${domain ?? "${var.domain}"}`;
  return `${declaration}job "${label}" {
  datacenters = ["dc1"]

  group "app" {
    network {
      port "http" {}
    }

    service {
      name     = "${id}"
      port     = "http"
      provider = "nomad"
      tags     = ["public", "revision-${revision}"]
    }

    task "server" {
      driver = "raw_exec"

      config {
        command = "/bin/sleep"
        args    = ["3600"]
      }

      env {
${lines(ENV_ENTRIES, (index) => `        UPSTREAM_${index} = "https://part-${index}.${host}/api"`)}
      }

      template {
        destination = "secrets/app.conf"
        data        = <<-EOT
          {{ with nomadVar "nomad/jobs/${id}" }}password = {{ .password }}{{ end }}
          listen = {{ env "NOMAD_ADDR_http" }}
${lines(TEMPLATE_LINES - 2, (index) => `          setting_${index} = a value of ordinary length, number ${index}`)}
        EOT
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
`;
}

export function idsOf(size: number): string[] {
  return Array.from({ length: size }, (_, index) => `app-${index}`);
}

export const jobFile = (id: string): string => `jobs/${id}.nomad.hcl`;

export type Files = Record<string, string | Uint8Array>;

export const CONFIG = `vars = {\n  domain = "${DOMAIN}"\n}\n`;

export function writeFiles(dir: string, files: Files): void {
  for (const [file, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, file)), { recursive: true });
    writeFileSync(join(dir, file), content);
  }
}

/** A SOPS file for each job, and the age key that opens them. */
export async function variableFiles(ids: string[]): Promise<{ files: Files; key: string }> {
  const key = await generateX25519Identity();
  const rule = { recipients: [await identityToRecipient(key)], scope: DEFAULT_SCOPE, origin: "the benchmark" };
  const entries = await mapLimited(ids, 8, async (id) => {
    const file = `variables/nomad/jobs/${id}.sops.yaml`;
    const plain = Object.entries(itemsOf(id)).map(([name, value]) => `${name}: ${value}\n`);
    return [file, await encryptSops(Buffer.from(plain.join("")), file, rule)] as const;
  });
  return { files: Object.fromEntries(entries), key };
}

export interface Fixture {
  dir: string;
  size: number;
  key: string;
}

export async function writeFixture(dir: string, size: number): Promise<Fixture> {
  const ids = idsOf(size);
  const { files, key } = await variableFiles(ids);
  const jobs = Object.fromEntries(ids.map((id) => [jobFile(id), jobText({ id })]));
  writeFiles(dir, { "hlx.hcl": CONFIG, ...jobs, ...files });
  return { dir, size, key };
}
