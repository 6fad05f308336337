import type { Area } from "./entry.ts";

export const OBJECT_CODES = {
  title: "Jobs, variables and ACLs",
  codes: {
    "job-invalid": { meaning: "Nomad refuses the job.", quotes: "any-input" },
    identity: { meaning: "Nomad reads another namespace or ID from a job file than hlx does." },
    "other-region": { meaning: "The job names a region other than this run's.", quotes: "any-input" },
    immutable: {
      meaning: "Nomad cannot change a job's type, but [`--replace`](purging.md#replacing) can.",
      severity: "warning",
      quotes: "own-job",
    },
    "job-warning": {
      meaning: "Nomad warns about a job, as it does of a deprecated field, each time that the job is compared.",
      severity: "warning",
    },
    placeholder: {
      meaning: "A Levant, Jinja or Terraform placeholder is left in a job.",
      severity: "warning",
      multiline: true,
      quotes: "any-input",
    },
    unplaceable: { meaning: "Nomad cannot place a group as things stand.", severity: "warning", quotes: "any-input" },
    "system-skips-nodes": {
      meaning: "A system job does not run on some of its nodes, which lack its volume, CSI plugin or driver.",
      severity: "warning",
      quotes: "any-input",
    },
    "secret-in-job": {
      meaning: "A decrypted value ends up in a job spec, where anyone with `read-job` can read it.",
      severity: "warning",
    },
    "restarts-all": {
      meaning: "A changed variable [restarts all of a job's allocations at once](health.md).",
      severity: "warning",
    },
    "name-reserved": {
      meaning: "The name [collides with an endpoint](comparison.md#names-that-cannot-be-used) of Nomad's API.",
    },
    "missing-reference": {
      meaning:
        "A policy, role or auth method exists nowhere, or as a warning, the name of one, or of a namespace or pool, looks misspelt.",
    },
    "variable-path": { meaning: "Nomad would refuse the variable's path." },
    "variable-size": { meaning: "The variable is larger than Nomad allows." },
    "variable-empty": { meaning: "The variable has no items, which Nomad would refuse." },
    "variable-locked": { meaning: "The variable is locked, so only the lock's holder can change it." },
    "variable-missing": {
      meaning: "A template reads a `nomadVar` path that no file provides and, in a plan, that the cluster lacks too.",
      severity: "warning",
    },
    "variable-forbidden": {
      meaning: "With ACLs on, no policy lets a task read the variable that its template reads.",
      severity: "warning",
    },
    "literal-input": { meaning: "A variable file holds `${var.x}`, which is literal text there.", severity: "warning" },
    "plaintext-secret": {
      meaning: "`validate` found secret-looking keys in an unencrypted variable file.",
      severity: "warning",
    },
    "delivery-conflict": { meaning: "A variable's key is set by a file and a delivery, or by two deliveries." },
    "token-ttl": { meaning: "The cluster does not allow a token's `ttl`." },
    "token-missing": { meaning: "A managed token has expired or is not in the cluster." },
    "token-unknown": { meaning: "The project manages no token of that name." },
    "own-token": { meaning: "A change would remove or weaken the token that the run uses.", severity: "warning" },
    "management-token-delivered": {
      meaning: "A management token goes to a job, which gets full control of the cluster.",
      severity: "warning",
    },
    "token-shared": {
      meaning: "A token goes to `nomad/jobs`, which every workload in the namespace can read.",
      severity: "warning",
    },
    "token-not-reloaded": {
      meaning: "A task takes a rotating token from its environment, and would keep the old one after a rotation.",
      severity: "warning",
    },
    "policy-broad": {
      meaning: 'A rule grants far more than it seems to, as `policy = "write"` on a namespace does.',
      severity: "warning",
    },
    "workload-identity": {
      meaning: "One job reads the token, so `job_acl` would do with no token at all.",
      severity: "note",
    },
  },
} satisfies Area;
