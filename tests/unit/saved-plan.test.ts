import { expect, test } from "bun:test";
import type { Planned } from "../../lib/project/plan.ts";
import { holdToSaved, type SavedPlan } from "../../lib/project/saved-plan.ts";

/** Holds a fresh purge of one volume to a reviewed purge of the same, unchanged, volume. */
function hold(destroys: { reviewed: boolean; now: boolean }): void {
  const purge = { address: "csi_volume/default/data", action: "purge", seen: "same" };
  const saved: SavedPlan = {
    hlx_plan: 1,
    project: "p",
    folder: "digest",
    options: { deleteVolumes: true },
    changes: [{ ...purge, destroys_data: destroys.reviewed }],
  };
  const changes = [{ ...purge, liveFingerprint: "same", cause: "file", dependsOn: [], destroysData: destroys.now }];
  const plan = { project: "p", changes, kept: [], steps: [], unsettled: [], liveFingerprint: new Map() };
  holdToSaved(saved, { plan, folder: { digest: () => "digest" } } as unknown as Planned);
}

test("a saved plan deletes no data that it was reviewed as keeping", () => {
  expect(() => hold({ reviewed: false, now: true })).toThrow(
    "it would now also delete the data of csi_volume/default/data",
  );
});

test("a saved plan deletes the data that it was reviewed as deleting", () => {
  expect(() => hold({ reviewed: true, now: true })).not.toThrow();
});
