import { isRecord } from "../../core/digest.ts";
import type { Job } from "../../nomad/api/jobs.ts";
import type { FieldChange } from "./diff.ts";

type Json = Record<string, unknown>;

/** A block as the cluster has it and as the file wants it, with what Nomad would fill in. */
interface Block {
  path: string[];
  live: unknown;
  wanted: unknown;
}

const SECOND = 1e9;
const MIGRATE = { MaxParallel: 1, HealthCheck: "checks", MinHealthyTime: 10 * SECOND, HealthyDeadline: 300 * SECOND };
const CSI_PLUGIN = { MountDir: "/csi", StagePublishBaseDir: "/local/csi", HealthTimeout: 30 * SECOND };
const WEIGHTED = { Weight: 50 };

/**
 * The changes that Nomad's planner does not report. Its diff is written field by field and has gaps, more of them
 * in older versions, so trusting it alone would record an edit as applied without submitting it.
 * `reported` is what the planner did find.
 */
export function unlistedChanges(live: Job, wanted: Job, reported: FieldChange[]): FieldChange[] {
  const isReported = ({ path }: Block): boolean =>
    reported.some((change) => path.every((part, at) => change.path[at]?.startsWith(part)));
  return blocksOf(live, wanted)
    .filter((block) => !isReported(block))
    .flatMap((block) => differences(block.path, block.live, block.wanted));
}

function blocksOf(live: Json, job: Json): Block[] {
  // Nomad keeps a stagger only for jobs that roll.
  const stagger = record(live.Update).Stagger;
  return [
    spreads([], live, job),
    {
      path: ["Update", "Stagger"],
      live: stagger,
      wanted: stagger && (record(job.Update).Stagger ?? 30 * SECOND),
    },
    ...pairs(live.TaskGroups, job.TaskGroups).flatMap(([liveGroup, group]): Block[] => {
      const at = [`group "${group.Name}"`];
      const migrate = liveGroup.Migrate && merged(MIGRATE, job.Migrate, group.Migrate);
      return [
        spreads(at, liveGroup, group),
        { path: [...at, "Migrate"], live: liveGroup.Migrate, wanted: migrate },
        ...pairs(liveGroup.Tasks, group.Tasks).flatMap(([liveTask, task]) =>
          taskBlocks([...at, `task "${task.Name}"`], liveTask, task, liveGroup),
        ),
      ];
    }),
  ];
}

function taskBlocks(at: string[], live: Json, task: Json, liveGroup: Json): Block[] {
  const plugin = record(task.CSIPluginConfig);
  const devices = pairs(record(live.Resources).Devices, record(task.Resources).Devices);
  return [
    { path: [...at, "Lifecycle"], live: live.Lifecycle, wanted: task.Lifecycle },
    {
      path: [...at, "RestartPolicy"],
      live: live.RestartPolicy,
      // The planner reports a change to the group's policy, which the task's is laid over.
      wanted: live.RestartPolicy && merged(liveGroup.RestartPolicy, task.RestartPolicy),
    },
    {
      path: [...at, "VolumeMount"],
      live: live.VolumeMounts,
      wanted: list(task.VolumeMounts).map((mount) => merged({ PropagationMode: "private" }, mount)),
    },
    {
      path: [...at, "CSIPlugin"],
      live: live.CSIPluginConfig,
      wanted:
        task.CSIPluginConfig &&
        merged(CSI_PLUGIN, Object.fromEntries(Object.entries(plugin).filter(([, value]) => value))),
    },
    ...devices.flatMap(([liveDevice, { Name, Constraints, Affinities }]): Block[] => [
      { path: [...at, `Device "${Name}"`, "Constraint"], live: liveDevice.Constraints, wanted: Constraints },
      {
        path: [...at, `Device "${Name}"`, "Affinity"],
        live: liveDevice.Affinities,
        wanted: list(Affinities).map((affinity) => merged(WEIGHTED, affinity)),
      },
    ]),
  ];
}

function spreads(at: string[], live: Json, wanted: Json): Block {
  const filled = list(wanted.Spreads).map((spread) => merged(WEIGHTED, spread));
  return { path: [...at, "Spread"], live: live.Spreads, wanted: filled };
}

function differences(path: string[], live: unknown, wanted: unknown): FieldChange[] {
  if (Array.isArray(live) || Array.isArray(wanted)) {
    const [old, now] = [list(live), list(wanted)];
    return (old.length > now.length ? old : now).flatMap((_, at) =>
      differences([...path.slice(0, -1), `${path.at(-1)} ${at + 1}`], old[at], now[at]),
    );
  }
  if (isRecord(live) || isRecord(wanted)) {
    // A field that the stored block lacks is one that this Nomad does not know, and would drop again.
    return Object.keys(isRecord(live) ? live : record(wanted)).flatMap((key) =>
      differences([...path, key], record(live)[key], record(wanted)[key]),
    );
  }
  // Nomad stores what is not set as zero.
  if (live === wanted || (!live && !wanted)) return [];
  return [{ path, before: textOf(live), after: textOf(wanted) }];
}

function textOf(value: unknown): string | undefined {
  return value === null || value === undefined ? undefined : String(value);
}

/** The groups, tasks or devices that both sides have. The planner reports the others. */
function pairs(live: unknown, wanted: unknown): [live: Json, wanted: Json][] {
  const unpaired = [...list(live)];
  return list(wanted).flatMap((each): [Json, Json][] => {
    const at = unpaired.findIndex(({ Name }) => Name === each.Name);
    return at < 0 ? [] : unpaired.splice(at, 1).map((twin) => [twin, each]);
  });
}

/** Later layers win, where they set anything. */
function merged(...layers: unknown[]): Json {
  return Object.fromEntries(
    layers.flatMap((layer) => Object.entries(record(layer))).filter(([, value]) => value !== null),
  );
}

function record(value: unknown): Json {
  return isRecord(value) ? value : {};
}

function list(value: unknown): Json[] {
  return Array.isArray(value) ? value.map(record) : [];
}
