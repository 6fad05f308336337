import type { Area } from "./entry.ts";

export const DOCTOR_CODES = {
  title: "Doctor",
  codes: {
    "folder-warnings": { meaning: "The folder has warnings, which `validate` lists.", severity: "warning" },
    "tls-off": { meaning: "The token travels to another host without TLS.", severity: "warning" },
    "tls-unverified": { meaning: "`NOMAD_SKIP_VERIFY` is set, so anyone could pose as Nomad.", severity: "warning" },
    "tls-expiring": { meaning: "The client certificate expires soon.", severity: "warning" },
    "no-token": {
      meaning: "ACLs are on and no token is set, which is only a warning if anonymous requests are allowed.",
    },
    "token-expiring": { meaning: "The token expires within an hour.", severity: "warning" },
    "rights-plan": { meaning: "The token lacks a right that a plan of this folder needs." },
    "rights-apply": { meaning: "The token can plan this folder, but lacks a right to apply it.", severity: "warning" },
    "rights-management": {
      meaning: "Only a management token can change some of the folder's objects.",
      severity: "warning",
    },
    "no-clients": { meaning: "The cluster has no client, so no job can run.", severity: "warning" },
    "client-down": { meaning: "A client is not ready.", severity: "warning" },
    "client-ineligible": { meaning: "A client takes no new work.", severity: "warning" },
    "driver-missing": { meaning: "No ready client in a job's pool has a driver that the job needs." },
    "plugin-unhealthy": { meaning: "A CSI plugin is unhealthy on some node." },
    "claim-stuck": { meaning: "A volume is still claimed by allocations that have ended." },
    "nfs-helper": { meaning: "A node lacks `mount.nfs`." },
    "nfs-statd": { meaning: "A node does not run `rpc.statd`, which NFSv3 locking needs." },
    "nfs-name": { meaning: "A node cannot resolve the NFS server's name." },
    "nfs-port": { meaning: "A node gets no answer from the NFS server's port." },
    "nfs-unchecked": { meaning: "A node lacks the program for one of the NFS checks.", severity: "warning" },
    "system-csi-bug": {
      meaning:
        'This Nomad [cannot place](doctor.md#known-nomad-bugs) a system job that has a CSI volume, so upgrade it or use `type = "service"`.',
      severity: "warning",
    },
    "drain-on-shutdown-bug": {
      meaning: "With ACLs on, this Nomad [fails to drain](doctor.md#draining-on-shutdown) a client on shutdown.",
      severity: "warning",
    },
    "csi-context-bug": {
      meaning: "This Nomad erases a volume's context on an update that lacks it.",
      severity: "warning",
    },
    "csi-secrets-bug": {
      meaning: "This Nomad can erase a volume's secrets when the volume is read.",
      severity: "warning",
    },
    "purge-panic-bug": {
      meaning: "This Nomad can crash when a job with a pending evaluation is purged.",
      severity: "note",
    },
    "enforce-index-bug": {
      meaning: "This Nomad lets two simultaneous writers both pass a job's index check.",
      severity: "note",
    },
  },
} satisfies Area;
