import type { Area } from "./entry.ts";

export const RUN_CODES = {
  title: "Plan, apply and reconcile",
  codes: {
    "has-errors": { meaning: "The command did nothing, because of the errors listed with it." },
    "needs-approval": { meaning: "There is no terminal on which to ask for approval." },
    declined: { meaning: "The plan was not approved." },
    interrupted: { meaning: "A signal or a newer change stopped the run." },
    "target-unmatched": { meaning: "A target matches no object." },
    "not-owned": { meaning: "The project owns nothing that matches the address given." },
    "not-replaceable": { meaning: "`--replace` names an object that may not be purged." },
    conflict: {
      meaning: "Something else changed the object after the plan was made, or has its name already.",
      retryable: true,
    },
    "not-stored": { meaning: "Nomad accepted a write, but does not hold what was written." },
    unhealthy: { meaning: "The object was written, and failed to become healthy." },
    "not-ready": { meaning: "The object was written, and cannot become healthy for a reason outside its file." },
    "timed-out": { meaning: "The object was still not ready when the wait ended." },
    "needs-person": { meaning: "A deployment waits for a person, as for a canary's promotion." },
    "failed-before": { meaning: "`reconcile` does not try a version again that has failed before." },
    "folder-changing": { meaning: "The folder changed while it was being read.", retryable: true },
    "plan-unreadable": { meaning: "The file cannot be read as a saved plan." },
    "plan-newer": { meaning: "A newer hlx wrote the saved plan." },
    "plan-stale": { meaning: "The folder or the cluster has changed since the plan was saved." },
    "plan-foreign": { meaning: "The saved plan is for [another project or cluster](checkouts.md)." },
    "needs-flag": { meaning: "The saved plan deletes volume data, which needs `--delete-volumes`." },
    "stray-namespace": {
      meaning: "The run's settings are for [another namespace](checkouts.md) than the project was applied in.",
    },
    "wrong-env": { meaning: "The run's settings are for [another cluster or env](checkouts.md)." },
    "owned-elsewhere": { meaning: "Another project owns the object." },
    "project-taken": { meaning: "Another folder has this project's name." },
    locked: { meaning: "Another run holds the project's lock.", retryable: true },
    "lock-lost": { meaning: "The run lost its lock, and stopped writing.", retryable: true },
    "ledger-conflict": { meaning: "Something else wrote the ledger during the run.", retryable: true },
    "ledger-damaged": { meaning: "The ledger cannot be read, and needs [repair](guarantees.md)." },
    "ledger-newer": { meaning: "A newer hlx wrote the [ledger](guarantees.md)." },
    "env-missing": {
      meaning: "The project is on this cluster only with `--env`, which is an error in `reconcile`.",
      severity: "warning",
    },
    "env-overridden": {
      meaning: "`NOMAD_ADDR` or `NOMAD_REGION` overrides what the chosen env declares.",
      severity: "warning",
    },
    "stale-folder": {
      meaning: "The cluster was applied from a [newer state](checkouts.md) of the folder.",
      severity: "warning",
    },
    "not-checked": { meaning: "The token may not see some objects, so drift in them is unknown.", severity: "warning" },
    "depends-on-ignored": {
      meaning: "Under `--detach`, an object does not wait for what its `depends_on` names.",
      severity: "warning",
    },
    "neighbour-unreadable": { meaning: "Another project's ledger cannot be read.", severity: "warning" },
  },
} satisfies Area;
