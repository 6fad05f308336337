import type { Address } from "../../core/address.ts";
import { HlxError } from "../../core/error.ts";
import type { Finding } from "../../core/finding.ts";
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
import {
  assessHealth,
  findForPlan,
  findVolume,
  fingerprint,
  type HostMemo,
  type Namesakes,
  unusedProbe,
  viewOf,
} from "./live.ts";
import type { HostSpec } from "./spec.ts";

export type HostSubject = Subject<HostSpec, Namesakes, HostMemo>;

const IMMUTABLE_FIELDS = ["name", "node_id", "node_pool", "plugin_id", "host_path"];

/** Why Nomad would refuse this edit. */
export function refusalOf(diff: DiffEntry[], live: HostVolume): HlxError | undefined {
  const refuse = (message: string, hint: string): HlxError => new HlxError("volume-edit-refused", message, { hint });
  const fixed = diff.map(({ path }) => path[0] ?? "").filter((name) => IMMUTABLE_FIELDS.includes(name));
  if (fixed.length > 0)
    return refuse(
      `The ${listOf(fixed)} of an existing volume cannot change, and hlx never replaces one.`,
      "Undo the edit, or declare a second volume and copy the data over.",
    );
  const users = holdersOf(live.Allocations);
  if (users.length === 0) return undefined;
  return refuse(
    `A host volume cannot change while ${listOf(users)} uses it.`,
    "Stop the job, then apply again: hlx updates the volume and starts the job.",
  );
}

function onlyNamesake(address: Address, { ID, NodeID }: HostVolume): HlxError {
  const message = `The volume that ${address} stood for is gone, and another on node ${NodeID.slice(0, 8)} has its name.`;
  return new HlxError("conflict", message, {
    hint: `To take that one over, set id = "${ID}". To make a new one, set node_id to another node.`,
  });
}

/** The volume that an address stands for: by the ledger's ID, else by the file's, else by name. */
async function findLive(
  { address, desired, entry }: HostSubject,
  context: PlanContext,
): Promise<HostVolume | undefined> {
  const { volume } = desired.spec;
  // Either ID may find nothing: Nomad picks the IDs of new volumes, so a rebuilt cluster has others.
  for (const id of [entry?.memo?.id, volume.ID]) {
    const byId = id ? await findForPlan(address, { id }, context) : undefined;
    if (byId) return byId;
  }
  const namesake = await findForPlan(address, { node: volume.NodeID }, context);
  if (!namesake || !entry?.memo?.id) return namesake;
  // The recorded volume is gone. Another of its name is this project's only if an interrupted write made it.
  const isFromInterruptedWrite = entry.health !== undefined && namesake.CreateIndex > entry.index;
  if (!isFromInterruptedWrite) throw onlyNamesake(address, namesake);
  return namesake;
}

function copiesGivenUp({ address, entry }: HostSubject): Finding[] {
  if ((entry?.memo?.nodes?.length ?? 0) < 2) return [];
  const message = `${address} no longer has mode = "every-node". The project keeps its oldest copy, and the others stay, unowned.`;
  const hint = "Setting the mode again takes them back.";
  return [{ severity: "warning", code: "volume-skips-nodes", message, hint }];
}

export async function compareHostVolume(subject: HostSubject, context: PlanContext): Promise<Comparison<HostMemo>> {
  const { address, desired } = subject;
  const { volume, encrypted } = desired.spec;
  const { client } = context.cluster;
  const byName = { node: volume.NodeID };
  const live = await findLive(subject, context);
  const liveFingerprint = fingerprint(live);
  const diff = valueDiff(live && viewOf(live), viewOf(volume, live), context.folder.masker);
  const findings = copiesGivenUp(subject);
  if (live && diff.length === 0) return { index: live.ModifyIndex, memo: { id: live.ID }, liveFingerprint, findings };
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
    findings,
    refusal: live && refusalOf(diff, live),
    memoBeforeWrite: live ? { id: live.ID } : { node: volume.NodeID || undefined },
    async write({ wait }) {
      if (live) await wait(unusedProbe(address, live, client));
      const which = live ? { id: live.ID } : byName;
      if (fingerprint(await findVolume(client, address, which)) !== liveFingerprint) throw changedSincePlan(address);
      const verb = registers ? "register" : "create";
      const { ID } = await putHostVolume(client, verb, { ...volume, ID: live?.ID ?? "" }).catch(
        async (error: unknown) => {
          // A new volume may have been made although the reply was lost.
          const made = isOutage(error) && !live ? await findVolume(client, address, byName) : undefined;
          if (!made) throw error;
          return made;
        },
      );
      let stored: HostVolume | undefined;
      await wait(async () => {
        stored = await findVolume(client, address, { id: ID });
        return assessHealth(stored);
      });
      if (!stored) throw notStored(address);
      const dropped = differingFields(viewOf(stored), viewOf(volume, stored));
      if (dropped.length > 0) throw notStored(address, dropped);
      return { index: stored.ModifyIndex, memo: { id: ID } };
    },
  };
}
