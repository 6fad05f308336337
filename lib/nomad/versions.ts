// What each version of Nomad supports. The rest of hlx asks by feature, and compares no versions itself.
// docs/versions.md lists these for users, and known-bugs.ts has the versions in which something is broken.
import { atLeast } from "../core/version.ts";

export const OLDEST_NOMAD = "1.4";

/** The newest version that hlx is tested on. It is the sandbox's default, and is assumed when no cluster is asked. */
export const NEWEST_NOMAD = "1.11.3";

interface Support {
  since: string;
  /** A plural, which starts the error "… need Nomad 1.6 or later". */
  subject: string;
}

export const FEATURES = {
  "auth-methods": { since: "1.5", subject: "Auth methods and binding rules" },
  "large-variables": { since: "1.5", subject: "Variables over 16 KiB" },
  "expiring-token-updates": { since: "1.5", subject: "Updates of tokens that expire" },
  "node-pools": { since: "1.6", subject: "Node pools" },
  "job-node-pool": { since: "1.6", subject: "Jobs with a node_pool" },
  "job-submissions": { since: "1.6", subject: "Stored job sources" },
  "csi-volume-updates": { since: "1.6.3", subject: "Expansions of CSI volumes, and edits of claimed ones," },
  "auth-token-name-format": { since: "1.7", subject: "Auth methods with token_name_format" },
  "oidc-disable-user-info": { since: "1.7.3", subject: "Auth methods with oidc_disable_user_info" },
  "namespace-network-modes": { since: "1.8.4", subject: "Namespaces that limit network modes" },
  "auth-verbose-logging": { since: "1.9.6", subject: "Auth methods with verbose_logging" },
  "oidc-pkce": { since: "1.10", subject: "Auth methods with oidc_enable_pkce" },
  "oidc-client-assertion": { since: "1.10", subject: "Auth methods with oidc_client_assertion" },
  "dynamic-host-volumes": { since: "1.10", subject: "Dynamic host volumes" },
  // From this version Nomad accepts some deprecated job fields, but does not store them.
  "retired-job-fields-dropped": { since: "1.10", subject: "Jobs stored without their retired fields" },
  "namespace-wide-job-acl": { since: "1.10.2", subject: "Policies for all the jobs of a namespace" },
  "node-identity-ttl": { since: "1.11", subject: "Node pools with node_identity_ttl" },
  "plan-job-capability": { since: "1.11.2", subject: "Policies with plan-job" },
  "namespace-extra-claims": { since: "2.0.3", subject: "Namespaces with extra claims" },
} satisfies Record<string, Support>;

export type Feature = keyof typeof FEATURES;

/** For a live cluster, use `Cluster.supports`. */
export function versionSupports(version: string, feature: Feature): boolean {
  return atLeast(version, FEATURES[feature].since);
}

export function oldestOf(versions: string[]): string | undefined {
  return versions.toSorted((a, b) => (atLeast(a, b) ? 1 : -1))[0];
}
