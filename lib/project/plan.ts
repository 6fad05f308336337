import { runChecks } from "../checks/index.ts";
import type { Address } from "../core/address.ts";
import { early } from "../core/concurrency.ts";
import type { Finding } from "../core/finding.ts";
import { isMassPurge, type PlanOptions, removedBy } from "../engine/plan.ts";
import { makePlan } from "../engine/planner.ts";
import type { ReadyPlan } from "../engine/step.ts";
import type { Folder } from "../folder/folder.ts";
import { KINDS } from "../kinds/index.ts";
import type { Entry } from "../ledger/entry.ts";
import { Ledger } from "../ledger/ledger.ts";
import { originOf } from "../ledger/origin.ts";
import { listJobs } from "../nomad/api/jobs.ts";
import { listVariables } from "../nomad/api/variables.ts";
import { Cluster } from "../nomad/cluster.ts";
import { presentable } from "./findings.ts";
import { refuseOtherFolder } from "./origin.ts";
import { loadFolder, type Session } from "./session.ts";

export interface Planned {
  plan: ReadyPlan;
  folder: Folder;
  cluster: Cluster;
  ledger: Ledger;
}

export type ProjectOptions = PlanOptions;

export async function planProject(session: Session, options: ProjectOptions): Promise<Planned> {
  const cluster = new Cluster(session.client);
  // Nomad works on these while the folder is being read.
  const identity = cluster.identity();
  const opening = early(Ledger.open(session.client, session.ledgerId));
  void listJobs(cluster);
  void listVariables(cluster);
  await new Promise((resolve) => setImmediate(resolve));
  const folder = loadFolder(session);
  await identity;
  const ledger = await opening;
  checkOrigin(folder, ledger);

  const plan = await makePlan({
    folder,
    cluster,
    ledger,
    options,
    kinds: KINDS,
    review: (graph, survey) => runChecks({ folder, graph, survey }),
  });
  const massPurge = !options.destroy && !options.allowMassPurge && isMassPurge(plan) ? [massPurgeFinding(plan)] : [];
  const findings = presentable([...plan.findings, ...massPurge], folder);
  return { plan: { ...plan, findings }, folder, cluster, ledger };
}

export function massPurgeFinding(plan: ReadyPlan): Finding {
  const { owned, project } = plan;
  return {
    severity: "warning",
    code: "mass-purge",
    message: `This would remove ${removedBy(plan).length} of the ${owned} objects that project ${project} owns.`,
    hint: "Check that this is the right folder. If it is, apply with --allow-mass-purge, or with --no-purge to keep them.",
  };
}

function checkOrigin(folder: Folder, ledger: Ledger): void {
  const { config } = folder;
  const countDeclared = (): number => {
    const addresses = new Set(folder.objects().map(({ address }) => address));
    const isHere = ([address, { file }]: [Address, Entry]): boolean =>
      addresses.has(address) || (folder.declared.get(file)?.some(({ sealed }) => sealed) ?? false);
    return ledger.entries().filter(isHere).length;
  };
  const hint = `Give this folder its own name: put name = "…" in hlx.hcl. If it is that same project, put name = "${config.project}" there.`;
  refuseOtherFolder(config, ledger, countDeclared, hint);
  ledger.origin = originOf(config.dir, config.repository);
}
