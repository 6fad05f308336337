import { listOf } from "../core/words.ts";
import type { JobSpec } from "../kinds/job/identify.ts";
import { objectsOf } from "../kinds/shared/common.ts";
import { type Check, failed, orElse } from "./check.ts";
import { namesOf, nodesOf } from "./clients.ts";
import { token } from "./token.ts";

export const drivers: Check = {
  id: "drivers",
  title: "Drivers",
  after: token,
  async run(context) {
    const uses = objectsOf<JobSpec>("job", await context.objects()).flatMap(({ address, spec: { outline } }) =>
      outline.tasks.flatMap(({ driver }) => (driver ? { address, driver, pool: outline.pool || "all" } : [])),
    );
    if (uses.length === 0) return orElse([], "The folder needs none.");
    const ready = (await nodesOf(context)).filter(({ Status }) => Status === "ready");
    const problems = [...Map.groupBy(uses, ({ driver, pool }) => `${driver} ${pool}`).values()].flatMap((alike) => {
      const { driver = "", pool = "all" } = alike[0] ?? {};
      const inPool = ready.filter(({ NodePool }) => pool === "all" || (NodePool || "default") === pool);
      const having = inPool.filter(({ Drivers }) => Drivers?.[driver]?.Detected);
      if (having.some(({ Drivers }) => Drivers?.[driver]?.Healthy)) return [];
      const jobs = listOf([...new Set(alike.map(({ address }) => address))], 3);
      const message = `No ready client${pool === "all" ? "" : ` in pool ${pool}`} can run ${driver}, for ${jobs}.`;
      const fix =
        having.length > 0
          ? `It is unhealthy on ${namesOf(having)}; \`nomad node status -verbose\` says why.`
          : `Install and enable ${driver} on a client, or correct the task's driver.`;
      return failed("driver-missing", message, fix);
    });
    return orElse(problems, `Clients can run ${listOf([...new Set(uses.map(({ driver }) => driver))].sort())}.`);
  },
};
