import { rmSync } from "node:fs";
import { createServer } from "node:http2";
import { encode, type Fields, Message } from "./protobuf.ts";

export const STATUS = { notFound: 5, unimplemented: 12, internal: 13 };

export function refuse(status: number, message: string): never {
  throw Object.assign(new Error(message), { status });
}

/** Serves unary gRPC calls on a unix socket. Each message is a flag byte, a 32-bit length and the bytes. */
export function serveGrpc(socket: string, answer: (method: string, request: Message) => Fields) {
  const server = createServer();
  server.on("stream", (stream, headers) => {
    const chunks: Buffer[] = [];
    stream.on("error", () => stream.destroy());
    stream.on("data", (chunk: Buffer) => chunks.push(chunk));
    stream.on("end", () => {
      if (stream.destroyed) return;
      const head = { ":status": 200, "content-type": "application/grpc" };
      try {
        const method = headers[":path"]?.split("/").at(-1) ?? "";
        const reply = encode(answer(method, new Message(Buffer.concat(chunks).subarray(5))));
        const prefix = Buffer.alloc(5);
        prefix.writeUInt32BE(reply.length, 1);
        stream.respond(head, { waitForTrailers: true });
        stream.on("wantTrailers", () => stream.sendTrailers({ "grpc-status": "0" }));
        stream.end(Buffer.concat([prefix, reply]));
      } catch (error) {
        const { status = STATUS.internal, message } = error as Error & { status?: number };
        const failure = { "grpc-status": String(status), "grpc-message": encodeURIComponent(message) };
        stream.respond({ ...head, ...failure }, { endStream: true });
      }
    });
  });
  // A restarted task finds its old socket.
  rmSync(socket, { force: true });
  server.listen(socket);
}
