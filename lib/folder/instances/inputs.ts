import { dirname, sep } from "node:path";
import { HlxError } from "../../core/error.ts";
import { DEFAULT_VAR_FILES, readTerraformVariables } from "../../template/levant/var-files.ts";
import { readPackVarFile } from "../../template/pack/variables.ts";
import type { VarFileReader } from "../input-layers.ts";
import type { InstanceInputs } from "../inputs.ts";
import type { Source } from "../source.ts";
import type { Engine, Instance, InstanceBlock } from "./block.ts";
import type { InstancePaths } from "./paths.ts";
import type { JobTemplate } from "./templates.ts";

/** The formats in which a tool's variable files differ from a job's inputs files. */
const READERS: Record<Engine, { names: RegExp; read: VarFileReader } | undefined> = {
  nomad: undefined,
  pack: { names: /\.hcl$/, read: readPackVarFile },
  levant: { names: /\.tf$/, read: readTerraformVariables },
  terraform: { names: /\.tf$/, read: readTerraformVariables },
};

/** The inputs that an instance gives one of its templates. */
export function inputsOfInstance(
  block: InstanceBlock,
  instance: Instance,
  { engine, source }: JobTemplate,
  paths: InstancePaths,
): InstanceInputs {
  const listed = instance.varFiles?.map((file) => locateVarFile(file, block, paths));
  const reader = READERS[engine];
  return {
    block,
    values: instance.vars,
    varFiles: listed ?? (engine === "levant" ? defaultLevantFile(source, paths) : []),
    readerFor: (name) => (reader?.names.test(name) ? reader.read : undefined),
  };
}

function locateVarFile(file: string, block: InstanceBlock, paths: InstancePaths): string {
  const place = { file: block.file, line: block.lineOf("var_files") };
  try {
    const path = paths.locate(file);
    if (path !== undefined) return path;
  } catch (error) {
    if (error instanceof HlxError) Object.assign(error.place, place);
    throw error;
  }
  throw new HlxError("file-missing", `var_files lists "${file}", which does not exist.`, {
    ...place,
    hint: "Its path is relative to this file's folder, or else to the top folder.",
  });
}

/** Levant looks in the folder that it is run in, which is the template's or the project's. */
function defaultLevantFile(template: Source, paths: InstancePaths): string[] {
  const beside = DEFAULT_VAR_FILES.map((name) => dirname(template.path) + sep + name);
  for (const candidate of [...beside, ...DEFAULT_VAR_FILES]) {
    const path = paths.locate(candidate);
    if (path !== undefined) return [path];
  }
  return [];
}
