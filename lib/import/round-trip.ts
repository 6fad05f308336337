import { join } from "node:path";
import type { Address } from "../core/address.ts";
import type { Config } from "../folder/config.ts";
import type { DesiredObject, LoadContext } from "../folder/desired.ts";
import { Disk } from "../folder/disk.ts";
import { Includes } from "../folder/includes.ts";
import { Inputs } from "../folder/inputs.ts";
import { Source } from "../folder/source.ts";
import { KINDS } from "../kinds/index.ts";
import { leftOut, type NewFile, type Recovered } from "./importer.ts";

/** Holds only the new files, so that a job's source from the cluster can read nothing on this machine. */
class NewFiles extends Disk {
  constructor(
    { dir, boundary, sensitive }: Config,
    private readonly files: NewFile[],
  ) {
    super(dir, boundary, sensitive);
  }

  override read(path: string, file: string = this.nameOf(path)): Source {
    const found = this.files.find((each) => each.file === file);
    if (!found) throw leftOut("It reads a file that the cluster does not keep.");
    const source = new Source(file, path, Buffer.from(found.text));
    if (found.encrypt) source.setPlaintext(source.stored);
    return source;
  }
}

/** Reads files as a plan would, before they are written. One that does not load would block the whole folder. */
export function verifyRoundTrip(
  config: Config,
  namespace: string,
  address: Address,
  files: Recovered["files"],
): DesiredObject {
  const disk = new NewFiles(config, files);
  const paths = files.map(({ file }) => file);
  const inputs = new Inputs(disk, paths, config, {}, {});
  const context: LoadContext = { config, namespace, inputs, includes: (source) => new Includes(disk, source) };
  const source = disk.read(join(config.dir, files[0].file));
  for (const kind of KINDS.toReversed()) {
    const [object, second] = kind.loader.identify(source, context) ?? [];
    if (object?.address === address && !object.encrypted && !second) return object;
    if (object) break;
  }
  throw leftOut("hlx would not read its file back as the same object.");
}
