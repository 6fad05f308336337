import type { Address } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import type { Finding } from "../core/finding.ts";
import { count } from "../core/words.ts";
import type { RunContext } from "../engine/context.ts";
import { resolveEncrypted } from "../engine/encrypted.ts";
import { buildGraph } from "../engine/graph.ts";
import { ledgerIdIn, otherRegions } from "../engine/holders.ts";
import type { DeclaredIn } from "../engine/owners.ts";
import { withTriggers } from "../engine/redeploy.ts";
import { readConfig } from "../folder/config.ts";
import type { DesiredObject } from "../folder/desired.ts";
import { KINDS } from "../kinds/index.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { loadFolder, type Session } from "./session.ts";

/** Loads the folder for another env, once, when first asked. */
export function declarationsOfOtherEnvs(session: Session): DeclaredIn {
  const loaded = new Map<string, Promise<ReadonlyMap<Address, DesiredObject>>>();
  return async (env, address) => {
    if (!loaded.has(env)) loaded.set(env, objectsOf(session, env));
    return (await loaded.get(env))?.get(address);
  };
}

async function objectsOf(session: Session, env: string): Promise<ReadonlyMap<Address, DesiredObject>> {
  const { config: own, flags } = session;
  if (!own.envs.some(({ name }) => name === env)) return new Map();
  try {
    const config = readConfig(own.dir, { ...flags, project: own.project, env });
    const { desired } = await resolveEncrypted(loadFolder({ ...session, config }), new Map());
    return withTriggers(buildGraph(desired, KINDS, config), KINDS, config).objects;
  } catch (error) {
    // A sparse checkout may lack that env's overlay.
    if (error instanceof HlxError) return new Map();
    throw error;
  }
}

/** A ledger is regional, so changing `region` starts a new one and leaves all that the old one owns running. */
export async function copiesInOtherRegions(context: RunContext, ledger: Ledger): Promise<Finding[]> {
  const { project, env } = ledgerIdIn(context);
  // Most projects name no region. For those it is enough to look on the first run, in case the line was deleted.
  if (context.folder.config.region === undefined && ledger.exists) return [];
  return (await otherRegions(context)).flatMap((other): Finding[] => {
    const holders = "projects" in other ? [...other.projects.holders.values()].flat() : [];
    const copies = holders.filter(({ id }) => id.project === project && id.env === env).length;
    if (copies === 0) return [];
    const flag = env === undefined ? "" : ` --env ${env}`;
    return [
      {
        severity: "warning",
        code: "other-region-copies",
        message: `This project still owns ${count(copies, "object")} in region ${other.region}, which this run does not touch.`,
        hint: `If it has moved, set region back to "${other.region}" and run \`hlx destroy${flag}\`. What both regions share stays.`,
      },
    ];
  });
}
