// A CSI plugin whose volumes are directories. It runs as a raw_exec task, so the tests need no Docker.
// The field numbers are those of csi.proto in the CSI specification.
import { appendFileSync, chmodSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseArgs } from "node:util";
import { refuse, STATUS, serveGrpc } from "./grpc.ts";
import { type Call, callLog, externalIdOf, publishFailureFile, volumeDir } from "./layout.ts";
import { type Fields, type Message, mapEntries } from "./protobuf.ts";

const { values: flags } = parseArgs({
  options: {
    root: { type: "string", default: "" },
    id: { type: "string", default: "" },
    type: { type: "string", default: "monolith" },
    "delay-ms": { type: "string", default: "0" },
    "cannot-create": { type: "boolean" },
    "node-only": { type: "boolean" },
  },
});
const { root } = flags;
const socket = process.env.CSI_ENDPOINT?.replace("unix://", "");
if (!root || !socket) throw new Error("The plugin needs --root and CSI_ENDPOINT");

const CONTROLLER_SERVICE = 1;
const ONLINE_EXPANSION = 1;
const CREATE_DELETE_VOLUME = 1;
const EXPAND_VOLUME = 9;
const DEFAULT_CAPACITY = 2 ** 20;

/** Nomad names the target as a container would see it. On the host it is near the socket, csi/plugins/ALLOC/csi.sock. */
const hostPath = (target: string) => join(socket, "../../..", flags.type, flags.id, target.replace("/local/csi", ""));
const mountFlagsOf = (capability: Message) => capability.message(2).all(2).map(String);
const capacityOf = (range: Message) => range.number(1) || range.number(2) || DEFAULT_CAPACITY;

function makeVolume(id: string) {
  const dir = volumeDir(root, id);
  mkdirSync(dir, { recursive: true });
  // exec tasks run as nobody.
  chmodSync(dir, 0o777);
  return dir;
}

/** Each method notes in `call` what it was asked, for the log. */
const methods: Record<string, (request: Message, call: Call) => Fields> = {
  Probe: () => ({ 1: { 1: 1 } }),
  GetPluginInfo: () => ({ 1: "directories.hlx.test", 2: "1.0.0" }),
  GetPluginCapabilities: () => ({
    1: flags["node-only"] ? [] : [{ 1: { 1: CONTROLLER_SERVICE } }, { 2: { 1: ONLINE_EXPANSION } }],
  }),
  ControllerGetCapabilities: () => ({
    1: (flags["cannot-create"] ? [] : [CREATE_DELETE_VOLUME, EXPAND_VOLUME]).map((type) => ({ 1: { 1: type } })),
  }),
  NodeGetCapabilities: () => ({}),
  NodeGetInfo: () => ({ 1: "sandbox-node" }),

  CreateVolume(request, call) {
    const name = request.string(1);
    const volume = externalIdOf(name);
    const capacity = capacityOf(request.message(2));
    const mountFlags = mountFlagsOf(request.message(3));
    Object.assign(call, { volume, name, capacity, mountFlags, parameters: request.map(4), secrets: request.map(5) });
    if (flags["cannot-create"]) refuse(STATUS.unimplemented, "this controller cannot create volumes");
    return { 1: { 1: capacity, 2: volume, 3: mapEntries({ path: makeVolume(volume) }) } };
  },

  DeleteVolume(request, call) {
    Object.assign(call, { volume: request.string(1), secrets: request.map(2) });
    if (flags["cannot-create"]) refuse(STATUS.unimplemented, "this controller cannot delete volumes");
    rmSync(volumeDir(root, request.string(1) || refuse(STATUS.notFound, "no volume ID")), {
      recursive: true,
      force: true,
    });
    return {};
  },

  ValidateVolumeCapabilities(request, call) {
    const mountFlags = mountFlagsOf(request.message(3));
    const [context, parameters, secrets] = [request.map(2), request.map(4), request.map(5)];
    Object.assign(call, { volume: request.string(1), mountFlags, context, parameters, secrets });
    return { 1: { 1: request.all(2), 2: request.all(3), 3: request.all(4) } };
  },

  ControllerExpandVolume(request, call) {
    const capacity = capacityOf(request.message(2));
    Object.assign(call, { volume: request.string(1), capacity, secrets: request.map(3) });
    return { 1: capacity };
  },

  NodePublishVolume(request, call) {
    const mountFlags = mountFlagsOf(request.message(5));
    Object.assign(call, { volume: request.string(1), mountFlags, secrets: request.map(7), context: request.map(8) });
    const failure = [publishFailureFile(root, call.volume), publishFailureFile(root)].find(existsSync);
    if (failure) refuse(STATUS.internal, readFileSync(failure, "utf8"));
    const target = hostPath(request.string(4));
    mkdirSync(dirname(target), { recursive: true });
    rmSync(target, { force: true });
    // A registered volume stands for storage that exists already, so it appears on first use.
    symlinkSync(makeVolume(request.string(1)), target);
    return {};
  },

  NodeUnpublishVolume(request, call) {
    call.volume = request.string(1);
    rmSync(hostPath(request.string(2)), { force: true });
    return {};
  },
};

mkdirSync(root, { recursive: true });
await Bun.sleep(Number(flags["delay-ms"]));
serveGrpc(socket, (method, request) => {
  const call: Call = { method, time: Date.now() };
  try {
    return methods[method]?.(request, call) ?? refuse(STATUS.unimplemented, `${method} is not implemented`);
  } catch (error) {
    call.error = (error as Error).message;
    throw error;
  } finally {
    appendFileSync(callLog(root), `${JSON.stringify(call)}\n`);
  }
});
