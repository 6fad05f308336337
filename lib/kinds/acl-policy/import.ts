import { quote } from "../../hcl/literal.ts";
import { type Candidate, checkReachable, stillThere } from "../../import/importer.ts";
import { block, document, hcl2 } from "../../import/spec-text.ts";
import type { AclPolicy } from "../../nomad/api/acl.ts";
import { listPolicies, readPolicy } from "../../nomad/api/acl.ts";
import type { Cluster } from "../../nomad/cluster.ts";

/** What a heredoc cannot hold as it is: its own marker, control characters, and a `$${` or `%%{`. */
const NEEDS_QUOTES = /^\s*EOT\s*$|[^\P{Cc}\n\t]|[$%]{2}\{/mu;

/** Any token but a management token sees only its own policies, and could not plan them. */
export async function importablePolicies(cluster: Cluster): Promise<AclPolicy[]> {
  const { acls, seesAll } = await cluster.identity();
  return acls && seesAll ? listPolicies(cluster) : [];
}

export async function importPolicies(cluster: Cluster): Promise<Candidate[]> {
  return (await importablePolicies(cluster)).map(({ Name }) => ({
    address: `acl_policy/${Name}`,
    place: ["policies", Name],
    async recover({ stem }) {
      checkReachable(`acl_policy/${Name}`);
      const live = stillThere(await readPolicy(cluster.client, Name));
      return { files: [{ file: `${stem}.policy.hcl`, text: textOf(live) }] };
    },
  }));
}

function textOf({ Name, Description, Rules, JobACL: to }: AclPolicy): string {
  const heredoc = `<<EOT\n${Rules.replace(/([$%])\{/g, "$1$1{").replace(/\n$/, "")}\nEOT`;
  return document(
    block(
      `acl_policy ${quote(Name)}`,
      hcl2.attributes({ description: Description }),
      [`rules = ${NEEDS_QUOTES.test(Rules) ? quote(Rules) : heredoc}`],
      block(
        "job_acl",
        hcl2.attributes({ namespace: to?.Namespace, job_id: to?.JobID, group: to?.Group, task: to?.Task }),
      ),
    ),
  );
}
