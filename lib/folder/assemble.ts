import type { Environment } from "../core/environment.ts";
import { Boundary } from "./boundary.ts";
import type { Config } from "./config.ts";
import type { DesiredObject } from "./desired.ts";
import { Folder, type FolderFlags } from "./folder.ts";
import { loadFiles } from "./load.ts";
import type { Source } from "./source.ts";
import { MemoryTree } from "./tree/memory.ts";

/**
 * A folder of objects that were read elsewhere, such as from several commits. They must be decrypted already, and
 * bring their own order: of the `resource` blocks of hlx.hcl, only protection applies.
 */
export function assembleFolder(
  config: Config,
  objects: { object: DesiredObject; source?: Source }[],
  { showLogs }: FolderFlags,
  env: Environment,
): Folder {
  const empty = new MemoryTree();
  empty.add(config.dir, "directory");
  const resources = config.resources.map(({ glob, line, protect, silence }) => ({
    glob,
    line,
    protect,
    silence,
    dependsOn: [],
    redeployOn: [],
  }));
  const bare: Config = {
    ...config,
    boundary: new Boundary(empty, [config.dir]),
    include: undefined,
    exclude: [],
    inputs: { vars: {}, varFiles: [] },
    envInputs: undefined,
    allVarFiles: [],
    instanceFile: undefined,
    resources,
  };
  const loaded = loadFiles(bare, [], {}, {});
  for (const { source } of objects) if (source) loaded.sources.keep(source);
  const declared = Map.groupBy(
    objects.map(({ object }) => object),
    ({ file }) => file,
  );
  return new Folder({ ...loaded, declared, findings: [] }, { showLogs }, env);
}
