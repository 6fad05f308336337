import type { Code } from "../core/codes/index.ts";
import type { Finding } from "../core/finding.ts";
import { nfsOf } from "../kinds/csi-volume/nfs.ts";
import type { CsiSpec } from "../kinds/csi-volume/spec.ts";
import { about, type Check } from "./check.ts";

/** NFS settings that work on the machine they were tried on, and not on the other nodes. */
export const nfs: Check = ({ ofKind }) =>
  ofKind<CsiSpec>("csi_volume").flatMap((volume) => {
    const mount = nfsOf(volume.spec.volume);
    if (!mount) return [];
    const findings: Finding[] = [];
    const warn = (code: Code, message: string, hint: string): void =>
      void findings.push(about(volume, "warning", code, { message, hint }));
    const server = volume.spec.encrypted ? "The NFS server" : `The NFS server "${mount.server}"`;
    if (/^(localhost(\.localdomain)?\.?|127\.[\d.]+|::1|0\.0\.0\.0)$/i.test(mount.server)) {
      warn(
        "nfs-loopback",
        `${server} is a loopback address, which on each node means that node itself.`,
        "Use an address that every node reaches the server by.",
      );
    }
    if (/(?<!\.cluster)\.local\.?$/i.test(mount.server)) {
      warn(
        "nfs-mdns",
        `${server} has a .local name, which needs mDNS. Nodes and plugin containers often cannot resolve it.`,
        "Use the server's IP address or a DNS name.",
      );
    }
    if (mount.needsStatd) {
      warn(
        "nfs-lock",
        "NFSv3 without nolock needs rpc.statd running on every node, or the mount fails.",
        'Add "nolock" to mount_flags, use "nfsvers=4.1", or start rpc-statd everywhere.',
      );
    }
    return findings;
  });
