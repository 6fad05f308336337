import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export function jobText(id: string, revision = 1): string {
  return `job "${id}" {
  datacenters = ["dc1"]

  group "app" {
    network {
      port "http" {}
    }

    service {
      name     = "${id}"
      port     = "http"
      provider = "nomad"
    }

    task "server" {
      driver = "raw_exec"

      config {
        command = "/bin/sleep"
        args    = ["3600"]
      }

      env {
        REVISION = "${revision}"
      }

      template {
        destination = "secrets/app.env"
        env         = true
        data        = <<-EOT
          {{ with nomadVar "nomad/jobs/${id}" }}PASSWORD={{ .password }}{{ end }}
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
export const variableFile = (id: string): string => `variables/${id}.nv.json`;

/** A folder of service jobs, each with a variable that it reads. */
export function writeFixture(dir: string, size: number): void {
  for (const part of ["jobs", "variables"]) mkdirSync(join(dir, part), { recursive: true });
  for (const id of idsOf(size)) {
    writeFileSync(join(dir, jobFile(id)), jobText(id));
    const variable = { Path: `nomad/jobs/${id}`, Items: { user: `user-of-${id}`, password: `password-of-${id}` } };
    writeFileSync(join(dir, variableFile(id)), JSON.stringify(variable, null, 2));
  }
}
