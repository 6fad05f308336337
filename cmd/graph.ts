import type { Command } from "commander";
import { errorsIn, hasErrors } from "../lib/core/finding.ts";
import { validateFolder } from "../lib/project/validate.ts";
import { GRAPH_FORMATS, renderGraph } from "../lib/render/graph.ts";
import * as shared from "./shared/flags.ts";
import { EXIT, stderr, stdout } from "./shared/output.ts";
import { showSkipped } from "./shared/show.ts";

interface Flags extends shared.SharedFlags {
  format: (typeof GRAPH_FORMATS)[number];
}

export function define(program: Command): void {
  const graph = shared
    .command(program, "graph [dir]", "Show the order in which objects are applied.", [
      "hlx graph ./cluster",
      "hlx graph --format dot | dot -Tsvg > order.svg",
    ])
    .addOption(shared.formatFlag(...GRAPH_FORMATS));
  shared.folderFlags(graph).action(run);
}

async function run(dir: string | undefined, flags: Flags): Promise<void> {
  const folder = shared.openFolder(dir, flags);
  const { graph, findings } = await validateFolder(folder);
  showSkipped(folder, flags);
  stderr.findings(errorsIn(findings));
  stdout.lines(renderGraph(graph.edges, flags.format, stdout.style));
  if (hasErrors(findings)) process.exitCode = EXIT.failed;
}
