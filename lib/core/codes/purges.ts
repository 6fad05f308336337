import type { Area } from "./entry.ts";

export const PURGE_CODES = {
  title: "Purges",
  codes: {
    "mass-purge": {
      meaning: "The plan removes more than half of the project, so an apply needs `--allow-mass-purge`.",
      severity: "warning",
    },
    "in-use": {
      meaning:
        "Something still uses the object, such as a claim on a volume, a plugin's volumes, or the content of a namespace or pool.",
      severity: "warning",
    },
    protected: { meaning: "A protected object has no file any more, and stays.", severity: "warning" },
    "still-protected": {
      meaning: "No `resource` block protects an object any more, but the ledger does.",
      severity: "warning",
    },
    "protection-ends": { meaning: "`protect = false` ends an object's protection.", severity: "note" },
    "unknown-kind": { meaning: "The ledger holds a kind from a newer hlx.", severity: "warning" },
    "successor-unhealthy": {
      meaning: "The purge waits until the object that takes its place is healthy.",
      severity: "warning",
    },
    detached: { meaning: "The purge waits for a rollout that `--detach` does not wait for.", severity: "warning" },
    "not-targeted": { meaning: "The object is kept because it is outside the run's targets.", severity: "note" },
    "no-purge": { meaning: "The object is kept because purging is turned off.", severity: "note" },
    suspended: { meaning: "Reconciling is suspended for the object.", severity: "warning" },
    "folder-errors": { meaning: "The folder has errors, so nothing is purged and `doctor` fails." },
  },
} satisfies Area;
