import type { Area } from "./entry.ts";

export const STORAGE_CODES = {
  title: "Storage",
  codes: {
    "volume-per-alloc": { meaning: "A system job has `per_alloc`." },
    "volume-edit-refused": {
      meaning: "Nomad or the plugin cannot make this edit, and a volume is never replaced.",
      severity: "warning",
    },
    "volume-missing": { meaning: "No volume has the name that a job claims.", severity: "warning" },
    "plugin-missing": { meaning: "No plugin has the name that a volume's `plugin_id` gives.", severity: "warning" },
    "volume-namespace": { meaning: "The volume is in another namespace than its job.", severity: "warning" },
    "volume-access-mode": { meaning: "The volume lacks the mode that is claimed.", severity: "warning" },
    "volume-single-writer": {
      meaning: "A single-writer volume is claimed by several writers, as a CSI volume is by a system job.",
      severity: "warning",
    },
    "volume-mode": {
      meaning:
        'An adopted volume may need `mode = "register"`, without which the file\'s `external_id` and `context` do not count.',
      severity: "warning",
    },
    "volume-skips-nodes": {
      meaning: "A volume for every node is not made, updated or owned on some of them.",
      severity: "warning",
    },
    "every-node-unused": {
      meaning: 'A `resource` block has `mode = "every-node"`, and matches no host volume.',
      severity: "warning",
    },
    "nfs-loopback": {
      meaning: "The NFS server is `localhost` or a loopback address, which means each node itself.",
      severity: "warning",
    },
    "nfs-mdns": { meaning: "The NFS server has a `.local` name, which nodes may not resolve.", severity: "warning" },
    "nfs-lock": {
      meaning: "NFSv3 is mounted without `nolock`, so it needs `rpc.statd` on every node.",
      severity: "warning",
    },
  },
} satisfies Area;
