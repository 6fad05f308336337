import type { Code } from "../core/codes/index.ts";
import { atLeast } from "../core/version.ts";

export interface KnownBug {
  code: Code;
  /** Where it shows. A server's version always counts; a client's only for a bug that shows on clients. */
  agent: "server" | "client";
  /** Each range runs from its first version up to, but not including, its second. */
  versions: [from: string, fixed: string][];
  /** It shows only on a cluster that has this. */
  needs?: "acls" | "csi";
  /** Nearly every cluster has it and few meet it, so it is told without a warning. */
  minor?: boolean;
  symptom: string;
  /** The versions that fix it, and what to do until then. */
  remedy: string;
}

export const KNOWN_BUGS: KnownBug[] = [
  {
    code: "system-csi-bug",
    agent: "server",
    versions: [
      ["0", "1.3.10"],
      ["1.4.0", "1.4.5"],
    ],
    needs: "csi",
    symptom:
      'Its scheduler wrongly reports "missing CSI Volume" for every volume of a system job, so the job is never placed.',
    remedy: 'Upgrade to Nomad 1.4.5 or later. Until then, make the job type = "service".',
  },
  {
    code: "drain-on-shutdown-bug",
    agent: "client",
    versions: [
      ["1.5.4", "1.8.1"],
      ["1.11.0", "1.11.1"],
    ],
    needs: "acls",
    symptom:
      'With ACLs on, drain_on_shutdown fails with "Permission denied", and the client stops undrained. It asks with its own node secret, so no NOMAD_TOKEN in the agent\'s environment can help.',
    remedy:
      'Upgrade to 1.8.1 or later (1.11.1 or later in 1.11), servers first. Until then, drain before stopping: declare an acl_token "drain" with only node write and agent read, and run `nomad node drain -self -enable -yes` with the secret from `hlx token show drain`.',
  },
  {
    code: "csi-context-bug",
    agent: "server",
    versions: [["0", "1.9.6"]],
    needs: "csi",
    symptom:
      "Updating a CSI volume without its context erases the context that the plugin set, so later mounts can fail.",
    remedy: "Upgrade to Nomad 1.9.6 or later. Until then, update volumes only with hlx, which sends the context back.",
  },
  {
    code: "csi-secrets-bug",
    agent: "server",
    versions: [["0", "1.11.1"]],
    needs: "csi",
    symptom: "Reading a CSI volume can erase its secrets on the server.",
    remedy: "Upgrade to Nomad 1.11.1 or later. Until then, if a plugin misses its secrets, register the volume again.",
  },
  {
    code: "purge-panic-bug",
    agent: "server",
    // Seen on this version; others were not tried.
    versions: [["1.11.3", "1.11.4"]],
    minor: true,
    symptom: "Purging a job whose evaluation is still pending can crash a server.",
    remedy: "hlx waits before it purges. By hand, let `nomad job stop` finish before you add -purge.",
  },
  {
    code: "enforce-index-bug",
    agent: "server",
    versions: [["0", "2.0.1"]],
    minor: true,
    symptom: "Two writers that register one job at the same moment can both pass its index check.",
    remedy: "Upgrade to Nomad 2.0.1 or later. Until then, change jobs only with hlx, whose lock keeps its runs apart.",
  },
];

export function bugsIn(version: string): KnownBug[] {
  return KNOWN_BUGS.filter(({ versions }) =>
    versions.some(([from, fixed]) => atLeast(version, from) && !atLeast(version, fixed)),
  );
}
