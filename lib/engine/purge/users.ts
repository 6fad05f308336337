import type { Address } from "../../core/address.ts";
import type { Use } from "../kind.ts";
import type { Planning } from "../planning.ts";
import type { Survivor } from "./decide.ts";
import { outlookOfHealth, outlookOfWrite } from "./outlook.ts";

export interface Uses {
  /** For each orphan, the objects that stay and use it. */
  users: Map<Address, Survivor[]>;
  /** For each orphan, the other orphans that its live version uses. The ledger may not know of these. */
  dependencies: Map<Address, Address[]>;
}

/** Finds what uses the `candidates`, from three sources: the files, the ledger, and what runs in the cluster. */
export async function findUsers(candidates: ReadonlySet<Address>, planning: Planning): Promise<Uses> {
  const { graph, entries, kinds, scope, context } = planning;
  const uses: Uses = { users: new Map(), dependencies: new Map() };
  const addUser = (address: Address, user: Survivor | undefined): void => {
    if (user) uses.users.set(address, [...(uses.users.get(address) ?? []), user]);
  };

  for (const { address: user, dependencies } of graph.objects.values()) {
    for (const dependency of dependencies) {
      const isRequired = dependency.required || dependency.mustExist;
      if (isRequired && candidates.has(dependency.key)) addUser(dependency.key, stuck(user, "its file refers to it"));
    }
    for (const address of entries.get(user)?.after ?? []) {
      if (candidates.has(address)) addUser(address, await recordedUser(user, planning));
    }
  }

  for (const kind of kinds) {
    for (const use of (await kind.sync.findUses?.(candidates, context)) ?? []) {
      const isOrphan = entries.has(use.user) && !graph.objects.has(use.user);
      if (isOrphan) uses.dependencies.set(use.user, [...(uses.dependencies.get(use.user) ?? []), use.address]);
      else if (!use.isOptional) addUser(use.address, await outlookOfUser(use, planning));
      else if (!scope.isReplaced(use.address))
        addUser(use.address, { ...(await outlookOfUser(use, planning)), isOptional: true });
    }
  }
  return uses;
}

/** A declared object that depended on the orphan when it was last applied. */
async function recordedUser(user: Address, planning: Planning): Promise<Survivor | undefined> {
  const { graph, entries, scope } = planning;
  if (scope.isSuspended(user)) return stuck(user, "it is suspended");
  const isEdited = entries.get(user)?.digest !== graph.objects.get(user)?.digest;
  if (!scope.isTargeted(user) && isEdited) return stuck(user, "its new version is outside this run's targets");
  return outlookOfWrite(user, user, planning);
}

async function outlookOfUser({ user, where }: Use, planning: Planning): Promise<Survivor> {
  const { graph, scope } = planning;
  if (where === "file") return stuck(user, "a template in its file may read it");
  if (!graph.objects.has(user)) return stuck(user, "this project does not manage it");
  if (scope.isSuspended(user)) return stuck(user, "it is suspended");
  const written = await outlookOfWrite(user, user, planning);
  if (written) return written;
  if (where === "live") return stuck(user, "the version that is running does");

  const health = await outlookOfHealth(user, planning);
  const isStillRollingOut = health.outlook === "awaited" || health.outlook === "detached";
  if (isStillRollingOut) return health;
  return { ...health, outlook: "stuck", why: "an earlier version does, which the latest has not replaced" };
}

function stuck(address: Address, why: string): Survivor {
  return { address, outlook: "stuck", why };
}
