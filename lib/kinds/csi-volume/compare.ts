import { type Address, scopeOf } from "../../core/address.ts";
import { canonical, digestOf } from "../../core/digest.ts";
import type { Finding } from "../../core/finding.ts";
import { listOf } from "../../core/words.ts";
import type { PlanContext } from "../../engine/context.ts";
import type { Comparison, Live, PlannedWrite, Subject, Written } from "../../engine/kind.ts";
import type { DiffEntry } from "../../engine/plan.ts";
import { settingFor } from "../../folder/config.ts";
import { putCsiVolume } from "../../nomad/api/volume-writes.ts";
import { type CsiVolume, hasFlags, readCsiVolume, readPlugin } from "../../nomad/api/volumes.ts";
import type { Client } from "../../nomad/client.ts";
import { isOutage } from "../../nomad/failure.ts";
import { changedSincePlan, notStored } from "../shared/common.ts";
import { fieldDiff, hiddenDiff, valueDiff, withoutValues } from "../shared/diff.ts";
import { differingFields } from "../shared/read-back.ts";
import { unclaimedProbe, wakeConsumers } from "../shared/volume-claims.ts";
import { formatCapacity } from "../shared/volume-spec.ts";
import { expands, markOf, merged, refusalOf, viewOf, whyIdleOnly } from "./diff.ts";
import { plannedAbility, pluginCan, pluginProbe } from "./plugin.ts";
import type { CsiSpec } from "./spec.ts";

export interface CsiMemo {
  /** The file, not the plugin, decides its external ID and context. */
  registered?: true;
  /** Marks of what Nomad does not show. */
  secrets?: string;
  flags?: string;
  /** The live volume's fingerprint. Claims move its index, and must not call for a key. */
  live?: string;
}

type CsiSubject = Subject<CsiSpec, Live, CsiMemo>;

export function fingerprint(live: CsiVolume | undefined): string {
  return live ? digestOf(canonical(viewOf(live)), String(hasFlags(live))) : "absent";
}

export async function compareCsiVolume(subject: CsiSubject, context: PlanContext): Promise<Comparison<CsiMemo>> {
  const { address, desired, entry } = subject;
  const { volume, secrets } = desired.spec;
  const { client } = context.cluster;
  const live = await readCsiVolume(client, scopeOf(address));
  const before = entry?.memo;
  const marks =
    before && entry.digest === desired.digest
      ? { secrets: before.secrets, flags: before.flags }
      : {
          secrets: await markOf(address, secrets.reveal()),
          flags: await markOf(address, volume.MountOptions?.MountFlags?.toSorted()),
        };
  if (!live) return creation(subject, marks, context);

  const mode = settingFor(context.folder.config, address, "mode");
  const matchesExternal = volume.ExternalID !== "" && volume.ExternalID === live.ExternalID;
  const registered =
    mode === "register" ||
    (before?.live
      ? before.registered === true
      : (await plannedAbility(live.PluginID, "SupportsCreateDelete", context)) === false);
  const wanted = merged(volume, live, registered);
  const liveFingerprint = fingerprint(live);
  const memo: CsiMemo = { registered: registered || undefined, ...marks, live: liveFingerprint };
  // On adoption there is no telling whether the hidden fields match, and a write could only do harm.
  const flagsDiffer = hasFlags(volume)
    ? !hasFlags(live) || (before && before.flags !== marks.flags)
    : before?.flags !== undefined && hasFlags(live);
  const diff = [
    ...visibleDiff(viewOf(live), wanted, desired.spec, context),
    ...(flagsDiffer ? [flagsDiff(live, desired.spec, context)] : []),
    ...(before && before.secrets !== marks.secrets ? [hiddenDiff(["secrets"], before.secrets, marks.secrets)] : []),
  ];
  const ignored = registered ? [] : ignoredIn(volume, live);
  const findings =
    !entry && matchesExternal && !registered
      ? [mayBeRegistered(address)]
      : entry?.digest !== desired.digest && ignored.length > 0
        ? [notRegistered(address, ignored)]
        : [];
  if (diff.length === 0) {
    const notes =
      marks.secrets || marks.flags
        ? ["Nomad shows neither secrets nor mount flags. They are taken to match the file."]
        : [];
    return { index: live.ModifyIndex, memo, liveFingerprint, notes, findings };
  }
  const losesFlags = hasFlags(live) && !hasFlags(volume) && !flagsDiffer;
  if (losesFlags) diff.push(flagsDiff(live, desired.spec, context));
  return {
    action: "update",
    liveFingerprint,
    diff,
    findings,
    notes: [
      `It is updated in place, and keeps its data.${marks.secrets ? "" : " Any secrets that Nomad holds for it are erased, since the file has none."}`,
      ...(live.Capacity > 0 && expands(wanted, live) ? [`It grows from ${formatCapacity(live.Capacity)}.`] : []),
    ],
    refusal: await refusalOf(diff, wanted, live, context),
    async write({ wait }) {
      await wait(pluginProbe(live.PluginID, context));
      // A job that was just stopped keeps its claim for a few seconds.
      if (await whyIdleOnly(diff, wanted, live, context)) await wait(unclaimedProbe(address, client));
      // Volumes have no check-and-set.
      if (fingerprint(await readCsiVolume(client, scopeOf(address))) !== liveFingerprint)
        throw changedSincePlan(address);
      // Before 1.6.3, Nomad takes a missing maximum for 0, and refuses it as below the volume's size.
      const needsMaximum = wanted.RequestedCapacityMin === 0 && !(await context.cluster.supports("csi-volume-updates"));
      await putCsiVolume(client, scopeOf(address), "register", {
        ...wanted,
        RequestedCapacityMax: wanted.RequestedCapacityMax || (needsMaximum ? live.Capacity : 0),
        Topologies: live.Topologies,
        Capacity: live.Capacity,
        Secrets: secrets.reveal(),
      });
      return readBack(subject, client, memo);
    },
  };
}

async function creation(subject: CsiSubject, marks: CsiMemo, context: PlanContext): Promise<PlannedWrite<CsiMemo>> {
  const { address, desired } = subject;
  const { volume, secrets } = desired.spec;
  const { client } = context.cluster;
  const mode = settingFor(context.folder.config, address, "mode");
  const creates = mode ? mode === "create" : await plannedAbility(volume.PluginID, "SupportsCreateDelete", context);
  const plugin = `CSI plugin "${volume.PluginID}"`;
  const existing = `the existing storage "${volume.ExternalID || volume.ID}"`;
  const how =
    creates === false
      ? `Registers ${existing}, because ${mode ? "hlx.hcl says so" : `${plugin} cannot create volumes`}.`
      : `Creates it with ${plugin}${creates ? "" : `, or registers ${existing} if the plugin, once up, cannot create volumes`}.`;
  const ignored = creates === false ? [] : ignoredIn(volume);
  const instead = `Creating ignores ${listOf(ignored)}. To use existing storage, set mode = "register" in hlx.hcl.`;
  return {
    action: "create",
    liveFingerprint: "absent",
    diff: [
      ...visibleDiff(undefined, volume, desired.spec, context),
      ...(marks.flags ? [flagsDiff(undefined, desired.spec, context)] : []),
      ...(marks.secrets ? [hiddenDiff(["secrets"], undefined, "")] : []),
    ],
    notes: ignored.length > 0 ? [how, instead] : [how],
    memoBeforeWrite: marks,
    async write(run) {
      await run.wait(pluginProbe(volume.PluginID, run));
      if (await readCsiVolume(client, scopeOf(address))) throw changedSincePlan(address);
      const create = creates ?? pluginCan(await readPlugin(client, volume.PluginID), "SupportsCreateDelete") ?? true;
      // The plugin knows a volume by its name, and gives the same storage for the same name.
      const body = create ? { ...volume, Name: volume.Name || volume.ID, ExternalID: "" } : volume;
      const verb = create ? "create" : "register";
      await putCsiVolume(client, scopeOf(address), verb, { ...body, Secrets: secrets.reveal() }).catch(
        async (error: unknown) => {
          if (!isOutage(error) || !(await readCsiVolume(client, scopeOf(address)))) throw error;
        },
      );
      await wakeConsumers(address, run);
      return readBack(subject, client, { ...marks, registered: !create || undefined });
    },
  };
}

async function readBack({ address, desired }: CsiSubject, client: Client, memo: CsiMemo): Promise<Written<CsiMemo>> {
  const live = await readCsiVolume(client, scopeOf(address));
  if (!live) throw notStored(address);
  const wanted = merged(desired.spec.volume, live, memo.registered === true);
  const dropped = differingFields(viewOf(live), viewOf(wanted));
  if (dropped.length > 0) throw notStored(address, dropped);
  return { index: live.ModifyIndex, memo: { ...memo, live: fingerprint(live) } };
}

function visibleDiff(
  before: unknown,
  wanted: CsiSpec["volume"],
  { encrypted }: CsiSpec,
  { folder }: PlanContext,
): DiffEntry[] {
  const diff = valueDiff(before, viewOf(wanted), folder.masker);
  return encrypted ? withoutValues(diff) : diff;
}

function flagsDiff(live: CsiVolume | undefined, { volume, encrypted }: CsiSpec, { folder }: PlanContext): DiffEntry {
  const before = live && hasFlags(live) ? "(not shown by Nomad)" : undefined;
  const after = volume.MountOptions?.MountFlags?.join(", ") || undefined;
  return encrypted
    ? hiddenDiff(["mount_flags"], before, after)
    : fieldDiff(["mount_flags"], before, after, folder.masker);
}

/** The fields of a spec that only registering would use, where they differ from what the plugin chose. */
function ignoredIn({ ExternalID, Context }: CsiSpec["volume"], live?: CsiVolume): string[] {
  const contextDiffers = Object.entries(Context ?? {}).some(([key, value]) => live?.Context?.[key] !== value);
  return [
    ...(ExternalID && ExternalID !== live?.ExternalID ? ["external_id"] : []),
    ...(contextDiffers ? ["context"] : []),
  ];
}

function notRegistered(address: Address, fields: string[]): Finding {
  return {
    severity: "warning",
    code: "volume-mode",
    message: `The plugin decides the ${listOf(fields)} of a volume that it created, so the file's is ignored.`,
    hint: `If the volume was registered instead, add resource "${address}" { mode = "register" } to hlx.hcl.`,
  };
}

function mayBeRegistered(address: Address): Finding {
  return {
    severity: "warning",
    code: "volume-mode",
    message:
      "This volume may have been registered rather than created. If it is ever purged and applied again, hlx would create new storage instead of using its external_id.",
    hint: `If so, add resource "${address}" { mode = "register" } to hlx.hcl.`,
  };
}
