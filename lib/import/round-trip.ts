import { join } from "node:path";
import type { Address } from "../core/address.ts";
import { codeOf } from "../core/error.ts";
import { Faults } from "../core/finding.ts";
import { Boundary } from "../folder/boundary.ts";
import { NO_PINS, NO_PROJECT_PINS } from "../folder/command-line.ts";
import type { Config } from "../folder/config.ts";
import type { DesiredObject, LoadContext } from "../folder/desired.ts";
import { identifyFile } from "../folder/identify.ts";
import { Includes } from "../folder/includes.ts";
import { Inputs } from "../folder/inputs.ts";
import { SourceCache } from "../folder/source-cache.ts";
import { MemoryTree } from "../folder/tree/memory.ts";
import { KINDS } from "../kinds/index.ts";
import { leftOut, type Recovered } from "./importer.ts";

/** Reads files as a plan would, before they are written. One that does not load would block the whole folder. */
export function verifyRoundTrip(
  project: Config,
  namespace: string,
  address: Address,
  files: Recovered["files"],
): DesiredObject {
  const { dir } = project;
  // The tree holds only the new files, so that a job's source from the cluster can read nothing on this machine.
  const tree = new MemoryTree(Object.fromEntries(files.map(({ file, text }) => [join(dir, file), text])));
  const config = withoutVarFiles({ ...project, boundary: new Boundary(tree, [dir]) });
  const sources = new SourceCache(dir, config.boundary, config.sensitive);
  for (const { file } of files.filter(({ encrypt }) => encrypt)) {
    // A file that is about to be encrypted is read as it stands, even if its values look like ciphertext.
    const source = sources.read(join(dir, file));
    source.setPlaintext(source.stored);
  }
  const names = files.map(({ file }) => file);
  const inputs = new Inputs(sources, names, config, {}, {});
  const context: LoadContext = {
    config,
    namespace,
    inputs,
    pins: NO_PINS,
    projectPins: NO_PROJECT_PINS,
    includes: (source) => new Includes(sources, source),
  };
  let objects: DesiredObject[];
  try {
    objects = identifyFile(sources.read(join(dir, files[0].file)), KINDS.toReversed(), context) ?? [];
  } catch (error) {
    throw needsOtherFile(error) ? leftOut("It reads a file that the cluster does not keep.") : error;
  }
  const [object] = objects;
  if (objects.length === 1 && object?.address === address && !object.encrypted) return object;
  throw leftOut("hlx would not read its file back as the same object.");
}

/** The project's own files of inputs are not in the tree. A recovered job brings all the inputs that it needs. */
function withoutVarFiles(config: Config): Config {
  const { inputs, envInputs } = config;
  return { ...config, inputs: { ...inputs, varFiles: [] }, envInputs: envInputs && { ...envInputs, varFiles: [] } };
}

function needsOtherFile(error: unknown): boolean {
  const faults = error instanceof Faults ? error.all : [error];
  return faults.some((fault) => codeOf(fault) === "file-missing" || codeOf(fault) === "outside-folder");
}
