import { listOf } from "../core/words.ts";
import { type Rights, readRights } from "../nomad/rights.ts";
import { OLDEST_NOMAD } from "../nomad/versions.ts";
import { type Grant, neededRights } from "../project/needed-rights.ts";
import { type Check, failed, type Outcome, ok, orElse, skipped, warning } from "./check.ts";
import { token } from "./token.ts";

export const rights: Check = {
  id: "rights",
  title: "Rights",
  after: token,
  async run(context) {
    const cluster = await context.cluster();
    const identity = await cluster.identity();
    if (identity.seesAll) return ok("Everything is allowed.");
    if (!identity.token && cluster.client.settings.token) return skipped("a workload identity cannot read its own.");
    const [held, objects] = [await readRights(cluster), await context.objects()];
    const ledger = await context.ledger().catch(() => undefined);
    const owned = ledger?.addresses() ?? [];
    // The rights that newer versions add only give a plan more detail, so their absence is no problem.
    const [plan, apply] = (["plan", "apply"] as const).map((command) => {
      const needed = neededRights(objects, owned, { command, ledger: context.ledgerId, version: OLDEST_NOMAD });
      return { ...needed, lacking: describe(needed.grants.filter((grant) => !isGranted(held, grant))) };
    });

    const problems: Outcome[] = [];
    const fix = (command: string): string => `Give the token the policy that \`hlx token policy ${command}\` prints.`;
    if (plan?.lacking) problems.push(failed("rights-plan", `To plan, it lacks ${plan.lacking}.`, fix("plan")));
    else if (apply?.lacking)
      problems.push(warning("rights-apply", `It can plan. To apply, it lacks ${apply.lacking}.`, fix("apply")));
    if (apply?.managementOnly.length) {
      const message = `Only a management token can change ${listOf(apply.managementOnly, 3)}.`;
      problems.push(warning("rights-management", message, "Use one when those change."));
    }
    return orElse(problems, "The token can plan and apply this folder.");
  },
};

function isGranted(rights: Rights, { type, label, path, capability }: Grant): boolean {
  if (path !== undefined) return rights.variable({ namespace: label, name: path }, capability);
  if (rights.allows(type, label, capability)) return true;
  // Nomad lets whoever may submit a job parse one too.
  return capability === "parse-job" && rights.allows(type, label, "submit-job");
}

function describe(grants: Grant[]): string {
  const places = Map.groupBy(grants, ({ type, label, path }) =>
    path === undefined ? `${type} ${label}`.trim() : `variables ${path} in ${label}`,
  );
  const each = [...places].map(([place, all]) => `${all.map(({ capability }) => capability).join(", ")} on ${place}`);
  return [...each.slice(0, 4), ...(each.length > 4 ? ["and more"] : [])].join("; ");
}
