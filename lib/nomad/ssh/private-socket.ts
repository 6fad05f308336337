import { createServer, type Socket } from "node:net";
import { join } from "node:path";
import { makePrivateFolder, socketFailure } from "./private-folder.ts";

export interface PrivateSocket {
  path: string;
  close(): void;
}

/** Listens in a folder that only this user can enter. A TCP port would be open to everyone on the machine. */
export async function listenPrivately(accept: (socket: Socket) => void): Promise<PrivateSocket> {
  const folder = makePrivateFolder();
  const path = join(folder.dir, "nomad");
  const server = createServer(accept);
  try {
    await new Promise<void>((resolve, reject) => server.on("error", reject).listen(path, resolve));
  } catch (error) {
    throw socketFailure(folder.dir, error);
  }
  const close = (): void => {
    server.close();
    folder.remove();
  };
  return { path, close };
}
