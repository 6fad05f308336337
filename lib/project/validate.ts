import { runChecks } from "../checks/index.ts";
import type { Finding } from "../core/finding.ts";
import { buildGraph, type Graph } from "../engine/graph.ts";
import type { Folder } from "../folder/folder.ts";
import { KINDS } from "../kinds/index.ts";
import { presentable } from "./findings.ts";

/** All that can be told of a folder with no cluster and no keys. */
export async function validateFolder(folder: Folder): Promise<{ graph: Graph; findings: Finding[] }> {
  const graph = buildGraph(folder.objects(), KINDS, folder.config);
  const checked = await runChecks({ folder, graph });
  return { graph, findings: presentable([...folder.findings, ...graph.findings, ...checked], folder) };
}
