import { type Data, isRecord } from "../../core/data.ts";
import { HlxError } from "../../core/error.ts";
import type { Source } from "../../folder/source.ts";
import { emptyTree, type Tree, treeOf } from "../../hcl/tree.ts";
import type { Job } from "../../nomad/api/jobs.ts";
import { type JobOutline, outlineOf } from "./outline.ts";

type Json = Record<string, Data>;

/** `api` is absent for the JSON form of HCL, which Nomad must parse. */
export function readJsonJob(source: Source): { tree: Tree; api?: Job } | undefined {
  const mayBeHcl = (): boolean => source.mentions(/"job"\s*:\s*[[{]/) && source.mentions(/"task"\s*:\s*[[{]/);
  if (!source.mentions(/"TaskGroups"\s*:|^\s*\{\s*"Job"\s*:/i) && !mayBeHcl()) return undefined;
  const top = source.json();
  if (!isRecord(top)) return undefined;
  const nested = field(top, "Job");
  const job = isRecord(nested) ? nested : top;
  if (!Array.isArray(field(job, "TaskGroups"))) {
    const hclBlocks = "job" in top ? treeOf(top, ["job", "group", "task", "volume"]).blocks : [];
    const tree = hclBlocks.find(({ type }) => type === "job");
    if (tree?.blocks.some(({ type }) => type === "group" || type === "task")) return { tree };
    const isApiJobWithoutGroups = "Job" in top && field(job, "ID");
    if (!isApiJobWithoutGroups) return undefined;
  }
  // A deployment or an allocation, saved from the API, also has task groups.
  if ("JobID" in job) return undefined;
  const id = field(job, "ID");
  if (typeof id !== "string" || id === "")
    throw new HlxError("invalid", "This JSON job has no ID.", { line: 1, hint: 'Add "ID": "NAME" to the job.' });
  return { tree: outlineTree(job, id), api: respelt(job) as unknown as Job };
}

/** The outline of a job as the cluster stores it. */
export function outlineOfApiJob(job: Job): JobOutline {
  return outlineOf(outlineTree(job as Json, job.ID), job.Namespace ?? "default");
}

/** Go reads JSON keys in any case. */
function field(object: Json, name: string): Data | undefined {
  return object[name] ?? Object.entries(object).find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];
}

/** The objects in a field that is a list of them, or a map of them. */
function children(object: Json, name: string): Json[] {
  const value = field(object, name);
  if (!Array.isArray(value) && !isRecord(value)) return [];
  return Object.values(value).filter((each): each is Json => isRecord(each));
}

const READ_BY_HLX =
  "ID Name Namespace Region NodePool Type Stop Periodic ParameterizedJob TaskGroups Count Scaling Enabled Min Max Update".split(
    " ",
  );

/** Gives the fields that hlx reads or sets their usual spelling. */
function respelt(object: Json): Json {
  const entry = ([key, value]: [string, Data]): [string, Data] => {
    const name = READ_BY_HLX.find((each) => each.toLowerCase() === key.toLowerCase()) ?? key;
    if (name === "TaskGroups") return [name, children(object, name).map(respelt)];
    return [name, name === "Scaling" && isRecord(value) ? respelt(value) : value];
  };
  return Object.fromEntries(Object.entries(object).map(entry));
}

/** The parts of an API job that an outline reads, as the blocks that HCL would have. */
function outlineTree(job: Json, id: string): Tree {
  const block = (type: string, from: Json, names: Record<string, string>, blocks: Tree[] = []): Tree => {
    const tree = { ...emptyTree(type, [String(field(from, "Name") ?? "")], 1), blocks };
    for (const [name, apiName] of Object.entries(names)) tree.attributes[name] = field(from, apiName) ?? null;
    return tree;
  };
  const services = (owner: Json): Tree[] =>
    children(owner, "Services").map((each) => block("service", each, { name: "Name" }));
  const task = (from: Json): Tree => {
    const plugin = field(from, "CSIPluginConfig");
    const templates = children(from, "Templates").map((each) => {
      const names = {
        data: "EmbeddedTmpl",
        change_mode: "ChangeMode",
        env: "Envvars",
        splay: "Splay",
        left_delimiter: "LeftDelim",
        right_delimiter: "RightDelim",
      };
      const wait = field(each, "Wait");
      return block("template", each, names, isRecord(wait) ? [block("wait", wait, { min: "Min" })] : []);
    });
    const secrets = children(from, "Secrets").map((each) => {
      const config = field(each, "Config");
      const settings = isRecord(config) ? [block("config", config, { namespace: "namespace" })] : [];
      return block("secret", each, { provider: "Provider", path: "Path" }, settings);
    });
    const plugins = isRecord(plugin) ? [block("csi_plugin", plugin, { id: "ID", type: "Type" })] : [];
    return block("task", from, { driver: "Driver" }, [...services(from), ...templates, ...secrets, ...plugins]);
  };
  const volume = (from: Json): Tree =>
    block("volume", from, {
      type: "Type",
      source: "Source",
      per_alloc: "PerAlloc",
      read_only: "ReadOnly",
      access_mode: "AccessMode",
      attachment_mode: "AttachmentMode",
    });
  const scaling = (group: Json): Tree[] => {
    const policy = field(group, "Scaling");
    return isRecord(policy) ? [block("scaling", policy, { enabled: "Enabled" })] : [];
  };
  const groups = children(job, "TaskGroups").map((from) =>
    block("group", from, { count: "Count" }, [
      ...services(from),
      ...scaling(from),
      ...children(from, "Volumes").map(volume),
      ...children(from, "Tasks").map(task),
    ]),
  );
  return {
    ...block(
      "job",
      job,
      { name: "Name", namespace: "Namespace", type: "Type", node_pool: "NodePool", region: "Region" },
      groups,
    ),
    labels: [id],
  };
}
