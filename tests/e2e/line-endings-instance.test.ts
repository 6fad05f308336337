import { expect, test } from "bun:test";
import { useCluster } from "../support/cluster.ts";
import { jobFile, workbench } from "../support/workbench.ts";

const cluster = useCluster();

test("an instance is settled by the ledger alone, whichever line endings its variable file is checked out with", async () => {
  const values = "first: one\nsecond: two\n";
  const work = await workbench(cluster, {
    "hlx.hcl": 'instance "web" {\n  source = "web.nomad"\n  engine = "levant"\n  var_files = ["values.yaml"]\n}\n',
    "web.nomad": jobFile("web", { env: { FIRST: '"[[ .first ]]"', SECOND: '"[[ .second ]]"' } }),
    "values.yaml": values,
  });
  await work.apply();
  work.write("values.yaml", values.replaceAll("\n", "\r\n"));
  const { code, stderr } = await work.run(["plan", "--detailed-exitcode", "--debug"]);
  expect(code).toBe(0);
  expect(stderr).not.toContain("/v1/jobs/parse");
});
