import { listOf } from "../../core/words.ts";
import { quote } from "../../hcl/literal.ts";
import { type Candidate, leftOut } from "../../import/importer.ts";
import { block, document, hcl2 } from "../../import/spec-text.ts";
import { listRoles } from "../../nomad/api/acl.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { importablePolicies } from "../acl-policy/import.ts";

export async function importRoles(cluster: Cluster): Promise<Candidate[]> {
  const { acls, seesAll } = await cluster.identity();
  if (!acls || !seesAll) return [];
  const existing = new Set((await importablePolicies(cluster)).map(({ Name }) => Name));
  return (await listRoles(cluster)).map(({ Name, Description, Policies }) => ({
    address: `acl_role/${Name}`,
    place: ["roles", Name],
    async recover({ stem }) {
      const policies = (Policies ?? []).map((policy) => policy.Name);
      const deleted = policies.filter((policy) => !existing.has(policy));
      if (deleted.length > 0) throw leftOut(`It names a policy that no longer exists: ${listOf(deleted)}.`);
      if (policies.length === 0) throw leftOut("It has no policies left.");
      const text = document(block(`acl_role ${quote(Name)}`, hcl2.attributes({ description: Description, policies })));
      return { files: [{ file: `${stem}.role.hcl`, text }] };
    },
  }));
}
