import { readFileSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { codeOf, HlxError, messageOf } from "../core/error.ts";

export interface LocalPort {
  port: number;
  close(): void;
}

/**
 * Carries each connection to a port on loopback on to a unix socket. Other programs need a port: Nomad's CLI speaks
 * no TLS over a unix socket, and its older versions cannot use one at all.
 */
export async function openLocalPort(socketPath: string): Promise<LocalPort> {
  const server = createServer({ noDelay: true }, (near) => {
    near.on("error", () => near.destroy());
    if (isFromAnotherUser(near)) return void near.destroy();
    const far = connect(socketPath);
    far.on("error", () => near.destroy());
    near.on("close", () => far.destroy());
    near.pipe(far).pipe(near);
  });
  try {
    await new Promise<void>((resolve, reject) => server.on("error", reject).listen(0, "127.0.0.1", resolve));
  } catch (cause) {
    const message = `Cannot open a port on 127.0.0.1 for the tunnel (${codeOf(cause) ?? messageOf(cause)}).`;
    throw new HlxError("ssh-socket", message, { hint: "Check that the loopback interface is up.", cause });
  }
  return { port: (server.address() as AddressInfo).port, close: () => void server.close() };
}

/** Anyone on the machine can connect to a port. Linux tells whose the other end is; elsewhere nobody is refused. */
function isFromAnotherUser({ localPort = 0, remotePort = 0 }: Socket): boolean {
  const sockets = tcpSockets();
  if (!sockets.some(({ local }) => isLoopbackEnd(local, localPort))) return false;
  const peer = sockets.find(
    ({ local, remote }) => isLoopbackEnd(local, remotePort) && isLoopbackEnd(remote, localPort),
  );
  return peer?.uid !== process.getuid?.();
}

function tcpSockets(): { local: string; remote: string; uid: number }[] {
  const lines = ["/proc/net/tcp", "/proc/net/tcp6"].flatMap((table) => readIfPresent(table).split("\n").slice(1));
  return lines.flatMap((line) => {
    const [, local = "", remote = "", , , , , uid, , inode] = line.trim().split(/\s+/);
    // A socket that its process has closed has no inode, and is listed as root's.
    return inode && inode !== "0" ? { local, remote, uid: Number(uid) } : [];
  });
}

/** The tables give 127.0.0.1 and the port in hexadecimal. An IPv6 socket has the same address at the end of its own. */
function isLoopbackEnd(end: string, port: number): boolean {
  return end.endsWith(`0100007F:${port.toString(16).toUpperCase().padStart(4, "0")}`);
}

function readIfPresent(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}
