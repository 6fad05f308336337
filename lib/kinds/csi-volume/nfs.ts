import type { CsiSpec } from "./spec.ts";

export interface NfsMount {
  server: string;
  /** NFSv3 locks through a separate daemon on the client, unless told not to. */
  needsStatd: boolean;
  port: number;
}

/** Where a volume mounts from, if it is NFS. The keys are those of the common NFS plugins. */
export function nfsOf({ Parameters, Context, MountOptions, PluginID }: CsiSpec["volume"]): NfsMount | undefined {
  const settings = Object.fromEntries(
    Object.entries({ ...Parameters, ...Context }).map(([key, value]) => [key.toLowerCase(), value]),
  );
  const server = settings.server ?? settings.nfsserver ?? settings.nfs_server;
  const flags = (MountOptions?.MountFlags ?? []).flatMap((flag) => flag.split(",")).map((flag) => flag.trim());
  const clues = [PluginID, MountOptions?.FSType, settings.node_attach_driver, ...flags].join(" ");
  const isSmb = /smb|cifs/i.test(clues);
  const looksLikeNfs = /nfs/i.test(clues) || settings.share?.startsWith("/");
  if (!server || isSmb || !looksLikeNfs) return undefined;
  const isV3 = flags.some((flag) => /^((nfs)?vers=|v)3$/.test(flag));
  return {
    server: server.replace(/^\[|\]$/g, ""),
    needsStatd: isV3 && !flags.includes("nolock") && !flags.includes("local_lock=all"),
    port: Number(flags.find((flag) => flag.startsWith("port="))?.slice("port=".length)) || 2049,
  };
}
