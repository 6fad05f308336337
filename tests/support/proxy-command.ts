// A ProxyCommand: joins its standard streams to the port on 127.0.0.1 that its first argument names.
import { connect } from "node:net";

const socket = connect(Number(Bun.argv[2]), "127.0.0.1").setNoDelay(true);
process.stdin.pipe(socket).pipe(process.stdout);
socket.on("close", () => process.exit());
