import { type Address, scopeOf } from "../../core/address.ts";
import { canonical, digestOf } from "../../core/digest.ts";
import { HlxError } from "../../core/error.ts";
import { listOf } from "../../core/words.ts";
import type { Comparison, Kind, Subject, Survey } from "../../engine/kind.ts";
import type { DiffEntry } from "../../engine/plan.ts";
import type { Probe, Verdict } from "../../engine/wait.ts";
import { isLive } from "../../nomad/api/jobs.ts";
import {
  type HostVolume,
  type HostVolumeSpec,
  type HostVolumeStub,
  listHostVolumes,
  readHostVolume,
} from "../../nomad/api/volumes.ts";
import { type Client, segment } from "../../nomad/client.ts";
import { isOutage, nomadSaid, unlessDenied } from "../../nomad/failure.ts";
import { readRights } from "../../nomad/rights.ts";
import { changedSincePlan, objectsOf } from "../shared/common.ts";
import { valueDiff, withoutEmpty, withoutValues } from "../shared/diff.ts";
import { holdersOf, judgeClaims, refuseWhileClaimed } from "./claims.ts";
import { type HostSpec, identifyHostVolume } from "./host-spec.ts";
import { describeCapabilities, formatCapacity } from "./spec.ts";

/** A name is unique only on its node, so one address can match several volumes. */
interface Namesakes {
  index: number;
  stubs: HostVolumeStub[];
}

interface HostMemo {
  id?: string;
  /** From before the ID was known. */
  node?: string;
}

function viewOf(volume: HostVolumeSpec, live?: HostVolume): Record<string, unknown> {
  return {
    name: volume.Name,
    plugin_id: volume.PluginID || live?.PluginID,
    node_pool: volume.NodePool || live?.NodePool,
    node_id: volume.NodeID || live?.NodeID,
    host_path: volume.HostPath || live?.HostPath,
    // The plugin decides the capacity of a volume that it made.
    capacity: formatCapacity((volume.HostPath && volume.CapacityBytes) || (live?.CapacityBytes ?? 0)),
    capacity_min: formatCapacity(volume.RequestedCapacityMinBytes),
    capacity_max: formatCapacity(volume.RequestedCapacityMaxBytes),
    capability: describeCapabilities(volume.RequestedCapabilities),
    parameters: volume.Parameters,
  };
}

function fingerprint(live: HostVolume | undefined): string {
  return live ? digestOf(live.ID, canonical(withoutEmpty(viewOf(live)))) : "absent";
}

/** The volume with this ID, or with none given, the oldest of its name. */
async function find(client: Client, address: Address, { id, node }: HostMemo): Promise<HostVolume | undefined> {
  const { namespace, name } = scopeOf(address);
  if (id) return readHostVolume(client, namespace, id);
  const stubs = await client.list<HostVolumeStub>("/v1/volumes", { type: "host", namespace });
  const [oldest] = stubs
    .filter(({ Name, NodeID }) => Name === name && (!node || NodeID === node))
    .sort((a, b) => a.CreateIndex - b.CreateIndex);
  return oldest && readHostVolume(client, namespace, oldest.ID);
}

async function look(address: Address, memo: HostMemo, { cluster }: Survey): Promise<HostVolume | undefined> {
  await cluster.require("1.10", "Dynamic host volumes");
  if ((await readRights(cluster)).allows("namespace", scopeOf(address).namespace, "host-volume-read"))
    return find(cluster.client, address, memo);
  throw new HlxError(
    "permission-denied",
    `The token may not read host volumes, so hlx cannot tell whether ${address} exists.`,
    {
      hint: "`hlx token policy plan` prints the policy that a plan needs.",
    },
  );
}

function judge(live: HostVolume | undefined): Verdict {
  if (!live) return { state: "failed", reason: "It is gone." };
  if (live.State === "ready") return { state: "ready", reason: `on node ${live.NodeID.slice(0, 8)}` };
  return {
    state: "failed",
    reason: `It is still ${live.State} on node ${live.NodeID.slice(0, 8)}.`,
    hint: "Check that node's log.",
    confirmMs: 120_000,
  };
}

function refusalOf(diff: DiffEntry[], live: HostVolume): HlxError | undefined {
  const refuse = (message: string, hint: string): HlxError => new HlxError("volume-edit-refused", message, { hint });
  const fixed = diff
    .map(({ path }) => path[0] ?? "")
    .filter((name) => ["name", "node_id", "node_pool", "plugin_id", "host_path"].includes(name));
  if (fixed.length > 0)
    return refuse(
      `The ${listOf(fixed)} of an existing volume cannot change, and hlx never replaces one.`,
      "Undo the edit, or declare a second volume and copy the data over.",
    );
  const users = holdersOf(live.Allocations);
  return users.length > 0
    ? refuse(
        `A host volume cannot change while ${listOf(users)} uses it.`,
        "Stop the job, then apply again: hlx updates the volume and starts the job.",
      )
    : undefined;
}

function onlyNamesake(address: Address, { ID, NodeID }: HostVolume): HlxError {
  const message = `The volume that ${address} stood for is gone, and another on node ${NodeID.slice(0, 8)} has its name.`;
  return new HlxError("conflict", message, {
    hint: `To take that one over, set id = "${ID}". To make a new one, set node_id to another node.`,
  });
}

function unusedProbe(address: Address, { ID }: HostVolume, client: Client): Probe {
  return async () => {
    const allocations = (await find(client, address, { id: ID }))?.Allocations ?? [];
    return judgeClaims(address, allocations.filter(isLive).length, allocations);
  };
}

async function compare(
  { address, declared, entry }: Subject<HostSpec, Namesakes, HostMemo>,
  survey: Survey,
): Promise<Comparison<HostMemo>> {
  const { volume, encrypted } = declared.spec;
  const { client } = survey.cluster;
  const byName = { node: volume.NodeID };
  const known = entry?.memo?.id ? await look(address, entry.memo, survey) : undefined;
  // A file's ID is of no use in a rebuilt cluster, since Nomad picks the IDs of new volumes.
  const named = known ?? (volume.ID ? await look(address, { id: volume.ID }, survey) : undefined);
  const live = named ?? (await look(address, byName, survey));
  // Only a write that was cut short can have left a volume of this project that the ledger does not know.
  const isStranger = !named && entry?.memo?.id && live && !(entry.health && live.CreateIndex > entry.index);
  if (isStranger) throw onlyNamesake(address, live);
  const seen = fingerprint(live);
  const diff = valueDiff(live && viewOf(live), viewOf(volume, live), survey.folder.masker);
  if (live && diff.length === 0) return { index: live.ModifyIndex, memo: { id: live.ID }, seen };
  const registers = volume.HostPath !== "";
  const how = registers ? "Registers the existing folder." : "Creates it on a node that fits.";
  return {
    action: live ? "update" : "create",
    seen,
    diff: encrypted ? withoutValues(diff) : diff,
    notes: [
      live
        ? "It is updated in place. It stays on its node, and mkdir does not apply a new mode or owner to an existing folder."
        : how,
    ],
    refusal: live && refusalOf(diff, live),
    claim: live ? { id: live.ID } : { node: volume.NodeID || undefined },
    async write({ wait }) {
      if (live) await wait(unusedProbe(address, live, client));
      const which = live ? { id: live.ID } : byName;
      if (fingerprint(await find(client, address, which)) !== seen) throw changedSincePlan(address);
      const path = `/v1/volume/host/${registers ? "register" : "create"}`;
      // Without an ID, a repeated create makes a second volume on another node.
      const request = {
        path,
        query: { namespace: volume.Namespace },
        body: { Volume: { ...volume, ID: live?.ID ?? "" } },
        repeatable: live !== undefined,
        extraMs: 60_000,
      };
      const { ID } = await client.write<{ Volume: HostVolume }>({ ...request, method: "PUT" }).then(
        (reply) => reply.Volume,
        async (error: unknown) =>
          (isOutage(error) && !live && (await find(client, address, byName))) || Promise.reject(error),
      );
      let stored: HostVolume | undefined;
      await wait(async () => {
        stored = await find(client, address, { id: ID });
        return judge(stored);
      });
      return { index: stored?.ModifyIndex ?? 0, memo: { id: ID } };
    },
  };
}

export const hostVolume: Kind<HostSpec, Namesakes, HostMemo> = {
  name: "host_volume",
  identify: identifyHostVolume,

  async list(cluster) {
    await cluster.require("1.10", "Dynamic host volumes");
    const groups = Map.groupBy(
      (await unlessDenied(listHostVolumes(cluster))) ?? [],
      ({ Namespace, Name }) => `host_volume/${Namespace}/${Name}`,
    );
    return new Map([...groups].map(([address, stubs]) => [address, { index: stubs[0]?.ModifyIndex ?? 0, stubs }]));
  },

  holds: ({ live, entry }) =>
    live?.stubs.some(({ ID, ModifyIndex }) => ID === entry.memo?.id && ModifyIndex === entry.index) ?? false,
  compare,

  async remove({ address, entry }, survey) {
    const { client } = survey.cluster;
    const live = await look(address, entry.memo ?? {}, survey);
    if (!live) return undefined;
    const seen = fingerprint(live);
    const heir = objectsOf<HostSpec>("host_volume", survey.objects.values()).find(
      ({ spec: { volume } }) =>
        volume.ID === live.ID || (volume.HostPath === live.HostPath && volume.NodeID === live.NodeID),
    );
    if (heir && survey.options.deleteVolumes)
      return { action: "forget", seen, diff: [], notes: [`It stays, because its folder is behind ${heir.address}.`] };
    if (!survey.options.deleteVolumes) {
      return {
        action: "forget",
        seen,
        diff: [],
        notes: ["Nomad cannot drop a host volume without its data, so it stays in the cluster, unowned."],
      };
    }
    return {
      action: "purge",
      seen,
      diff: [],
      // Only a plugin deletes a folder, and a registered volume may have none.
      destroysData: live.PluginID !== "",
      notes: live.PluginID ? [] : ["It was registered, so its folder stays on the node."],
      refusal: refuseWhileClaimed(address, live.Allocations, survey),
      async remove({ wait }) {
        await wait(unusedProbe(address, live, client));
        const request = {
          path: `/v1/volume/host/${segment(live.ID)}`,
          query: { namespace: live.Namespace },
          repeatable: true,
          extraMs: 60_000,
        };
        await client.write({ ...request, method: "DELETE" }).catch((error: unknown) => {
          if (!nomadSaid(error, /no such volume/)) throw error;
        });
      },
    };
  },

  ready:
    (address, { client }) =>
    async () =>
      judge(await find(client, address, {})),
};
