import { expect, test } from "bun:test";
import { until, useCluster } from "../support/cluster.ts";
import { service } from "../support/jobs.ts";
import { run } from "../support/process.ts";
import { project, runningAllocations } from "../support/project.ts";
import { tool } from "../support/tools.ts";

const cluster = useCluster({
  version: "1.7.7",
  client: true,
  clientConfig: 'leave_on_terminate = true\nclient {\n drain_on_shutdown {\n deadline = "1m"\n }\n}',
});

const DRAIN = `acl_policy "drain" {
  rules = <<-EOT
    node  { policy = "write" }
    agent { policy = "read" }
  EOT
}

acl_token "drain" {
  policies = ["drain"]
}`;

const theNode = async () => cluster.get(`/v1/node/${(await cluster.get("/v1/nodes"))[0].ID}`);

test("doctor warns of the bug, for the client, with the fixed versions and the workaround", async () => {
  const { checks } = (await project(cluster).must(["doctor", "--format", "json"])).json();
  const bug = checks.find(({ code }: { code?: string }) => code === "drain-on-shutdown-bug");
  expect(bug.status).toBe("warning");
  expect(bug.message).toMatch(/1\.7\.7.*clients: client.*Permission denied.*no NOMAD_TOKEN/);
  expect(bug.fix).toMatch(/1\.8\.1.*1\.11\.1.*drain before stopping.*hlx token show drain/);
  const silenced = project(cluster, { "hlx.hcl": 'silence = ["drain-on-shutdown-bug"]' });
  expect((await silenced.must(["doctor"])).stdout).not.toContain("drain");
});

test("a narrow token that hlx manages drains the client, which cannot drain itself as it stops", async () => {
  const app = project(cluster, { "drain.hcl": DRAIN, "web.nomad.hcl": service("web") });
  await app.apply();
  const NOMAD_TOKEN = (await app.must(["token", "show", "drain"])).stdout.trim();
  const env = { NOMAD_TOKEN, NOMAD_ADDR: `http://${(await theNode()).HTTPAddr}` };
  await expect(cluster.api("GET", "/v1/job/web", undefined, { token: NOMAD_TOKEN })).rejects.toThrow("403");
  expect(await cluster.nomad(["node", "drain", "-self", "-enable", "-yes"], { env })).toMatchObject({ code: 0 });
  await until(async () => (await runningAllocations(cluster, "web")).length === 0, "the job to leave");
  const drained = (await theNode()).LastDrain;
  expect(drained.Status).toBe("complete");

  expect(await cluster.nomad(["node", "eligibility", "-self", "-enable"], { env })).toMatchObject({ code: 0 });
  await until(async () => (await runningAllocations(cluster, "web")).length === 1, "the job to return");
  // This cluster's own client, by the path of its configuration.
  const { stdout } = await run([await tool("ps"), "-eww", "-o", "pid=,args="]);
  const command = `${cluster.binary} agent -config ${cluster.dir}/client.`;
  const agents = stdout.split("\n").filter((line) => line.replace(/^\s*\d+\s+/, "").startsWith(command));
  expect(agents).toHaveLength(1);
  process.kill(Number.parseInt(agents[0] ?? "", 10), "SIGTERM");
  await until(() => /client leave failed.*Permission denied/.test(cluster.logs()), "the drain to be denied");
  expect((await theNode()).LastDrain).toEqual(drained);
});
