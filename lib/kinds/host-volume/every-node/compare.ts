import type { Address } from "../../../core/address.ts";
import { canonical, digestOf } from "../../../core/digest.ts";
import type { Finding } from "../../../core/finding.ts";
import { count, listOf } from "../../../core/words.ts";
import type { PlanContext } from "../../../engine/context.ts";
import type { Comparison } from "../../../engine/kind.ts";
import type { DiffEntry } from "../../../engine/plan.ts";
import type { Verdict } from "../../../engine/wait.ts";
import { type NodeStub, shortId } from "../../../nomad/api/nodes.ts";
import { putHostVolume } from "../../../nomad/api/volume-writes.ts";
import type { HostVolume, HostVolumeSpec } from "../../../nomad/api/volumes.ts";
import type { Client } from "../../../nomad/client.ts";
import { Cluster } from "../../../nomad/cluster.ts";
import { changedSincePlan, notStored } from "../../shared/common.ts";
import { valueDiff, withoutValues } from "../../shared/diff.ts";
import { differingFields } from "../../shared/read-back.ts";
import { type HostSubject, refusalOf } from "../compare.ts";
import { assessHealth, findVolume, fingerprint, type HostMemo, unusedProbe, viewOf } from "../live.ts";
import { type NodeTask, onNodes } from "./on-nodes.ts";
import { type Copy, isReachable, nodeNameOf, type Survey, survey } from "./survey.ts";

const MOST_NAMES = 10;

/** Adds the copies that are missing and edits those that differ, on the nodes that are up. It never removes one. */
export async function compareOnEveryNode(subject: HostSubject, context: PlanContext): Promise<Comparison<HostMemo>> {
  const { address, desired, entry } = subject;
  const { volume: declared, encrypted } = desired.spec;
  const { client } = context.cluster;
  const found = await survey(address, declared, entry?.memo, context.cluster);
  const { copies, lacking } = found;
  // The pool has chosen the nodes. Each copy is then in the pool of its own node.
  const spec = { ...declared, NodePool: "" };
  const findings = findingsAbout(found, spec, desired.line);
  const edited = copies.filter((copy) => isReachable(copy) && differs(copy.volume, spec));
  const states = copies.map((copy) => [fingerprint(copy.volume), isReachable(copy)]);
  const liveFingerprint = digestOf(canonical([states, lacking.map(({ ID }) => ID).sort()]));

  const isNew = copies.length === 0 && (lacking.length > 0 || !entry);
  if (!isNew && lacking.length === 0 && edited.length === 0)
    return { index: indexOf(copies), memo: memoOf(found, spec), liveFingerprint, findings };

  const diffOf = (live: HostVolume | undefined): DiffEntry[] =>
    valueDiff(live && viewOf(live), viewOf(spec, live), context.folder.masker);
  const edits = isNew ? diffOf(undefined) : edited.flatMap(({ volume }) => diffOf(volume));
  const diff = [...new Map(edits.map((each) => [canonical(each), each])).values()];
  const notes: string[] = [];
  if (lacking.length > 0) notes.push(`Creates it on ${nodesNamed(lacking.map(({ Name }) => Name))}.`);
  if (edited.length > 0) notes.push(`Updates it in place on ${nodesNamed(edited.map(nodeNameOf))}.`);
  const { id, nodes = [] } = memoOf(found, spec);
  const memoBeforeWrite = { id, nodes: [...nodes, ...lacking.map(({ ID }) => shortId(ID))] };
  return {
    action: isNew ? "create" : "update",
    liveFingerprint,
    diff: encrypted ? withoutValues(diff) : diff,
    notes,
    findings,
    refusal: edited.map(({ volume }) => refusalOf(diffOf(volume), volume)).find(Boolean),
    memoBeforeWrite,
    undo: { whyNot: "A volume keeps its edits, and the copies that it has gained." },
    async write(run) {
      const creations = lacking.map((node) => creation(address, spec, node, client));
      await onNodes([...creations, ...edited.map((copy) => update(address, spec, copy, client))], run);
      const after = await survey(address, declared, memoBeforeWrite, new Cluster(client));
      return { index: indexOf(after.copies), memo: memoOf(after, spec) };
    },
  };
}

function differs(live: HostVolume, spec: HostVolumeSpec): boolean {
  return differingFields(viewOf(live), viewOf(spec, live)).length > 0;
}

function indexOf(copies: Copy[]): number {
  return Math.max(0, ...copies.map(({ volume }) => volume.ModifyIndex));
}

/** The layout is recorded only if nothing is left to do or to warn of, since a plan that finds it again looks no further. */
function memoOf(found: Survey, spec: HostVolumeSpec): HostMemo {
  const { copies, lacking, obstructed, layout } = found;
  const isComplete = copies.length > 0 && lacking.length === 0 && obstructed.length === 0;
  const isSettled = isComplete && !copies.some(({ volume, node }) => node && differs(volume, spec));
  return {
    id: copies[0]?.volume.ID,
    nodes: copies.map(({ volume }) => shortId(volume.NodeID)),
    layout: isSettled ? layout : undefined,
  };
}

export function nodesNamed(names: string[]): string {
  return `${count(names.length, "node")}: ${listOf(names.toSorted(), MOST_NAMES)}`;
}

function findingsAbout({ copies, lacking, obstructed }: Survey, spec: HostVolumeSpec, line?: number): Finding[] {
  const findings: Finding[] = [];
  const warn = (message: string, hint: string): void => {
    findings.push({ severity: "warning", code: "volume-skips-nodes", line, message, hint });
  };
  for (const [obstacle, some] of Map.groupBy(obstructed, (each) => each.obstacle)) {
    warn(
      `Volume "${spec.Name}" is not made on ${nodesNamed(some.map(({ node }) => node.Name))}. Such a node ${obstacle}.`,
      "Change that on the node, or rule the node out with a constraint.",
    );
  }
  const behind = copies.filter((copy) => copy.node && !isReachable(copy) && differs(copy.volume, spec));
  if (behind.length > 0) {
    warn(
      `Volume "${spec.Name}" is not updated on ${nodesNamed(behind.map(nodeNameOf))}. Such a node is down.`,
      "The first run after the node is back updates it.",
    );
  }
  if (!copies.some(isReachable) && lacking.length === 0 && obstructed.length === 0) {
    warn(
      `No node that is up matches the pool and constraints of volume "${spec.Name}".`,
      "The first run after one has joined creates it there.",
    );
  }
  return findings;
}

function creation(address: Address, spec: HostVolumeSpec, node: NodeStub, client: Client): NodeTask {
  let id: string | undefined;
  return {
    node,
    async advance() {
      // An earlier attempt may have made it although its reply was lost.
      id ??= (await findVolume(client, address, { node: node.ID }))?.ID;
      id ??= (await putHostVolume(client, "create", { ...spec, NodeID: node.ID })).ID;
      return readBack(address, spec, id, client);
    },
  };
}

function update(address: Address, spec: HostVolumeSpec, copy: Copy, client: Client): NodeTask {
  const { ID, NodeID } = copy.volume;
  let isWritten = false;
  return {
    node: { ID: NodeID, Name: nodeNameOf(copy) },
    async advance() {
      if (isWritten) return readBack(address, spec, ID, client);
      const claims = await unusedProbe(address, copy.volume, client)();
      if (claims.state !== "ready") return claims;
      const current = await findVolume(client, address, { id: ID });
      if (!current || differs(current, spec)) {
        if (fingerprint(current) !== fingerprint(copy.volume)) throw changedSincePlan(address);
        await putHostVolume(client, "create", { ...spec, ID, NodeID });
      }
      isWritten = true;
      return readBack(address, spec, ID, client);
    },
  };
}

async function readBack(address: Address, spec: HostVolumeSpec, id: string, client: Client): Promise<Verdict> {
  const stored = await findVolume(client, address, { id });
  const dropped = stored ? differingFields(viewOf(stored), viewOf(spec, stored)) : [];
  if (dropped.length > 0) throw notStored(address, dropped);
  return assessHealth(stored);
}
