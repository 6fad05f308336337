import { matchesGlob, type Scoped } from "../core/address.ts";
import type { AclRole } from "./api/acl.ts";
import { readPolicy } from "./api/acl.ts";
import type { Cluster } from "./cluster.ts";
import { unlessDenied } from "./failure.ts";
import { grantsOf, parseRules, type Rule } from "./policy.ts";

/** What a token may do, worked out from its policies as Nomad does. */
export class Rights {
  constructor(
    private readonly rules: Rule[] | "all",
    /** The names of its policies, those of its roles included. */
    readonly policies: string[] = [],
  ) {}

  /** For example `allows("namespace", "apps", "submit-job")` or `allows("node", "", "read")`. */
  allows(type: string, label: string, capability: string): boolean {
    if (this.rules === "all") return true;
    const rules = this.rules.filter((rule) => rule.type === type);
    return grants(rules, (rule) => looseness(rule.label, label), capability);
  }

  variable({ namespace, name }: Scoped, capability: string): boolean {
    if (this.rules === "all") return true;
    const paths = this.rules.flatMap(({ type, label, paths }) =>
      paths.flatMap((path) => (type === "namespace" ? { ...path, label: `${label}\0${path.label}` } : [])),
    );
    return grants(paths, (rule) => looseness(rule.label, `${namespace}\0${name}`), capability);
  }
}

/** How loosely a glob matches: Nomad uses only the closest match. */
function looseness(glob: string, text: string): number {
  if (glob === text) return -1;
  return matchesGlob(glob, text) ? text.length - glob.replaceAll("*", "").length : Number.POSITIVE_INFINITY;
}

/** Whether the rules that match most closely grant the capability. */
function grants(rules: Rule[], loosenessOf: (rule: Rule) => number, capability: string): boolean {
  const closest = Math.min(...rules.map(loosenessOf));
  if (closest === Number.POSITIVE_INFINITY) return false;
  const granted = rules.filter((rule) => loosenessOf(rule) === closest).flatMap(grantsOf);
  return granted.includes(capability) && !granted.includes("deny");
}

/** A token may read its own policies and roles. A workload identity may not, and is taken to have no rights. */
export function readRights(cluster: Cluster): Promise<Rights> {
  return cluster.once("rights", async () => {
    const { client } = cluster;
    const { seesAll, token } = await cluster.identity();
    if (seesAll) return new Rights("all");
    const roles = await Promise.all(
      (token?.Roles ?? []).map(({ ID }) => unlessDenied(client.find<AclRole>(`/v1/acl/role/${ID}`))),
    );
    const own = client.settings.token ? (token?.Policies ?? []) : ["anonymous"];
    const names = [...new Set([...own, ...roles.flatMap((role) => role?.Policies?.map(({ Name }) => Name) ?? [])])];
    const policies = await Promise.all(names.map((name) => unlessDenied(readPolicy(client, name))));
    return new Rights(
      policies.flatMap((policy) => (policy ? parseRules(policy.Rules) : [])),
      names,
    );
  });
}
