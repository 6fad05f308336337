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
import { afterUpdate, expands, refusalOf, slowHashOf, viewOf, whyMustBeUnclaimed } from "./diff.ts";
import { plannedAbility, pluginCan, pluginProbe } from "./plugin.ts";
import type { CsiSpec } from "./spec.ts";

export interface CsiMemo {
  /** It was registered, not created. So the file decides its external ID and context, and not the plugin. */
  registered?: true;
  /** Hashes of the secrets and mount flags that were last sent, since Nomad shows neither. */
  secrets?: string;
  flags?: string;
  /** The live volume's fingerprint. A claim raises the index, and this tells that from an edit without decrypting. */
  live?: string;
}

type Hashes = Pick<CsiMemo, "secrets" | "flags">;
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
  const hashes = await hashesOf(subject);
  if (!live) return planCreation(subject, hashes, context);

  const registered = await isRegistered(subject, live, context);
  const wanted = afterUpdate(volume, live, registered);
  const liveFingerprint = fingerprint(live);
  const memo: CsiMemo = { registered: registered || undefined, ...hashes, live: liveFingerprint };
  const flagsDiffer = haveFlagsChanged(subject, live, hashes);
  const diff = visibleDiff(viewOf(live), wanted, desired.spec, context);
  if (flagsDiffer) diff.push(flagsDiff(live, desired.spec, context));
  if (before && before.secrets !== hashes.secrets) diff.push(hiddenDiff(["secrets"], before.secrets, hashes.secrets));
  const findings = registered ? [] : modeWarnings(subject, live);
  if (diff.length === 0) {
    const notes =
      hashes.secrets || hashes.flags
        ? ["Nomad shows neither secrets nor mount flags. They are taken to match the file."]
        : [];
    return { index: live.ModifyIndex, memo, liveFingerprint, notes, findings };
  }
  // An update erases the mount flags that the file does not have, so the plan must show that too.
  const losesFlags = hasFlags(live) && !hasFlags(volume) && !flagsDiffer;
  if (losesFlags) diff.push(flagsDiff(live, desired.spec, context));
  const erasure = hashes.secrets ? "" : " Any secrets that Nomad holds for it are erased, since the file has none.";
  const notes = [`It is updated in place, and keeps its data.${erasure}`];
  if (live.Capacity > 0 && expands(wanted, live)) notes.push(`It grows from ${formatCapacity(live.Capacity)}.`);
  return {
    action: "update",
    liveFingerprint,
    diff,
    findings,
    notes,
    refusal: await refusalOf(diff, wanted, live, context),
    async write({ wait }) {
      await wait(pluginProbe(live.PluginID, context));
      // A job that was just stopped keeps its claim for a few seconds.
      if (await whyMustBeUnclaimed(diff, wanted, live, context)) await wait(unclaimedProbe(address, client));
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

/** Hashing is slow on purpose, so an unchanged file keeps the hashes that the ledger has. */
async function hashesOf({ address, desired, entry }: CsiSubject): Promise<Hashes> {
  if (entry?.memo && entry.digest === desired.digest) return { secrets: entry.memo.secrets, flags: entry.memo.flags };
  const { volume, secrets } = desired.spec;
  return {
    secrets: await slowHashOf(address, secrets.reveal()),
    flags: await slowHashOf(address, volume.MountOptions?.MountFlags?.toSorted()),
  };
}

/** Whether an existing volume counts as registered, rather than created by its plugin. Nomad does not record which. */
async function isRegistered({ address, entry }: CsiSubject, live: CsiVolume, context: PlanContext): Promise<boolean> {
  if (settingFor(context.folder.config, address, "mode") === "register") return true;
  if (entry?.memo?.live) return entry.memo.registered === true;
  return (await plannedAbility(live.PluginID, "SupportsCreateDelete", context)) === false;
}

/** Nomad shows only whether a volume has mount flags. Which they are, only the ledger's hash can tell. */
function haveFlagsChanged({ desired, entry }: CsiSubject, live: CsiVolume, hashes: Hashes): boolean {
  const before = entry?.memo;
  if (!hasFlags(desired.spec.volume)) return before?.flags !== undefined && hasFlags(live);
  if (!hasFlags(live)) return true;
  // On adoption there is no telling whether they match, and a write could only do harm.
  if (!before) return false;
  return before.flags !== hashes.flags;
}

/** Warns when a volume counts as created, but its file reads like that of a registered one. */
function modeWarnings({ address, desired, entry }: CsiSubject, live: CsiVolume): Finding[] {
  const { volume } = desired.spec;
  const namesItsStorage = volume.ExternalID !== "" && volume.ExternalID === live.ExternalID;
  if (!entry && namesItsStorage) return [mayBeRegistered(address)];
  const ignored = ignoredIn(volume, live);
  const isFileChanged = entry?.digest !== desired.digest;
  return isFileChanged && ignored.length > 0 ? [notRegistered(address, ignored)] : [];
}

/** `creates` is undefined while the plugin has yet to say what it can do. */
function describeCreation(volume: CsiSpec["volume"], creates: boolean | undefined, isModeSet: boolean): string {
  const plugin = `CSI plugin "${volume.PluginID}"`;
  const existing = `the existing storage "${volume.ExternalID || volume.ID}"`;
  if (creates) return `Creates it with ${plugin}.`;
  if (creates === undefined) {
    return `Creates it with ${plugin}, or registers ${existing} if the plugin, once up, cannot create volumes.`;
  }
  const reason = isModeSet ? "hlx.hcl says so" : `${plugin} cannot create volumes`;
  return `Registers ${existing}, because ${reason}.`;
}

async function planCreation(subject: CsiSubject, hashes: Hashes, context: PlanContext): Promise<PlannedWrite<CsiMemo>> {
  const { address, desired } = subject;
  const { volume, secrets } = desired.spec;
  const { client } = context.cluster;
  const mode = settingFor(context.folder.config, address, "mode");
  const creates = mode ? mode === "create" : await plannedAbility(volume.PluginID, "SupportsCreateDelete", context);
  const how = describeCreation(volume, creates, Boolean(mode));
  const ignored = creates === false ? [] : ignoredIn(volume);
  const instead = `Creating ignores ${listOf(ignored)}. To use existing storage, set mode = "register" in hlx.hcl.`;
  return {
    action: "create",
    liveFingerprint: "absent",
    diff: [
      ...visibleDiff(undefined, volume, desired.spec, context),
      ...(hashes.flags ? [flagsDiff(undefined, desired.spec, context)] : []),
      ...(hashes.secrets ? [hiddenDiff(["secrets"], undefined, "")] : []),
    ],
    notes: ignored.length > 0 ? [how, instead] : [how],
    memoBeforeWrite: hashes,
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
      return readBack(subject, client, { ...hashes, registered: !create || undefined });
    },
  };
}

async function readBack({ address, desired }: CsiSubject, client: Client, memo: CsiMemo): Promise<Written<CsiMemo>> {
  const live = await readCsiVolume(client, scopeOf(address));
  if (!live) throw notStored(address);
  const wanted = afterUpdate(desired.spec.volume, live, memo.registered === true);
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
