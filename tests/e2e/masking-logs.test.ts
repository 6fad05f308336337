import { expect, test } from "bun:test";
import { useCluster } from "../support/cluster.ts";
import { keyHolder } from "../support/encrypt.ts";
import { service, variable } from "../support/jobs.ts";
import { project } from "../support/project.ts";

const cluster = useCluster({ client: true });
const me = await keyHolder();
const APPLY = ["apply", "--yes", "--timeout", "60s"];
const COMMAND = /nomad alloc logs -stderr [0-9a-f]{8} app/;

test.concurrent("the log of a task that reads a variable is withheld, until --show-logs", async () => {
  const work = project(cluster, {
    "reader.nv.hcl": variable("nomad/jobs/reader", { phrase: "zq7mark" }),
    "reader.nomad.hcl": service("reader", {
      template: '{{ with nomadVar "nomad/jobs/reader" }}{{ .phrase }}{{ end }}',
      script: "tr a-z A-Z < local/config >&2; exit 9",
    }),
  });
  const { output } = await work.run(APPLY);
  expect(output).toContain("Exit Code: 9");
  expect(output).toMatch(COMMAND);
  expect(output).not.toMatch(/zq7mark/i);
  expect((await work.run([...APPLY, "--show-logs"])).output).toContain("ZQ7MARK");
});

test.concurrent("so is that of a task with a secret in its spec, but not its neighbour's", async () => {
  const holder = service("holder", { script: "echo $PIN$PIN >&2; exit 9", task: "env { PIN = var.pin }" });
  const work = project(cluster, {
    "holder.nomad.hcl": `variable "pin" {}\n${holder}`,
    "holder.vars.yaml": await me.sops("a.yaml", "pin: zq7"),
    "plain.nomad.hcl": service("plain", { script: "printf 'out of %s\\n::error::boom\\n' ideas >&2; exit 9" }),
  });
  const { output } = await work.run(APPLY, { env: me.env });
  expect(output).toMatch(COMMAND);
  expect(output).toContain("out of ideas");
  expect(output).not.toMatch(/zq7|^\s*::error/m);
});

test.concurrent("events and placement failures quote no secret, even in a run with no key", async () => {
  const files = async (name: string, job: string) => ({
    [`${name}.nomad.hcl`]: `variable "colour" {}\n${job}`,
    [`${name}.vars.yaml`]: await me.sops("a.yaml", "colour: zq7mark"),
  });
  const missing = project(
    cluster,
    await files("missing", service("missing").replace('"/bin/sh"', "upper(var.colour)")),
  );
  const { output } = await missing.run(APPLY, { env: me.env });
  expect(output).toContain("Driver Failure");
  expect(output).not.toMatch(/zq7mark/i);

  const constraint = 'constraint {\nattribute = "${meta.colour}"\nvalue = var.colour\n}';
  const stuck = project(cluster, await files("stuck", service("stuck", { group: constraint })));
  const applied = await stuck.run(["apply", "--yes", "--timeout", "2s"], { env: me.env });
  const status = await stuck.run(["status"]);
  for (const each of [applied, status]) {
    expect(each.output).toContain("cannot be placed");
    expect(each.output).not.toMatch(/zq7mark/i);
  }
});
