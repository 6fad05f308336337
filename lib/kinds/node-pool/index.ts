import { nameOf } from "../../core/address.ts";
import { digestOf } from "../../core/digest.ts";
import { formatDuration, formatExactDuration, parseDuration, readDuration } from "../../core/duration.ts";
import { HlxError } from "../../core/error.ts";
import { count, listOf } from "../../core/words.ts";
import type { PlanContext } from "../../engine/context.ts";
import type { Removal } from "../../engine/kind.ts";
import type { DesiredObject, Loader } from "../../folder/desired.ts";
import { Fields } from "../../folder/fields.ts";
import type { Source } from "../../folder/source.ts";
import { isWanted } from "../../nomad/api/jobs.ts";
import {
  deleteNodePool,
  listJobsInPool,
  listNodePools,
  listNodesInPool,
  type NodePool,
  type NodePoolSpec,
  putNodePool,
  readNodePool,
} from "../../nomad/api/node-pools.ts";
import { isOutage, unlessDenied } from "../../nomad/failure.ts";
import type { KindDefinition, KindRights } from "../definition.ts";
import { hasAclBlocks } from "../shared/acl.ts";
import { listingOf, plainSync } from "../shared/plain.ts";

/** The `node_identity_ttl` that Nomad gives a pool which sets none. */
const DEFAULT_IDENTITY_TTL_MS = 24 * 3600 * 1000;

const POOL_BLOCK = /^node_pool\s+["\w][^=\n]*\{|^[^\S\n]*\{\s*"node_pool"\s*:\s*\{/m;

function decode(fields: Fields, name: string): NodePoolSpec {
  if (!/^[\w-]{1,128}$/.test(name)) fields.fault("A node pool's name may hold up to 128 letters, digits, - and _.");
  if (name === "default" || name === "all")
    fields.fault(`Node pool "${name}" is built in and cannot be changed.`, "", "Delete this file.");
  const scheduler = fields.block(fields.has("SchedulerConfiguration") ? "SchedulerConfiguration" : "scheduler_config");
  const ttl = identityTtlOf(fields);
  return {
    Name: name,
    Description: fields.string("description"),
    Meta: fields.stringMap("meta"),
    NodeIdentityTTL: ttl && `${ttl}ms`,
    SchedulerConfiguration: scheduler && {
      SchedulerAlgorithm: scheduler.string("scheduler_algorithm"),
      MemoryOversubscriptionEnabled: scheduler.boolean("memory_oversubscription_enabled"),
    },
  };
}

/** Milliseconds. The API's JSON may give it in nanoseconds, or as "" for none. */
function identityTtlOf(fields: Fields): number | undefined {
  const written = fields.raw("node_identity_ttl");
  if (!("NodeIdentityTTL" in fields.tree.attributes)) return fields.duration("node_identity_ttl");
  if (typeof written === "number") return written / 1e6 || undefined;
  return written === "" ? undefined : fields.duration("node_identity_ttl");
}

/** A pool as `nomad node pool apply -json` takes it. Much other JSON has a name, so its place must mark it. */
function identifyApiJson(source: Source): DesiredObject<NodePoolSpec>[] | undefined {
  const isMarked = source.isUnder(/^node[_-]?pools?$/i) || /(^|\.)(node[_-]?pool|pool\.nomad)\.json$/.test(source.name);
  if (!isMarked || !source.name.endsWith(".json") || !source.mentions(/"name"\s*:/i)) return undefined;
  const fields = new Fields(source.spec());
  const name = fields.required("Name");
  fields.finish("lenient");
  const spec = decode(fields, name);
  for (const stored of ["CreateIndex", "ModifyIndex", "Hash"]) fields.raw(stored);
  fields.finish();
  return [
    {
      address: `node_pool/${name}`,
      file: source.file,
      line: 1,
      digest: digestOf(source.digested),
      spec,
      dependencies: [],
    },
  ];
}

/** Durations are compared as text, so the short form is used only if it is exact. */
function ttlText(ms: number): string {
  const short = formatDuration(ms);
  return parseDuration(short) === ms ? short : formatExactDuration(ms);
}

function view({ Description, Meta, NodeIdentityTTL: ttl, SchedulerConfiguration }: NodePoolSpec): unknown {
  const ms = readDuration(ttl);
  return {
    Description,
    Meta,
    SchedulerConfiguration,
    NodeIdentityTTL: ms && ms !== DEFAULT_IDENTITY_TTL_MS && ttlText(ms),
  };
}

/** Nomad deletes only an empty pool. Its nodes are set in their own configuration, which no apply can change. */
async function removal(
  { Name }: NodePool,
  { cluster: { client }, toPurge, planned }: PlanContext,
): Promise<Partial<Removal>> {
  const [nodes = [], jobs = []] = await Promise.all([
    unlessDenied(listNodesInPool(client, Name)),
    unlessDenied(listJobsInPool(client, Name)),
  ]);
  if (nodes.length > 0) {
    const notes = [`It stays in the cluster, because it has ${count(nodes.length, "node")}.`];
    return { action: "forget", remove: undefined, notes };
  }
  // A job that this plan updates is moving to another pool: if it still named this one, the pool would not be purged.
  const left = jobs
    .filter(isWanted)
    .map(({ Namespace, ID }) => `job/${Namespace}/${ID}`)
    .filter((address) => !toPurge.has(address) && !planned(address));
  if (left.length === 0) return {};
  const hint = `Move those jobs, or keep the pool with \`hlx forget node_pool/${Name}\`.`;
  return { refusal: new HlxError("in-use", `Node pool ${Name} is still used by ${listOf(left)}.`, { hint }) };
}

const loader: Loader<NodePoolSpec> = {
  files: /\.(hcl|json|nomad)$/i,
  jsonKeys: ["node_pool"],
  sharesFiles: true,

  identify(source) {
    if (!/\.(hcl|json|nomad)$/.test(source.name)) return undefined;
    if (hasAclBlocks(source)) return undefined;
    if (!source.mentions(POOL_BLOCK)) return identifyApiJson(source);
    const top = new Fields(source.spec(["node_pool"]));
    const blocks = top.blocks("node_pool");
    // ACL rules have blocks of this name too.
    if (blocks.length === 0 || blocks.some((block) => block.has("policy") || block.has("capabilities")))
      return undefined;
    const digest = digestOf(source.digested);
    const objects = blocks.map((block) => {
      const spec = decode(block, block.label);
      return {
        address: `node_pool/${spec.Name}`,
        file: source.file,
        line: block.tree.line,
        digest,
        spec,
        dependencies: [],
      };
    });
    // Beside the pools, this block is the whole region's, which another kind reads.
    if (source.name.endsWith(".hcl")) top.raw("scheduler_config");
    top.finish();
    return objects;
  },

  imply: (address) => ({ Name: nameOf(address) }),
};

const sync = plainSync<NodePoolSpec, NodePool>({
  async list(cluster) {
    const pools = await unlessDenied(listNodePools(cluster.client)).catch(async (error: unknown) => {
      if (!isOutage(error)) await cluster.requireSupport("node-pools");
      throw error;
    });
    return listingOf("node_pool", pools ?? [], ({ Name }) => Name);
  },

  read: readNodePool,
  wanted: view,
  found: view,
  asSpec: (stored) => stored,

  // An older Nomad silently drops the TTL, which every later plan would then show again.
  async refusal({ NodeIdentityTTL }, _stored, { cluster }) {
    if (NodeIdentityTTL) await cluster.requireSupport("node-identity-ttl");
    return undefined;
  },

  put: putNodePool,
  delete: (client, { Name }) => deleteNodePool(client, Name),
  removal,
});

const rights: KindRights = {
  managementToken: "never",
  forAddress: (address) => [{ type: "node_pool", label: nameOf(address), read: ["read"], write: ["write", "delete"] }],
};

export const nodePool: KindDefinition<NodePoolSpec> = {
  name: "node_pool",
  isNamespaced: false,
  needsNode: false,
  loader,
  sync,
  health: null,
  rights,
  importer: { noun: ["node pool"], list: async (cluster) => (await import("./import.ts")).importNodePools(cluster) },
  watchedList: null,
  inventory: (listed) => listed.flatMap((address) => (["default", "all"].includes(nameOf(address)) ? [] : { address })),
};
