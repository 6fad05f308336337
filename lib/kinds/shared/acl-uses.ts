// Nomad deletes a policy or a role whoever holds it, and the holders then lose those rights without a word.
import { type Address, kindOf } from "../../core/address.ts";
import { printable } from "../../core/printable.ts";
import type { PlanContext } from "../../engine/context.ts";
import { otherRegions } from "../../engine/holders.ts";
import type { Use } from "../../engine/kind.ts";
import { type AclTokenStub, listRoles, listTokens, listTokensAfresh } from "../../nomad/api/acl.ts";
import { Client } from "../../nomad/client.ts";
import { generationsOf, hasExpired, type TokenMemo } from "../acl-token/generations.ts";

/** The policies and roles among `addresses` that tokens from outside the project hold. */
export async function findTokenUses(addresses: ReadonlySet<Address>, context: PlanContext): Promise<Use[]> {
  if (!(await mayBeHeld(addresses, ["acl_policy", "acl_role"], context))) return [];
  const here = await listTokens(context.cluster);
  const tokens = [...here, ...(await localTokensElsewhere(context))];
  const holdsRoles = tokens.some(({ Roles }) => Roles?.length);
  // A token's link to a role goes by ID. The name in it may be that of a role that was since renamed or deleted.
  const roles = new Map((holdsRoles ? await listRoles(context.cluster) : []).map(({ ID, Name }) => [ID, Name]));
  return tokens.flatMap((token) => {
    const held = [
      ...(token.Policies ?? []).map((name) => `acl_policy/${name}`),
      ...(token.Roles ?? []).flatMap(({ ID }) => (roles.has(ID) ? `acl_role/${roles.get(ID)}` : [])),
    ].filter((address) => addresses.has(address));
    if (held.length === 0 || hasExpired(token) || isManaged(token, here, context)) return [];
    const user = `acl_token/${printable(token.Name)} (accessor ${token.AccessorID.slice(0, 8)})`;
    return held.map((address) => ({ user, address, where: "live", isOptional: true }));
  });
}

/** Policies and roles are replicated, and a token that is not global is listed only in its own region. */
function localTokensElsewhere(context: PlanContext): Promise<AclTokenStub[]> {
  const { cluster } = context;
  const { settings, options } = cluster.client;
  return cluster.once("local tokens elsewhere", async () => {
    // A region that cannot be read refuses the purge by itself.
    const readable = (await otherRegions(context)).filter((each) => "projects" in each);
    const lists = readable.map(({ region }) => listTokensAfresh(new Client({ ...settings, region }, options)));
    return (await Promise.all(lists)).flat().filter(({ Global }) => !Global);
  });
}

/** The policies among `addresses` that roles from outside the project hold. */
export async function findRoleUses(addresses: ReadonlySet<Address>, context: PlanContext): Promise<Use[]> {
  if (!(await mayBeHeld(addresses, ["acl_policy"], context))) return [];
  return (await listRoles(context.cluster)).flatMap(({ Name, Policies }) => {
    const user = `acl_role/${Name}`;
    if (context.recorded(user) || context.objects.has(user)) return [];
    const held = (Policies ?? []).map((policy) => `acl_policy/${policy.Name}`).filter((each) => addresses.has(each));
    return held.map((address) => ({ user, address, where: "live", isOptional: true }));
  });
}

/** Only a management token sees the holders, and no other can make the purge. */
async function mayBeHeld(addresses: ReadonlySet<Address>, kinds: string[], { cluster }: PlanContext): Promise<boolean> {
  const { acls, seesAll } = await cluster.identity();
  return acls && seesAll && [...addresses].some((address) => kinds.includes(kindOf(address)));
}

function isManaged(token: AclTokenStub, all: AclTokenStub[], { recorded, folder }: PlanContext): boolean {
  const [name = ""] = token.Name.split(" [hlx:");
  const entry = recorded(`acl_token/${name}`);
  if (!entry) return false;
  const { current, older } = generationsOf(all, name, folder.config, entry.memo as TokenMemo | undefined);
  return token === current || older.includes(token);
}
