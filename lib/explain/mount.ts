export interface MountCause {
  cause: string;
  fix: string;
}

/** The first that matches wins, so the more telling words come first. */
const CAUSES: [RegExp, MountCause][] = [
  [
    /rpc\.statd is not running|statd/i,
    {
      cause: "NFSv3 locking needs rpc.statd, which is not running on the node.",
      fix: 'Start rpc-statd on every node, or add "nolock" (or "nfsvers=4.1") to the volume\'s mount_flags.',
    },
  ],
  [
    /access denied by server/i,
    {
      cause: "The NFS server does not export this path to the node.",
      fix: "Add the node's address to the export in /etc/exports, then run `exportfs -ra` on the server.",
    },
  ],
  [
    /failed to resolve server|name or service not known|temporary failure in name resolution|no such host/i,
    {
      cause: "The node cannot resolve the server's name.",
      fix: "Use the server's IP address, or a name that resolves on every node and inside the plugin's container.",
    },
  ],
  [
    /helper program|unknown filesystem type|mount\.nfs4?"?: (command )?not found|\/mount\.nfs4?: no such file|wrong fs type|executable file not found/i,
    { cause: "The node has no mount.nfs.", fix: "Install nfs-common (Debian) or nfs-utils (Red Hat) on every node." },
  ],
  [
    /reason given by server: no such file|no such file or directory|no such export/i,
    {
      cause: "The server has no such export.",
      fix: "Compare the volume's share with `showmount -e SERVER`. With NFSv4, paths are relative to the export that has fsid=0.",
    },
  ],
  [
    /timed out|timeout|connection refused|no route to host|network is unreachable|deadline exceeded/i,
    {
      cause: "The node cannot reach the storage server.",
      fix: "Check that the server is up and that the node can reach its port (2049 for NFS): `hlx doctor --nodes`.",
    },
  ],
  [
    /max claims|writer claims|already claimed/i,
    {
      cause: "The volume's claims are exhausted: another allocation holds it.",
      fix: "Stop the job that holds it (`nomad volume status` names it), or use a multi-node access mode.",
    },
  ],
  [
    /no task supports CSI/i,
    {
      cause: "No task in the group has a driver that can mount volumes.",
      fix: "Use the exec, docker or podman driver; raw_exec cannot mount a CSI volume.",
    },
  ],
  [
    /exit status 32/,
    {
      cause: "The mount command failed on the node, for a reason that hlx does not know.",
      fix: "Run the same mount by hand on that node with -v, and read `dmesg` there.",
    },
  ],
];

export function isMountFailure(message: string): boolean {
  return /csi|mount|volume/i.test(message);
}

/** The likely cause of a failed mount, from the plugin's words. */
export function explainMount(message: string): MountCause {
  const unknown = {
    cause: "The plugin's words do not match a cause that hlx knows.",
    fix: "Read the node plugin's log with `nomad alloc logs -stderr`, and run `hlx doctor --nodes`.",
  };
  return CAUSES.find(([pattern]) => pattern.test(message))?.[1] ?? unknown;
}
