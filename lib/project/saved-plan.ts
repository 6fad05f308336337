import { readFileSync } from "node:fs";
import * as v from "valibot";
import { writeAtomically } from "../core/atomic-write.ts";
import { codeOf, HlxError } from "../core/error.ts";
import { listOf } from "../core/words.ts";
import { withoutChanges } from "../engine/narrow.ts";
import type { PlanOptions } from "../engine/plan.ts";
import { type Change, changeJson } from "../engine/plan.ts";
import type { ReadyPlan } from "../engine/step.ts";
import { labelOf } from "../ledger/storage.ts";
import type { Client } from "../nomad/client.ts";
import { isSameCluster, readFingerprint } from "../nomad/fingerprint.ts";
import type { Planned } from "./plan.ts";

const FORMAT = 1;

const SCHEMA = v.object({
  hlx_plan: v.literal(FORMAT),
  project: v.string(),
  env: v.optional(v.string()),
  /** Absent from the plans of early releases. `address` is only for the message. */
  cluster: v.optional(v.object({ address: v.string(), keys: v.array(v.string()), servers: v.array(v.string()) })),
  /** A digest of every input. */
  folder: v.string(),
  options: v.object({
    targets: v.optional(v.array(v.string())),
    replace: v.optional(v.array(v.string())),
    takeOver: v.optional(v.array(v.string())),
    full: v.optional(v.boolean()),
    noPurge: v.optional(v.boolean()),
    allowMassPurge: v.optional(v.boolean()),
    deleteVolumes: v.optional(v.boolean()),
  }),
  /** `seen` is the live object's state when it was reviewed; empty if the token could not see it. */
  changes: v.array(v.object({ address: v.string(), action: v.string(), seen: v.string(), destroys_data: v.boolean() })),
});

export type SavedPlan = v.InferOutput<typeof SCHEMA>;

/** It holds what was shown, which is masked, and digests. What to write comes from the folder again. */
export async function savePlan(file: string, planned: Planned, options: PlanOptions): Promise<void> {
  const { plan, folder, cluster } = planned;
  const { targets, replace, takeOver, full, noPurge, allowMassPurge, destroyData } = options;
  const saved = {
    hlx_plan: FORMAT,
    project: plan.project,
    env: plan.env,
    cluster: { address: placeOf(cluster.client), ...(await readFingerprint(cluster.client)) },
    folder: folder.digest(),
    options: { targets, replace, takeOver, full, noPurge, allowMassPurge, deleteVolumes: destroyData },
    changes: plan.changes.map((change) => ({ ...changeJson(change), seen: change.liveFingerprint })),
  };
  await writeAtomically(file, `${JSON.stringify(saved, null, 2)}\n`);
}

export function readSavedPlan(file: string): SavedPlan {
  const hint = "Make one with `hlx plan --out FILE`.";
  let data: unknown;
  try {
    data = JSON.parse(readFileSync(file, "utf8").replace(/^\uFEFF/, ""));
  } catch (cause) {
    const why = cause instanceof SyntaxError ? "it is damaged, or not a saved plan" : codeOf(cause);
    throw new HlxError("plan-unreadable", `Cannot read the plan ${file}: ${why}.`, { hint, cause });
  }
  const result = v.safeParse(SCHEMA, data);
  if (result.success) return result.output;
  if (v.is(v.object({ hlx_plan: v.pipe(v.number(), v.gtValue(FORMAT)) }), data)) {
    throw new HlxError("plan-newer", `A newer hlx wrote ${file}.`, {
      hint: "Upgrade hlx, or plan again with this one.",
    });
  }
  throw new HlxError("plan-unreadable", `${file} is not a saved plan.`, { hint });
}

/** The options to plan again with. Data is destroyed only if the flag is given now, too. */
export function optionsOf(saved: SavedPlan, now: PlanOptions): PlanOptions {
  if (now.targets || now.replace || now.takeOver || now.noPurge || now.keepGoing) {
    throw new HlxError("bad-flag", "A saved plan has its scope already.", {
      hint: "Give --target, --replace and --no-purge to `hlx plan --out` instead.",
    });
  }
  const losses = saved.changes.filter((change) => change.destroys_data).map(({ address }) => address);
  if (losses.length > 0 && !now.destroyData) {
    throw new HlxError("needs-flag", `This plan deletes the data of ${listOf(losses)}.`, {
      hint: "Pass --delete-volumes to apply it.",
    });
  }
  const { deleteVolumes, ...options } = saved.options;
  return {
    ...options,
    destroyData: deleteVolumes,
    allowMassPurge: saved.options.allowMassPurge || now.allowMassPurge,
  };
}

/** On two clusters that lack the same objects, the same folder gives the same plan. Only one was reviewed. */
export async function refuseOtherCluster({ cluster }: SavedPlan, client: Client): Promise<void> {
  if (!cluster || isSameCluster(cluster, await readFingerprint(client))) return;
  const message = `The saved plan was made for another cluster, at ${cluster.address}, than the one now at ${placeOf(client)}. Nothing was changed.`;
  throw new HlxError("plan-foreign", message, {
    hint: "Check NOMAD_ADDR and NOMAD_REGION, or plan again against this cluster.",
  });
}

function placeOf({ settings: { address, region } }: Client): string {
  return region ? `${address} (region ${region})` : address;
}

function stale(why: string): HlxError {
  return new HlxError("plan-stale", `The saved plan is out of date: ${why}. Nothing was changed.`, {
    hint: "Plan again, and review the new plan.",
  });
}

/** Cuts a fresh plan down to the reviewed one, or refuses if the two no longer agree. */
export function holdToSaved(saved: SavedPlan, { plan, folder }: Planned): ReadyPlan {
  if (labelOf(saved) !== labelOf(plan)) {
    throw new HlxError("plan-foreign", `The saved plan is for project ${labelOf(saved)}, not ${labelOf(plan)}.`, {
      hint: "Give apply the same folder, --project and --env.",
    });
  }
  if (saved.folder !== folder.digest()) throw stale("the folder or its inputs have changed since");
  const fresh = Map.groupBy(plan.changes, ({ address }) => address);
  const detached = new Set(plan.kept.filter(({ reason }) => reason === "detached").map(({ address }) => address));
  for (const { address, action, seen, destroys_data } of saved.changes) {
    // A plan does not know of --detach, which leaves such a purge to the next run.
    if (detached.has(address)) continue;
    // A replaced object has two changes, its purge and its creation.
    const change = fresh.get(address)?.find((each) => each.action === action) ?? fresh.get(address)?.[0];
    const isAsSeen = seen === "" || seen === (change?.liveFingerprint ?? plan.liveFingerprint.get(address));
    // What was reviewed without a key, or without read rights, may turn out to need no write.
    const mayHaveExisted = action === "update" || (action === "create" && seen === "");
    const needsNoWrite = change === undefined || change.action === "adopt";
    const isAsReviewed = change?.action === action || (mayHaveExisted && needsNoWrite);
    if (!isAsSeen || !isAsReviewed) throw stale(`${address} has changed in the cluster since`);
    // Whether a volume's data goes depends on other volumes too, which `seen` does not cover.
    if (change?.destroysData && !destroys_data) throw stale(`it would now also delete the data of ${address}`);
  }

  const reviewed = new Set(saved.changes.map(({ address }) => address));
  const isNew = ({ address }: Change): boolean => !reviewed.has(address);
  const needed = new Set(plan.changes.flatMap((change) => (isNew(change) ? [] : change.dependsOn)));
  const surprise = plan.changes.find(
    (change) => isNew(change) && (change.cause === "file" || needed.has(change.address)),
  );
  if (surprise) throw stale(`it would now also have to ${surprise.action} ${surprise.address}`);
  // Drift elsewhere is left for the next run.
  return withoutChanges(plan, isNew);
}
