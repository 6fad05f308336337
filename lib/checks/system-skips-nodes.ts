import { matchesGlob, scopeOf } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import type { Finding } from "../core/finding.ts";
import { count, listOf } from "../core/words.ts";
import type { PlanContext } from "../engine/context.ts";
import type { DesiredObject } from "../folder/desired.ts";
import { hasPlugin, matches } from "../kinds/host-volume/every-node/survey.ts";
import type { HostSpec } from "../kinds/host-volume/spec.ts";
import type { JobSpec } from "../kinds/job/identify.ts";
import type { Claim, GroupOutline, JobOutline } from "../kinds/job/outline.ts";
import { parseJob } from "../kinds/job/parse.ts";
import { type Job, readJob } from "../nomad/api/jobs.ts";
import { describeNodes, isUp, listNodes, type Node, type NodeStub } from "../nomad/api/nodes.ts";
import { firstSeenPlugin, listCsiVolumes, listHostVolumes } from "../nomad/api/volumes.ts";
import { meetsConstraints } from "../nomad/constraints.ts";
import { isOutage, unlessDenied } from "../nomad/failure.ts";
import { about, type Check } from "./check.ts";

/** Something that a group needs on each of its nodes. */
interface Need {
  /** It completes "they lack …". */
  what: string;
  hint: string;
  line?: number;
  isMetBy(node: NodeStub): boolean;
  /** Whether this plan brings it to a node that lacks it. */
  isComingTo?(node: Node): boolean;
  /** This plan brings it to a single node, which Nomad has yet to choose. */
  isComingToOne?: boolean;
}

const MOST_NAMES = 10;
const EVERY_NODE = 'Give a dynamic volume mode = "every-node" in hlx.hcl, or keep the job off them with a constraint.';

/**
 * The nodes that a system job is meant for, and that lack something it needs. Nomad passes over those as it does the
 * ones that a constraint rules out, and reports nothing as long as one node is left.
 */
export const systemSkipsNodes: Check = async ({ jobs, context }) => {
  const systemJobs = jobs.filter(({ spec }) => /^sys/.test(spec.outline.type));
  if (!context || systemJobs.length === 0) return [];
  const all = (await listNodes(context.cluster)) ?? [];
  const usable = all.filter((node) => isUp(node) && node.SchedulingEligibility === "eligible");
  if (usable.length < 2) return [];
  // Older versions list a node's volumes only in its details.
  const areStubsWhole = usable.every(({ HostVolumes }) => HostVolumes !== undefined);
  const nodes = areStubsWhole ? usable : await describeNodes(context.cluster, usable);
  return (await Promise.all(systemJobs.map((job) => findingsFor(job, nodes, context)))).flat();
};

async function findingsFor(desired: DesiredObject<JobSpec>, all: NodeStub[], context: PlanContext): Promise<Finding[]> {
  const { outline } = desired.spec;
  const pool = outline.pool || "default";
  const inPool = all.filter(({ NodePool }) => pool === "all" || (NodePool ?? "default") === pool);
  const findings: Finding[] = [];
  for (const group of outline.groups.filter((each) => each.count > 0)) {
    const needs = await needsOf(group, outline, context);
    // The lists settle most jobs, with no request of their own.
    const unmet = needs.filter((need) => !inPool.every(need.isMetBy));
    const job = unmet.length > 0 ? await jobOf(desired, context) : undefined;
    if (!job) continue;
    const meant = (await describeNodes(context.cluster, inPool)).filter((node) => isMeantFor(node, job, group.name));
    for (const need of unmet) {
      const message = shortfall(need, meant);
      if (!message) continue;
      const details = { line: need.line, message: `Group "${group.name}" ${message}`, hint: need.hint };
      findings.push(about(desired, "warning", "system-skips-nodes", details));
    }
  }
  return findings;
}

function shortfall({ what, isMetBy, isComingTo, isComingToOne }: Need, meant: Node[]): string | undefined {
  const skipped = meant.filter((node) => !isMetBy(node) && !isComingTo?.(node));
  const names = listOf(skipped.map(({ Name }) => Name).sort(), MOST_NAMES);
  if (isComingToOne && skipped.length > 1) return `can run on only one of ${names}: the others will lack ${what}.`;
  // A job that runs nowhere fails, and says why.
  if (skipped.length === 0 || skipped.length === meant.length) return undefined;
  const share = `${skipped.length} of its ${count(meant.length, "node")}`;
  return `does not run on ${share}: ${names} ${skipped.length === 1 ? "lacks" : "lack"} ${what}.`;
}

/** The job with its constraints, as Nomad reads them. If that fails, its own comparison says why. */
function jobOf(
  { address, spec, encrypted }: DesiredObject<JobSpec>,
  { cluster }: PlanContext,
): Promise<Job | undefined> {
  return cluster.once(`constraints of ${address}`, async () => {
    try {
      if (encrypted) return await readJob(cluster.client, scopeOf(address));
      return await (await parseJob(cluster, spec)).withDefaults();
    } catch (error) {
      if (!(error instanceof HlxError) || isOutage(error)) throw error;
      return undefined;
    }
  });
}

function isMeantFor(node: Node, job: Job, groupName: string): boolean {
  const datacenters = job.Datacenters?.length ? job.Datacenters : ["*"];
  if (!datacenters.some((glob) => matchesGlob(glob, node.Datacenter))) return false;
  const group = job.TaskGroups?.find(({ Name }) => Name === groupName);
  return [job, group, ...(group?.Tasks ?? [])].every((part) => meetsConstraints(node, part?.Constraints));
}

async function needsOf(group: GroupOutline, outline: JobOutline, context: PlanContext): Promise<Need[]> {
  const { namespace, tasks, claims } = outline;
  const drivers = new Set(tasks.flatMap((task) => (task.group === group.name && task.driver) || []));
  const ofClaims = claims
    .filter((claim) => claim.group.name === group.name)
    .map((claim) => (claim.type === "csi" ? pluginNeed : hostVolumeNeed)(claim, namespace, context));
  return [...[...drivers].map(driverNeed), ...(await Promise.all(ofClaims)).flatMap((need) => need ?? [])];
}

function driverNeed(driver: string): Need {
  return {
    what: `a healthy ${driver} driver`,
    hint: "Enable the driver there, or keep the job off them with a constraint.",
    isMetBy: ({ Drivers }) => Drivers?.[driver]?.Healthy === true,
  };
}

async function hostVolumeNeed({ source, line }: Claim, namespace: string, context: PlanContext): Promise<Need> {
  const dynamic = (await unlessDenied(listHostVolumes(context.cluster))) ?? [];
  const existing = dynamic.filter(({ Name, Namespace }) => Name === source && Namespace === namespace);
  const spec = context.objects.get(`host_volume/${namespace}/${source}`)?.spec as HostSpec | undefined;
  const isNew = spec !== undefined && existing.length === 0;
  return {
    what: `host volume "${source}"`,
    hint: EVERY_NODE,
    line,
    isMetBy: ({ ID, HostVolumes }) => source in (HostVolumes ?? {}) || existing.some(({ NodeID }) => NodeID === ID),
    isComingTo(node) {
      if (spec?.isOnEveryNode) return matches(node, spec.volume) && hasPlugin(node, spec.volume);
      return isNew && spec.volume.NodeID === node.ID;
    },
    isComingToOne: isNew && !spec.isOnEveryNode && !spec.volume.NodeID,
  };
}

async function pluginNeed({ source, line }: Claim, namespace: string, context: PlanContext): Promise<Need | undefined> {
  const volumes = await unlessDenied(listCsiVolumes(context.cluster));
  const volume = volumes?.find(({ ID, Namespace }) => ID === source && Namespace === namespace);
  const plugin = volume && (await firstSeenPlugin(context.cluster, volume.PluginID));
  if (!plugin) return undefined;
  return {
    what: `a healthy CSI plugin "${plugin.ID}" for volume "${source}"`,
    hint: "Run the plugin's node job there, or keep this job off them with a constraint.",
    line,
    isMetBy: ({ ID }) => plugin.Nodes?.[ID]?.Healthy === true,
  };
}
