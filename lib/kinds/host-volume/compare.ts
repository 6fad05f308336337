import type { Address } from "../../core/address.ts";
import { HlxError } from "../../core/error.ts";
import { listOf } from "../../core/words.ts";
import type { PlanContext } from "../../engine/context.ts";
import type { Comparison, Subject } from "../../engine/kind.ts";
import type { DiffEntry } from "../../engine/plan.ts";
import { putHostVolume } from "../../nomad/api/volume-writes.ts";
import type { HostVolume } from "../../nomad/api/volumes.ts";
import { isOutage } from "../../nomad/failure.ts";
import { changedSincePlan, notStored } from "../shared/common.ts";
import { valueDiff, withoutValues } from "../shared/diff.ts";
import { differingFields } from "../shared/read-back.ts";
import { holdersOf } from "../shared/volume-claims.ts";
import { assessHealth, find, fingerprint, type HostMemo, look, type Namesakes, unusedProbe, viewOf } from "./live.ts";
import type { HostSpec } from "./spec.ts";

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

export async function compareHostVolume(
  { address, desired, entry }: Subject<HostSpec, Namesakes, HostMemo>,
  context: PlanContext,
): Promise<Comparison<HostMemo>> {
  const { volume, encrypted } = desired.spec;
  const { client } = context.cluster;
  const byName = { node: volume.NodeID };
  const known = entry?.memo?.id ? await look(address, entry.memo, context) : undefined;
  // A file's ID is of no use in a rebuilt cluster, since Nomad picks the IDs of new volumes.
  const named = known ?? (volume.ID ? await look(address, { id: volume.ID }, context) : undefined);
  const live = named ?? (await look(address, byName, context));
  // Only a write that was cut short can have left a volume of this project that the ledger does not know.
  const isStranger = !named && entry?.memo?.id && live && !(entry.health && live.CreateIndex > entry.index);
  if (isStranger) throw onlyNamesake(address, live);
  const liveFingerprint = fingerprint(live);
  const diff = valueDiff(live && viewOf(live), viewOf(volume, live), context.folder.masker);
  if (live && diff.length === 0) return { index: live.ModifyIndex, memo: { id: live.ID }, liveFingerprint };
  const registers = volume.HostPath !== "";
  const how = registers ? "Registers the existing folder." : "Creates it on a node that fits.";
  return {
    action: live ? "update" : "create",
    liveFingerprint,
    diff: encrypted ? withoutValues(diff) : diff,
    notes: [
      live
        ? "It is updated in place. It stays on its node, and mkdir does not apply a new mode or owner to an existing folder."
        : how,
    ],
    refusal: live && refusalOf(diff, live),
    memoBeforeWrite: live ? { id: live.ID } : { node: volume.NodeID || undefined },
    async write({ wait }) {
      if (live) await wait(unusedProbe(address, live, client));
      const which = live ? { id: live.ID } : byName;
      if (fingerprint(await find(client, address, which)) !== liveFingerprint) throw changedSincePlan(address);
      const verb = registers ? "register" : "create";
      const { ID } = await putHostVolume(client, verb, { ...volume, ID: live?.ID ?? "" }).catch(
        async (error: unknown) => {
          // A new volume may have been made although the reply was lost.
          const made = isOutage(error) && !live ? await find(client, address, byName) : undefined;
          if (!made) throw error;
          return made;
        },
      );
      let stored: HostVolume | undefined;
      await wait(async () => {
        stored = await find(client, address, { id: ID });
        return assessHealth(stored);
      });
      if (!stored) throw notStored(address);
      const dropped = differingFields(viewOf(stored), viewOf(volume, stored));
      if (dropped.length > 0) throw notStored(address, dropped);
      return { index: stored.ModifyIndex, memo: { id: ID } };
    },
  };
}
