import { nameOf } from "../../core/address.ts";
import type { Loader } from "../../folder/desired.ts";
import type { AclRole } from "../../nomad/api/acl.ts";
import { deleteRole, listRoles, putRole, readRoleByName } from "../../nomad/api/acl.ts";
import { type KindDefinition, MANAGEMENT_ONLY } from "../definition.ts";
import { listAsManager, readBlocks, refuseOwn } from "../shared/acl.ts";
import { findRoleUses } from "../shared/acl-uses.ts";
import { checkName } from "../shared/common.ts";
import { INTERIM_DESCRIPTION, listingOf, plainSync } from "../shared/plain.ts";

export type RoleSpec = Pick<AclRole, "Name" | "Description" | "Policies">;

function view({ Description, Policies }: RoleSpec): unknown {
  return { description: Description, policies: [...new Set(Policies?.map(({ Name }) => Name))].sort() };
}

const loader: Loader<RoleSpec> = {
  files: /\.hcl$/i,
  sharesFiles: true,

  identify: (source, context) =>
    readBlocks("acl_role", source, context, (fields, Name) => {
      checkName("a role", Name, fields.tree.line);
      const policies = fields.strings("policies") ?? [];
      if (policies.length === 0) fields.fault("A role needs at least one policy.", "policies");
      return {
        spec: {
          Name,
          Description: fields.string("description") ?? "",
          Policies: policies.map((each) => ({ Name: each })),
        },
        dependencies: policies.map((each) => ({
          key: `acl_policy/${each}`,
          mustExist: true,
          line: fields.lineOf("policies"),
        })),
      };
    }),
};

const sync = plainSync<RoleSpec, AclRole>({
  list: (cluster) =>
    listAsManager(cluster, async () => listingOf("acl_role", await listRoles(cluster), ({ Name }) => Name)),
  read: readRoleByName,
  wanted: view,
  found: view,
  asSpec: (stored) => stored,
  put: (client, spec, stored) => putRole(client, spec, stored?.ID),
  interim: (spec) => ({ ...spec, Description: INTERIM_DESCRIPTION }),
  delete: (client, { ID }) => deleteRole(client, ID),

  async explainDenial(address, cluster) {
    const { token } = await cluster.identity();
    return token?.Roles?.some(({ Name }) => Name === nameOf(address)) ? refuseOwn(address) : undefined;
  },
});

export const aclRole: KindDefinition<RoleSpec> = {
  name: "acl_role",
  isNamespaced: false,
  needsNode: false,
  loader,
  sync: { ...sync, findUses: findRoleUses },
  health: null,
  rights: MANAGEMENT_ONLY,
  importer: { noun: ["role"], list: async (cluster) => (await import("./import.ts")).importRoles(cluster) },
  watchedList: null,
};
