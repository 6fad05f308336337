// Turns the `source` of an instance into templates, each of which gives one job.
import { join, posix } from "node:path";
import { digestOf } from "../../core/digest.ts";
import { HlxError } from "../../core/error.ts";
import type { TemplateHost } from "../../template/host.ts";
import type { TemplateInputs } from "../../template/inputs.ts";
import { LevantTemplate } from "../../template/levant/render.ts";
import { isHelper, JOB_ENDING, loadPack, METADATA_FILE } from "../../template/pack/load.ts";
import { jobsOf } from "../../template/pack/render.ts";
import type { Rendered, TemplateFile } from "../../template/rendered.ts";
import { TerraformTemplate } from "../../template/terraform/render.ts";
import type { Source } from "../source.ts";
import type { SourceCache } from "../source-cache.ts";
import { exists } from "../tree/file-tree.ts";
import type { Engine, Instance } from "./block.ts";
import { isInstanceFile } from "./names.ts";
import type { InstancePaths } from "./paths.ts";

export interface JobTemplate {
  engine: Engine;
  /** The file that holds the job. */
  source: Source;
  /** That file, and the rest of its pack. */
  files: Source[];
  /** Of all those files, and of which job among them this is. */
  digest: string;
  /** Missing for a job in Nomad's own HCL, which is used as it is. */
  render?(inputs: TemplateInputs, host: TemplateHost): Rendered;
}

/** Reads and parses each template once, however many instances use it. */
export class Templates {
  /** The files that hold a job for an instance. They are no jobs of their own. */
  readonly jobFiles = new Set<string>();
  /** The folders of the packs that instances use. */
  readonly packs = new Set<string>();
  readonly #loaded = new Map<string, JobTemplate[] | HlxError>();

  constructor(private readonly sources: SourceCache) {}

  /** Undefined if nothing is at the source's path. */
  of({ source, engine }: Pick<Instance, "source" | "engine">, paths: InstancePaths): JobTemplate[] | undefined {
    const path = paths.locate(source);
    if (path !== undefined && paths.isFolder(path)) return this.#once(path, () => this.#pack(path, engine, paths));
    if (path !== undefined && engine === "pack") {
      throw new HlxError("invalid", `The source "${source}" is a file, and a pack is a folder.`, {
        hint: `Name the folder that holds the pack's ${METADATA_FILE}.`,
      });
    }
    const found = path === undefined ? paths.match(source).filter((each) => !isInstanceFile(each)) : [path];
    // All are claimed before any is read, since one that fails must not leave the others to pass for jobs.
    for (const each of found) this.jobFiles.add(this.sources.nameOf(each));
    if (found.length === 0) return undefined;
    return found.flatMap((each) => this.#once(`${engine} ${each}`, () => [this.#single(each, engine)]));
  }

  #once(key: string, load: () => JobTemplate[]): JobTemplate[] {
    let loaded = this.#loaded.get(key);
    try {
      loaded ??= load();
    } catch (error) {
      if (!(error instanceof HlxError)) throw error;
      loaded = error;
    }
    this.#loaded.set(key, loaded);
    if (loaded instanceof HlxError) throw loaded;
    return loaded;
  }

  #single(path: string, named: Engine | undefined): JobTemplate {
    const source = this.#read(path);
    const engine = named ?? (source.name.endsWith(".tftpl") ? "terraform" : "nomad");
    const origin = originOf(source);
    refuseEmpty(origin);
    const template = { engine, source, files: [source], digest: digestOf(engine, source.digested) };
    if (engine === "nomad") return template;
    if (engine === "pack") throw new HlxError("invalid", "The source of a pack is its folder, and cannot be a glob.");
    const parsed = engine === "levant" ? new LevantTemplate(origin) : new TerraformTemplate(origin);
    return { ...template, render: (inputs, host) => parsed.render(inputs, host) };
  }

  #pack(path: string, engine: Engine | undefined, paths: InstancePaths): JobTemplate[] {
    const { top, boundary } = this.sources;
    const dir = this.sources.nameOf(path) || ".";
    const isPack = exists(boundary.tree, boundary.check(join(path, METADATA_FILE), posix.join(dir, METADATA_FILE)));
    if (!isPack || (engine && engine !== "pack")) {
      const why = isPack ? `but the engine is "${engine}"` : `with no ${METADATA_FILE}`;
      throw new HlxError(isPack ? "invalid" : "file-missing", `The source ${dir} is a folder, ${why}.`, {
        hint: `Only a pack is a folder. For the files in it, write a glob such as "${dir}/*.nomad.hcl".`,
      });
    }
    this.packs.add(dir);

    const files = new Map<string, Source>();
    const pack = loadPack(dir, {
      read: (file) => {
        const path = join(top, file);
        if (!exists(boundary.tree, boundary.check(path, file))) return undefined;
        const source = this.#read(path);
        files.set(source.file, source);
        return originOf(source);
      },
      list: (folder) => {
        const path = join(top, folder);
        const matches = (file: string): boolean => file.endsWith(JOB_ENDING) || isHelper(`templates/${file}`);
        return paths.isFolder(boundary.check(path, folder)) ? paths.filesIn(path, { matches, ending: JOB_ENDING }) : [];
      },
    });
    const digest = digestOf(...[...files].flatMap(([file, { digested }]) => [file, digested]));
    const jobs = jobsOf(pack);
    if (jobs.length === 0) {
      throw new HlxError("file-missing", `The pack ${dir} has no templates/NAME${JOB_ENDING}.`, {
        hint: "Restore its templates. To purge its jobs, remove the block.",
      });
    }
    return jobs.map(({ name, origin, render }) => {
      refuseEmpty(origin);
      this.jobFiles.add(origin.file);
      const source = files.get(origin.file) as Source;
      return { engine: "pack", source, files: [...files.values()], digest: digestOf(digest, name), render };
    });
  }

  #read(path: string): Source {
    const file = this.sources.nameOf(path);
    this.sources.used.add(file);
    const source = inFile(file, () => this.sources.read(path));
    if (!source.encryption) return source;
    throw new HlxError("invalid", "The source of an instance cannot be encrypted.", {
      file,
      hint: "Decrypt it, and move its secrets to an encrypted file in var_files.",
    });
  }
}

function originOf(source: Source): TemplateFile {
  return { file: source.file, text: inFile(source.file, () => source.text()) };
}

/** A pack's template may render to nothing on purpose, but a file with nothing in it has lost its job. */
function refuseEmpty({ file, text }: TemplateFile): void {
  if (text.trim() !== "") return;
  throw new HlxError("invalid", "This template is empty.", { file, hint: "Restore its job, or delete it." });
}

function inFile<Result>(file: string, read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    if (error instanceof HlxError) error.place.file ??= file;
    throw error;
  }
}
