import { canonical, digestOf } from "../../core/digest.ts";
import { HlxError } from "../../core/error.ts";
import { listOf } from "../../core/words.ts";
import type { PlanContext } from "../../engine/context.ts";
import type { Comparison, Live, Subject } from "../../engine/kind.ts";
import type { DiffEntry } from "../../engine/plan.ts";
import { putSchedulerConfig, readSchedulerConfig } from "../../nomad/api/scheduler.ts";
import type { Client } from "../../nomad/client.ts";
import { changedSincePlan, notStored } from "../shared/common.ts";
import {
  HALTS,
  PREEMPTION_FIELDS,
  pick,
  SCHEDULER_CONFIG,
  type Settings,
  settingsOf,
  unmetKeys,
  withSettings,
} from "./settings.ts";

export interface SchedulerMemo {
  /** For each setting that the file has, its value before the file had it. */
  displaced: Settings;
}

/** Only the settings that the file has are compared, and only those that differ are written. */
export async function compareSchedulerConfig(
  { desired: { spec }, entry }: Subject<Settings, Live, SchedulerMemo>,
  { cluster: { client }, options }: PlanContext,
): Promise<Comparison<SchedulerMemo>> {
  const stored = await readSchedulerConfig(client);
  const live = settingsOf(stored);
  refuseUnsupported(spec, live);

  const displaced = { ...pick(live, Object.keys(spec)), ...entry?.memo?.displaced };
  const memo = { displaced: pick(displaced, Object.keys(spec)) };
  // An earlier file cannot take back a setting that it never mentioned, so a rollback supplies the old value.
  const isRollback = options.only !== undefined;
  const wanted = isRollback ? { ...displaced, ...spec } : spec;
  const liveFingerprint = digestOf(canonical(pick(live, Object.keys(wanted))));
  const keys = unmetKeys(wanted, live);
  if (keys.length === 0) return { index: stored.ModifyIndex, memo, liveFingerprint };

  const [from, to] = [pick(live, keys), pick(wanted, keys)];
  return {
    action: "update",
    liveFingerprint,
    diff: keys.map((key) => diffOf(key, from, to)),
    notes: keys.filter((key) => key in HALTS && to[key]).map((key) => `${HALTS[key]} while ${key} is true.`),
    memoBeforeWrite: { displaced },
    write: async () => ({ index: await change(client, from, to), memo }),
    undo: {
      priorIndex: stored.ModifyIndex,
      restore: async () => ({ index: await change(client, to, from), memo: entry?.memo }),
    },
  };
}

/** Nomad would drop such a setting in silence. */
function refuseUnsupported(spec: Settings, live: Settings): void {
  const unknown = Object.keys(spec).filter((key) => !(key in live));
  if (unknown.length === 0) return;
  throw new HlxError("unsupported", `The scheduler of this version of Nomad has no ${listOf(unknown)}.`, {
    hint: "Upgrade Nomad, or remove that from the file.",
  });
}

/** Unlike the diff of other kinds, it shows `false` as a value, since here that differs from leaving a key out. */
function diffOf(key: string, from: Settings, to: Settings): DiffEntry {
  const path = key in PREEMPTION_FIELDS ? ["preemption_config", key] : [key];
  return { path, op: "change", old: String(from[key]), new: String(to[key]) };
}

/** Sets some settings, unless someone has given one of them a third value. Returns the new index. */
async function change(client: Client, from: Settings, to: Settings): Promise<number> {
  const current = await readSchedulerConfig(client);
  const live = settingsOf(current);
  const pending = unmetKeys(to, live);
  if (pending.length === 0) return current.ModifyIndex;
  if (pending.some((key) => live[key] !== from[key])) throw changedSincePlan(SCHEDULER_CONFIG);

  const wasTaken = await putSchedulerConfig(client, withSettings(current, to));
  // After a lost reply, the retry is turned down because of the very write that it repeats. So the reading decides.
  const stored = await readSchedulerConfig(client);
  const dropped = unmetKeys(to, settingsOf(stored));
  if (dropped.length === 0) return stored.ModifyIndex;
  throw wasTaken ? notStored(SCHEDULER_CONFIG, dropped) : changedSincePlan(SCHEDULER_CONFIG);
}
