import type { Job } from "../../nomad/api/jobs.ts";
import type { FieldChange } from "./diff.ts";
import { differences, exactDifferences, type Json, list, listed, record } from "./differences.ts";

/** A block as the cluster has it and as the file wants it, with what Nomad would fill in. */
interface Block {
  path: string[];
  live: unknown;
  wanted: unknown;
  /** Nomad stores it as written, so order, types and empty values all count. */
  verbatim?: boolean;
}

const SECOND = 1e9;
const MIGRATE = { MaxParallel: 1, HealthCheck: "checks", MinHealthyTime: 10 * SECOND, HealthyDeadline: 300 * SECOND };
const CSI_PLUGIN = { MountDir: "/csi", StagePublishBaseDir: "/local/csi", HealthTimeout: 30 * SECOND };
const STAGGER = { Stagger: 30 * SECOND };
const SCALING = { Min: 0, Max: -1, Enabled: true };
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
    .flatMap((block) => (block.verbatim ? exactDifferences : differences)(block.path, block.live, block.wanted));
}

function blocksOf(live: Json, job: Json): Block[] {
  // Nomad keeps a stagger only for jobs that roll.
  const stagger = record(live.Update).Stagger;
  return [
    spreads([], live, job),
    {
      path: ["Update", "Stagger"],
      live: stagger,
      wanted: stagger && (record(job.Update).Stagger ?? STAGGER.Stagger),
    },
    ...pairs(live.TaskGroups, job.TaskGroups).flatMap(([liveGroup, group]): Block[] => {
      const at = [`group "${group.Name}"`];
      const migrate = liveGroup.Migrate && merged(MIGRATE, job.Migrate, group.Migrate);
      return [
        spreads(at, liveGroup, group),
        { path: [...at, "Migrate"], live: liveGroup.Migrate, wanted: migrate },
        {
          path: [...at, "Update", "Stagger"],
          live: record(liveGroup.Update).Stagger,
          wanted: liveGroup.Update && merged(STAGGER, job.Update, group.Update).Stagger,
        },
        {
          path: [...at, "MaxRunDuration"],
          live: liveGroup.MaxRunDuration,
          wanted: "MaxRunDuration" in liveGroup ? group.MaxRunDuration : undefined,
        },
        ...serviceBlocks(at, liveGroup, group),
        verbatim(
          [...at, "Scaling"],
          liveGroup.Scaling && policyOf(liveGroup.Scaling),
          group.Scaling && policyOf(merged({ Min: group.Count ?? 1 }, group.Scaling)),
        ),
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
    // The planner compares these as text, in which 1 is "1" and an empty value is none.
    verbatim([...at, "Config"], live.Config, task.Config),
    verbatim([...at, "Env"], live.Env, task.Env),
    ...serviceBlocks(at, live, task),
    ...scalingBlocks(at, live, task),
    // The default identity may be written with its name, which puts it in the list.
    ...pairs([...list(live.Identities), record(live.Identity)], identitiesOf(task)).map(([liveIdentity, identity]) =>
      extraClaims([...at, `Identity "${identity.Name}"`], liveIdentity, identity),
    ),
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

/** Nomad fills in and interpolates the names of services and checks, so they go by position. */
function serviceBlocks(at: string[], live: Json, wanted: Json): Block[] {
  const view = ({ Services }: Json): Json[] =>
    list(Services).map(({ Tags, CanaryTags, Checks, Connect }) => {
      const sidecar = record(record(Connect).SidecarService);
      const { Upstreams, Expose } = record(sidecar.Proxy);
      // Nomad adds a path of its own for each exposed check.
      const paths = list(Checks).some((check) => check.Expose) ? [] : (record(Expose).Paths ?? record(Expose).Path);
      return {
        Tags: listed(Tags),
        CanaryTags: listed(CanaryTags),
        Check: list(Checks).map(({ Args }) => ({ Args: listed(Args) })),
        SidecarTags: listed(sidecar.Tags),
        Upstream: list(Upstreams).map(({ Config }) => ({ Config: record(Config) })),
        Expose: listed(paths),
      };
    });
  return [{ path: [...at, "Service"], live: view(live), wanted: view(wanted), verbatim: true }];
}

function scalingBlocks(at: string[], live: Json, task: Json): Block[] {
  const view = ({ ScalingPolicies }: Json): Json[] =>
    list(ScalingPolicies).map((policy) => ({ Type: policy.Type, ...policyOf(policy) }));
  return [{ path: [...at, "Scaling"], live: view(live), wanted: view(task), verbatim: true }];
}

function policyOf(policy: unknown): Json {
  const { Min, Max, Enabled, Policy } = merged(SCALING, policy);
  return { Min, Max, Enabled, Policy: record(Policy) };
}

function identitiesOf({ Identity, Identities }: Json): Json[] {
  return list([...listed(Identities), ...(Identity ? [Identity] : [])]).map((each) => ({
    ...each,
    Name: each.Name || "default",
  }));
}

function extraClaims(at: string[], live: Json, identity: Json): Block {
  const wanted = "ExtraClaims" in live ? listed(identity.ExtraClaims) : [];
  return { path: [...at, "ExtraClaims"], live: listed(live.ExtraClaims), wanted, verbatim: true };
}

function verbatim(path: string[], live: unknown, wanted: unknown): Block {
  return { path, live: record(live), wanted: record(wanted), verbatim: true };
}

function spreads(at: string[], live: Json, wanted: Json): Block {
  const filled = list(wanted.Spreads).map((spread) => merged(WEIGHTED, spread));
  return { path: [...at, "Spread"], live: live.Spreads, wanted: filled };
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
