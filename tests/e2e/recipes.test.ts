import { expect, test } from "bun:test";
import { join } from "node:path";
import { atLeast, until, useCluster } from "../support/cluster.ts";
import { examples } from "../support/docs.ts";
import { keyHolder } from "../support/encrypt.ts";
import { folder } from "../support/folder.ts";
import { commitAll } from "../support/git.ts";
import { HLX_BIN } from "../support/hlx.ts";
import { variable } from "../support/jobs.ts";
import { run } from "../support/process.ts";
import { project } from "../support/project.ts";
import { tool } from "../support/tools.ts";

const cluster = useCluster({ client: true });
const PAGE = "docs/cron.md";
const valueAt = async (path: string) => (await cluster.get(`/v1/var/${path}`))?.Items.a;

/** A recipe with this machine's paths in it. */
function localised(recipe: string, dir: string) {
  const settings = folder({ "hlx.env": `NOMAD_ADDR=${cluster.address}\nNOMAD_TOKEN=${cluster.token}\n` });
  return recipe
    .replace("/usr/local/bin/hlx", HLX_BIN)
    .replace("/srv/cluster", dir)
    .replace("/etc/hlx.env", join(settings.dir, "hlx.env"));
}

test("the crontab line reconciles, with the bare environment that cron gives", async () => {
  const work = folder({ "a.nv.hcl": variable("recipe/cron", { a: "from-cron" }) });
  const command = localised(examples(PAGE, "crontab")[0], work.dir).split(" ").slice(5).join(" ");
  const cron = () => run(["/bin/sh", "-c", command], { env: { PATH: "/usr/bin:/bin", LANG: undefined } });
  expect((await cron()).output).toBe("created variable/default/recipe/cron (file)\n");
  expect(await cron()).toMatchObject({ code: 0, output: "" });
});

test("systemd accepts the service and its timer", async () => {
  const [service, timer] = examples(PAGE, "ini");
  const verify = async (text: string) => {
    const { dir } = folder({ "hlx.service": localised(text, "/srv/cluster"), "hlx.timer": timer });
    return run([await tool("systemd-analyze"), "verify", join(dir, "hlx.service"), join(dir, "hlx.timer")]);
  };
  expect(await verify(service)).toMatchObject({ code: 0, output: "" });
  expect((await verify(service.replace("ExecStart", "ExecStrat"))).code).not.toBe(0);
});

test.if(atLeast("1.5"))("hlx as a Nomad job reconciles its own cluster, and its own job", async () => {
  const holder = await keyHolder();
  const work = project(cluster);
  const job = localised(examples(PAGE, "hcl")[0], "")
    .replace("https://example.com/ops/infra.git", `file://${work.dir}`)
    .replace('"--watch"', '"--watch", "--interval", "1s"');
  work.write("cluster/jobs/hlx.nomad.hcl", job);
  work.write("cluster/hlx.hcl", 'name = "self"\n');
  work.write(
    "cluster/variables/nomad/jobs/hlx.sops.yaml",
    await holder.sops("a.yaml", `nomad_token: ${cluster.token}\nage_key: ${holder.key}\n`),
  );
  await commitAll(work.dir);
  await work.must(["apply", "cluster", "--yes", "--detach"], { env: holder.env });

  const commit = async (value: string) => {
    work.write("cluster/variables/recipe/self.sops.yaml", await holder.sops("a.yaml", `a: ${value}\n`));
    await commitAll(work.dir);
    await until(async () => (await valueAt("recipe/self")) === value, `the job to apply "${value}"`, 90_000);
  };
  await commit("first");
  work.write("cluster/jobs/hlx.nomad.hcl", job.replace("env {", 'env {\n        REVISION = "2"'));
  await commit("second");
  const isReplaced = async () =>
    (await cluster.get("/v1/job/hlx/allocations")).some(
      ({ JobVersion, ClientStatus }) => JobVersion === 1 && ClientStatus === "running",
    );
  await until(isReplaced, "the job to replace itself");
  await commit("third");
});
