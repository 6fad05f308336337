import { atLeast } from "../core/version.ts";

export interface KnownBug {
  code: string;
  /** Whose version counts. */
  agent: "server" | "client";
  /** Each range runs from its first version up to, but not including, its second. */
  versions: [from: string, fixed: string][];
  /** It shows only on a cluster that has this. */
  needs?: "acls" | "csi";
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
];

export function bugsIn(version: string): KnownBug[] {
  return KNOWN_BUGS.filter(({ versions }) =>
    versions.some(([from, fixed]) => atLeast(version, from) && !atLeast(version, fixed)),
  );
}
